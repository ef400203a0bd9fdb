"""Record a launch, and work out from what the host does with its `Result` whether it is meant to succeed.

Tests make bad launches on purpose, to see them refused. Those must not be reported.
"""

from collections.abc import Sequence
from dataclasses import replace

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.interpreter import host_inputs
from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.interpreter.state import PathEnd
from oxide_analyzers.flow.terms import Term
from oxide_analyzers.flow.trace import Launch
from oxide_analyzers.flow.values import UNIT, LaunchResult, OptionValue, Value


def new_result(interp: Interpreter) -> LaunchResult:
    result = LaunchResult(interp.fresh_unknown())
    interp.launch_results[result.succeeded] = result
    return result


def record(interp: Interpreter, launch: Launch, payload: Value = UNIT) -> OptionValue:
    """Adds a launch to the trace, and gives the `Result` that the host gets from it."""
    if interp.state.is_live:
        interp.trace.launches.append(replace(launch, path=host_inputs.path_to_here(interp)))
    return OptionValue(launch.result.succeeded, payload, (launch.result,))


def note_inspection(option: OptionValue) -> None:
    """The host asks whether this is an error."""
    for result in option.launch_results:
        result.is_inspected = True


def note_branch(interp: Interpreter, condition: Term, arms: Sequence[PathEnd]) -> None:
    """A launch whose failure ends the function, while its success does not, is meant to succeed."""
    if not interp.launch_results:
        return
    continuing = [terms.conjuncts(arm.state.condition) for arm in arms if arm.state.is_live]
    for test in terms.conjuncts(condition):
        result = interp.launch_results.get(test) or interp.launch_results.get(terms.negate(test))
        if result and continuing and all(result.succeeded in path for path in continuing):
            result.is_required = True


def note_use_of_device_buffer(interp: Interpreter) -> None:
    """A launch after whose success the host turns to a device buffer is meant to succeed."""
    for test in terms.conjuncts(interp.state.condition):
        if result := interp.launch_results.get(test):
            result.is_required = True
