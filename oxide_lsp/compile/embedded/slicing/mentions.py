"""The names that an item's text uses, before any is resolved."""

import re
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from tree_sitter import Node

from oxide_analyzers.model.configuration import Configuration
from oxide_analyzers.model.names import Space
from oxide_analyzers.model.program import Item
from oxide_analyzers.syntax import conditions, includes, nodes
from oxide_analyzers.syntax.attributes import BUILT_IN_ATTRIBUTES, Attribute, attributes_in, condition_of
from oxide_analyzers.syntax.declarations import GLOB, IMPORT_KINDS, ITEM_KINDS, declarations
from oxide_analyzers.syntax.nodes import Path

_TYPE_OR_VALUE = (Space.TYPE, Space.VALUE)
_WORD_TOKENS = frozenset({"identifier", "crate", "self", "super", "primitive_type", "metavariable"})
_SKIPPED = frozenset(
    "line_comment block_comment string_literal raw_string_literal lifetime label visibility_modifier "
    "inner_attribute_item use_declaration extern_crate_declaration".split()
)
_DECLARES_ITS_NAME = ITEM_KINDS | {"enum_variant", "const_parameter", "type_parameter", "type_binding"}
_TOKEN_GROUPS = frozenset({"token_tree", "token_repetition"})
_FORMAT_ARGUMENT = re.compile(r"\{([^\W\d]\w*)[:}]")
_MAX_REMEMBERED = 8192


class Certainty(Enum):
    """Whether the item that a mention resolves to is what the code means."""

    SURE = auto()
    UNLESS_FUNCTION = auto()
    """A local variable may have this name. That hides a function, and cannot hide anything else."""
    GUESS = auto()
    """It may not be used at all, as in one rule of a macro."""


@dataclass(frozen=True, slots=True)
class Mention:
    path: Path
    spaces: tuple[Space, ...]
    certainty: Certainty
    is_pattern: bool = False
    """Without the item that it names, it would still compile, as a new variable."""


@dataclass(slots=True)
class Mentions:
    """Those of one part of an item."""

    paths: dict[Mention, None] = field(default_factory=dict)
    """In order."""
    members: set[str] = field(default_factory=set)
    """The names of the methods and other associated items that it may use."""
    local_globs: list[Path] = field(default_factory=list)
    """The modules of `use ...::*` inside it."""
    variables: set[str] = field(default_factory=set)
    """What it reads with `env!` or `option_env!`."""
    has_undecided_cfg: bool = False


@dataclass(frozen=True, slots=True)
class ItemMentions:
    head: Mentions
    body: Mentions
    """A function's, or the fields of a struct. The members of a module, an `impl` or a trait are items."""


_remembered: dict[tuple[bytes, Configuration], ItemMentions] = {}


def mentions_of(item: Item, configuration: Configuration) -> ItemMentions:
    """Code that the configuration leaves out is not read."""
    body = item.node.child_by_field_name("body")
    text = item.text
    if body is not None and item.declaration.members is not None:
        text = item.source.data[item.declaration.start : body.start_byte]
    if (text, configuration) not in _remembered:
        if len(_remembered) > _MAX_REMEMBERED:
            _remembered.clear()
        _remembered[text, configuration] = _read(item, body, configuration)
    return _remembered[text, configuration]


def generic_names(item: Node) -> list[str]:
    names = (parameter.child_by_field_name("name") for parameter in nodes.generic_parameters(item))
    return [nodes.name(name) for name in names if name is not None]


def has_separate_body(item: Item) -> bool:
    """Whether an item can be of use without its body: a function, or a struct that only names its constants."""
    if item.kind != "struct_item":
        return item.kind == "function_item"
    body = item.node.child_by_field_name("body")
    is_generic = item.node.child_by_field_name("type_parameters") is not None
    return body is not None and body.type == "field_declaration_list" and not is_generic


def _read(item: Item, body: Node | None, configuration: Configuration) -> ItemMentions:
    is_function = item.kind == "function_item"
    is_opaque = item.kind in ("macro_definition", "macro_invocation")
    head = _Reader(configuration, is_all_guesses=is_opaque)
    for attribute in item.declaration.attributes:
        head.read_attribute(attribute, has_code=is_function)
    separate = body if has_separate_body(item) or item.declaration.members is not None else None
    head.read(item.node, {}, without=separate)
    inside = _Reader(configuration, is_all_guesses=False)
    if has_separate_body(item) and body is not None:
        inside.bound = set(head.bound)
        inside.read(body, dict.fromkeys(generic_names(item.node)))
    return ItemMentions(head.finished(), inside.finished())


_Locals = dict[str, Path | None]
"""The names that enclosing blocks and generics declare, with the path that a local `use` gives one."""


class _Reader:
    def __init__(self, configuration: Configuration, is_all_guesses: bool) -> None:
        self.bound: set[str] = set()
        """The names that stand in a pattern anywhere."""
        self._configuration = configuration
        self._is_all_guesses = is_all_guesses
        self._result = Mentions()
        self._waiting: list[tuple[Node, _Locals, bool]] = []
        """Each with whether it is in a pattern. An expression may be too deep to walk by recursion."""

    def finished(self) -> Mentions:
        paths: dict[Mention, None] = {}
        for mention in self._result.paths:
            if self._is_all_guesses:
                mention = replace(mention, certainty=Certainty.GUESS)
            elif mention.certainty is Certainty.SURE and len(mention.path) == 1 and mention.path[0] in self.bound:
                mention = replace(mention, certainty=Certainty.UNLESS_FUNCTION)
            paths[mention] = None
        return replace(self._result, paths=paths)

    def read(self, root: Node, local: _Locals, without: Node | None = None) -> None:
        self._waiting.append((root, local, False))
        while self._waiting:
            node, local, is_pattern = self._waiting.pop()
            if node.type not in _SKIPPED and node != without:
                self._visit(node, local, is_pattern)

    def read_attribute(self, attribute: Attribute, has_code: bool) -> None:
        """`has_code` says that its arguments may name constants and types, as those of a kernel's attributes do."""
        applies = self._configuration.holds(attribute.condition)
        if applies is None and attribute.path not in (("doc",), ("allow",)):
            self._result.has_undecided_cfg = True
        if not applies or not attribute.path:
            return
        if attribute.path == ("derive",) and attribute.arguments is not None:
            for run in nodes.split_tokens(attribute.arguments):
                path = tuple(nodes.name(token) for token in run if token.type != "::")
                self._add(path, {}, (Space.MACRO,), Certainty.GUESS)
        elif attribute.path not in BUILT_IN_ATTRIBUTES:
            self._add(attribute.path, {}, (Space.MACRO,), Certainty.UNLESS_FUNCTION)
            if has_code and attribute.arguments is not None:
                self._waiting.append((attribute.arguments, {}, False))

    def _add(
        self, path: Path, local: _Locals, spaces: tuple[Space, ...], certainty: Certainty, is_pattern: bool = False
    ) -> None:
        if not path:
            return
        self._result.members.update(path[1:])
        if path[0] in local:
            imported = local[path[0]]
            if imported is None:
                return
            path = imported + path[1:]
        if path[0] != "Self" and path != ("self",):
            self._result.paths[Mention(path, spaces, certainty, is_pattern)] = None

    # Syntax that tree-sitter has parsed

    def _visit(self, node: Node, local: _Locals, is_pattern: bool) -> None:
        kind = node.type
        if kind in ("identifier", "shorthand_field_identifier"):
            name = nodes.name(node)
            if is_pattern:
                self.bound.add(name)
            self._add((name,), local, (Space.VALUE,), Certainty.SURE, is_pattern)
        elif kind == "type_identifier":
            self._add((nodes.name(node),), local, _TYPE_OR_VALUE, Certainty.SURE)
        elif kind in ("scoped_identifier", "scoped_type_identifier"):
            self._visit_path(node, local)
        elif kind == "macro_invocation":
            self._visit_macro_call(node, local)
        elif kind in _TOKEN_GROUPS:
            self._visit_tokens(node, local)
        elif kind != "token_tree_pattern" and node.child_count:
            self._visit_children(node, local, is_pattern)

    def _visit_children(self, node: Node, local: _Locals, is_pattern: bool) -> None:
        kind = node.type
        own_name = None
        if kind == "block":
            local = self._with_declarations(node, local)
        elif kind == "call_expression":
            self._note_method(nodes.field(node, "function"))
        elif kind in _DECLARES_ITS_NAME:
            own_name = node.child_by_field_name("name")
            local = local | dict.fromkeys(generic_names(node))
        if kind == "declaration_list":  # an `impl` inside a body needs its trait to have the same members
            self._result.members.update(member.name for member in declarations(node).items)
        pattern = node.child_by_field_name("pattern")
        guard = node.child_by_field_name("condition") if kind == "match_pattern" else None
        is_pattern = is_pattern or kind == "closure_parameters"
        attributes: list[Attribute] = []
        for child in node.named_children:
            if child.type == "attribute_item":
                attributes += [] if child.has_error else attributes_in(child)
            elif not child.is_extra:
                if self._is_compiled(attributes, child) and child != own_name:
                    self._waiting.append((child, local, (is_pattern or child == pattern) and child != guard))
                attributes = []

    def _is_compiled(self, attributes: list[Attribute], holder: Node) -> bool:
        """Reads the attributes of a statement, a field or an arm, unless a `cfg` among them leaves that out."""
        if not attributes:
            return True
        is_compiled = self._configuration.holds(condition_of(attributes))
        if is_compiled is None:
            self._result.has_undecided_cfg = True
        if not is_compiled:
            return False
        if holder.type not in ("field_declaration", "enum_variant"):  # what those have is for derive macros
            for attribute in attributes:
                self.read_attribute(attribute, has_code=True)
        return True

    def _with_declarations(self, block: Node, outer: _Locals) -> _Locals:
        if not any(child.type in ITEM_KINDS or child.type in IMPORT_KINDS for child in block.named_children):
            return outer
        contents = declarations(block)
        local = dict(outer)
        for declaration in contents.items:
            if self._configuration.holds(declaration.condition):
                local[declaration.name] = None
        for entry in contents.imports:
            is_compiled = self._configuration.holds(entry.statement.condition)
            self._result.has_undecided_cfg |= is_compiled is None
            if not is_compiled:
                continue
            self._add(entry.path, local, tuple(Space), Certainty.SURE)
            if entry.name == GLOB:
                self._result.local_globs.append(entry.path)
            elif entry.path[0] not in local:
                local[entry.name] = entry.path
        return local

    def _note_method(self, callee: Node) -> None:
        if callee.type == "generic_function":
            callee = nodes.field(callee, "function")
        if callee.type == "field_expression":
            self._result.members.add(nodes.name(nodes.field(callee, "field")))

    def _visit_path(self, node: Node, local: _Locals) -> None:
        self._add(nodes.path_of(node), local, _TYPE_OR_VALUE, Certainty.SURE)
        segment: Node | None = node
        while segment is not None:
            if segment.type in ("scoped_identifier", "scoped_type_identifier"):
                if segment.child_by_field_name("path") is not None:
                    self._result.members.add(nodes.name(nodes.field(segment, "name")))
                segment = segment.child_by_field_name("path")
            elif segment.type in ("generic_type", "generic_type_with_turbofish"):
                self._waiting.append((nodes.field(segment, "type_arguments"), local, False))
                segment = segment.child_by_field_name("type")
            else:
                if segment.type == "bracketed_type":
                    self._waiting.append((segment, local, False))
                segment = None

    def _visit_macro_call(self, node: Node, local: _Locals) -> None:
        path = nodes.path_of(nodes.field(node, "macro"))
        self._add(path, local, (Space.MACRO,), Certainty.SURE)
        self._visit_arguments(path[-1] if path else "", node.children[-1], local)

    # Tokens, of which we know only how they stand to each other

    def _visit_arguments(self, macro: str, arguments: Node, local: _Locals) -> None:
        runs = nodes.split_tokens(arguments)
        if macro in ("cfg", "cfg_attr") and runs:
            condition = conditions.parse(nodes.run_text(runs[0]))
            self._result.has_undecided_cfg |= self._configuration.holds(condition) is None
        elif macro in ("env", "option_env") and runs:
            self._result.variables.add(includes.string_value(runs[0][0]) or "")
        if macro not in ("cfg", "stringify"):
            self._waiting.append((arguments, local, False))

    def _visit_tokens(self, group: Node, local: _Locals) -> None:
        tokens = [token for token in group.children if not token.is_extra]
        index = 0
        while index < len(tokens):
            if tokens[index].type in _WORD_TOKENS:
                index = self._visit_token_path(tokens, index, local)
                continue
            if tokens[index].type in _TOKEN_GROUPS:
                self._waiting.append((tokens[index], local, False))
            elif tokens[index].type == "string_literal":
                for name in _FORMAT_ARGUMENT.findall(nodes.text(tokens[index])):
                    self._add((name,), local, (Space.VALUE,), Certainty.GUESS)
            index += 1

    def _visit_token_path(self, tokens: list[Node], start: int, local: _Locals) -> int:
        """Reads the path that starts at a token, and gives the index after it."""

        def kind_at(index: int) -> str:
            return tokens[index].type if 0 <= index < len(tokens) else ""

        end = start + 1
        while kind_at(end) == "::" and kind_at(end + 1) in _WORD_TOKENS:
            end += 2
        path = tuple(nodes.name(token) for token in tokens[start:end:2])
        is_after_type = kind_at(start - 1) == "::" and kind_at(start - 2) in (">", ">>")
        if kind_at(start - 1) in (".", "fn") or is_after_type:
            self._result.members.update(path)
        elif path[0].startswith("$") and path[0] != "$crate":
            self._result.members.update(path[1:])
        elif kind_at(end) == "!" and kind_at(end + 1) == "token_tree":
            self._add(path, local, (Space.MACRO,), Certainty.UNLESS_FUNCTION)
            self._visit_arguments(path[-1], tokens[end + 1], local)
            return end + 2
        elif path in (("cfg",), ("cfg_attr",)) and kind_at(end) == "token_tree":
            self._visit_arguments(path[0], tokens[end], local)
            return end + 1
        else:
            certainty = Certainty.GUESS if kind_at(end) == ":" else Certainty.UNLESS_FUNCTION
            self._add(path, local, _TYPE_OR_VALUE, certainty)
        return end
