"""Tell the prover where a kernel's numbers and buffers are in the parameters of its PTX."""

from collections.abc import Iterator

from oxide_analyzers.prover.problem import KernelInput, PointerInput, ScalarInput, ScalarKind
from oxide_analyzers.ptx.datatypes import DataType
from oxide_lsp.compile.result import Element, Entry, Kind, Part
from oxide_lsp.launch import arrays, packing

# A slice is a pointer and then its length. A matrix has its row width after those.
_LENGTH_OFFSET = 8
_ROW_WIDTH_OFFSET = 16
# By NumPy's letter for each kind of number:
_SCALAR_KINDS = {"i": ScalarKind.SIGNED, "u": ScalarKind.UNSIGNED, "f": ScalarKind.FLOAT, "b": ScalarKind.BOOL}
_PTX_PREFIXES = {"i": "s", "u": "u", "f": "f", "b": "u"}


def length_name(buffer: str) -> str:
    return f"{buffer}.len()"


def row_width_name(matrix: str) -> str:
    return f"{matrix}.row_width()"


def inputs_of(entry: Entry) -> tuple[KernelInput, ...]:
    """Enums and arrays that are passed by value are left out, so the prover takes them to hold anything."""
    inputs = []
    for index, (parameter, start, size) in enumerate(packing.layout(entry.signature, entry.ptx)):
        for part in parameter.parts or ():
            if part.within or part.variants:
                continue
            # One parameter of the source may be spread over several of the PTX.
            for kernel_input in _inputs_of_part(part, index, part.offset - start):
                if 0 <= kernel_input.offset < size:
                    inputs.append(kernel_input)
    return tuple(inputs)


def _inputs_of_part(part: Part, parameter: int, offset: int) -> Iterator[KernelInput]:
    if part.kind is Kind.SCALAR:
        dtype = arrays.dtype(part.element)
        yield ScalarInput(part.name, parameter, offset, dtype.itemsize, _SCALAR_KINDS[dtype.kind])
    length = length_name(part.name) if part.kind in (Kind.SLICE, Kind.MATRIX) else None
    if part.is_buffer:
        yield PointerInput(part.name, parameter, offset, length, part.element.size, _element_type(part.element))
    if length:
        yield ScalarInput(length, parameter, offset + _LENGTH_OFFSET, 8, ScalarKind.SLICE_LENGTH)
    if part.kind is Kind.MATRIX:
        yield ScalarInput(row_width_name(part.name), parameter, offset + _ROW_WIDTH_OFFSET, 4, ScalarKind.UNSIGNED)


def _element_type(element: Element) -> DataType:
    """A struct of several numbers counts as 32-bit words."""
    if len(element.fields) > 1:
        return DataType.U32
    dtype = arrays.dtype(element)
    if dtype.names:  # one number, and padding
        dtype = dtype[0]
    return DataType(f"{_PTX_PREFIXES[dtype.kind]}{8 * dtype.itemsize}")
