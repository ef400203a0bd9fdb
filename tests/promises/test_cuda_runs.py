"""The release took the structs and typedefs of CUDA C++ for bytes. It saved the run in `cuda_project`."""

import json
import shutil
import tomllib

import pytest

from tests.cli.test_commands import oxide
from tests.promises import RELEASE

LAUNCH = ("run", "offset.cu", "--on=cpu", "--grid=1", "--block=2", "--arg=plain=zeros:2", "--arg=count=2")


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(RELEASE / "cuda_project", tmp_path / "project")


def statuses(project):
    runs = json.loads(oxide("test", "--on=cpu", "--format=json", cwd=project).stdout)["runs"]
    return {run["name"]: run["status"] for run in runs}


def test_its_run_passes_before_and_after_the_file_is_upgraded(project):
    assert statuses(project) == {"bytes": "passed"}
    oxide(*LAUNCH, "--arg=shift.amount=2", "--arg=out=zeros:2", "--save=typed", "--expect", cwd=project)
    stored = tomllib.loads((project / "oxide-runs.toml").read_text())
    assert stored["version"] == 2 and stored["runs"]["typed"]["expect"]["out"] == [2.0, 2.0]
    assert statuses(project) == {"bytes": "passed", "typed": "passed"}


def test_a_struct_can_still_be_given_as_bytes(project):
    done = oxide(*LAUNCH, "--arg=shift=[3,0,0,0,0,0,0,0]", "--arg=out=zeros:8", "--format=json", cwd=project)
    assert json.loads(done.stdout)["outputs"] == {"out": [0, 0, 64, 64] * 2, "plain": [3, 4]}
