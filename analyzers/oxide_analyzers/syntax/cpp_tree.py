"""Syntax trees of CUDA C++, and the host functions in them."""

import re
from collections.abc import Iterator
from functools import cache

from tree_sitter import Language, Node, Parser

from oxide_analyzers.syntax import cpp
from oxide_analyzers.syntax.parse import check_nesting

_HOLDERS = ("namespace_definition", "linkage_specification", "declaration_list", "template_declaration", "ERROR")
_WRAPPERS = ("template_declaration", "linkage_specification")
# A word in capitals may be a macro for `__device__`.
_SIGN_OF_DEVICE_CODE = re.compile(rb"__global__|__device__|\bconstexpr\b|\b[A-Z][A-Z_]{3,}\b(?=[^(]*\()")


@cache
def _language() -> Language:
    import tree_sitter_cuda  # few projects need it

    return Language(tree_sitter_cuda.language())


def parse(data: bytes) -> Node:
    check_nesting(data)
    return Parser(_language()).parse(data).root_node


def host_functions(data: bytes) -> Iterator[Node]:
    """The definitions outside classes that are surely not device code, in order."""
    stack = [parse(data)]
    while stack:
        node = stack.pop()
        if node.type == "function_definition":
            head = _head(node, data)
            is_class = b"(" not in head  # `struct EXPORTED Name {}` is parsed as a function
            if not is_class and not _SIGN_OF_DEVICE_CODE.search(head):
                yield node
        elif node.parent is None or node.type in _HOLDERS or node.type.startswith("preproc_"):
            stack += reversed(node.named_children)


def host_function_names(data: bytes) -> set[str]:
    names: set[str] = set()
    for function in host_functions(data):
        words = re.findall(rb"\w+", _head(function, data).partition(b"(")[0])
        names.update(word.decode() for word in words[-1:])
    return names


def without_host_functions(data: bytes) -> bytes:
    """Lines stay where they are."""
    kept = bytearray(data)
    for function in host_functions(data):
        whole = function
        if function.parent is not None and function.parent.type in _WRAPPERS:
            whole = function.parent
        kept[whole.start_byte : whole.end_byte] = cpp.blanked(data[whole.start_byte : whole.end_byte])
    return bytes(kept)


def _head(function: Node, data: bytes) -> bytes:
    body = function.child_by_field_name("body")
    return data[function.start_byte : body.start_byte if body else function.end_byte]
