"""Find the sums and products in the source that a kernel's PTX comes from, so that an overflow can be named."""

from collections import defaultdict

from tree_sitter import Node

from oxide_analyzers.model.program import Program
from oxide_analyzers.syntax.parse import Parsed, per_file
from oxide_lsp.compile.result import Entry

_OPERATORS = ("+", "*", "+=", "*=")
_OPERATIONS = ("binary_expression", "compound_assignment_expr")
_NOT_IN_AN_INDEX = ("index_expression", "unsafe_block", "float_literal")
_MAX_CHARACTERS = 80


def arithmetic_of(program: Program, entry: Entry) -> tuple[tuple[int, tuple[str, ...]], ...]:
    """Each PTX line whose source line has such expressions, with their texts."""
    files = {path: parsed for crate in program.crates for path, parsed in crate.files.items() if not parsed.original}
    operations = []
    for ptx_line, origins in enumerate(entry.origins):
        if origins and origins[0][0] in files:
            path, line = origins[0]
            if texts := _expressions_by_line(files[path]).get(line):
                operations.append((ptx_line, texts))
    return tuple(operations)


@per_file
def _expressions_by_line(parsed: Parsed) -> dict[int, tuple[str, ...]]:
    """Line tables do not tell a line's operations apart. So one that asks for wrapping anywhere has none."""
    operations = defaultdict[int, list[Node]](list)
    stack = [parsed.tree.root_node]
    while stack:
        node = stack.pop()
        if _is_arithmetic(node) and not _has_more_than_integers(node):
            if not _is_cut_short(node):
                operations[node.start_point.row].append(node)
        else:
            stack += reversed(node.named_children)
    expressions = {}
    for line, nodes in operations.items():
        if "wrapping" not in parsed.source.line(line).lower():
            likeliest = list(filter(_is_narrow_index, nodes)) or nodes
            texts = [_on_one_line(parsed.source.text(node.start_byte, node.end_byte)) for node in likeliest]
            expressions[line] = tuple(dict.fromkeys(texts))
    return expressions


def _is_arithmetic(node: Node) -> bool:
    operator = node.child_by_field_name("operator") if node.type in _OPERATIONS else None
    if operator is None:
        return False
    return operator.type in _OPERATORS or (operator.type == "<<" and _is_narrow_index(node))


def _has_more_than_integers(root: Node) -> bool:
    """Whether it works on elements, as `a[i * n] * b[j]` does, or holds an index that is a whole by itself."""
    stack = list(root.named_children)
    while stack:
        node = stack.pop()
        is_dereference = node.type == "unary_expression" and node.children[0].type == "*"
        if is_dereference or node.type in _NOT_IN_AN_INDEX or (_is_arithmetic(node) and _is_narrow_index(node)):
            return True
        stack += node.named_children
    return False


def _is_narrow_index(node: Node) -> bool:
    """Whether it is the `a * b` of `(a * b) as usize`."""
    return _field_of_user(node, "type") in (b"usize", b"isize")


def _is_cut_short(node: Node) -> bool:
    """Whether the source drops its high bits on purpose, which lets a compiler compute it in a narrower type."""
    is_narrowed = _field_of_user(node, "type") in (b"u8", b"u16", b"u32")
    return is_narrowed or _field_of_user(node, "operator") in (b"&", b"%")


def _field_of_user(node: Node, field: str) -> bytes | None:
    """The text of a part of the cast or the operation that the node is an operand of."""
    outer = node.parent
    while outer is not None and outer.type == "parenthesized_expression":
        outer = outer.parent
    if outer is None or outer.type not in ("type_cast_expression", "binary_expression"):
        return None
    part = outer.child_by_field_name(field)
    return part.text if part else None


def _on_one_line(text: str) -> str:
    text = " ".join(text.split()).replace("`", "'")
    return text if len(text) <= _MAX_CHARACTERS else text[:_MAX_CHARACTERS] + "…"
