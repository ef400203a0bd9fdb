"""The edit that makes each row of a shared array one element longer, so that a column is spread over the banks.

It is only a proposal: `row * width + column` names the same element afterwards only if the column is below the width.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from oxide_analyzers.diagnostics import Fix
from oxide_analyzers.flow.trace import Trace
from oxide_analyzers.flow.values import Buffer, BufferKind
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.program import Program
from oxide_analyzers.syntax import nodes
from oxide_analyzers.text import Span

_Edit = tuple[Node, str]


@dataclass(frozen=True, slots=True)
class _Rows:
    width: int
    written_widths: frozenset[Span]
    """The factors in the source that have that value."""


def padded_rows(program: Program, kernel: Kernel, trace: Trace, name: str, width: int) -> Fix | None:
    """For the shared array `name`, whose rows have `width` elements. None unless the kernel only ever indexes it."""
    static = _static_named(kernel, name)
    if static is None or kernel.is_made_by_macro:
        return None
    element_and_length = _element_and_length(static)
    uses = _uses(kernel, static, name)
    if element_and_length is None or uses is None:
        return None
    element, length = element_and_length
    if element.type == "array_type":
        edits = _for_nested_arrays(element, uses)
    elif array := _array_named(trace, name):
        edits = _for_flat_array(kernel, array, length, uses, _rows(program, trace, width))
    else:
        edits = None
    if not edits:
        return None
    return Fix(f"Pad each row of `{name}` by one element", tuple((kernel.item.span(old), new) for old, new in edits))


# Finding the array


def _static_named(kernel: Kernel, name: str) -> Node | None:
    """One that is declared in the kernel, so that no other code can use it."""
    statics = [node for node in nodes.descendants(kernel.item.node) if node.type == "static_item"]
    named = [static for static in statics if nodes.declared_name(static) == name]
    return named[0] if len(named) == 1 else None


def _array_named(trace: Trace, name: str) -> Buffer | None:
    buffers = (access.buffer for access in trace.accesses)
    return next((buffer for buffer in buffers if buffer.kind is BufferKind.SHARED and buffer.name == name), None)


def _element_and_length(static: Node) -> tuple[Node, Node] | None:
    """Of `SharedArray<T, N>`."""
    declared = nodes.field(static, "type")
    arguments = nodes.generic_arguments(declared)
    return (arguments[0], arguments[1]) if len(arguments) >= 2 else None


def _uses(kernel: Kernel, static: Node, name: str) -> list[Node] | None:
    """Its index expressions. None if it is used in another way too, or an element is borrowed."""
    uses = []
    for node in nodes.descendants(kernel.item.node):
        if node.type != "identifier" or nodes.name(node) != name or node.parent == static:
            continue
        use = _indexing_of(node)
        if use is None or _is_borrowed(use):
            return None
        uses.append(use)
    return uses


def _indexing_of(array: Node) -> Node | None:
    parent = array.parent
    is_indexed = parent is not None and parent.type == "index_expression" and nodes.parts(parent)[0] == array
    return parent if is_indexed else None


def _is_borrowed(place: Node) -> bool:
    return place.parent is not None and place.parent.type == "reference_expression"


# Rewriting it


def _for_nested_arrays(row_type: Node, uses: list[Node]) -> list[_Edit] | None:
    """A whole row has another type afterwards, so each use must pick an element of it."""
    if any(_indexing_of(use) is None for use in uses):
        return None
    width = nodes.field(row_type, "length")
    return [(width, _plus_one(width).removeprefix("(").removesuffix(")"))]


def _rows(program: Program, trace: Trace, width: int) -> _Rows:
    written = set()
    for product in trace.products:
        for factor, site in ((product.left, product.left_site), (product.right, product.right_site)):
            if factor.value == width:
                written.add(program.span(site))
    return _Rows(width, frozenset(written))


def _for_flat_array(kernel: Kernel, array: Buffer, length: Node, uses: list[Node], rows: _Rows) -> list[_Edit] | None:
    elements = array.length.value if array.length else None
    if not elements or elements % rows.width:
        return None
    edits = []
    spelled_widths = set()
    for use in uses:
        index = nodes.parts(use)[1]
        widths = [factor for factor in _factors_of_summands(index) if kernel.item.span(factor) in rows.written_widths]
        if len(widths) == 1:
            edits.append((widths[0], _plus_one(widths[0])))
            spelled_widths.add(nodes.text(widths[0]))
        elif index.type == "identifier":
            name = nodes.text(index)
            edits.append((index, f"{name} + {name} / {rows.width}"))
        else:
            return None
    return [_longer(length, elements, rows.width, spelled_widths), *edits]


def _longer(length: Node, elements: int, width: int, spelled_widths: set[str]) -> _Edit:
    """The array's length with the padding, in the names that the source has for it."""
    inner = nodes.parts(length)[-1] if length.type == "block" else length
    widths = [factor for factor in _operands(inner, "*") if nodes.text(factor) in spelled_widths]
    if widths and length.type == "block":
        return widths[-1], _plus_one(widths[-1])
    if inner.type == "integer_literal":
        return length, f"{{ {elements // width} * {width + 1} }}"
    whole = f"({nodes.text(inner)})" if inner.type == "binary_expression" else nodes.text(inner)
    return length, f"{{ {whole} / {width} * {width + 1} }}"


def _factors_of_summands(index: Node) -> Iterator[Node]:
    """`row` and `width` of `(row * width + column) as usize`."""
    while index.type in ("parenthesized_expression", "type_cast_expression"):
        index = nodes.parts(index)[0]
    for summand in _operands(index, "+"):
        if len(factors := _operands(summand, "*")) > 1:
            yield from factors


def _operands(node: Node, operator: str) -> list[Node]:
    """Of a chain such as `a + b + c`. Any other expression is its own only operand."""
    if node.type != "binary_expression" or nodes.field(node, "operator").type != operator:
        return [node]
    return [*_operands(nodes.field(node, "left"), operator), *_operands(nodes.field(node, "right"), operator)]


def _plus_one(width: Node) -> str:
    text = nodes.text(width)
    return str(int(text) + 1) if text.isdigit() else f"({text} + 1)"
