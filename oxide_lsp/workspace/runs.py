"""Read the saved runs in a project's `oxide-runs.toml`. docs/running.md describes the format."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.text import Source
from oxide_lsp.errors import ToolError
from oxide_lsp.workspace.files import Files, Problem, key, problem

FILE_NAME = "oxide-runs.toml"
FORMAT_VERSIONS = (1, 2)
"""In the first, every run of a CUDA C++ kernel is `untyped`. They differ in nothing else."""
BAD_RUNS = "invalid-run"
"""The code of a diagnostic in that file."""


class RunKey(NamedTuple):
    """What one key of a run may hold."""

    types: tuple[type, ...]
    description: str


_TEXT = RunKey((str,), "a string")
_EXTENTS = RunKey((int, list), "one to three numbers, each 1 or more")
_VALUES = RunKey((dict,), "a table of parameter names and values")
_TOLERANCE = RunKey((int, float), "a number that is not negative")
KEYS = {
    "file": _TEXT,
    "kernel": _TEXT,
    "grid": _EXTENTS,
    "block": _EXTENTS,
    "shared": RunKey((int,), "a number of bytes"),
    "args": _VALUES,
    "expect": _VALUES,
    "rtol": _TOLERANCE,
    "atol": _TOLERANCE,
    "untyped": RunKey((bool,), "true, if the structs and typedefs of CUDA C++ are given as bytes"),
}


@dataclass(frozen=True, slots=True)
class SavedRun:
    """One `[runs.NAME]` table. The fields from `file` to `untyped` are its keys."""

    name: str
    folder: Path
    """That of the file of runs. Relative paths start there."""
    file: str
    kernel: str
    grid: Dim3 | None = None
    block: Dim3 | None = None
    shared: int | None = None
    args: Mapping[str, Any] = field(default_factory=dict)
    expect: Mapping[str, Any] = field(default_factory=dict)
    rtol: float = 1e-5
    atol: float = 1e-8
    untyped: bool = False
    line: int = 0
    """Where its table starts, from 0."""

    @property
    def path(self) -> str:
        """Of the kernel's source file."""
        return key(Path(os.path.normpath(self.folder / self.file)))


def extents(given: object) -> Dim3:
    """A grid or a block, from one number or a list of up to three. Anything else is a `ValueError`."""
    numbers = given if isinstance(given, list | tuple) else [given]
    are_positive = all(type(number) is int and number > 0 for number in numbers)
    if not 1 <= len(numbers) <= 3 or not are_positive:
        raise ValueError(given)
    x, y, z = [*numbers, 1, 1][:3]
    return x, y, z


def read(folder: Path, files: Files) -> tuple[list[SavedRun], list[Problem]]:
    """The runs that are saved in a folder, and what is wrong in their file. A faulty run leaves the others usable."""
    path = key(folder / FILE_NAME)
    document = files.toml(path, BAD_RUNS)
    if isinstance(document, Problem):
        return [], [document]
    source = files.source(path)
    if document is None or not isinstance(source, Source):
        return [], []
    try:
        tables = run_tables(document)
    except ToolError as error:
        return [], [problem(source, BAD_RUNS, str(error))]

    saved_runs = []
    problems = []
    for name, table in tables.items():
        line = _header_line(source, name)
        try:
            keys = _checked_keys(table)
            if version_of(document) == 1 and is_of_cuda_cpp(keys["file"]):
                keys["untyped"] = True
            saved_runs.append(SavedRun(name, folder, line=line, **keys))
        except ToolError as error:
            problems.append(problem(source, BAD_RUNS, f"the run `{name}` {error}", line))
    return saved_runs, problems


def version_of(document: Mapping[str, Any]) -> object:
    return document.get("version", 1)


def is_of_cuda_cpp(file: object) -> bool:
    return str(file).endswith(".cu")


def run_tables(document: Mapping[str, Any]) -> dict[str, Any]:
    """The table of each run by its name, from a parsed file whose version and outline are right."""
    if version_of(document) not in FORMAT_VERSIONS:
        raise ToolError(f"this oxide-lsp reads up to `version = {FORMAT_VERSIONS[-1]}`; upgrade it to read this file")
    tables = document.get("runs", {})
    unknown_keys = document.keys() - {"version", "runs"}
    if unknown_keys or not isinstance(tables, dict):
        raise ToolError(f"{FILE_NAME} has only `version`, and a table [runs.NAME] for each run")
    return tables


def _header_line(source: Source, name: str) -> int:
    """`tomllib` gives no positions, so the text is searched for `runs.NAME`."""
    header = re.search(rb"runs\.['\"]?" + re.escape(name.encode()) + rb"['\"]?[].]", source.data)
    return source.line_of(header.start()) if header else 0


def _checked_keys(table: object) -> dict[str, Any]:
    """The message of an error here goes on from "the run NAME"."""
    if not isinstance(table, dict) or "file" not in table or "kernel" not in table:
        raise ToolError("needs a `file` and a `kernel`")
    checked = {}
    for name, value in table.items():
        if name not in KEYS:
            raise ToolError(f"has `{name}`, which is none of: {', '.join(KEYS)}")
        try:
            checked[name] = _checked_value(KEYS[name], value)
        except ValueError:
            raise ToolError(f"cannot have `{name}` = {value!r}; give {KEYS[name].description}") from None
    return checked


def _checked_value(run_key: RunKey, value: object) -> object:
    if type(value) not in run_key.types:
        raise ValueError(value)
    if isinstance(value, int | float) and not value >= 0:  # NaN is refused too
        raise ValueError(value)
    return extents(value) if run_key is _EXTENTS else value
