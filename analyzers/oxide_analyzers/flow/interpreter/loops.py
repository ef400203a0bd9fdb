"""Loops. The body is executed once, on loop-carried variables that stand for any iteration.

That gives a `LoopRecurrence`, from which `flow.evaluation` later computes the first few iterations.
"""

import re
from collections.abc import Callable
from dataclasses import replace

from tree_sitter import Node

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.interpreter import branching, escapes, host_inputs, iterators, patterns, std_macros
from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.interpreter.environment import Environment, JumpTarget
from oxide_analyzers.flow.interpreter.state import PathEnd, PathState
from oxide_analyzers.flow.terms import FALSE, TRUE, LoopRecurrence, Op, Term
from oxide_analyzers.flow.trace import TraceFailure
from oxide_analyzers.flow.values import (
    UNIT,
    Pointer,
    Record,
    Reference,
    SequenceValue,
    Value,
    Variable,
    map_terms,
    terms_in,
)
from oxide_analyzers.model.names import Space
from oxide_analyzers.model.program import Item
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.nodes import WORD

# `x = `, `x.field += ` or `&mut x`.
_ASSIGNMENT = re.compile(rb"\b(\w++)(?:\.\w++)*+\s*+(?:[-+*/%&|^]|<<|>>)?=(?![=>])|&mut\s+(\w+)")
_MAY_END_THE_FUNCTION = re.compile(rb"assert|panic|return|bail|ensure|exit|\?")
_MACRO_CALL = re.compile(rb"(\w+)!")
# Of the host's arrays only lengths are followed, and any other method than these may change one.
_MAY_RESIZE = re.compile(rb"\.\s*(?!(?:abs|iter|iter_mut|len|enumerate|zip|max|min|to_bits|take|sqrt)\b)[a-z_]\w*\s*\(")

LoopHead = Callable[[LoopRecurrence], Term]
"""Evaluates what comes before each iteration, and gives the condition for entering the body."""


def eval_loop(interp: Interpreter, node: Node) -> Value:
    _execute(interp, node, lambda _loop: TRUE)
    return interp.fresh_unknown()  # the value of a `break`


def eval_while(interp: Interpreter, node: Node) -> Value:
    _execute(interp, node, lambda _loop: interp.eval_term(nodes.field(node, "condition")))
    return UNIT


def eval_for(interp: Interpreter, node: Node) -> Value:
    if not interp.on_device and _skip_host_loop(interp, node):
        return UNIT
    sequence = iterators.as_sequence(interp, std_macros.eval_unchanging(interp, nodes.field(node, "value")))

    def take_next_item(loop: LoopRecurrence) -> Term:
        iteration = loop.carry(terms.ZERO)
        loop.next[iteration] = iteration + 1
        patterns.match(interp, nodes.field(node, "pattern"), sequence.item(iteration))
        return sequence.has_item(iteration)

    _execute(interp, node, take_next_item)
    return UNIT


def _execute(interp: Interpreter, node: Node, head: LoopHead) -> None:
    """A launch in a loop stands for all its iterations, so it must not keep a value that only the first one has."""
    entry = interp.state
    launches_before = len(interp.trace.launches)
    requirements_before = len(interp.trace.requirements)
    overlooked = _execute_once(interp, node, head)
    if interp.observer is not None:
        _observe_later_iterations(interp, node, head, entry, overlooked)
    if not overlooked or len(interp.trace.launches) == launches_before:
        return
    del interp.trace.launches[launches_before:]
    del interp.trace.requirements[requirements_before:]
    forgotten = {variable: _any_like(interp, entry.variables[variable]) for variable in overlooked}
    interp.state = replace(entry, variables=entry.variables | forgotten)
    _execute_once(interp, node, head)


def _observe_later_iterations(
    interp: Interpreter, node: Node, head: LoopHead, entry: PathState, overlooked: list[Variable]
) -> None:
    """The rules keep to the first iteration of such a loop. But what is said of a name must hold in all of them."""
    forgotten: dict[Variable, Value] = {}
    while fresh := [variable for variable in overlooked if variable not in forgotten]:
        if not interp.can_follow_calls:
            interp.trace.failure = TraceFailure.TOO_DEEP
            return
        forgotten |= {variable: interp.fresh_unknown() for variable in fresh}
        interp.state = replace(entry, variables=entry.variables | forgotten)
        overlooked = _execute_once(interp, node, head)


def _execute_once(interp: Interpreter, node: Node, head: LoopHead) -> list[Variable]:
    """Gives the variables that have changed, though they were not taken for loop-carried."""
    loop = LoopRecurrence(
        len(interp.loops) + 1, first_unknown=0 if interp.on_device else interp.fresh_unknown().args[0]
    )
    entry = interp.state
    at_top = _variables_at_top(interp, node, loop)
    seeks_overlooked = not interp.on_device or interp.observer is not None
    trusted = [variable for variable in at_top if not variable.has_escaped] if seeks_overlooked else []
    interp.state = PathState(entry.condition, dict(at_top))
    jumps_before = _count_jumps(interp.env)

    target = _execute_iteration(interp, node, loop, head)
    branching.join(interp, [*target.continues, PathEnd(interp.state, UNIT)])
    if interp.state.is_live:
        _record_recurrence(interp, loop, at_top)
    overlooked = [variable for variable in trusted if _is_overlooked(interp, loop, variable, at_top[variable])]

    exits = [end.state for end in target.breaks if end.state.is_live]
    if interp.on_device and node.type != "for_expression" and _may_spin(entry, exits):
        interp.clock.has_spun = True
    variables = entry.variables | _changed_variables(interp, loop, at_top, exits)
    # Every thread that entered the loop goes on after it, unless some have jumped further out.
    condition = entry.condition
    if _count_jumps(interp.env) != jumps_before:
        condition = terms.both(condition, host_inputs.result_of(interp, loop.continues))
    interp.state = PathState(condition if exits else FALSE, variables)
    return overlooked


def _is_overlooked(interp: Interpreter, loop: LoopRecurrence, variable: Variable, top: Value) -> bool:
    """Whether a number or a length that a launch may use is another in the next iteration, with no recurrence."""
    if not interp.state.is_live:
        return False
    if interp.on_device:
        if isinstance(top, Term) and top.op is Op.UNKNOWN:
            return False
        return variable.has_escaped or not _link(loop, top, interp.state.variables.get(variable, top))
    if variable.has_escaped:
        return not isinstance(top, Term) or top.op not in terms.UNINTERPRETED
    return _has_other_numbers(loop, top, interp.state.variables.get(variable, top))


def _has_other_numbers(loop: LoopRecurrence, top: Value, bottom: Value) -> bool:
    if isinstance(top, Pointer) and isinstance(bottom, Pointer):  # two buffers of one length may be swapped
        return top.length is not bottom.length
    if isinstance(top, Record) and isinstance(bottom, Record) and top.fields.keys() == bottom.fields.keys():
        return any(_has_other_numbers(loop, value, bottom.fields[name]) for name, value in top.fields.items())
    is_carried = isinstance(top, Term) and top in loop.initial
    return not is_carried and top is not bottom


def _any_like(interp: Interpreter, value: Value) -> Value:
    if isinstance(value, Pointer):
        return replace(value, length=interp.fresh_unknown())
    return interp.fresh_unknown()


def _execute_iteration(interp: Interpreter, node: Node, loop: LoopRecurrence, head: LoopHead) -> JumpTarget:
    """Gives the paths that leave the body by a jump. The one on which the loop's test fails counts as a `break`."""
    target = JumpTarget(nodes.label_of(node), is_loop=True)
    interp.loops.append(loop)
    interp.env.jump_targets.append(target)
    with interp.inside(interp.env.nested()):
        enters = head(loop)
        target.breaks.append(PathEnd(interp.state.under(terms.negate(enters)), UNIT))
        interp.state = interp.state.under(enters)
        if interp.state.is_live:
            interp.eval(nodes.field(node, "body"))
    interp.env.jump_targets.pop()
    interp.loops.pop()
    return target


def _assigned_names(loop_text: bytes) -> set[str]:
    """A guess at the variables that a loop assigns, from its text."""
    return {(assigned or borrowed).decode() for assigned, borrowed in _ASSIGNMENT.findall(loop_text)}


def _variables_at_top(interp: Interpreter, node: Node, loop: LoopRecurrence) -> dict[Variable, Value]:
    """Their values at the start of any iteration: what the loop seems to assign is loop-carried."""
    variables = dict(interp.state.variables)
    for name in sorted(_assigned_names(node.text or b"")):
        variable = interp.env.names.get(name)
        if isinstance(variable, Variable) and variable in variables:
            variables[variable] = map_terms(variables[variable], loop.carry)
            if not interp.on_device:
                interp.unknowns.note_type(variables[variable], variable.type)
    return variables


def _count_jumps(env: Environment) -> int:
    return len(env.returns) + sum(len(target.breaks) + len(target.continues) for target in env.jump_targets)


def _record_recurrence(interp: Interpreter, loop: LoopRecurrence, at_top: dict[Variable, Value]) -> None:
    """Records how one iteration leads to the next.

    If a variable has changed that was not taken for loop-carried, only the first iteration can be trusted.
    """
    is_exact = True
    for variable, top in at_top.items():
        bottom = interp.state.variables.get(variable, top)
        is_linked = _link(loop, top, bottom)
        if not is_linked or (variable.has_escaped and isinstance(top, Term)):
            is_exact = False
    loop.continues = interp.state.condition
    if not is_exact:
        loop.continues = terms.both(loop.continues, interp.fresh_unknown())


def _link(loop: LoopRecurrence, top: Value, bottom: Value) -> bool:
    """Makes a value at the bottom of the body the next one at its top. Tells whether that covers all of its change."""
    if isinstance(top, Term) and top in loop.initial:
        loop.next[top] = bottom if isinstance(bottom, Term) else terms.opaque("value", *terms_in(bottom))
        return True
    if isinstance(top, Pointer) and isinstance(bottom, Pointer) and top.buffer is bottom.buffer:
        return _link(loop, top.offset, bottom.offset)
    if isinstance(top, Record) and isinstance(bottom, Record) and top.fields.keys() == bottom.fields.keys():
        are_linked = [_link(loop, value, bottom.fields[name]) for name, value in top.fields.items()]
        return all(are_linked)
    return top is bottom


def _may_spin(entry: PathState, exits: list[PathState]) -> bool:
    """Whether leaving a loop may depend on what another thread does, as in a spin lock."""
    exit_tests = [terms.without(state.condition, entry.condition) for state in exits]
    return any(term.op is Op.UNKNOWN or term.is_mutable_load for term in terms.subterms(*exit_tests))


def _changed_variables(
    interp: Interpreter, loop: LoopRecurrence, at_top: dict[Variable, Value], exits: list[PathState]
) -> dict[Variable, Value]:
    """The values after the loop of the variables that it changes. We keep only what they depend on."""
    states = [*exits, interp.state] if interp.state.is_live else exits
    values_of: dict[Variable, list[Value]] = {}
    for state in states:
        for variable, value in state.variables.items():
            values_of.setdefault(variable, []).append(value)

    changed: dict[Variable, Value] = {}
    for variable, values in values_of.items():
        top = at_top.get(variable)
        if any(value is not top for value in values):
            for value in values:  # a variable that borrows another is no longer followed
                escapes.lend_elements(interp, value)
            inputs = [term for value in values for term in terms_in(value)]
            changed[variable] = terms.opaque("after the loop", loop.continues, *inputs)
    return changed


# Host loops that are not worth executing


def _skip_host_loop(interp: Interpreter, node: Node) -> bool:
    """Most host loops fill or check data. For one that cannot lead to a launch, it forgets what that may change."""
    text = node.text or b""
    words = {word.decode() for word in set(WORD.findall(text))}
    if _may_launch(interp, text, words) or _MAY_RESIZE.search(text):
        return False
    variables = _plain_variables(interp, words)
    if variables is None:
        return False

    if _MAY_END_THE_FUNCTION.search(text):
        host_inputs.note_possible_check(interp, *map(Reference, variables))
    assigned = _assigned_names(text)
    for variable in variables:
        keeps_its_length = isinstance(interp.state.variables.get(variable), SequenceValue | Pointer)
        if variable.fixed_value is None and (variable.name in assigned or not keeps_its_length):
            interp.state.variables[variable] = interp.fresh_unknown()
    interp.trace.skipped_words |= words
    return True


def _may_launch(interp: Interpreter, text: bytes, words: set[str]) -> bool:
    if not words.isdisjoint(interp.host.launch_words):
        return True
    macro_names = _MACRO_CALL.findall(text) if b"!" in text else []
    return any(_is_local_launch_macro(interp, name.decode()) for name in macro_names)


def _is_local_launch_macro(interp: Interpreter, name: str) -> bool:
    """Whether a macro is defined in this function, and has the name of a kernel in it."""
    macro = interp.resolver.resolve(interp.env.scope, (name,), Space.MACRO)
    if not isinstance(macro, Item) or not macro.is_local:
        return False
    return any(word.decode() in interp.host.launch_words for word in WORD.findall(macro.text))


def _plain_variables(interp: Interpreter, words: set[str]) -> list[Variable] | None:
    """The variables among some words. None if any is more than data, such as a closure, which could do anything."""
    variables = []
    for word in sorted(words & interp.env.names.keys()):
        binding = interp.env.names[word]
        if not isinstance(binding, Variable):
            return None
        value = binding.fixed_value or interp.state.variables.get(binding)
        if not isinstance(value, Term | SequenceValue | Pointer):
            return None
        variables.append(binding)
    return variables
