"""What is lost when a value is handed to code that the interpreter does not follow."""

from tree_sitter import Node

from oxide_analyzers.flow.interpreter import host_inputs, launch_results, memory_events
from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.terms import Term
from oxide_analyzers.flow.values import (
    Choice,
    FunctionValue,
    OptionValue,
    Pointer,
    Reference,
    Value,
    Variable,
    parts_of,
)
from oxide_analyzers.syntax import nodes

_MATCHING_KINDS = ("let_declaration", "let_condition", "match_expression")


def unknown_call(interp: Interpreter, *arguments: Value) -> Term:
    """A call that is not followed. It may change what it can reach, synchronise, and return anything."""
    escape(interp, *arguments)
    interp.trace.has_unknown_effects = True
    memory_events.synchronise(interp, whole_grid=True)
    return host_inputs.result_of(interp, *arguments)


def escape(interp: Interpreter, *values: Value) -> None:
    """From now on, nothing is known of the variables that can be changed through these values."""
    for value in values:
        if type(value) is not Term:
            for part in parts_of(value):
                _escape_part(interp, part)


def lend_elements(interp: Interpreter, value: Value) -> None:
    """A kernel's variable may be written through parts of it that we do not follow, such as a subslice.

    Of the host's arrays only the lengths are followed, and those stay as they are.
    """
    if interp.on_device and isinstance(value, Reference) and not isinstance(interp.deref(value), Pointer | Choice):
        value.variable.has_escaped = True


def lend_scrutinee(interp: Interpreter, pattern: Node) -> None:
    """A `ref mut` in a pattern borrows from what is matched, of which the pattern is given only the value."""
    matching = pattern.parent
    while matching is not None and matching.type not in _MATCHING_KINDS:
        matching = matching.parent
    scrutinee = None if matching is None else matching.child_by_field_name("value")
    for node in nodes.descendants(scrutinee) if scrutinee else ():
        binding = interp.env.names.get(nodes.name(node)) if node.type in ("identifier", "self") else None
        if isinstance(binding, Variable):
            escape(interp, binding.fixed_value or Reference(binding))


def _escape_part(interp: Interpreter, part: Value) -> None:
    if isinstance(part, Reference):
        referent = interp.deref(part)
        # `&mut slice` is for writing the elements. The slice itself stays what it is.
        is_slice = isinstance(referent, Pointer) and referent.is_slice
        if not is_slice:
            part.variable.has_escaped = True
    elif isinstance(part, OptionValue):
        launch_results.note_inspection(part)
    elif isinstance(part, FunctionValue) and part.item is None:
        _escape_closure(interp, part)
    elif isinstance(part, FunctionValue) and part.item is not None:
        interp.trace.unfollowed_words.add(part.item.name)


def _escape_closure(interp: Interpreter, closure: FunctionValue) -> None:
    """Runs it once, on a path that may or may not be taken, to see its launches and which variables it assigns."""
    before = interp.state
    interp.state = before.under(interp.fresh_unknown())
    closure.call([])
    for variable, value in before.variables.items():
        if interp.state.variables.get(variable, value) is not value:
            variable.has_escaped = True
    interp.state = before
