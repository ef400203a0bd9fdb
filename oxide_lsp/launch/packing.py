"""From the values of a launch to the bytes of its PTX parameters."""

from functools import lru_cache

import numpy as np

from oxide_analyzers.emulator import GlobalBuffer, ParameterBytes
from oxide_analyzers.ptx import parser
from oxide_analyzers.ptx.syntax import PtxFunction, PtxModule
from oxide_lsp.compile.result import Kind, Parameter, Signature
from oxide_lsp.errors import ToolError
from oxide_lsp.launch.prepared import PreparedLaunch

_PIECES = {Kind.SLICE: ((0, 8), (8, 8)), Kind.MATRIX: ((0, 8), (8, 8), (16, 4)), Kind.EMPTY: ()}


@lru_cache(maxsize=16)
def module_of(ptx: str) -> PtxModule:
    try:
        return parser.parse(ptx)
    except parser.PtxError as error:
        raise ToolError(f"the kernel's PTX cannot be read: {error}") from None


def entry_of(ptx: str, name: str) -> PtxFunction:
    if (found := module_of(ptx).functions.get(name)) is None:
        raise ToolError(f"the PTX has no entry `{name}`; prepare the launch again")
    return found


def layout(signature: Signature, ptx: str) -> list[tuple[Parameter, int, int]]:
    """For each PTX parameter: the Rust one that it is of, and its offset there and size.

    cuda-oxide passes a struct whole, or in version 0.1 field by field. The PTX tells which.
    """
    wanted = [one.size for one in entry_of(ptx, signature.entry).parameters]
    for is_flat in (False, True):
        found = [
            (one, start, size)
            for one in signature.parameters
            for start, size in _PIECES.get(one.kind, one.members if is_flat and one.members else ((0, one.size),))
        ]
        if [size for _, _, size in found] == wanted:
            return found
    raise ToolError(
        f"the PTX of `{signature.entry}` takes parameters of {wanted} bytes, which is no known layout of its "
        "Rust signature; run the preview's PTX instead, with `compile.compiler` set to `embedded`"
    )


def arguments(prepared: PreparedLaunch) -> list[ParameterBytes]:
    found = []
    for parameter, start, size in layout(prepared.description.signature, prepared.ptx):
        whole = _whole(prepared, parameter)
        pointers = tuple((at - start, buffer) for at, buffer in whole.pointers if start <= at < start + size)
        found.append(ParameterBytes(whole.data[start : start + size], pointers))
    return found


def _whole(prepared: PreparedLaunch, parameter: Parameter) -> ParameterBytes:
    data, pointers = bytearray(parameter.size), []
    for part in (part for part in parameter.parts or () if part.name in prepared.values):
        value = prepared.values[part.name]
        if part.variants:
            tag, size = part.variants[int(value)][1], part.element.size
            own = b"" if tag is None else (tag % 256**size).to_bytes(size, "little")
        elif part.is_buffer:
            pointers.append((part.offset, GlobalBuffer(part.name, value.reshape(-1).view(np.uint8), part.element.size)))
            own = bytes(8) + value.size.to_bytes(8, "little") * (part.kind is not Kind.POINTER)
            if part.kind is Kind.MATRIX:
                own += prepared.description.widths[part.name].to_bytes(4, "little")
        else:
            own = value.tobytes()
        data[part.offset : part.offset + len(own)] = own
    return ParameterBytes(bytes(data), tuple(pointers))
