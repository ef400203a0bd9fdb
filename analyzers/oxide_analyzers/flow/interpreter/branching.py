"""Split the current path, join paths, and end them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from tree_sitter import Node

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.interpreter import launch_results
from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.interpreter.state import PathEnd, PathState, join_paths
from oxide_analyzers.flow.terms import FALSE, TRUE, Op, Term
from oxide_analyzers.flow.values import UNIT, Choice, Value, alternatives

Arm = Callable[[], Value]


def empty_arm() -> Value:
    return UNIT


def branch(interp: Interpreter, condition: Term, then: Arm, otherwise: Arm = empty_arm) -> Value:
    """Executes both arms, each for its own threads, and goes on with all that come out."""
    before = interp.state
    ends = []
    for is_taken, arm in ((condition, then), (terms.negate(condition), otherwise)):
        interp.state = before.under(is_taken)
        value = arm() if interp.state.is_live else UNIT
        ends.append(PathEnd(interp.state, value))
    launch_results.note_branch(interp, condition, ends)
    return join(interp, ends)


def eval_only_if(interp: Interpreter, condition: Term, node: Node) -> Term:
    """Evaluates a test that only some threads get to, such as the right side of `&&`."""
    result = FALSE

    def evaluate() -> Value:
        nonlocal result
        result = interp.eval_term(node)
        return UNIT

    branch(interp, condition, evaluate)
    return result


def for_each_alternative(interp: Interpreter, value: Value, act: Callable[[Value], Value]) -> Value:
    """Acts on a value, or on each value that it may be, under the condition that it is that one."""
    value = interp.deref(value)
    if not isinstance(value, Choice):
        return act(value)
    before = interp.state
    ends = []
    for condition, alternative in list(alternatives(value)):
        interp.state = before.under(condition)
        result = act(alternative) if interp.state.is_live else UNIT
        ends.append(PathEnd(interp.state, result))
    result = join(interp, ends)
    interp.state.condition = before.condition
    return result


def join(interp: Interpreter, ends: Sequence[PathEnd]) -> Value:
    """Goes on with the threads of all these paths."""
    joined = join_paths(ends, interp.state.variables)
    interp.state = joined.state
    return joined.value


def jump(interp: Interpreter, destination: list[PathEnd], value: Value) -> Value:
    """Sends the current threads to a `return`, `break` or `continue`. None is left on this path."""
    destination.append(PathEnd(interp.state, value))
    interp.state = PathState(FALSE, interp.state.variables)
    return UNIT


def require(interp: Interpreter, condition: Term) -> None:
    """Records that a thread which gets here traps unless the condition holds. No trial may then break it."""
    if condition is TRUE or (interp.loops and interp.on_device):
        return
    is_broken = terms.both(interp.state.condition, terms.negate(condition))
    interp.trace.requirements.append(terms.negate(is_broken))


def tests_of_numbers(condition: Term) -> Term:
    """A condition without the conjuncts that are mere unknowns, such as whether a call has succeeded."""
    return terms.both(*[test for test in terms.conjuncts(condition) if _compares_numbers(test)])


def _compares_numbers(test: Term) -> bool:
    if test.op in (Op.NOT, Op.ALL, Op.IF):
        return any(map(_compares_numbers, test.inputs))
    return test.op in (Op.LESS, Op.EQUAL)


def trap(interp: Interpreter) -> Value:
    """Ends the current path with a panic."""
    require(interp, FALSE)
    interp.state = replace(interp.state, has_trapped=True)
    return UNIT
