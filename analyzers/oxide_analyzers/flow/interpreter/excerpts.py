"""Write expressions and types of a host function out again, as Rust that compiles without the rest of it.

An excerpt is only type-checked, never run. So a variable that it uses is declared with any value of the right type.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from oxide_analyzers.flow.interpreter.environment import CapturedSyntax, MacroArgument
from oxide_analyzers.flow.interpreter.syntax_log import SyntaxLog
from oxide_analyzers.flow.trace import RustText
from oxide_analyzers.flow.values import Variable
from oxide_analyzers.model.program import Item, Scope
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.bindings import declaration_around, free_names

INFERRED = "_"
_MAX_DECLARATIONS = 200
# Items and imports come before every variable, whose times start at 1.
_TIME_OF_ITEMS = 0


@dataclass(slots=True)
class _NeededDeclaration:
    time: int
    """It orders the declarations."""
    text: RustText = ()


def words_in(text: str) -> list[str]:
    return re.findall(r"\w+", text)


def _generated(text: str) -> RustText:
    """Text that the user did not write."""
    return ((text, None),)


def _any_value_of(type_text: str) -> RustText:
    return _generated(f"__any::<{type_text}>()")


class ExcerptWriter:
    """Writes excerpts, and collects the declarations that they need."""

    def __init__(self, log: SyntaxLog) -> None:
        self.is_complete = True
        """False once an excerpt has used a variable that could not be declared."""
        self._log = log
        self._needed: dict[object, _NeededDeclaration] = {}

    def declarations(self) -> RustText:
        """The statements that have to come before the excerpts."""
        in_order = sorted(self._needed.values(), key=lambda declaration: declaration.time)
        return tuple(piece for declaration in in_order for piece in declaration.text)

    def type(self, syntax: CapturedSyntax) -> str:
        """A type or a constant. It is `_` if it depends on a generic parameter that the caller left to inference."""
        parameters = nodes.generic_parameters(syntax.env.item.node)
        not_given = {nodes.declared_name(parameter) for parameter in parameters} - syntax.env.generics.keys()
        if not not_given.isdisjoint(words_in(nodes.text(syntax.node))):
            return INFERRED
        text = "".join(piece for piece, _ in self.expression(syntax))
        return " ".join(text.split())

    def expression(self, syntax: CapturedSyntax) -> RustText:
        """Its text, with the arguments of macros and of generic functions put in for their names."""
        excerpt: RustText = ()
        copied_up_to = syntax.node.start_byte
        for name in free_names(syntax.node):
            replacement = self._use_name(nodes.name(name), syntax)
            if replacement is not None:
                excerpt += _copy(syntax, copied_up_to, name.start_byte) + replacement
                copied_up_to = name.end_byte
        return excerpt + _copy(syntax, copied_up_to, syntax.node.end_byte)

    def declarations_of_names_in(self, syntax: CapturedSyntax) -> Iterator[CapturedSyntax]:
        """The `let`, the parameter or the like that declares each variable in some syntax."""
        for node in nodes.descendants(syntax.node):
            if node.type != "identifier":
                continue
            variable = self._log.look_up(nodes.name(node), syntax)
            if isinstance(variable, Variable) and (declaration := self._declaration_of(variable)):
                yield declaration

    def _use_name(self, name: str, user: CapturedSyntax) -> RustText | None:
        """Gives what to write in place of a name. Or else declares what it names, and gives None."""
        binding = self._log.look_up(name, user)
        if isinstance(binding, MacroArgument):
            argument = self.expression(CapturedSyntax(binding.node, binding.env, user.time))
            is_one_token = binding.node.child_count == 0
            return argument if is_one_token else _generated("(") + argument + _generated(")")
        if name in user.env.generics:
            return self.expression(user.env.generics[name])
        if binding is None:
            self._declare_local_items(name, user)
        else:
            self._declare_variable(binding)
        return None

    # Variables

    def _declaration_of(self, variable: Variable) -> CapturedSyntax | None:
        pattern = self._log.pattern_of(variable)
        if pattern is None or (declaration := declaration_around(pattern.node)) is None:
            return None
        return pattern.at(declaration)

    def _declare_variable(self, variable: Variable) -> None:
        declaration = self._declaration_of(variable)
        if declaration is None:
            self.is_complete = False
            return
        key = (declaration.node.id, id(declaration.env))
        if key in self._needed:
            return
        needed = self._needed[key] = _NeededDeclaration(declaration.time)

        pattern = variable.name
        if closure := self._log.syntax_of(variable.fixed_value):
            value = self.expression(closure)
        elif variable.type is not None:
            value = _any_value_of(variable.type)
        elif len(self._needed) < _MAX_DECLARATIONS and (of_pattern := self._value_for_pattern(declaration)):
            pattern = nodes.text(nodes.field(declaration.node, "pattern"))
            value = of_pattern
        else:
            self.is_complete = False
            return
        if pattern.isidentifier():
            pattern = f"mut {pattern}"
        needed.text = _generated(f"let {pattern} =\n") + value + _generated(";\n")

    def _value_for_pattern(self, declaration: CapturedSyntax) -> RustText | None:
        """An expression of the type that a `let`, a parameter or a `for` gives its pattern."""
        node = declaration.node
        value = node.child_by_field_name("value")
        type_node = node.child_by_field_name("type")
        if type_node is None and value is not None and value.type == "type_cast_expression":
            type_node = nodes.field(value, "type")
        type_text = INFERRED if type_node is None else self.type(declaration.at(type_node))
        if INFERRED not in words_in(type_text):
            return _any_value_of(type_text)

        if value is None or node.type not in ("let_declaration", "for_expression"):
            return None
        if nodes.called_getter(value) == "len":
            return _generated("0usize")
        excerpt = self.expression(declaration.at(value))
        if node.type == "for_expression":
            return _generated("IntoIterator::into_iter(") + excerpt + _generated(").next().unwrap()")
        return excerpt

    # Items inside the function

    def _declare_local_items(self, name: str, user: CapturedSyntax) -> None:
        """Declares the imports and the items of that name in the blocks around, with their `impl`s."""
        scope: Scope | None = user.env.scope
        while scope is not None and scope.is_block:
            for entry in scope.imports.get(name, ()):
                statement = f"use {'::'.join(entry.path)} as {name};\n"
                self._needed[entry] = _NeededDeclaration(_TIME_OF_ITEMS, _generated(statement))
            for item in _items_with_impls(scope, name):
                self._declare_item(item, user)
            scope = scope.parent

    def _declare_item(self, item: Item, user: CapturedSyntax) -> None:
        if item.node in self._needed:
            return
        needed = self._needed[item.node] = _NeededDeclaration(_TIME_OF_ITEMS)
        definition = self.expression(CapturedSyntax(item.node, user.env, _TIME_OF_ITEMS))
        needed.text = _generated(_standard_attributes(item)) + definition + _generated("\n")


def _copy(syntax: CapturedSyntax, start: int, end: int) -> RustText:
    """Some of the user's text, by its offsets in the tree."""
    text = nodes.text_between(syntax.node, start, end).decode()
    return ((text, syntax.env.locate(start, end)),)


def _items_with_impls(scope: Scope, name: str) -> list[Item]:
    items = scope.items.get(name)
    if not items:
        return []
    nameless = scope.items.get("", ())
    return [*items, *(item for item in nameless if item.kind == "impl_item" and _is_needed_impl(item, name))]


def _is_needed_impl(impl: Item, type_name: str) -> bool:
    """Whether an `impl` is for this type, and not of the host's marker trait, which device code does not have."""
    self_type = impl.node.child_by_field_name("type")
    if self_type is None or nodes.path_of(self_type) != (type_name,):
        return False
    trait = impl.node.child_by_field_name("trait")
    return trait is None or "DeviceCopy" not in nodes.text(trait)


def _standard_attributes(item: Item) -> str:
    """Its `repr`, and those of its derives that need no other crate."""
    representations = []
    derives = []
    for attribute in item.declaration.attributes:
        text = nodes.text(attribute.node)
        if attribute.path == ("repr",):
            representations.append(f"{text}\n")
        elif attribute.path == ("derive",):
            derives += [f"#[derive({word})]\n" for word in words_in(text) if word in nodes.STANDARD_DERIVES]
    return "".join(representations + derives)
