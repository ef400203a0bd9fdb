"""A prepared launch: plain data in a folder, which needs neither rustc nor the workspace to run."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cattrs
import numpy as np
from numpy.typing import NDArray

from oxide_analyzers.flow.trace import Dim3
from oxide_lsp.compile.result import Signature

Array = NDArray[Any]
PTX, CUBIN, _DESCRIPTION, _VALUES = "kernel.ptx", "kernel.cubin", "launch.json", "arguments.npz"


@dataclass(frozen=True, slots=True)
class Description:
    signature: Signature
    grid: Dim3
    block: Dim3
    shared_bytes: int
    widths: dict[str, int]
    """The row width of each slice that carries one."""
    compiler: str
    assumed: tuple[str, ...]
    """What was chosen for the user, in words."""


@dataclass(frozen=True, slots=True)
class Prepared:
    description: Description
    ptx: str
    values: dict[str, Array]
    """By parameter name. A scalar is an array with no dimensions."""
    cubin: bytes | None = None

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _DESCRIPTION).write_text(json.dumps(cattrs.unstructure(self.description)), encoding="utf-8")
        (folder / PTX).write_text(self.ptx, encoding="utf-8")
        names = [p.name for p in self.description.signature.parameters if p.name in self.values]
        np.savez(folder / _VALUES, *(self.values[name] for name in names))
        if self.cubin is not None:
            (folder / CUBIN).write_bytes(self.cubin)

    @staticmethod
    def load(folder: Path) -> "Prepared":
        description = cattrs.structure(json.loads((folder / _DESCRIPTION).read_bytes()), Description)
        names = [parameter.name for parameter in description.signature.parameters if parameter.size]
        with np.load(folder / _VALUES) as stored:
            values = {name: stored[f"arr_{index}"] for index, name in enumerate(names)}
        cubin = (folder / CUBIN).read_bytes() if (folder / CUBIN).exists() else None
        return Prepared(description, (folder / PTX).read_text(encoding="utf-8"), values, cubin)
