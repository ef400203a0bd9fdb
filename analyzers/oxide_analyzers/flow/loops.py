"""Loops. The body runs once, on variables that stand for any iteration."""

import re
from collections.abc import Callable

from tree_sitter import Node

from oxide_analyzers.flow import iterators, patterns, terms
from oxide_analyzers.flow.control import label_of
from oxide_analyzers.flow.machine import Exits, Machine, State, handles
from oxide_analyzers.flow.terms import FALSE, TRUE, Loop, Op, Term
from oxide_analyzers.flow.values import UNIT, Pointer, Record, Series, Value, Variable, map_terms, terms_in
from oxide_analyzers.model.names import Space
from oxide_analyzers.model.program import Item
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.nodes import WORD

# A guess at what a body assigns. `_close` checks it, and trusts only the first iteration if it was wrong.
_ASSIGNED = re.compile(rb"\b(\w++)(?:\.\w++)*+\s*+(?:[-+*/%&|^]|<<|>>)?=(?![=>])|&mut\s+(\w+)")
# Of the host's arrays only lengths are followed, and any other method than these may change one.
_MACRO_CALL = re.compile(rb"(\w+)!")
_RESIZES = re.compile(rb"\.\s*(?!(?:abs|iter|iter_mut|len|enumerate|zip|max|min|to_bits|take|sqrt)\b)[a-z_]\w*\s*\(")


@handles("loop_expression")
def _loop(m: Machine, node: Node) -> Value:
    return _run(m, node, lambda loop: TRUE)


@handles("while_expression")
def _while(m: Machine, node: Node) -> Value:
    return _run(m, node, lambda loop: m.term(nodes.field(node, "condition")))


@handles("for_expression")
def _for(m: Machine, node: Node) -> Value:
    if _skip(m, node):
        return UNIT
    series = iterators.as_series(m, m.eval(nodes.field(node, "value")))

    def head(loop: Loop) -> Term:
        count = loop.carry(terms.ZERO)
        loop.next[count] = count + 1
        patterns.match(m, nodes.field(node, "pattern"), series.item(count))
        return series.has(count)

    return _run(m, node, head)


def _is_own_macro(m: Machine, name: str) -> bool:
    """One that is defined in this function, and has the name of a kernel in it."""
    found = m.resolver.resolve(m.frame.scope, (name,), Space.MACRO)
    words = WORD.findall(found.text) if isinstance(found, Item) and found.locate is not None else []
    return any(word.decode() in m.host.launch_words for word in words)


def _skip(m: Machine, node: Node) -> bool:
    """Most host loops fill or check data. One that cannot lead to a launch only clouds its variables."""
    text = node.text or b""
    words = {word.decode() for word in set(WORD.findall(text))} if not m.on_device else set()
    if m.on_device or not words.isdisjoint(m.host.launch_words) or _RESIZES.search(text):
        return False
    if b"!" in text and any(_is_own_macro(m, name.decode()) for name in _MACRO_CALL.findall(text)):
        return False
    variables = [variable for word in words if (variable := m.frame.names.get(word))]
    if any(not isinstance(v, Variable) or not _is_data(v.value or m.state.values.get(v)) for v in variables):
        return False
    assigned = {(a or b).decode() for a, b in _ASSIGNED.findall(text)}
    for variable in (v for v in variables if isinstance(v, Variable) and v.value is None):
        if variable.name in assigned or not isinstance(m.state.values.get(variable), Series | Pointer):
            m.state.values[variable] = m.foreign()
    m.trace.skipped_words |= words
    return True


def _is_data(value: Value | None) -> bool:
    return isinstance(value, Term | Series | Pointer)


def _run(m: Machine, node: Node, head: Callable[[Loop], Term]) -> Value:
    loop, entry, frame = Loop(len(m.loops) + 1), m.state, m.scoped()
    assigned = {(a or b).decode() for a, b in _ASSIGNED.findall(node.text or b"")}
    top = dict(entry.values)
    for name in sorted(assigned):
        variable = frame.names.get(name)
        if isinstance(variable, Variable) and variable in top:
            top[variable] = map_terms(top[variable], loop.carry) or top[variable]
    m.state = State(entry.path, dict(top))
    exits, jumps = Exits(label_of(node), is_loop=True), _jumps(m)
    m.loops.append(loop)
    frame.exits.append(exits)
    with m.inside(frame):
        condition = head(loop)
        exits.breaks.append((m.state.under(terms.negate(condition)), UNIT))
        m.state = m.state.under(condition)
        if m.state.is_live:
            m.eval(nodes.field(node, "body"))
    frame.exits.pop()
    m.loops.pop()
    m.join([*exits.continues, (m.state, UNIT)])
    _close(m, loop, top)
    return _leave(m, node, loop, entry, top, exits, left_early=_jumps(m) != jumps)


def _jumps(m: Machine) -> int:
    return len(m.frame.returns) + sum(len(e.breaks) + len(e.continues) for e in m.frame.exits)


def _close(m: Machine, loop: Loop, top: dict[Variable, Value]) -> None:
    """Records how one iteration leads to the next."""
    if not m.state.is_live:
        return
    followed = True
    for variable, value in top.items():
        bottom = m.state.values.get(variable, value)
        followed &= _link(loop, value, bottom) and not (variable.escaped and isinstance(value, Term))
    loop.again = m.state.path if followed else terms.both(m.state.path, m.foreign())


def _link(loop: Loop, top: Value, bottom: Value) -> bool:
    if isinstance(top, Term) and top in loop.first:
        loop.next[top] = bottom if isinstance(bottom, Term) else terms.opaque("value", *terms_in(bottom))
        return True
    if isinstance(top, Pointer) and isinstance(bottom, Pointer) and top.buffer is bottom.buffer:
        return _link(loop, top.offset, bottom.offset)
    if isinstance(top, Record) and isinstance(bottom, Record) and top.fields.keys() == bottom.fields.keys():
        linked = [_link(loop, value, bottom.fields[name]) for name, value in top.fields.items()]
        return all(linked)
    return top is bottom


def _leave(
    m: Machine, node: Node, loop: Loop, entry: State, top: dict[Variable, Value], exits: Exits, left_early: bool
) -> Value:
    """Goes on after the loop, with every thread that entered it."""
    ends = [state for state, _ in exits.breaks if state.is_live]
    tests = [terms.beyond(state.path, entry.path) for state in ends]
    if m.on_device and node.type != "for_expression":
        m.has_spun |= any(_waits(term) for term in terms.subterms(*tests))
    states = [*ends, m.state] if m.state.is_live else ends
    values = dict(entry.values)
    for variable in {variable: None for state in states for variable in state.values}:
        before = top.get(variable)
        held = [state.values[variable] for state in states if variable in state.values]
        if any(value is not before for value in held):
            inputs = [term for value in held for term in terms_in(value)]
            values[variable] = terms.opaque("after the loop", loop.again, *inputs)
    path = terms.both(entry.path, m.foreign()) if left_early else entry.path
    m.state = State(path if ends else FALSE, values)
    return m.foreign() if node.type == "loop_expression" else UNIT


def _waits(term: Term) -> bool:
    """Whether a loop that tests this term may be waiting for another thread."""
    return term.op is Op.FOREIGN or (term.op is Op.LOAD and term.args[1] != 0)
