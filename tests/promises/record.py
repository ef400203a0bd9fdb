"""`python -m tests.promises.record CHECKOUT` runs a checkout of the release, and keeps what it stores and its names.

Only the project's source and the settings file are written by hand.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import numpy as np

from tests.promises import RELEASE, TRUSTED_FOLDER
from tests.promises.survey import Survey

SAVED_RUNS = {
    "listed": ("--arg", "factor=2.5", "--arg", "input=[1,2,3]"),
    "from a file": ("--arg", "input=@input.npy", "--shared", "16"),
    "seeded": ("--arg", "input=random:4x2:7:-1..1", "--grid", "2", "--block", "4"),
}
PREPARED = ("--kernel", "paint", "--arg", "style.limit.Some.0=7", "--arg", "image=zeros:40", "--block", "4,2")


def store_runs(survey):
    (survey.project / "oxide-runs.toml").unlink(missing_ok=True)
    np.save(survey.project / "input.npy", np.linspace(-1, 1, 100, dtype=np.float32))
    for name, launch in SAVED_RUNS.items():
        options = ("--on", "cpu", "--compiler", "embedded", "--save", name, "--expect")
        survey.oxide("run", "src/main.rs", "--kernel", "scale", *launch, *options)
    shutil.copytree(survey.project, RELEASE / "project", dirs_exist_ok=True)


def store_prepared_launch(survey, scratch):
    """Its source lines are named by absolute paths, which lose the scratch folder."""
    survey.oxide("run", "src/main.rs", *PREPARED, "--compiler", "embedded", "--prepare", survey.prepared)
    for name in ("launch.json", "kernel.ptx"):
        file = survey.prepared / name
        file.write_text(file.read_text().replace(str(scratch), ""))
    shutil.copytree(survey.prepared, RELEASE / "prepared", dirs_exist_ok=True)
    write_json(RELEASE / "prepared-result.json", survey.json_of("launch", survey.prepared, "--on", "cpu"))


def store_trust(survey):
    """By the function that the release's server calls when the user says yes."""
    script = "import pathlib, sys; from oxide_lsp.workspace import trust; trust.trust(pathlib.Path(sys.argv[1]))"
    env = survey.env | {"OXIDE_LSP_STATE": str(RELEASE / "state")}
    subprocess.run([sys.executable, "-P", "-c", script, TRUSTED_FOLDER], env=env, check=True)


def check_settings_file(survey):
    """The release must take it, and it must have every setting."""
    folder = RELEASE / "settings"
    script = (
        "import sys, tomllib; from oxide_lsp.workspace import settings; "
        "settings.from_file(settings.Settings(), tomllib.loads(sys.stdin.read()))"
    )
    text = (folder / "oxide-lsp.toml").read_text()
    subprocess.run([sys.executable, "-P", "-c", script], input=text, text=True, env=survey.env, check=True)
    table = tomllib.loads(text)
    for name in survey.settings["oxide-lsp.toml"]:
        section, _, key = name.partition("=")[0].partition(".")
        assert section in table and (section == "rules" or not key or key in table[section]), name


def write_json(file, value):
    file.write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def main(checkout):
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary).resolve()
        os.environ.update(OXIDE_LSP_CACHE=str(scratch / "cache"), OXIDE_LSP_STATE=str(scratch / "state"))
        survey = Survey(checkout, scratch)
        check_settings_file(survey)
        store_runs(survey)
        store_prepared_launch(survey, scratch)
        store_trust(survey)
        names = {}
        for section in Survey.SECTIONS:
            subjects = getattr(survey, section)
            names[section] = {subject: sorted(subjects[subject]) for subject in sorted(subjects)}
        write_json(RELEASE / "names.json", names)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
