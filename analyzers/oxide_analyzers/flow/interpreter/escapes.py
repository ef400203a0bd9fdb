"""What is lost when a value is handed to code that the interpreter does not follow."""

from oxide_analyzers.flow.interpreter import host_inputs, launch_results, memory_events
from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.terms import Term
from oxide_analyzers.flow.values import FunctionValue, OptionValue, Pointer, Reference, Value, parts_of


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


def _escape_closure(interp: Interpreter, closure: FunctionValue) -> None:
    """Runs it once, on a path that may or may not be taken, to see its launches and which variables it assigns."""
    before = interp.state
    interp.state = before.under(interp.fresh_unknown())
    closure.call([])
    for variable, value in before.variables.items():
        if interp.state.variables.get(variable, value) is not value:
            variable.has_escaped = True
    interp.state = before
