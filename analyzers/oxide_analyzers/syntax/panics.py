"""Find the calls that panic with a message of the user's. Compiled code keeps only their lines."""

from tree_sitter import Node

from oxide_analyzers.syntax import nodes

_PANICKING_MACROS = frozenset("panic assert assert_eq assert_ne gpu_assert unreachable todo unimplemented".split())


def written_panics(function: Node) -> dict[int, str]:
    """The text of each panicking macro and each `expect`, by the byte where it starts."""
    texts = {}
    for node in nodes.descendants(function):
        start = _start_of_panic(node)
        if start is not None:
            texts[start] = " ".join(nodes.text_between(node, start, node.end_byte).decode(errors="replace").split())
    return texts


def _start_of_panic(node: Node) -> int | None:
    if node.type == "macro_invocation":
        path = nodes.path_of(nodes.field(node, "macro"))
        return node.start_byte if path and path[-1] in _PANICKING_MACROS else None
    if node.type == "call_expression":
        method = nodes.field(node, "function").child_by_field_name("field")
        return method.start_byte if method is not None and nodes.text(method) == "expect" else None
    return None
