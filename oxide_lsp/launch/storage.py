"""A prepared launch as a folder, which `oxide-lsp run --prepare` writes and `oxide-lsp launch` reads.

The format is released. Later versions must read these file names, keys and sentences as they are.
"""

import json
import re
import tokenize
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import cattrs
import numpy as np

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.emulator.tensor_maps import TensorMap
from oxide_analyzers.ptx.datatypes import Array
from oxide_lsp.compile.result import Line, Signature
from oxide_lsp.errors import ToolError
from oxide_lsp.launch import arrays
from oxide_lsp.launch.assumptions import (
    AssumedArgument,
    AssumedGeometry,
    AssumedInstance,
    AssumedSharedMemory,
    GeometrySource,
    LaunchAssumption,
)
from oxide_lsp.launch.prepared import LaunchDescription, LaunchDiagnostic, PreparedLaunch

_FORMAT_VERSIONS = (1, 2)
"""The second is written only for what a reader of the first would silently leave out: constants and tensor maps."""
_DESCRIPTION_FILE = "launch.json"
_PTX_FILE = "kernel.ptx"
_CUBIN_FILE = "kernel.cubin"
_VALUES_FILE = "arguments.npz"
_DAMAGED_ARCHIVE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, tokenize.TokenError)
_UNREADABLE = (OSError, ValueError, LookupError, TypeError, cattrs.BaseValidationError, *_DAMAGED_ARCHIVE)


@dataclass(frozen=True, slots=True)
class _StoredDescription:
    """The keys of launch.json, beside `version`."""

    signature: Signature
    grid: Dim3
    block: Dim3
    shared_bytes: int
    arguments: dict[str, str]
    widths: dict[str, int]
    compiler: str
    origins: tuple[tuple[Line, ...], ...]
    assumed: tuple[str, ...] = ()
    is_cooperative: bool = False
    objections: tuple[LaunchDiagnostic, ...] = ()
    shared_lengths: dict[str, int] | None = None
    tensor_maps: dict[str, TensorMap] | None = None


def save(launch: PreparedLaunch, folder: Path) -> None:
    version = 2 if launch.description.signature.constants or launch.description.tensor_maps else 1
    description = {"version": version, **cattrs.unstructure(_to_stored(launch.description))}
    values = [arrays.packed(launch.values[part.name]) for part in launch.description.parts]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _DESCRIPTION_FILE).write_text(json.dumps(description), encoding="utf-8")
        (folder / _PTX_FILE).write_text(launch.ptx, encoding="utf-8")
        np.savez(folder / _VALUES_FILE, *values)
        if launch.cubin:
            (folder / _CUBIN_FILE).write_bytes(launch.cubin)
        else:
            (folder / _CUBIN_FILE).unlink(missing_ok=True)
    except OSError as error:
        raise ToolError(f"{folder} cannot be written ({error.strerror}); name another folder") from None


def load(folder: Path) -> PreparedLaunch:
    try:
        description = _load_description(folder)
        values = _load_values(folder, description)
        ptx = (folder / _PTX_FILE).read_text(encoding="utf-8")
        cubin = (folder / _CUBIN_FILE).read_bytes() if (folder / _CUBIN_FILE).exists() else None
    except _UNREADABLE as error:
        cure = "make one with `oxide-lsp run --prepare`"
        raise ToolError(f"{folder} is not a prepared launch ({error}); {cure}") from None
    return PreparedLaunch(description, ptx, values, cubin)


def _load_description(folder: Path) -> LaunchDescription:
    stored = json.loads((folder / _DESCRIPTION_FILE).read_bytes())
    if stored["version"] not in _FORMAT_VERSIONS:
        raise ToolError(f"{folder} was prepared by a later oxide-lsp; upgrade this one")
    return _from_stored(cattrs.structure(stored, _StoredDescription))


def _load_values(folder: Path, description: LaunchDescription) -> dict[str, Array]:
    """The arrays have no names in the file. They are in the order of the parts."""
    values = {}
    with (folder / _VALUES_FILE).open("rb") as archive, np.lib.npyio.NpzFile(archive) as stored:
        for index, part in enumerate(description.parts):
            dtype = int if part.variants else arrays.dtype(part.element)
            array = stored[f"arr_{index}"]
            values[part.name] = np.zeros(array.shape, dtype)  # `astype` would leave a struct's padding uninitialized
            values[part.name][...] = array
    return values


def _to_stored(description: LaunchDescription) -> _StoredDescription:
    return _StoredDescription(
        signature=description.signature,
        grid=description.grid,
        block=description.block,
        shared_bytes=description.shared_bytes,
        arguments=description.arguments,
        widths=description.row_widths,
        compiler=description.compiler,
        origins=description.origins,
        assumed=tuple(_encode_assumption(assumption) for assumption in description.assumptions),
        is_cooperative=description.is_cooperative,
        objections=description.diagnostics,
        shared_lengths=dict(description.shared_lengths),
        tensor_maps=dict(description.tensor_maps),
    )


def _from_stored(stored: _StoredDescription) -> LaunchDescription:
    return LaunchDescription(
        signature=stored.signature,
        grid=stored.grid,
        block=stored.block,
        shared_bytes=stored.shared_bytes,
        arguments=stored.arguments,
        row_widths=stored.widths,
        compiler=stored.compiler,
        origins=stored.origins,
        assumptions=tuple(_decode_assumption(sentence) for sentence in stored.assumed),
        is_cooperative=stored.is_cooperative,
        diagnostics=stored.objections,
        shared_lengths=stored.shared_lengths or {},
        tensor_maps=stored.tensor_maps or {},
    )


# The format keeps an assumption as a sentence. These are fixed, however `render` comes to word one for the user.

_GEOMETRY_SENTENCES = {
    GeometrySource.HOST_LAUNCH: "the geometry is that of a launch in the source",
    GeometrySource.INDEXING: "the geometry is the one that its indexing implies",
}


def _encode_assumption(assumption: LaunchAssumption) -> str:
    match assumption:
        case AssumedInstance(chosen, instances):
            return f"the instance is `{chosen}`, of: {', '.join(instances)}"
        case AssumedGeometry(source):
            return _GEOMETRY_SENTENCES[source]
        case AssumedSharedMemory(size):
            return f"{size} bytes of dynamic shared memory"
        case AssumedArgument(name, text):
            return f"{name} = {text}"


def _decode_assumption(sentence: str) -> LaunchAssumption:
    for source, known in _GEOMETRY_SENTENCES.items():
        if sentence == known:
            return AssumedGeometry(source)
    if instance := re.fullmatch(r"the instance is `(.+)`, of: (.+)", sentence):
        return AssumedInstance(instance[1], tuple(instance[2].split(", ")))
    if shared := re.fullmatch(r"(\d+) bytes of dynamic shared memory", sentence):
        return AssumedSharedMemory(int(shared[1]))
    if argument := re.fullmatch(r"(.+?) = (.+)", sentence):
        return AssumedArgument(argument[1], argument[2])
    raise ValueError(f"`assumed` has {sentence!r}")
