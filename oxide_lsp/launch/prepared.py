"""A prepared launch: plain data in a folder, which needs neither rustc nor the workspace to run."""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path

import cattrs
import numpy as np

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.ptx.datatypes import Array
from oxide_lsp.compile.result import Line, Part, Signature
from oxide_lsp.errors import ToolError
from oxide_lsp.launch import values

FORMAT_VERSION = 1
PTX, CUBIN, _DESCRIPTION, _VALUES = "kernel.ptx", "kernel.cubin", "launch.json", "arguments.npz"


@dataclass(frozen=True, slots=True)
class LaunchDiagnostic:
    """What a rule says against a launch."""

    severity: str
    code: str
    message: str
    line: Line


@dataclass(frozen=True, slots=True)
class LaunchDescription:
    signature: Signature
    grid: Dim3
    block: Dim3
    shared_bytes: int
    arguments: dict[str, str]
    """Each as a user would write it."""
    widths: dict[str, int]
    """The row width of each buffer that has one."""
    compiler: str
    origins: tuple[tuple[Line, ...], ...]
    """For each line of the PTX."""
    assumed: tuple[str, ...] = ()
    """What was chosen for the user, in words."""
    is_cooperative: bool = False
    objections: tuple[LaunchDiagnostic, ...] = ()
    shared_lengths: dict[str, int] | None = None

    @property
    def parts(self) -> list[Part]:
        return [part for one in self.signature.parameters for part in one.parts or () if part.name in self.arguments]

    def source_of(self, ptx_line: int) -> Line | None:
        return next(iter(self.origins[ptx_line]), None) if 0 <= ptx_line < len(self.origins) else None


@dataclass(frozen=True, slots=True)
class PreparedLaunch:
    description: LaunchDescription
    ptx: str
    values: dict[str, Array]
    """By the name of each part. A scalar is an array with no dimensions."""
    cubin: bytes | None = None

    def save(self, folder: Path) -> None:
        about = {"version": FORMAT_VERSION, **cattrs.unstructure(self.description)}
        try:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / _DESCRIPTION).write_text(json.dumps(about), encoding="utf-8")
            (folder / PTX).write_text(self.ptx, encoding="utf-8")
            np.savez(folder / _VALUES, *(values.packed(self.values[part.name]) for part in self.description.parts))
            (folder / CUBIN).write_bytes(self.cubin) if self.cubin else (folder / CUBIN).unlink(missing_ok=True)
        except OSError as error:
            raise ToolError(f"{folder} cannot be written ({error.strerror}); name another folder") from None

    @staticmethod
    def load(folder: Path) -> "PreparedLaunch":
        try:
            about = json.loads((folder / _DESCRIPTION).read_bytes())
            if about["version"] != FORMAT_VERSION:
                raise ToolError(f"{folder} was prepared by a later oxide-lsp; upgrade this one")
            description = cattrs.structure(about, LaunchDescription)
            with np.load(folder / _VALUES) as stored:
                found = {
                    part.name: stored[f"arr_{index}"].astype(int if part.variants else values.dtype(part.element))
                    for index, part in enumerate(description.parts)
                }
            cubin = (folder / CUBIN).read_bytes() if (folder / CUBIN).exists() else None
            return PreparedLaunch(description, (folder / PTX).read_text(encoding="utf-8"), found, cubin)
        except (OSError, ValueError, LookupError, TypeError, zipfile.BadZipFile, cattrs.BaseValidationError) as error:
            raise ToolError(
                f"{folder} is not a prepared launch ({error}); make one with `oxide-lsp run --prepare`"
            ) from None
