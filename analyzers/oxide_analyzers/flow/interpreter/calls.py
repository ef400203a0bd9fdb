"""Calls and method calls: decide what is called, and hand over to the module that knows it.

Each of those modules gives None for a call that it does not know.
"""

from tree_sitter import Node

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.interpreter import (
    arithmetic,
    branching,
    device_api,
    escapes,
    functions,
    host_api,
    host_arithmetic,
    host_inputs,
    iterators,
    launch_results,
    launches_by_name,
    memory_events,
    places,
    std_functions,
    std_options,
    std_pointers,
    thread_indices,
    typed_launches,
)
from oxide_analyzers.flow.interpreter.call_syntax import CallExpression
from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.trace import AccessKind
from oxide_analyzers.flow.values import (
    Addressing,
    BufferKind,
    FunctionValue,
    OptionValue,
    Pointer,
    Record,
    Reference,
    SequenceValue,
    ThreadIndex,
    Value,
    terms_in,
    tuple_of,
)
from oxide_analyzers.model.names import Space, Target
from oxide_analyzers.model.program import Item
from oxide_analyzers.syntax import nodes

# Any other method may change the length of a host `Vec`.
_METHODS_THAT_KEEP_THE_LENGTH = frozenset(
    {"fill", "sort", "swap", "reverse", "chunks", "chunks_mut", "is_empty", "get", "first", "last"}
)
# By convention, a method whose name ends so changes its receiver, or lends it out to be changed.
_MUTATING_SUFFIXES = ("_assign", "_mut", "_ptr", "clone_from")
# Those of an atomic, whose results depend on what other threads have done.
_ATOMIC_PREFIXES = ("fetch_", "compare_exchange", "load", "swap")


def eval_call(interp: Interpreter, node: Node) -> Value:
    callee = nodes.field(node, "function")
    argument_nodes = nodes.operands(nodes.field(node, "arguments"))
    without_generics = nodes.field(callee, "function") if callee.type == "generic_function" else callee
    if without_generics.type == "field_expression":
        receiver = places.eval_receiver(interp, nodes.field(without_generics, "value"))
        arguments = [interp.eval(argument) for argument in argument_nodes]
        call = CallExpression(node, callee, nodes.field(without_generics, "field"), argument_nodes, arguments)
        return _call_method(interp, call, receiver)

    path = nodes.path_of(callee)
    is_expression = not path or (len(path) == 1 and path[0] in interp.env.names)
    target = None if is_expression else interp.resolve(callee, Space.VALUE)
    is_of_program = is_expression or (isinstance(target, Item) and target.kind != "struct_item")
    function = interp.deref(interp.eval(callee)) if is_of_program else None

    arguments = [interp.eval(argument) for argument in argument_nodes]
    name_node = without_generics.child_by_field_name("name") or without_generics
    call = CallExpression(node, callee, name_node, argument_nodes, arguments)
    if isinstance(function, FunctionValue):
        return _follow(interp, call, function, arguments)
    result = None if is_of_program else _call_known_function(interp, call, target)
    if result is None and is_of_program:
        interp.trace.unfollowed_words.update(path[-1:])
        host_inputs.note_possible_check(interp, *arguments)
    return result or escapes.unknown_call(interp, *arguments)


def _follow(interp: Interpreter, call: CallExpression, function: FunctionValue, arguments: list[Value]) -> Value:
    interp.call_sites.append(interp.site(call.node))
    result = function.call(arguments)
    interp.call_sites.pop()
    return result


def _call_known_function(interp: Interpreter, call: CallExpression, target: Target | None) -> Value | None:
    """The constructor of a tuple struct, or a function of a GPU API or of Rust's own library."""
    if isinstance(target, Item):
        return Record(tuple_of(*call.arguments).fields, target)
    if api := interp.resolver.api(target):
        return device_api.call(interp, call, api) or host_api.call(interp, call, api)
    path = target if isinstance(target, tuple) else nodes.path_of(call.callee)
    if not interp.on_device and (outside := host_inputs.function(interp, path)):
        return outside
    return std_functions.call(interp, call, path) or typed_launches.load_module(interp, call)


# Methods


def _call_method(interp: Interpreter, call: CallExpression, receiver: Value) -> Value:
    """`receiver` may be a reference to a variable, which the method can then change."""
    if not interp.on_device:
        result = typed_launches.method(interp, call, receiver) or launches_by_name.method(interp, call, receiver)
        if result is not None:
            return result

    value = interp.deref(receiver)
    if isinstance(value, Pointer) and value.buffer.kind is BufferKind.DEVICE:
        launch_results.note_use_of_device_buffer(interp)
    if isinstance(value, Record) and isinstance(value.type, Item):
        member = interp.resolver.member(value.type, call.name)
        if member is not None and member.kind == "function_item":
            method = functions.function_value(interp, member, call.callee)
            return _follow(interp, call, method, [receiver, *call.arguments])

    def call_on(alternative: Value) -> Value:
        result = _known_method(interp, call, receiver, alternative)
        return result or _unknown_method(interp, call, receiver, alternative)

    return branching.for_each_alternative(interp, value, call_on)


def _known_method(interp: Interpreter, call: CallExpression, receiver: Value, value: Value) -> Value | None:
    if call.name == "clone":
        return value
    if isinstance(value, Pointer):
        return thread_indices.slice_method(interp, call, value) or std_pointers.method(interp, call, value)
    if call.name in ("as_ref", "borrow"):
        return value
    if isinstance(value, ThreadIndex):
        return thread_indices.index_method(interp, call, value)
    if isinstance(value, OptionValue):
        if call.name.endswith("_mut") and not isinstance(value.payload, Pointer):
            escapes.lend_elements(interp, receiver)
        return std_options.method(interp, call, value)
    if isinstance(value, SequenceValue) or (isinstance(value, Record) and value.type is None):
        lends_local_array = isinstance(receiver, Reference) and call.name in ("iter_mut", "as_mut_slice")
        if lends_local_array and interp.on_device:  # we would not see the writes
            return None
        return iterators.method(interp, iterators.as_sequence(interp, value), call.name, call.arguments)
    if isinstance(value, Term) and not _may_be_of_program(interp, call):
        return _method_of_term(interp, call, value)
    return None


def _may_be_of_program(interp: Interpreter, call: CallExpression) -> bool:
    """Whether the program has a method of this name. We lack the receiver's type, so it may be that one."""
    return bool(interp.resolver.members(call.name))


def _method_of_term(interp: Interpreter, call: CallExpression, value: Term) -> Value | None:
    if call.name in ("then", "then_some") and call.arguments:
        return std_options.bool_then(interp, value, call.arguments[0])
    if call.name in ("unwrap", "expect"):
        host_inputs.note_success(interp, value)
        return terms.opaque("payload", value)
    if not interp.on_device and (outside := host_inputs.method(interp, call, value)):
        return outside
    if not interp.on_device and (result := _host_integer_method(interp, call, value)):
        return result
    if value.op is Op.UNKNOWN and not call.arguments:  # `get()` and `into()` keep the value only of a number
        return None
    return _integer_method(interp, call, value)


def _host_integer_method(interp: Interpreter, call: CallExpression, value: Term) -> Value | None:
    if call.name == "try_into":  # to a type that we lack
        host_inputs.note_possible_check(interp, value)
    arguments = [interp.as_term(argument) for argument in call.arguments]
    return host_arithmetic.method(value, call.name, arguments, interp.unknowns.types)


def _integer_method(interp: Interpreter, call: CallExpression, value: Term) -> Value | None:
    return arithmetic.method(value, call.name, [interp.as_term(argument) for argument in call.arguments])


def _unknown_method(interp: Interpreter, call: CallExpression, receiver: Value, value: Value) -> Value:
    if isinstance(value, Pointer) and _refers_to_scalar(value):  # Rust dereferences it for the call
        value = memory_events.access(interp, interp.site(call.node), value, AccessKind.READ)
        if result := _integer_method(interp, call, value):
            return result
    if interp.on_device:
        return _unknown_device_method(interp, call, receiver, value)
    keeps_length = isinstance(value, SequenceValue) and call.name in _METHODS_THAT_KEEP_THE_LENGTH
    if not keeps_length:
        escapes.escape(interp, receiver)
    interp.trace.unfollowed_words.add(call.name)
    result = host_inputs.result_of(interp, value, *call.arguments)
    if _may_be_of_program(interp, call):
        host_inputs.note_possible_check(interp, value, *call.arguments)
    escapes.escape(interp, *call.arguments)
    return result


def _refers_to_scalar(pointer: Pointer) -> bool:
    is_reference = not pointer.is_slice and pointer.addressing is not Addressing.RAW
    return is_reference and pointer.buffer.element is not None


def _unknown_device_method(interp: Interpreter, call: CallExpression, receiver: Value, value: Value) -> Value:
    """A method of a plain value, such as `sqrt`, is taken for a pure function. Any other may do anything."""
    takes_only_terms = all(isinstance(argument, Term) for argument in call.arguments)
    if not isinstance(value, Term) or not takes_only_terms or _may_be_of_program(interp, call) or _is_unknown(value):
        return escapes.unknown_call(interp, receiver, *call.arguments)

    inputs = [value, *(term for argument in call.arguments for term in terms_in(argument))]
    if isinstance(receiver, Reference):
        may_be_no_number = _may_be_aggregate(value) and receiver.variable.type is None
        if call.name.endswith(_MUTATING_SUFFIXES):
            escapes.escape(interp, receiver)
        elif may_be_no_number:  # so the method may take `&mut self`
            interp.write(receiver, terms.opaque("updated", *inputs))
    if call.name.startswith(_ATOMIC_PREFIXES) and call.arguments:
        return interp.fresh_unknown()
    return terms.opaque(call.name, *inputs)


def _may_be_aggregate(term: Term) -> bool:
    """Whether it may stand for an array or a struct, even after a branch or in a loop."""
    while term.op in (Op.IF, Op.CARRIED):
        term = term.inputs[-1] if term.op is Op.IF else term.loop.initial[term]
    return term.op is Op.OPAQUE


def _is_unknown(term: Term) -> bool:
    """Whether it is, or is a part of, an object that came from code that we do not follow."""
    while term.op is Op.OPAQUE and term.inputs:
        term = term.inputs[0]
    return term.op is Op.UNKNOWN
