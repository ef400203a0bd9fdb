"""A prepared launch: PTX, geometry and argument values. It needs neither rustc nor the workspace to run."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from oxide_analyzers.diagnostics import Dim3, Severity
from oxide_analyzers.emulator.tensor_maps import TensorMap
from oxide_analyzers.ptx.datatypes import Array
from oxide_lsp.compile.cuda_cpp import symbols
from oxide_lsp.compile.result import Line, Part, Signature
from oxide_lsp.launch.assumptions import (
    AssumedArgument,
    AssumedGeometry,
    AssumedInstance,
    GeometrySource,
    LaunchAssumption,
)


@dataclass(frozen=True, slots=True)
class LaunchDiagnostic:
    """An error or a warning that a rule has for this launch, known before it runs."""

    severity: Severity
    code: str
    message: str
    line: Line


@dataclass(frozen=True, slots=True)
class LaunchDescription:
    """Everything about a launch except its code and its data."""

    signature: Signature
    grid: Dim3
    block: Dim3
    shared_bytes: int
    """Of dynamic shared memory."""
    arguments: dict[str, str]
    """Each as a user would write it."""
    row_widths: dict[str, int]
    """For each buffer that is known to hold rows, the elements in one."""
    compiler: str
    origins: tuple[tuple[Line, ...], ...]
    """For each line of the PTX, the source lines that it comes from, innermost first."""
    assumptions: tuple[LaunchAssumption, ...] = ()
    is_cooperative: bool = False
    diagnostics: tuple[LaunchDiagnostic, ...] = ()
    shared_lengths: Mapping[str, int] = field(default_factory=dict)
    """The elements in each shared array, which PTX does not say."""
    is_untyped: bool = False
    """The structs and typedefs of a C++ kernel are bytes in its signature."""
    panics: Mapping[Line, str] = field(default_factory=dict)
    """The text of each `panic!`, assertion or `expect`. A launch that was stored has none."""
    tensor_maps: Mapping[str, TensorMap] = field(default_factory=dict)
    """By parameter. In the signature, the one part of such a parameter is the buffer that its map is of."""

    @property
    def entry_name(self) -> str:
        return self.signature.entry

    @property
    def title(self) -> str:
        """The kernel's name for a reader. That of its entry is mangled in C++."""
        return symbols.full_name(self.entry_name)

    @property
    def parts(self) -> list[Part]:
        """Those that have a value, which leaves out the fields of an enum's other variants."""
        all_parts = (*parts_of(self.signature), *constant_parts_of(self.signature))
        return [part for part in all_parts if part.name in self.arguments]

    @property
    def buffers(self) -> list[Part]:
        return [part for part in self.parts if part.is_buffer]

    @property
    def guesses(self) -> list[LaunchAssumption]:
        """The assumptions that nothing in the source stands behind, as it does behind an instance or a host's grid."""
        of_host = AssumedGeometry(GeometrySource.HOST_LAUNCH)
        return [each for each in self.assumptions if each != of_host and not isinstance(each, AssumedInstance)]

    def has_default_value(self, name: str) -> bool:
        """Whether the user left an argument out."""
        return AssumedArgument(name, self.arguments[name]) in self.assumptions

    def source_of(self, ptx_line: int) -> Line | None:
        """The innermost source line that a line of the PTX comes from."""
        if 0 <= ptx_line < len(self.origins) and self.origins[ptx_line]:
            return self.origins[ptx_line][0]
        return None

    def shape_of(self, name: str, buffer: Array) -> tuple[int, ...]:
        """The shape to show a buffer in: a flat one that holds whole rows is a matrix."""
        width = self.row_widths.get(name, 0)
        if buffer.ndim == 1 and 0 < width < buffer.size and buffer.size % width == 0:
            return buffer.size // width, width
        return buffer.shape


@dataclass(frozen=True, slots=True)
class PreparedLaunch:
    description: LaunchDescription
    ptx: str
    values: dict[str, Array]
    """By the name of each part. A scalar is an array with no dimensions."""
    cubin: bytes | None = None
    """What the GPU's driver is to load instead of the PTX."""


def parts_of(signature: Signature) -> list[Part]:
    """Everything that a user can give a value to: each parameter, or each field of it."""
    return [part for parameter in signature.parameters for part in parameter.parts or ()]


def constant_parts_of(signature: Signature) -> list[Part]:
    """The same for constant memory. A pointer there stays null, and a parameter hides a constant of its name."""
    hidden = {parameter.name for parameter in signature.parameters}
    constants = [constant for constant in signature.constants if constant.name not in hidden]
    return [part for constant in constants for part in constant.parts or () if not part.is_buffer]
