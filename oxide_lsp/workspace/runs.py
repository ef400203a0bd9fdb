"""Saved runs, in a project's `oxide-runs.toml`. docs/running.md describes the format."""

import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.text import Source
from oxide_lsp.errors import ToolError
from oxide_lsp.workspace.files import Files, Problem, key, problem

FILE_NAME, BAD_RUNS = "oxide-runs.toml", "invalid-run"
FORMAT_VERSION = 1
NAME = r"\w[\w .-]{0,63}"
_HEADING = f"""# Saved runs of kernels. Each gets a lens, and `oxide-lsp test` runs them all.
#
# An argument is a number, a list, or one of these, where N may be a shape such as 64x64:
#   "zeros:N"  "ones:N"  "fill:N:VALUE"  "range:N"  "range:A..B"  "cycle:N" (0 to 99, again and again)
#   "random:N"  "random:N:SEED"  "random:N:SEED:LOW..HIGH"  "@file.npy"
# [runs.NAME.expect] lists outputs in the same way. `rtol` and `atol` are their tolerances.
version = {FORMAT_VERSION}
"""
KEYS: dict[str, tuple[tuple[type, ...], str]] = {
    **dict.fromkeys(("file", "kernel"), ((str,), "a string")),
    **dict.fromkeys(("grid", "block"), ((int, list), "one to three numbers, each 1 or more")),
    "shared": ((int,), "a number of bytes"),
    **dict.fromkeys(("args", "expect"), ((dict,), "a table of parameter names and values")),
    **dict.fromkeys(("rtol", "atol"), ((int, float), "a number that is not negative")),
}


@dataclass(frozen=True, slots=True)
class SavedRun:
    name: str
    folder: Path
    file: str
    kernel: str
    grid: Dim3 | None = None
    block: Dim3 | None = None
    shared: int | None = None
    args: Mapping[str, Any] = field(default_factory=dict)
    expect: Mapping[str, Any] = field(default_factory=dict)
    rtol: float = 1e-5
    atol: float = 1e-8
    line: int = 0

    @property
    def path(self) -> str:
        return key(Path(os.path.normpath(self.folder / self.file)))


def extents(given: object) -> Dim3:
    numbers = given if isinstance(given, list | tuple) else [given]
    if not 1 <= len(numbers) <= 3 or not all(type(n) is int and n > 0 for n in numbers):
        raise ValueError(given)
    x, y, z = [*numbers, 1, 1][:3]
    return x, y, z


def read(folder: Path, files: Files) -> tuple[list[SavedRun], list[Problem]]:
    """A faulty run leaves the others usable."""
    path = key(folder / FILE_NAME)
    table, source = files.toml(path, BAD_RUNS), files.source(path)
    if not isinstance(table, dict) or not isinstance(source, Source):
        return [], [table] if isinstance(table, Problem) else []
    try:
        listed = _listed(table)
    except ToolError as error:
        return [], [problem(source, BAD_RUNS, str(error))]
    runs, problems = [], []
    for name, entries in listed.items():
        header = re.search(rb"runs\.['\"]?" + re.escape(name.encode()) + rb"['\"]?[].]", source.data)
        line = source.line_of(header.start()) if header else 0
        try:
            runs.append(replace(_run(name, folder, entries), line=line))
        except ToolError as error:
            problems.append(problem(source, BAD_RUNS, f"the run `{name}` {error}", line))
    return runs, problems


def _listed(table: Mapping[str, Any]) -> dict[str, Any]:
    if table.get("version", FORMAT_VERSION) != FORMAT_VERSION:
        raise ToolError(f"this oxide-lsp reads `version = {FORMAT_VERSION}`; upgrade it to read this file")
    if table.keys() - {"version", "runs"} or not isinstance(listed := table.get("runs", {}), dict):
        raise ToolError(f"{FILE_NAME} has only `version`, and a table [runs.NAME] for each run")
    return listed


def _run(name: str, folder: Path, entries: object) -> SavedRun:
    if not isinstance(entries, dict) or not {"file", "kernel"} <= entries.keys():
        raise ToolError("needs a `file` and a `kernel`")
    found: dict[str, Any] = {}
    for entry, value in entries.items():
        if entry not in KEYS:
            raise ToolError(f"has `{entry}`, which is none of: {', '.join(KEYS)}")
        try:
            if type(value) not in KEYS[entry][0] or (isinstance(value, int | float) and not value >= 0):
                raise ValueError(value)
            found[entry] = extents(value) if entry in ("grid", "block") else value
        except ValueError:
            raise ToolError(f"cannot have `{entry}` = {value!r}; give {KEYS[entry][1]}") from None
    return SavedRun(name, folder, **found)


def write(run: SavedRun) -> Path:
    """Adds or updates one run. Comments, tolerances, earlier expectations and the other runs stay as they are."""
    import tomlkit  # reading is on the way to the first diagnostics, and does not need it

    path = run.folder / FILE_NAME
    try:
        text = path.read_text(encoding="utf-8-sig") if path.exists() else _HEADING
        _listed(tomllib.loads(text))
        document = tomlkit.parse(text)
        table = document.setdefault("runs", tomlkit.table(is_super_table=True)).setdefault(run.name, tomlkit.table())
        table.update(file=run.file, kernel=run.kernel, grid=list(run.grid or ()), block=list(run.block or ()))
        table.update({"shared": run.shared} if run.shared or "shared" in table else {})
        for name, values in (("args", run.args), ("expect", run.expect))[: 1 + bool(run.expect)]:
            held = table.setdefault(name, tomlkit.table())
            for gone in [entry for entry in held if entry not in values]:
                del held[gone]
            held.update({entry: value for entry, value in values.items() if held.get(entry) != value})
        fresh = path.with_name(f".{FILE_NAME}.new")
        fresh.write_text(tomlkit.dumps(document), encoding="utf-8")
        fresh.replace(path.resolve())
    except (OSError, ValueError, AttributeError) as error:
        raise ToolError(f"{path} cannot be updated ({error}); fix that and save the run again") from None
    return path
