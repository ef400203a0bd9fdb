import tomllib
from dataclasses import replace

import numpy as np
import pytest

from oxide_lsp.errors import ToolError
from oxide_lsp.launch import saved_runs
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.workspace.runs import SavedRun
from tests.launch.launches import with_one_buffer


@pytest.fixture
def save(tmp_path):
    def saved_table(name="run", expected=None, **changes):
        file = saved_runs.save(
            name,
            replace(with_one_buffer().description, **changes),
            project_folder=tmp_path,
            kernel_file=tmp_path / "src" / "k.rs",
            kernel_name="kernel",
            argument_folder=tmp_path / "data",
            expected=expected or {},
        )
        return tomllib.loads(file.read_text())["runs"][name]

    return saved_table


def test_arguments_are_toml_values_where_that_is_exact(save):
    arguments = {"a": "2.5", "b": "[1, 2]", "c": "zeros:3", "d": str(2**64 - 1), "e": "0xff", "f": "@in.npy"}
    table = save(arguments=arguments)
    assert table["args"] == {**arguments, "a": 2.5, "b": [1, 2], "f": "@data/in.npy"}
    assert (table["file"], table["grid"], table["block"]) == ("src/k.rs", [1, 1, 1], [4, 1, 1])


def test_long_outputs_go_into_files(save, tmp_path):
    table = save(expected={"short": np.array([1.5, np.inf]), "long": np.arange(65), "wide": np.ones(1, np.uint64)})
    files = {"long": "@oxide-runs/run.long.npy", "wide": "@oxide-runs/run.wide.npy"}
    assert table["expect"] == {"short": [1.5, "inf"], **files}
    assert np.load(tmp_path / "oxide-runs/run.long.npy").tolist() == list(range(65))


def test_saving_again_replaces_the_launch_and_keeps_what_is_expected(save):
    save(arguments={"old": "1"}, shared_bytes=64, expected={"out": np.arange(2)})
    table = save(arguments={"new": "1"})
    assert (table["args"], table["shared"], table["expect"]) == ({"new": 1}, 0, {"out": [0, 1]})


def test_what_cannot_be_saved(save, tmp_path):
    with pytest.raises(ToolError, match="a run cannot be called"):
        save("../run")
    (tmp_path / "oxide-runs").touch()
    with pytest.raises(ToolError, match="cannot be written"):
        save(expected={"long": np.arange(65)})
    (tmp_path / "oxide-runs.toml").write_text("[runs")
    with pytest.raises(ToolError, match="cannot be updated"):
        save()
    assert (tmp_path / "oxide-runs.toml").read_text() == "[runs"


def test_the_users_changes_win_over_a_saved_run(tmp_path):
    saved = SavedRun("run", tmp_path, "k.rs", "kernel", (2, 1, 1), (8, 1, 1), 64, {"x": "@x.npy", "y": 1})
    overrides = LaunchOptions(block=(4, 1, 1), shared_bytes=0, arguments={"y": "@y.npy"}, folder=tmp_path / "other")
    arguments = {"x": "@x.npy", "y": f"@{tmp_path}/other/y.npy"}
    assert saved_runs.options_of(saved, overrides) == LaunchOptions((2, 1, 1), (4, 1, 1), 0, arguments, tmp_path)
