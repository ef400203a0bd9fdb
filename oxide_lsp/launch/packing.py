"""Pack the values of a launch into the bytes of its kernel's PTX parameters."""

from functools import lru_cache
from typing import NamedTuple

from oxide_analyzers.emulator import GlobalBuffer, ParameterBytes, TensorMapArgument
from oxide_analyzers.ptx import parser
from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.ptx.syntax import PtxFunction, PtxModule
from oxide_lsp.compile.result import Kind, Parameter, Part, Signature
from oxide_lsp.errors import ToolError
from oxide_lsp.launch import arrays
from oxide_lsp.launch.prepared import PreparedLaunch

# The offset and size of each word that can describe a buffer.
_ADDRESS = (0, 8)
_LENGTH = (8, 8)
_ROW_WIDTH = (16, 4)
# The kinds of Rust parameter that are not exactly one PTX parameter.
_SPLIT_KINDS = {Kind.SLICE: (_ADDRESS, _LENGTH), Kind.MATRIX: (_ADDRESS, _LENGTH, _ROW_WIDTH), Kind.EMPTY: ()}


class ParameterSlot(NamedTuple):
    """One PTX parameter, as a range of the bytes of a Rust parameter."""

    parameter: Parameter
    offset: int
    size: int


@lru_cache(maxsize=16)
def module_of(ptx: str) -> PtxModule:
    """The parsed PTX. It is cached, since each step of a run asks for it."""
    try:
        return parser.parse(ptx)
    except parser.PtxError as error:
        raise ToolError(f"the kernel's PTX cannot be read: {error}") from None


def entry_of(ptx: str, name: str) -> PtxFunction:
    entry = module_of(ptx).functions.get(name)
    if entry is None:
        raise ToolError(f"the PTX has no entry `{name}`; prepare the launch again")
    return entry


def layout(signature: Signature, ptx: str) -> list[ParameterSlot]:
    """Matches a kernel's PTX parameters with its Rust parameters.

    cuda-oxide passes a struct whole, or in version 0.1 field by field. The sizes in the PTX tell which.
    """
    ptx_sizes = [parameter.size for parameter in entry_of(ptx, signature.entry).parameters]
    for splits_structs in (False, True):
        slots = [slot for parameter in signature.parameters for slot in _slots(parameter, splits_structs)]
        if [slot.size for slot in slots] == ptx_sizes:
            return slots
    raise ToolError(
        f"the PTX of `{signature.entry}` takes parameters of {ptx_sizes} bytes, which is no known layout of its "
        "Rust signature; run the preview's PTX instead, with `compile.compiler` set to `embedded`"
    )


def _slots(parameter: Parameter, splits_structs: bool) -> list[ParameterSlot]:
    if parameter.kind in _SPLIT_KINDS:
        return [ParameterSlot(parameter, offset, size) for offset, size in _SPLIT_KINDS[parameter.kind]]
    if splits_structs and parameter.members:
        return [ParameterSlot(parameter, offset, size) for offset, size in parameter.members]
    return [ParameterSlot(parameter, 0, parameter.size)]


def pack(launch: PreparedLaunch) -> list[ParameterBytes]:
    """The bytes of each PTX parameter. The addresses of buffers are left for the executor to fill in."""
    packed = []
    for parameter, start, size in layout(launch.description.signature, launch.ptx):
        whole = _pack_parameter(launch, parameter)
        end = start + size
        pointers = tuple((offset - start, buffer) for offset, buffer in whole.pointers if start <= offset < end)
        packed.append(ParameterBytes(whole.data[start:end], pointers))
    return packed


def with_tensor_maps(launch: PreparedLaunch) -> list[ParameterBytes | TensorMapArgument]:
    """Like `pack`, which has only the address of its buffer in the place of a tensor map."""
    packed: list[ParameterBytes | TensorMapArgument] = []
    for slot, parameter in zip(layout(launch.description.signature, launch.ptx), pack(launch), strict=True):
        tensor_map = launch.description.tensor_maps.get(slot.parameter.name)
        if tensor_map is None:
            packed.append(parameter)
        else:
            ((_, buffer),) = parameter.pointers
            packed.append(TensorMapArgument(buffer, tensor_map))
    return packed


def _pack_parameter(launch: PreparedLaunch, parameter: Parameter) -> ParameterBytes:
    """A Rust parameter, as it lies in memory."""
    data = bytearray(parameter.size)
    pointers = []
    for part in parameter.parts or ():
        if part.name not in launch.values:
            continue
        value = launch.values[part.name]
        if part.is_buffer:
            part_data = _buffer_words(launch, part)
            pointers.append((part.offset, GlobalBuffer(part.name, arrays.as_bytes(value), part.element.size)))
        else:
            part_data = bytes_of(part, value)
        data[part.offset : part.offset + len(part_data)] = part_data
    return ParameterBytes(bytes(data), tuple(pointers))


def bytes_of(part: Part, value: Array) -> bytes:
    """A number, an array or an enum's tag, as it lies in memory."""
    return _discriminant(part, int(value)) if part.variants else value.tobytes()


def _discriminant(enum: Part, variant_index: int) -> bytes:
    _, tag = enum.variants[variant_index]
    if tag is None:  # the variant is told by its contents, as `Some(&x)` is
        return b""
    size = enum.element.size
    return (tag % (1 << 8 * size)).to_bytes(size, "little")


def _buffer_words(launch: PreparedLaunch, buffer: Part) -> bytes:
    """Room for the address, then a slice's length, then a 2-D slice's row width."""
    words = bytes(8)
    if buffer.kind is not Kind.POINTER:
        words += launch.values[buffer.name].size.to_bytes(8, "little")
    if buffer.kind is Kind.MATRIX:
        words += launch.description.row_widths[buffer.name].to_bytes(4, "little")
    return words
