"""Spell out the instance of a generic kernel that a launch uses.

We have no types, and rustc cannot be given host code. So this collects just the Rust that fixes the
generic arguments: the turbofish, the closures, and a declaration of each local name that they use.
"""

import re
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from oxide_analyzers.flow.machine import Deferred, Machine, Written
from oxide_analyzers.flow.trace import Instance, RustText
from oxide_analyzers.flow.values import Function, Pointer, Record, Value, Variable
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.program import Item, Scope
from oxide_analyzers.syntax import nodes

_NAMES = ("identifier", "type_identifier", "shorthand_field_identifier")
_BUFFER = re.compile(r"(?:&(?:'\w+)?\s*(?:mut\s*)?\[|(?:\w+::)*DisjointSlice<(?:'\w+,)?)\s*(\w+)\s*[\],>]")
_DECLARERS = ("let_declaration", "parameter", "for_expression", "closure_parameters", "match_arm", "let_condition")
_MAX_NAMES = 200


def instance(
    m: Machine, kernel: Kernel, callee: Written | None, given: Sequence[tuple[Node, Value]]
) -> Instance | None:
    """`callee` has the turbofish, if there is one. None where the launch does not show enough."""
    if callee is None or not kernel.is_generic:
        return None
    speller = _Speller(m)
    names = [nodes.name(nodes.field(one, "name")) for one in nodes.generic_parameters(kernel.item.node)]
    spelled = (speller.type(Written(node, callee.frame, callee.time)) for node in nodes.generic_arguments(callee.node))
    generics = dict.fromkeys(names, "_") | dict(zip(names, spelled, strict=False))
    passed = [
        (index, nodes.text(nodes.field(parameter, "type")), argument, m.deref(value))
        for index, (parameter, (node, value)) in enumerate(zip(kernel.parameters, given, strict=False))
        if (argument := m.written(node))
    ]
    for _, stated, argument, value in passed:
        if (held := _BUFFER.match(stated)) and generics.get(held[1]) == "_":
            generics[held[1]] = speller.element(argument, value) or "_"
    open_ = {name for name, text in generics.items() if text == "_"}
    witnesses = [
        (index, speller.expression((isinstance(value, Function) and value.written) or argument))
        for index, stated, argument, value in passed
        if not open_.isdisjoint(re.findall(r"\w+", stated)) and not _BUFFER.match(stated)
    ]
    if not speller.is_complete or (open_ and not witnesses):
        return None
    statements = (piece for _, some in sorted(speller.statements.values(), key=lambda one: one[0]) for piece in some)
    return Instance(tuple(generics.values()), tuple(statements), tuple(witnesses))


class _Speller:
    def __init__(self, m: Machine) -> None:
        self._m = m
        self.statements: dict[object, tuple[int, RustText]] = {}
        """Each with the time that orders it."""
        self.is_complete = True

    def type(self, written: Written) -> str:
        """A type or a constant; `_` if it depends on a generic parameter that the caller left to inference."""
        own = {nodes.text(nodes.field(one, "name")) for one in nodes.generic_parameters(written.frame.item.node)}
        if (own - written.frame.generics.keys()) & set(re.findall(r"\w+", nodes.text(written.node))):
            return "_"
        return " ".join("".join(text for text, _ in self.expression(written)).split())

    def element(self, argument: Written, value: Value) -> str | None:
        """What a device buffer holds: the flow knows a primitive, and its declaration may name any type."""
        value = value.fields.get("buffer", value) if isinstance(value, Record) else value
        if isinstance(value, Pointer) and value.buffer.element:
            return value.buffer.element
        for name in (node for node in nodes.descendants(argument.node) if node.type == "identifier"):
            found = self._lookup(nodes.name(name), argument)
            if isinstance(found, Variable) and (declarer := _declarer(found.declared.node)):
                for node in nodes.descendants(declarer):
                    if nodes.path_of(node)[-1:] == ("DeviceBuffer",) and (held := nodes.generic_arguments(node)):
                        return self.type(Written(held[0], found.declared.frame, found.declared.time))
        return None

    def expression(self, written: Written) -> RustText:
        """Its text, with what stands for macro arguments and generic parameters put in."""
        node, frame, data = written.node, written.frame, written.node.text or b""
        pieces, at = [], node.start_byte

        def copied(end: int) -> RustText:
            return ((data[at - node.start_byte : end - node.start_byte].decode(), frame.locate(at, end)),)

        for name in _free_names(node):
            word = nodes.name(name)
            found = self._lookup(word, written)
            stands_for = frame.generics.get(word)
            if isinstance(found, Deferred):
                stands_for = Written(found.node, found.frame, written.time)
            if stands_for is not None:
                inner = self.expression(stands_for)
                is_operand = isinstance(found, Deferred) and found.node.child_count > 0
                pieces += [*copied(name.start_byte), *((("(", None), *inner, (")", None)) if is_operand else inner)]
                at = name.end_byte
            elif isinstance(found, Variable):
                self._declare(found)
            else:
                self._copy_local_items(word, written)
        return (*pieces, *copied(node.end_byte))

    def _lookup(self, name: str, written: Written) -> Variable | Deferred | None:
        found = written.frame.names.get(name)
        while isinstance(found, Variable) and found.declared is not None and found.declared.time >= written.time:
            found = found.shadows
        return None if isinstance(found, Variable) and found.declared is None else found

    def _declare(self, variable: Variable) -> None:
        where: Written = variable.declared
        declarer = _declarer(where.node)
        key = (declarer.id, id(where.frame)) if declarer else None
        if key in self.statements:
            return
        self.statements[key] = (where.time, ())
        value = variable.value
        if isinstance(value, Function) and value.written is not None:
            pattern, parts = variable.name, self.expression(value.written)
        elif variable.type is not None:
            pattern, parts = variable.name, ((f"__any::<{variable.type}>()", None),)
        elif declarer and len(self.statements) < _MAX_NAMES and (found := self._initial(declarer, where)):
            pattern, parts = nodes.text(nodes.field(declarer, "pattern")), found
        else:
            self.is_complete = False
            return
        pattern = f"mut {pattern}" if pattern.isidentifier() else pattern
        self.statements[key] = (where.time, ((f"let {pattern} =\n", None), *parts, (";\n", None)))

    def _initial(self, declarer: Node, where: Written) -> RustText | None:
        """An expression of the type that a `let`, a parameter or a `for` gives its pattern."""
        stated, value = declarer.child_by_field_name("type"), declarer.child_by_field_name("value")
        if stated is None and value is not None and value.type == "type_cast_expression":
            stated = nodes.field(value, "type")
        kind = self.type(Written(stated, where.frame, where.time)) if stated else "_"
        if not re.search(r"\b_\b", kind):
            return ((f"__any::<{kind}>()", None),)
        if value is None or declarer.type not in ("let_declaration", "for_expression"):
            return None
        if re.search(r"\.len\(\)$", nodes.text(value)) and value.type == "call_expression":
            return (("0usize", None),)
        parts = self.expression(Written(value, where.frame, where.time))
        if declarer.type == "for_expression":
            return (("IntoIterator::into_iter(", None), *parts, (").next().unwrap()", None))
        return parts

    def _copy_local_items(self, name: str, written: Written) -> None:
        """The items and imports of that name in the blocks around, and the `impl`s that mention it."""
        scope: Scope | None = written.frame.scope
        while scope is not None and scope.is_block:
            for entry in scope.imports.get(name, ()):
                self.statements[entry] = (0, ((f"use {'::'.join(entry.path)} as {name};\n", None),))
            named = scope.items.get(name, [])
            impls = [one for one in scope.items.get("", ()) if named and one.kind == "impl_item"]
            for item in (*named, *(one for one in impls if _is_for(one, name))):
                if item.node not in self.statements:
                    self.statements[item.node] = (0, ())
                    body = self.expression(Written(item.node, written.frame, 0))
                    self.statements[item.node] = (0, ((_attributes(item), None), *body, ("\n", None)))
            scope = scope.parent


def _is_for(impl: Item, name: str) -> bool:
    """Whether an `impl` is for this type, and not of the host's marker trait."""
    own, trait = (impl.node.child_by_field_name(label) for label in ("type", "trait"))
    return (
        own is not None and nodes.path_of(own) == (name,) and (trait is None or "DeviceCopy" not in nodes.text(trait))
    )


def _attributes(item: Item) -> str:
    kept = [nodes.text(one.node) for one in item.declaration.attributes if one.path == ("repr",)]
    derives = (one for one in item.declaration.attributes if one.path == ("derive",))
    words = [word for one in derives for word in re.findall(r"\w+", nodes.text(one.node))]
    kept += [f"#[derive({word})]" for word in words if word in nodes.STANDARD_DERIVES]
    return "".join(f"{line}\n" for line in kept)


def _declarer(pattern: Node) -> Node | None:
    node = pattern.parent
    while node is not None and node.type not in _DECLARERS:
        node = node.parent
    return node


def _free_names(node: Node, bound: frozenset[bytes | None] = frozenset()) -> Iterator[Node]:
    """The names in some syntax that it does not bind itself, in order."""
    if node.type in _NAMES:
        yield from (node,) if node.text not in bound else ()
        return
    later = bound
    for index, child in enumerate(node.children):
        field = node.field_name_for_child(index)
        if field == "pattern" or child.type == "closure_parameters":
            later |= _bound_by(child)
            yield from (name for name in _free_names(child, bound) if name.text not in later)
        elif not (field == "name" and node.type.startswith("scoped_")):
            yield from _free_names(child, bound if field == "value" and node.type != "match_arm" else later)
            if child.type in ("let_declaration", "let_condition"):
                later |= _bound_by(nodes.field(child, "pattern"))


def _bound_by(pattern: Node) -> frozenset[bytes | None]:
    names = (node for node in nodes.descendants(pattern) if node.type in ("identifier", "shorthand_field_identifier"))
    return frozenset(node.text for node in names if not nodes.text(node)[0].isupper())
