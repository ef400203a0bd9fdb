"""Find `#[unroll]` and `#[nounroll]` in source, and tell which requests cuda-oxide carries out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from oxide_analyzers.model.program import Item
from oxide_analyzers.syntax import nodes

_ATTRIBUTE_START = re.compile(rb"#\s*\[\s*(unroll|nounroll)\s*[](]")
_LOOPS = ("for_expression", "while_expression", "loop_expression")
_INNER_FUNCTIONS = ("closure_expression", "function_item")


@dataclass(frozen=True, slots=True)
class LoopAttribute:
    start: int
    end: int
    keeps_rolled: bool
    factor: str | None
    """The constant expression in `#[unroll(...)]`, on one line."""
    loop: Node | None
    """None where it is not parsed, as among a macro's tokens."""
    body: Node | None

    @property
    def is_refused(self) -> bool:
        """cuda-oxide warns that it cannot unroll this loop, and leaves it to LLVM's own judgement."""
        if self.keeps_rolled or self.loop is None:
            return False
        return not _is_counted(self.loop) or (self.factor is not None and not _can_be_grouped(self.loop))


def find(item: Item) -> Iterator[LoopAttribute]:
    for match in _ATTRIBUTE_START.finditer(item.source.data, item.node.start_byte, item.node.end_byte):
        hash_sign = item.node.descendant_for_byte_range(match.start(), match.start() + 1)
        if hash_sign is None or hash_sign.type != "#" or hash_sign.parent is None:  # in a comment or a string
            continue
        if hash_sign.parent.type == "attribute_item":
            last = hash_sign.parent
            loop = _loop_after(last)
            body = nodes.field(loop, "body") if loop else None
        else:  # among the tokens of a macro
            last = hash_sign.next_sibling or hash_sign
            loop = None
            body = _braces_after(last)
        factor = _factor(item.source.data[match.start() : last.end_byte].decode())
        keeps_rolled = match[1] == b"nounroll" or factor == "never"
        yield LoopAttribute(match.start(), last.end_byte, keeps_rolled, factor, loop, body)


def _factor(attribute: str) -> str | None:
    argument = attribute.partition("(")[2].rpartition(")")[0]
    without_comments = re.sub(r"//.*", "", argument)
    return " ".join(without_comments.split()).removesuffix(",") or None


def _braces_after(token: Node) -> Node | None:
    """The first `{ ... }` in the rest of a statement."""
    later = token.next_sibling
    while later is not None and later.type != ";":
        if later.type == "token_tree" and later.children[0].type == "{":
            return later
        later = later.next_sibling
    return None


def _loop_after(attribute: Node) -> Node | None:
    statement = attribute.next_named_sibling
    while statement is not None and (statement.type == "attribute_item" or statement.is_extra):
        statement = statement.next_named_sibling
    if statement is not None and statement.type == "expression_statement":
        statement = nodes.parts(statement)[0]
    return statement if statement is not None and statement.type in _LOOPS else None


def _is_counted(loop: Node) -> bool:
    """cuda-oxide needs a counter: that of a `while` or a `loop`, or `a..b` or `(a..b).rev()` in a `for`."""
    if loop.type == "while_expression":
        return nodes.field(loop, "condition").type not in ("let_condition", "let_chain")
    if loop.type == "loop_expression":
        return True
    iterator = nodes.field(loop, "value")
    iterator = _unparenthesised(_reversed(iterator) or iterator)
    if iterator.type == "range_expression":
        return not nodes.has_child(iterator, "..=")
    # A variable or a function may hold such a range. A method, an array or a reference gives another iterator.
    return _receiver(iterator) is None and iterator.type not in ("array_expression", "reference_expression")


def _can_be_grouped(loop: Node) -> bool:
    """To be unrolled by a factor, a loop must count upwards and end only at its own test."""
    exits = _count_exits(nodes.field(loop, "body"), _labels(loop), inner_labels=frozenset(), is_nested=False)
    if loop.type == "loop_expression":
        return exits <= 1
    if loop.type == "for_expression":
        return exits == 0 and _reversed(nodes.field(loop, "value")) is None
    return exits == 0 and not nodes.has_child(nodes.field(loop, "condition"), "&&")


def _count_exits(node: Node, own_labels: frozenset[str], inner_labels: frozenset[str], is_nested: bool) -> int:
    """The ways out of a loop in a part of its body. `is_nested` says that the part is in an inner loop."""
    if node.type in _INNER_FUNCTIONS:
        return 0
    if node.type in ("return_expression", "try_expression"):
        return 1
    labels = _labels(node)
    if node.type == "break_expression":
        return int(not labels <= inner_labels if labels else not is_nested)
    if node.type == "continue_expression":
        return int(not labels <= inner_labels | own_labels)
    is_nested = is_nested or node.type in _LOOPS
    return sum(_count_exits(child, own_labels, inner_labels | labels, is_nested) for child in node.named_children)


def _labels(node: Node) -> frozenset[str]:
    """The label of a loop, a block, a `break` or a `continue`, if it has one."""
    return frozenset(nodes.text(child) for child in node.named_children if child.type == "label")


def _unparenthesised(expression: Node) -> Node:
    while expression.type == "parenthesized_expression":
        expression = nodes.parts(expression)[0]
    return expression


def _receiver(expression: Node) -> Node | None:
    """What a method is called on."""
    callee = expression.child_by_field_name("function") if expression.type == "call_expression" else None
    return nodes.field(callee, "value") if callee is not None and callee.type == "field_expression" else None


def _reversed(iterator: Node) -> Node | None:
    """The `x` of `x.rev()`."""
    receiver = _receiver(iterator)
    if receiver is None:
        return None
    method = nodes.field(nodes.field(iterator, "function"), "field")
    return receiver if nodes.text(method) == "rev" else None
