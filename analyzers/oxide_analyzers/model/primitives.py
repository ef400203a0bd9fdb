"""The sizes and ranges of Rust's primitive types on a 64-bit target. A type is given by its name."""

from tree_sitter import Node

from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.nodes import FLOAT_TYPES, INTEGER_TYPES

NUMBER_TYPES = INTEGER_TYPES | FLOAT_TYPES
SCALAR_TYPES = NUMBER_TYPES | {"bool"}


def scalar_type(type_node: Node | None) -> str | None:
    """The name of a written type, if it is a number or `bool`."""
    if type_node is None:
        return None
    name = nodes.text(type_node)
    return name if name in SCALAR_TYPES else None


def bits_of(number_type: str) -> int:
    return 64 if number_type.endswith("size") else int(number_type[1:])


def size_of(type_name: str | None) -> int | None:
    """The bytes in a number type. None for any other."""
    if type_name is None or type_name not in NUMBER_TYPES:
        return None
    return bits_of(type_name) // 8


def is_signed(integer_type: str) -> bool:
    return integer_type.startswith("i")


def range_of(integer_type: str) -> tuple[int, int]:
    """Its least and its greatest value."""
    count = 1 << bits_of(integer_type)
    least = -count // 2 if is_signed(integer_type) else 0
    return least, least + count - 1
