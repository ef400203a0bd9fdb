"""What the methods of `Option` and `Result` do."""

from dataclasses import replace

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.interpreter import branching, launch_results, patterns, pointers
from oxide_analyzers.flow.interpreter.call_syntax import CallExpression
from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.terms import FALSE, Term
from oxide_analyzers.flow.values import FunctionValue, OptionValue, Pointer, Value, merge, none, some

# With anyhow's `context`, and with the two that wait for an asynchronous launch.
_METHODS_THAT_KEEP_THE_PAYLOAD = frozenset(
    {"ok", "ok_or", "ok_or_else", "map_err", "as_mut", "as_deref", "context", "sync", "sync_on"}
)


def method(interp: Interpreter, call: CallExpression, option: OptionValue) -> Value | None:
    name = call.name
    if name in _METHODS_THAT_KEEP_THE_PAYLOAD:
        return option
    if name in ("unwrap", "expect", "unwrap_unchecked"):
        branching.require(interp, option.is_some if interp.on_device else branching.tests_of_numbers(option.is_some))
        return option.payload
    if name in ("copied", "cloned"):
        return _copied(interp, call, option)
    if name in ("is_some", "is_ok", "is_none", "is_err"):
        launch_results.note_inspection(option)
        return option.is_some if name in ("is_some", "is_ok") else terms.negate(option.is_some)
    if name == "unwrap_or" and call.arguments:
        return merge(option.is_some, option.payload, call.arguments[0])
    if call.arguments and isinstance(call.arguments[-1], FunctionValue):
        return _method_with_function(interp, call, option, call.arguments[-1])
    return None


def bool_then(interp: Interpreter, condition: Term, argument: Value) -> Value:
    """`bool::then` and `bool::then_some`."""
    if not isinstance(argument, FunctionValue):
        return OptionValue(condition, argument)
    return branching.branch(interp, condition, lambda: some(argument.call([])), none)


def _copied(interp: Interpreter, call: CallExpression, option: OptionValue) -> OptionValue:
    """Reads the element that an option refers to, in the threads that have one."""
    element = option.payload
    if not isinstance(element, Pointer):
        return option
    copy = branching.branch(
        interp,
        option.is_some,
        then=lambda: pointers.load(interp, interp.site(call.node), element),
        otherwise=lambda: interp.pointee(element),
    )
    return replace(option, payload=copy)


def _method_with_function(
    interp: Interpreter, call: CallExpression, option: OptionValue, function: FunctionValue
) -> Value | None:
    def apply() -> Value:
        return function.call([option.payload])

    if call.name == "unwrap_or_else":
        return branching.branch(interp, option.is_some, lambda: option.payload, lambda: function.call([]))
    if call.name == "map_or":
        return branching.branch(interp, option.is_some, apply, lambda: call.arguments[0])
    if call.name == "is_some_and":
        return branching.branch(interp, option.is_some, apply, lambda: FALSE)
    if call.name == "map":
        return _and_then(interp, option, lambda: some(apply()))
    if call.name == "and_then":
        return _and_then(interp, option, lambda: patterns.as_option(interp, apply()))
    if call.name == "filter":
        return _and_then(interp, option, lambda: OptionValue(interp.as_term(apply()), option.payload))
    return None


def _and_then(interp: Interpreter, option: OptionValue, if_some: branching.Arm) -> OptionValue:
    """The option that an arm gives in the threads where this one is `Some`, and `None` in the others."""
    result = patterns.as_option(interp, branching.branch(interp, option.is_some, if_some, none))
    return replace(result, launch_results=result.launch_results + option.launch_results)
