"""Let the prover know the integers in a small table, such as the offsets of a stencil.

It knows an element only at a constant address. So the short loops of a kernel that reads such a table are unrolled,
and each element of a constant is then put in place of its load. Every other access stays.
"""

import re

from oxide_lsp.compile.embedded import ir

_ELEMENT_ADDRESS = re.compile(
    rf"^  (%{ir.NAME}) = getelementptr [^,]*, ptr (?:(@{ir.NAME})|addrspacecast \(ptr addrspace\(5\))", re.MULTILINE
)
_INTEGER_LOAD = re.compile(rf"= load volatile i\d+, ptr (%{ir.NAME}),")
_LOAD_AT_CONSTANT_ADDRESS = re.compile(
    r"= load volatile (?P<operands>(?P<type>i\d+), ptr (?:getelementptr [\w ]*\(i8, ptr )?"
    rf"(?P<symbol>@{ir.NAME})(?:, i64 (?P<offset>\d+)\))?, align)"
)


def reads_table(module: str) -> bool:
    """Whether it loads an integer from a constant or a local array, at an index that is not constant."""
    sizes = ir.sizes_of_constants(module)
    elements = {address for address, symbol in _ELEMENT_ADDRESS.findall(module) if not symbol or symbol in sizes}
    return not elements.isdisjoint(_INTEGER_LOAD.findall(module))


def with_elements_foldable(module: str) -> str:
    """Lets LLVM fold each load of an integer that is certainly inside a constant."""
    sizes = ir.sizes_of_constants(module)

    def plain_if_inside(load: re.Match[str]) -> str:
        size = ir.size_of(load["type"], {})
        is_inside = size is not None and int(load["offset"] or 0) + size <= sizes.get(load["symbol"], 0)
        return f"= load {load['operands']}" if is_inside else load[0]

    return _LOAD_AT_CONSTANT_ADDRESS.sub(plain_if_inside, module)
