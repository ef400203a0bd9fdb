"""Both promises are in one file, so that they share one survey of today's code."""

import json
import shutil
import tomllib

import numpy as np
import pytest

from oxide_lsp.launch import storage
from oxide_lsp.workspace import runs, settings, settings_file, trust
from oxide_lsp.workspace.files import Files
from oxide_lsp.workspace.settings import Settings
from tests import warm
from tests.conftest import ROOT
from tests.promises import RELEASE, TRUSTED_FOLDER
from tests.promises.survey import Survey, python_path

RELEASED_NAMES = json.loads((RELEASE / "names.json").read_bytes())
SETTINGS_FILE = RELEASE / "settings" / "oxide-lsp.toml"


@pytest.fixture(scope="module")
def today(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", python_path(ROOT))
        with warm.serving(patch):
            survey = Survey(ROOT, tmp_path_factory.mktemp("survey"), warm.PYTHON)
            patch.undo()  # the survey has copied the environment
            yield survey


def assert_holds(whole, released, path=""):
    """`whole` has all of `released`, and may have more keys."""
    if isinstance(released, dict):
        for key, value in released.items():
            assert key in whole, f"{path}.{key}"
            assert_holds(whole[key], value, f"{path}.{key}")
    elif isinstance(released, list):
        assert len(whole) == len(released), path
        for item, released_item in zip(whole, released, strict=True):
            assert_holds(item, released_item, f"{path}[]")
    else:
        assert whole == released, path


# Names


@pytest.mark.parametrize("section", RELEASED_NAMES)
def test_every_released_name_is_still_there(today, section):
    if section == "neovim" and shutil.which("nvim") is None:
        pytest.skip("Neovim is not installed; scripts/test installs it")
    names = getattr(today, section)
    lost = []
    for subject, released in RELEASED_NAMES[section].items():
        if subject not in names:
            lost.append(subject)
        else:
            lost += [f"{subject}: {name}" for name in released if name not in names[subject]]
    assert lost == []


# Stored files


def assert_has_every_setting(loaded):
    table = tomllib.loads(SETTINGS_FILE.read_text())
    assert dict(loaded.rules) == table.pop("rules")
    del table["version"]
    for section, values in table.items():
        for key, value in values.items():
            expected = tuple(value) if isinstance(value, list) else value
            assert getattr(getattr(loaded, section), key) == expected, f"{section}.{key}"


def test_its_settings_file_is_read_whole():
    loaded, problem = settings_file.settings_of(SETTINGS_FILE.parent, Files(), Settings())
    assert problem is None
    assert_has_every_setting(loaded)


def test_the_server_takes_the_same_settings_from_an_editor():
    sent = tomllib.loads(SETTINGS_FILE.read_text())
    del sent["version"]
    assert_has_every_setting(settings.overlaid(Settings(), sent))


def test_its_saved_runs_are_read_whole_and_still_pass(today):
    tables = tomllib.loads((RELEASE / "project" / "oxide-runs.toml").read_text())["runs"]
    saved_runs, problems = runs.read(RELEASE / "project", Files())
    assert problems == [] and [saved.name for saved in saved_runs] == list(tables)
    for saved in saved_runs:
        assert_holds({key: getattr(saved, key) for key in tables[saved.name]}, tables[saved.name])

    results = today.saved_run_results()["runs"]
    expected = [(name, "passed", []) for name in tables]
    assert [(result["name"], result["status"], result["messages"]) for result in results] == expected


def test_its_prepared_launch_is_read_whole(tmp_path):
    """Whatever loading dropped would be missing when the launch is saved again."""
    stored = RELEASE / "prepared"
    storage.save(storage.load(stored), tmp_path)
    assert_holds(json.loads((tmp_path / "launch.json").read_bytes()), json.loads((stored / "launch.json").read_bytes()))
    assert (tmp_path / "kernel.ptx").read_text() == (stored / "kernel.ptx").read_text()
    with np.load(tmp_path / "arguments.npz") as saved_again, np.load(stored / "arguments.npz") as released:
        assert list(saved_again) == list(released)
        for name in released:
            np.testing.assert_array_equal(saved_again[name], released[name], strict=True)


def test_its_prepared_launch_gives_the_same_result(today):
    released = json.loads((RELEASE / "prepared-result.json").read_bytes())
    result = today.json_of("launch", today.prepared, "--on", "cpu")
    assert len(result["assumed"]) == len(released.pop("assumed"))  # the wording is not promised
    assert_holds(result, released)


def test_the_folder_that_it_trusted_is_still_trusted(tmp_path, monkeypatch):
    monkeypatch.setenv("OXIDE_LSP_STATE", str(shutil.copytree(RELEASE / "state", tmp_path / "state")))
    assert trust.is_trusted(TRUSTED_FOLDER / "src")
    assert not trust.is_trusted(TRUSTED_FOLDER.parent)
