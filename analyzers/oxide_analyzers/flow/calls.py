"""Calls and method calls: decide what is called, and hand over to whatever knows it."""

from tree_sitter import Node

from oxide_analyzers.flow import arithmetic, device, functions, host, iterators, library, named, places, terms
from oxide_analyzers.flow.machine import Machine, handles
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.trace import Action
from oxide_analyzers.flow.values import (
    BufferKind,
    Function,
    Maybe,
    Pointer,
    Record,
    Reference,
    Series,
    ThreadIndex,
    Value,
    Via,
    terms_in,
    tuple_of,
)
from oxide_analyzers.model.names import Space
from oxide_analyzers.model.program import Item
from oxide_analyzers.syntax import nodes

# Methods that leave the length of a host `Vec` as it is. Any other may change it.
_KEEP_LENGTH = ("fill", "sort", "swap", "reverse", "chunks", "chunks_mut", "is_empty", "get", "first", "last")


@handles("call_expression")
def _call(m: Machine, node: Node) -> Value:
    callee, written = nodes.field(node, "function"), nodes.operands(nodes.field(node, "arguments"))
    plain = nodes.field(callee, "function") if callee.type == "generic_function" else callee
    if plain.type == "field_expression":
        subject = places.receiver(m, nodes.field(plain, "value"))
        call = device.Call(node, callee, nodes.field(plain, "field"), written, [m.eval(a) for a in written])
        return host.launch_method(m, call, subject) or named.method(m, call, subject) or _method(m, call, subject)
    call = device.Call(node, callee, plain.child_by_field_name("name") or plain, written, [])
    path = nodes.path_of(callee)
    is_local = not path or (len(path) == 1 and path[0] in m.frame.names)
    target = None if is_local else m.resolve(callee, Space.VALUE)
    if is_local or (isinstance(target, Item) and target.kind != "struct_item"):
        function = m.deref(m.eval(callee))
        call.arguments.extend(m.eval(argument) for argument in written)
        return _follow(m, call, function) if isinstance(function, Function) else m.unfollowed(*call.arguments)
    call.arguments.extend(m.eval(argument) for argument in written)
    if isinstance(target, Item):
        return Record(tuple_of(*call.arguments).fields, target)
    if api := m.resolver.api(target):
        return device.call(m, call, api) or host.call(m, call, api) or m.unfollowed(*call.arguments)
    known = library.call(m, call, target if isinstance(target, tuple) else path)
    return known or host.load_module(m, call) or m.unfollowed(*call.arguments)


def _follow(m: Machine, call: device.Call, function: Function, *subject: Value) -> Value:
    m.calls.append(m.site(call.node))
    result = function.call([*subject, *call.arguments])
    m.calls.pop()
    return result


def _method(m: Machine, call: device.Call, subject: Value) -> Value:
    held = m.deref(subject)
    if isinstance(held, Pointer) and held.buffer.kind is BufferKind.DEVICE:
        m.note_use_of_results()
    if isinstance(held, Record) and isinstance(held.type, Item):
        member = m.resolver.member(held.type, call.name)
        if member is not None and member.kind == "function_item":
            return _follow(m, call, functions.function(m, member, call.callee), subject)
    return m.each(held, lambda one: _known(m, call, subject, one) or _unknown(m, call, subject, one))


def _known(m: Machine, call: device.Call, subject: Value, held: Value) -> Value | None:
    name = call.name
    if name == "clone" or (name in ("as_ref", "borrow") and not isinstance(held, Pointer)):
        return held
    if isinstance(held, ThreadIndex):
        return device.index_method(m, call, held)
    if isinstance(held, Pointer):
        return device.pointer_method(m, call, held) or library.pointer_method(m, call, held, subject)
    if isinstance(held, Maybe):
        return library.maybe_method(m, call, held)
    if isinstance(held, Series) or (isinstance(held, Record) and held.type is None):
        if isinstance(subject, Reference) and m.on_device and name in ("iter_mut", "as_mut_slice"):
            return None
        return iterators.method(m, iterators.as_series(m, held), name, call.arguments)
    if not isinstance(held, Term) or m.resolver.members(name):
        return None
    if name in ("then", "then_some") and call.arguments:
        return library.then(m, held, call.arguments[0])
    if name in ("unwrap", "expect"):
        return terms.opaque("payload", held)
    if held.op is Op.FOREIGN:
        return arithmetic.method(held, name, [m.as_term(a) for a in call.arguments]) if call.arguments else None
    return arithmetic.method(held, name, [m.as_term(argument) for argument in call.arguments])


def _unknown(m: Machine, call: device.Call, subject: Value, held: Value) -> Value:
    is_element = isinstance(held, Pointer) and held.via not in (Via.WHOLE, Via.RAW) and held.buffer.element
    if isinstance(held, Pointer) and is_element:
        held = m.access(m.site(call.node), held, Action.READ)
        if known := arithmetic.method(held, call.name, [m.as_term(a) for a in call.arguments]):
            return known
    inputs = [term for value in (held, *call.arguments) for term in terms_in(value)]
    if not m.on_device:
        if not (isinstance(held, Series) and call.name in _KEEP_LENGTH):
            m.escape(subject)
        m.escape(*call.arguments)
        return m.foreign()
    is_plain = all(isinstance(value, Term) for value in (held, *call.arguments))
    if is_plain and not m.resolver.members(call.name) and not _is_foreign(inputs[0]):
        if isinstance(subject, Reference) and call.name.endswith(("_assign", "_mut", "_ptr")):
            m.escape(subject)
        elif isinstance(subject, Reference) and inputs[0].op is Op.OPAQUE and not subject.variable.type:
            m.write(subject, terms.opaque("updated", *inputs))
        return terms.opaque(call.name, *inputs)
    return m.unfollowed(subject, *call.arguments)


def _is_foreign(term: Term) -> bool:
    """Whether it is, or is a part of, an object that came from code we do not follow."""
    while term.op is Op.OPAQUE and term.inputs:
        term = term.inputs[0]
    return term.op is Op.FOREIGN
