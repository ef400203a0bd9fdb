"""Save the outputs of a run as `.npy` files."""

import io
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from oxide_analyzers.ptx.datatypes import Array
from oxide_lsp.errors import ToolError
from oxide_lsp.launch import arrays
from oxide_lsp.launch.prepared import LaunchDescription
from oxide_lsp.workspace import writing


def output_files(names: Iterable[str], folder: Path, prefix: str = "") -> dict[str, Path]:
    return {name: folder / f"{prefix}{name}.npy" for name in names}


def save_outputs(
    description: LaunchDescription, outputs: Mapping[str, Array], folder: Path, prefix: str = ""
) -> dict[str, Path]:
    """Writes each output to `PREFIXNAME.npy`, a matrix in its rows, and returns the files by the outputs' names."""
    files = output_files(outputs, folder, prefix)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, output in outputs.items():
            content = io.BytesIO()
            np.save(content, arrays.packed(output).reshape(description.shape_of(name, output)))
            writing.replace_bytes(files[name], content.getvalue())
    except OSError as error:
        raise ToolError(f"{folder} cannot be written ({error.strerror}); name another folder") from None
    return files
