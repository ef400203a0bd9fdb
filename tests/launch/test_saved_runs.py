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
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))["runs"][name]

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


def test_saving_again_keeps_what_is_expected_only_of_the_same_launch(save):
    save(arguments={"old": "[1,2]"}, shared_bytes=64, expected={"out": np.arange(2)})
    assert save(arguments={"old": "[1, 2]"}, shared_bytes=64)["expect"] == {"out": [0, 1]}
    table = save(arguments={"new": "1"})
    assert (table["args"], table["shared"], "expect" in table) == ({"new": 1}, 0, False)


def test_writing_out_the_defaults_keeps_what_is_expected(save, tmp_path):
    written = '[runs.run]\nfile = "src/k.rs"\nkernel = "kernel"\nblock = 4\nexpect.out = [1]\n'
    (tmp_path / "oxide-runs.toml").write_text(written)
    assert save(arguments={"n": "1"})["expect"] == {"out": [1]}


def test_an_input_from_outside_the_project_is_copied_into_it(save, tmp_path, tmp_path_factory):
    outside = tmp_path_factory.mktemp("elsewhere") / "data.npy"
    np.save(outside, [1, 2])
    assert save(arguments={"x": f"@{outside}"})["args"] == {"x": "@oxide-runs/run.in.x.npy"}
    assert (tmp_path / "oxide-runs/run.in.x.npy").read_bytes() == outside.read_bytes()


def test_the_file_keeps_its_line_ends_its_mark_and_its_mode(save, tmp_path):
    file = tmp_path / "oxide-runs.toml"
    file.write_bytes(b"\xef\xbb\xbf# mine\r\nversion = 1\r\n")
    file.chmod(0o640)
    save()
    data = file.read_bytes()
    assert data.startswith(b"\xef\xbb\xbf# mine\r\n") and data.count(b"\n") == data.count(b"\r\n") > 4
    assert file.stat().st_mode & 0o777 == 0o640


def test_a_changed_launch_is_not_the_saved_one(tmp_path):
    saved = SavedRun("run", tmp_path, "k.rs", "kernel", (2, 1, 1), args={"y": 1})

    def is_unchanged(**changes):
        return saved_runs.is_unchanged(saved, saved_runs.options_of(saved, LaunchOptions(**changes)))

    assert is_unchanged() and is_unchanged(grid=(2, 1, 1), arguments={"y": "1"})
    assert not is_unchanged(grid=(3, 1, 1)) and not is_unchanged(arguments={"y": "2"})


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
