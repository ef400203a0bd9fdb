"""Save a launch in a project's `oxide-runs.toml`, and start a launch from a run that is saved there.

`workspace.runs` reads that file, since it is part of every project.
"""

import os
import re
import tomllib
from collections.abc import Mapping, MutableMapping
from pathlib import Path
from typing import Any

from oxide_analyzers.ptx.datatypes import Array
from oxide_lsp.errors import ToolError
from oxide_lsp.launch import arguments, arrays
from oxide_lsp.launch.outputs import save_outputs
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.launch.prepared import LaunchDescription
from oxide_lsp.workspace import runs, writing
from oxide_lsp.workspace.runs import SavedRun

_RUN_NAME = re.compile(r"\w[\w .-]{0,63}")
# An expected output with more elements than this goes into a `.npy` file, in this folder of the project.
_MAX_LISTED_ELEMENTS = 64
_DATA_FOLDER = "oxide-runs"
_NEW_FILE = """# Saved runs of kernels. Each gets a lens, and `oxide-lsp test` runs them all.
#
# An argument is a number, a list, or one of these, where N may be a shape such as 64x64:
#   "zeros:N"  "ones:N"  "fill:N:VALUE"  "range:N"  "range:A..B"  "cycle:N" (0 to 99, again and again)
#   "random:N"  "random:N:SEED"  "random:N:SEED:LOW..HIGH"  "@file.npy"
# [runs.NAME.expect] lists outputs in the same way. `rtol` and `atol` are their tolerances.
version = 1
"""


def options_of(saved: SavedRun, overrides: LaunchOptions | None = None) -> LaunchOptions:
    """The launch of a saved run, with whatever the user has changed for this time."""
    overrides = overrides or LaunchOptions()
    texts = arguments.flatten(saved.args)
    for name, text in arguments.flatten(overrides.arguments).items():
        file = arguments.file_named_by(text, overrides.folder)  # it is not relative to the saved run's folder
        texts[name] = f"@{file.absolute()}" if file else text
    return LaunchOptions(
        grid=overrides.grid or saved.grid,
        block=overrides.block or saved.block,
        shared_bytes=saved.shared if overrides.shared_bytes is None else overrides.shared_bytes,
        arguments=texts,
        folder=saved.folder,
        is_untyped=saved.untyped,
    )


def is_unchanged(saved: SavedRun, options: LaunchOptions) -> bool:
    """Whether this is still the saved launch, so that its expected outputs apply."""
    return options == options_of(saved)


def save(
    name: str,
    description: LaunchDescription,
    *,
    project_folder: Path,
    kernel_file: Path,
    kernel_name: str,
    argument_folder: Path,
    expected: Mapping[str, Array],
) -> Path:
    """Saves a launch with all its defaults written out, so that it stays the same. Returns the file of runs.

    `argument_folder` is where the paths in the launch's arguments start from.
    """
    if not _RUN_NAME.fullmatch(name):
        raise ToolError(f"a run cannot be called {name!r}; use up to 64 letters, digits, spaces, `.`, `_` and `-`")
    run = SavedRun(
        name=name,
        folder=project_folder,
        file=_relative(kernel_file, project_folder),
        kernel=kernel_name,
        grid=description.grid,
        block=description.block,
        shared=description.shared_bytes,
        args=_stored_arguments(name, description, argument_folder, project_folder),
        expect=_stored_outputs(name, description, expected, project_folder),
        untyped=description.is_untyped,
    )
    return _write(run)


def _relative(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path, folder)).as_posix()


def _stored_arguments(
    run_name: str, description: LaunchDescription, argument_folder: Path, project_folder: Path
) -> dict[str, Any]:
    stored = {}
    for name, text in description.arguments.items():
        file = arguments.file_named_by(text, argument_folder)
        if file is None:
            stored[name] = _as_toml_value(text)
            continue
        if not file.resolve().is_relative_to(project_folder.resolve()):  # the project's other users would lack it
            file = _copied(file, project_folder / _DATA_FOLDER / f"{run_name}.in.{name}.npy")
        stored[name] = f"@{_relative(file, project_folder)}"
    return stored


def _copied(file: Path, copy: Path) -> Path:
    try:
        copy.parent.mkdir(exist_ok=True)
        writing.replace_bytes(copy, file.read_bytes())
    except OSError as error:
        raise ToolError(f"{file} cannot be copied to {copy} ({error.strerror}); fix that and save again") from None
    return copy


def _as_toml_value(text: str) -> Any:
    """A number or a list where TOML can hold it exactly, and else the text. It has no integer above 2**63."""
    if "\n" in text or re.search(r"\d{19}|0x", text):
        return text
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def _stored_outputs(
    run_name: str, description: LaunchDescription, outputs: Mapping[str, Array], project_folder: Path
) -> dict[str, Any]:
    """Short outputs as lists. The others are written to files."""
    stored: dict[str, Any] = {}
    for_files = {}
    for name, output in outputs.items():
        if output.size <= _MAX_LISTED_ELEMENTS and output.dtype != "uint64":
            stored[name] = arrays.as_list(output.ravel())
        else:
            for_files[name] = output
    if for_files:
        files = save_outputs(description, for_files, project_folder / _DATA_FOLDER, prefix=f"{run_name}.")
        for name, file in files.items():
            stored[name] = f"@{_relative(file, project_folder)}"
    return stored


def _write(run: SavedRun) -> Path:
    """Adds or updates one run. The file is replaced whole, so that a failure leaves the old one."""
    path = run.folder / runs.FILE_NAME
    try:
        text = path.read_text(encoding="utf-8-sig") if path.exists() else _NEW_FILE
        runs.run_tables(tomllib.loads(text))  # it refuses a file that we would not be able to read
        writing.replace_text(path, _with_run(text, run))
    except (OSError, ValueError, AttributeError) as error:
        raise ToolError(f"{path} cannot be updated ({error}); fix that and save the run again") from None
    return path


def _with_run(text: str, run: SavedRun) -> str:
    """Comments, tolerances and the other runs stay as they are. So do the expectations of an unchanged launch."""
    import tomlkit  # it is slow to load, and only saving needs it

    document = tomlkit.parse(text)
    if runs.is_of_cuda_cpp(run.file) and runs.version_of(document) == 1:
        _upgrade(document)
    all_runs = document.setdefault("runs", tomlkit.table(is_super_table=True))
    table = all_runs.setdefault(run.name, tomlkit.table())
    launch_before = _launch_in(table)
    table.update(file=run.file, kernel=run.kernel, grid=list(run.grid or ()), block=list(run.block or ()))
    if run.shared or "shared" in table:
        table["shared"] = run.shared
    if run.untyped:
        table["untyped"] = True
    else:
        table.pop("untyped", None)
    _update_table(table.setdefault("args", tomlkit.table()), run.args)
    if run.expect:
        _update_table(table.setdefault("expect", tomlkit.table()), run.expect)
    elif not _agree(launch_before, _launch_in(table)):
        table.pop("expect", None)
    return tomlkit.dumps(document)


def _launch_in(table: Mapping[str, Any]) -> dict[str, object]:
    """What a run's table says of its launch, however it spells that."""
    launch: dict[str, object] = {name: table[name] for name in ("file", "kernel", "shared") if name in table}
    for name in ("grid", "block"):
        if name in table:
            given = table[name] if isinstance(table[name], list) else [table[name]]
            launch[name] = [*given, 1, 1][:3]
    for name, text in arguments.flatten(table.get("args", {})).items():
        launch[f"args.{name}"] = _as_toml_value(text)
    return launch


def _agree(before: Mapping[str, object], now: Mapping[str, object]) -> bool:
    """Writing out a default changes nothing."""
    return all(now.get(name) == value for name, value in before.items())


def _upgrade(document: MutableMapping[str, Any]) -> None:
    """From format 1 to 2. Only a file with runs of CUDA C++ needs that, so others stay readable for older releases."""
    document["version"] = 2
    for table in document.get("runs", {}).values():
        if runs.is_of_cuda_cpp(table.get("file")):
            table["untyped"] = True


def _update_table(table: MutableMapping[str, Any], values: Mapping[str, Any]) -> None:
    """An entry that keeps its value is not touched, so it keeps its comment and its spelling too."""
    for name in list(table):
        if name not in values:
            del table[name]
    for name, value in values.items():
        if table.get(name) != value:
            table[name] = value
