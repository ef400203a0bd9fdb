"""What only the text of the source can tell: where a variable's scope is, and what a `const` stands for."""

import posixpath
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tree_sitter import Node, Parser

from oxide_analyzers.debugger.errors import DebugError
from oxide_analyzers.syntax import bindings, nodes
from oxide_analyzers.syntax.parse import RUST

_NAME_KINDS = ("identifier", "shorthand_field_identifier")
# What rustc calls the variables that it makes for `for`, `?` and the standard macros.
_COMPILERS_NAMES = ("iter", "residual", "val", "args", "left_val", "right_val", "kind")
_CONDITIONAL_BODIES = {"if_expression": "consequence", "while_expression": "body"}


class SourcePlace(NamedTuple):
    file: str
    line: int
    column: int = 0
    """Both count from 1. The column is 0 where it is not known."""

    @property
    def is_in_rust(self) -> bool:
        return self.file.endswith(".rs")


class UserSources:
    """The user's own files. Code from any other is a library's, which the debugger steps over."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = texts
        self._trees: dict[str, Node] = {}
        self._scopes: dict[tuple[str, int, str], list[range]] = {}

    def __contains__(self, file: str) -> bool:
        return file in self._texts

    def lines(self, file: str) -> list[str]:
        return [line.removesuffix("\r") for line in self._texts[file].removeprefix("\ufeff").split("\n")]

    def is_in_scope(self, name: str, declared: SourcePlace, here: SourcePlace) -> bool:
        """Whether a variable of a block can be named here. It can, if the text does not show where it is bound.

        In PTX the debug information gives a block only its first and last instruction, and other code may lie between.
        """
        if declared.file != here.file:
            return True
        if not here.is_in_rust:
            return declared.line <= here.line
        key = (declared.file, declared.line, name)
        if key not in self._scopes:
            self._scopes[key] = [_scope_of(binding) for binding in self._bindings(name, declared)]
        if not self._scopes[key]:
            return name not in _COMPILERS_NAMES
        offset = self._offset(here)
        return any(offset in scope for scope in self._scopes[key])

    def constant(self, name: str, here: SourcePlace | None, owner: str | None) -> tuple[str, SourcePlace] | None:
        """An expression for the value of a `const`, and where that is.

        It is that of the module or the type `owner`, or with none the one that is nearest to a place.
        """
        definitions = [(file, item) for file in self._texts for item in self._const_items(file, name)]
        if owner not in (None, "self", "Self"):
            definitions = [(file, item) for file, item in definitions if owner in _owners(item, file)] or definitions
        elif here is not None and here.is_in_rust:
            offset = self._offset(here)
            around = [(file, item) for file, item in definitions if file == here.file and offset in _extent(item)]
            innermost = min((len(_extent(item)) for _, item in around), default=0)
            definitions = [(file, item) for file, item in around if len(_extent(item)) == innermost] or definitions
        if not definitions:
            return None
        if len({nodes.text(item) for _, item in definitions}) > 1:
            raise DebugError(f"several constants are called `{name}`; write its value instead")
        file, item = definitions[0]
        written_type = nodes.field(item, "type")
        expression = nodes.text(nodes.field(item, "value"))
        if written_type.type == "primitive_type":
            expression = f"({expression}) as {nodes.text(written_type)}"
        return expression, SourcePlace(file, item.start_point.row + 1, item.start_point.column + 1)

    def constant_parameters(self, here: SourcePlace) -> list[str | None]:
        """For each generic argument of the function around a place, in rustc's order, its name if it is a `const`."""
        offset = self._offset(here)
        function = self._tree(here.file).descendant_for_byte_range(offset, offset)
        while function is not None and function.type != "function_item":
            function = function.parent
        if function is None:
            return []
        generics = list(nodes.generic_parameters(function))
        owner = function.parent and function.parent.parent
        if owner is not None and owner.type in ("impl_item", "trait_item"):
            generics = [*nodes.generic_parameters(owner), *generics]
        names = [nodes.declared_name(each) if each.type == "const_parameter" else None for each in generics]
        takes_self_type = owner is not None and owner.type == "trait_item"
        return [None, *names] if takes_self_type else names

    def _tree(self, file: str) -> Node:
        if file not in self._trees:
            text = "\n".join(self.lines(file)) if file.endswith(".rs") else ""
            self._trees[file] = Parser(RUST).parse(text.encode()).root_node
        return self._trees[file]

    def _offset(self, place: SourcePlace) -> int:
        """In bytes. With no column, that of the line's first word."""
        lines = self.lines(place.file)[: place.line]
        last = lines.pop()
        before = last[: place.column - 1] if place.column else last[: len(last) - len(last.lstrip())]
        return len("\n".join([*lines, before]).encode())

    def _nodes_on(self, place: SourcePlace) -> Iterator[Node]:
        """The names on a line."""
        row = place.line - 1
        waiting = [self._tree(place.file)] if place.file in self else []
        while waiting:
            node = waiting.pop()
            if node.type in _NAME_KINDS:
                yield node
            waiting += [child for child in node.children if child.start_point.row <= row <= child.end_point.row]

    def _bindings(self, name: str, declared: SourcePlace) -> Iterator[Node]:
        """Each `let`, `for` and arm on a line whose pattern has the name."""
        for node in self._nodes_on(declared):
            declaration = bindings.declaration_around(node) if nodes.text(node).removeprefix("r#") == name else None
            pattern = declaration and declaration.child_by_field_name("pattern")
            if declaration and pattern and pattern.start_byte <= node.start_byte < pattern.end_byte:
                yield declaration

    def _const_items(self, file: str, name: str) -> list[Node]:
        if name not in self._texts[file]:
            return []
        items = (node for node in nodes.descendants(self._tree(file)) if node.type == "const_item")
        return [item for item in items if nodes.declared_name(item) == name and item.child_by_field_name("value")]


def _owners(item: Node, file: str) -> tuple[str, ...]:
    """What may stand before an item's name in a path."""
    if item.parent is None or item.parent.parent is None:
        module_path = file.removesuffix(".rs").removesuffix("/mod")
        return "crate", posixpath.basename(module_path)
    around = item.parent.parent
    name = around.child_by_field_name("type" if around.type == "impl_item" else "name")
    return (nodes.text(name).partition("<")[0],) if name else ()


def _extent(item: Node) -> range:
    """The bytes of the block, the module or the file that an item is in."""
    return range(*item.parent.byte_range) if item.parent else range(0)


def _scope_of(declaration: Node) -> range:
    """The bytes in which the variables of a declaration's pattern can be named."""
    match declaration.type:
        case "let_declaration":
            return range(declaration.end_byte, _extent(declaration).stop)
        case "for_expression":
            return range(*nodes.field(declaration, "body").byte_range)
        case "match_arm":
            pattern = nodes.field(declaration, "pattern")
            guard = pattern.child_by_field_name("condition")
            return range(guard.start_byte if guard else pattern.end_byte, declaration.end_byte)
    owner = declaration
    while owner.parent is not None and owner.type not in (*_CONDITIONAL_BODIES, "function_item", "match_arm"):
        owner = owner.parent
    body = nodes.field(owner, _CONDITIONAL_BODIES[owner.type]) if owner.type in _CONDITIONAL_BODIES else owner
    return range(declaration.end_byte, body.end_byte)
