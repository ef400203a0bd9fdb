"""What the host reads from outside the program, and what else is learned of its unknowns on the way to a launch."""

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.host_path import HostPath, is_input
from oxide_analyzers.flow.interpreter.call_syntax import CallExpression
from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.terms import Op, OpaqueKind, Term
from oxide_analyzers.flow.values import OptionValue, Pointer, SequenceValue, Value, parts_of
from oxide_analyzers.model import primitives
from oxide_analyzers.syntax.nodes import Path

_ARGUMENT_LISTS = (("env", "args"), ("env", "args_os"))
_VARIABLES = (("env", "var"), ("env", "var_os"))
# The methods of the list of arguments, and of the text of one.
_MAY_GIVE_TEXT = frozenset({"nth", "next", "get", "last", "first", "strip_prefix", "to_str", "into_string"})
_GIVE_TEXT = frozenset({"skip", "collect", "iter", "into_iter", "trim", "as_str", "to_string", "to_owned"})
_TEST_TEXT = frozenset({"any", "contains", "starts_with", "ends_with", "is_empty"})


def path_to_here(interp: Interpreter) -> HostPath:
    return HostPath(
        conditions=(*interp.trace.requirements, interp.state.condition),
        loops=tuple(interp.loops),
        types=interp.unknowns.types,
        sources=interp.unknowns.sources,
        passed_over=tuple(interp.unknowns.passed_over),
    )


# Inputs


def function(interp: Interpreter, path: Path) -> Value | None:
    """One of `std::env`, by its resolved path."""
    if path[-2:] in _ARGUMENT_LISTS:
        return _new_input(interp)
    if path[-2:] in _VARIABLES:
        return OptionValue(_new_input(interp, "bool"), _new_input(interp))
    return None


def method(interp: Interpreter, call: CallExpression, receiver: Term) -> Value | None:
    """Whatever text is parsed, the number is taken to come from outside."""
    if call.name == "parse" and not call.arguments and not isinstance(receiver.label, terms.StringLiteral):
        parsed_type = primitives.scalar_type(call.first_generic_argument)
        return OptionValue(_new_input(interp, "bool"), _new_input(interp, parsed_type))
    if not is_input(receiver) or receiver in interp.unknowns.types:
        return None
    if call.name in _MAY_GIVE_TEXT:
        return OptionValue(_new_input(interp, "bool"), _new_input(interp))
    if call.name in _GIVE_TEXT:
        return receiver
    return _new_input(interp, "bool") if call.name in _TEST_TEXT else None


def _new_input(interp: Interpreter, type_name: str | None = None) -> Term:
    new_input = terms.opaque(OpaqueKind.INPUT, interp.fresh_unknown())
    interp.unknowns.note_type(new_input, type_name)
    return new_input


# Code that is not followed


def result_of(interp: Interpreter, *arguments: Value) -> Term:
    """An unknown that may depend on these values, so that a test of it may be a test of them."""
    result = interp.fresh_unknown()
    if interp.on_device:
        return result
    # What the host does with a device buffer is to copy or fill it, whatever its length.
    others = tuple(argument for argument in map(interp.deref, arguments) if not isinstance(argument, Pointer))
    if sources := _numbers_in(interp, others):
        interp.unknowns.sources[result] = tuple(sources)
    return result


def note_success(interp: Interpreter, result: Value) -> None:
    """The host goes on only if a call has succeeded. If that was not followed, it may have checked its arguments."""
    if not interp.on_device and isinstance(result, Term):
        interp.unknowns.passed_over.update(interp.unknowns.sources.get(result, ()))


def note_possible_check(interp: Interpreter, *values: Value) -> None:
    """The program's own code is passed over here. It may end the program, for these values or on this path."""
    if not interp.on_device:
        interp.unknowns.passed_over.update((interp.state.condition, *_numbers_in(interp, values)))


def _numbers_in(interp: Interpreter, values: tuple[Value, ...]) -> list[Term]:
    """Those that are not constant, the lengths of buffers included."""
    numbers: list[Term | None] = []
    for value in values:
        for part in parts_of(interp.deref(value)):
            if isinstance(part, Term):
                numbers.append(part)
            elif isinstance(part, Pointer):
                numbers.append(part.length)
            elif isinstance(part, SequenceValue):
                numbers.append(part.count)
    return [number for number in numbers if number is not None and number.op is not Op.CONST]


def has_open_number(interp: Interpreter, value: Value) -> bool:
    """Whether an assertion about a value can tell anything of a launch."""
    return bool(_numbers_in(interp, (value,)))
