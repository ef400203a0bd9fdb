"""Macro calls: the standard ones, the launch macros, and the program's own `macro_rules!`."""

import re
from dataclasses import replace

from tree_sitter import Node

from oxide_analyzers.flow import declared, host, iterators, named, patterns, places, terms
from oxide_analyzers.flow.machine import Deferred, Frame, Machine, handles
from oxide_analyzers.flow.values import UNIT, Buffer, BufferKind, Maybe, Pointer, Reference, Value, Variable, Via
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.model.names import Ambiguous, Space, name_for_dollar_crate
from oxide_analyzers.model.program import Item, Site
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.macros import Fragment, expand, fragment

_PRINTS = frozenset({"println", "print", "eprintln", "eprint", "format", "write", "writeln", "concat", "env"})
_IGNORED = frozenset({"debug_assert", "debug_assert_eq", "debug_assert_ne", "stringify", "line", "file"})
_TRAPS = frozenset({"panic", "unreachable", "todo", "unimplemented"})
_ASSERTS = frozenset({"assert", "assert_eq", "assert_ne"})
_WORD = re.compile(r"\w+")
_ABOUT_A_RESULT = re.compile(rb"_err|_ok|Err|Ok")
_CHEVRONS = re.compile(rb"<<<(.*)>>>(?=\s*\()", re.DOTALL)
_MAX_EXPANSIONS = 8


@handles("macro_invocation")
def _macro(m: Machine, node: Node) -> Value:
    path, tokens = nodes.path_of(nodes.field(node, "macro")), node.children[-1]
    name = path[-1] if path else ""
    target = m.resolver.resolve(m.frame.scope, path, Space.MACRO)
    meaning = m.resolver.macro(m.frame.scope, path)
    if isinstance(target, Ambiguous) and not m.on_device:
        target = _compiled_definition(target)
    if meaning is Meaning.LAUNCH:
        return _launch(m, tokens) or _unknown(m, tokens)
    if meaning is Meaning.LAUNCH_BY_NAME:
        return _launch_by_name(m, tokens) or _unknown(m, tokens)
    if meaning is Meaning.SHARED_MACRO and (piece := fragment(tokens, b"[", b"]")):
        with m.inside(_frame(m, piece)):
            size, site = piece.node.child_by_field_name("length"), m.site(nodes.parts(piece.node)[0])
            element = declared.primitive(nodes.parts(piece.node)[0])
            return Pointer(
                Buffer("shared_array!", BufferKind.SHARED, size and m.term(size), element, site), via=Via.RAW
            )
    if isinstance(target, Item):
        return _expand(m, node, target, tokens) or _unknown(m, tokens)
    if name in _PRINTS or name in _IGNORED or meaning is Meaning.NO_EFFECT or name == "cfg":
        return m.foreign()
    if name in _TRAPS:
        return m.trap()
    if name in _ASSERTS or meaning is Meaning.ASSERT:
        return _assert(m, name, tokens)
    return _standard(m, name, tokens) or _unknown(m, tokens)


def _compiled_definition(macros: Ambiguous) -> Item | None:
    """Host code that is switched off is only searched for launches, so the wrapper of this build will do for it."""
    compiled = [macro for macro in macros.candidates if not macro.is_switched_off]
    return compiled[0] if len(compiled) == 1 else None


def _frame(m: Machine, piece: Fragment) -> Frame:
    """The current frame, for a fragment that was parsed on its own."""
    locate, shift = m.frame.locate, piece.shift
    # The kernel macros do not look inside other macros' arguments.
    return replace(m.frame, locate=lambda start, end: locate(start + shift, end + shift), in_macro=True)


def evaluate(m: Machine, run: list[Node]) -> Value:
    """Evaluates consecutive tokens of a macro call or an attribute as an expression."""
    piece = fragment(run[0].parent or run[0], b"(", b",)", run)
    if piece is None:
        return m.foreign()
    with m.inside(_frame(m, piece)):
        return m.eval(nodes.operands(piece.node)[0])


def _assert(m: Machine, name: str, tokens: Node) -> Value:
    # On the host an assertion matters only where it may be about the result of a launch.
    matters = m.on_device or _ABOUT_A_RESULT.search(tokens.text or b"")
    piece = fragment(tokens, b"(", b",)") if matters else None
    if piece is not None and (operands := nodes.operands(piece.node)):
        with m.inside(_frame(m, piece)):
            condition = m.term(operands[0])
            if name in ("assert_eq", "assert_ne") and len(operands) > 1:
                condition = terms.equal(condition, m.term(operands[1]))
            m.require(terms.negate(condition) if name == "assert_ne" else condition)
    return UNIT


def _standard(m: Machine, name: str, tokens: Node) -> Value | None:
    if name == "matches" and (runs := nodes.split_tokens(tokens)):
        subject = m.deref(evaluate(m, runs[0]))
        tested = patterns.inspect(m, subject).present if isinstance(subject, Maybe) else m.as_term(subject)
        return terms.opaque(nodes.text(tokens), tested)
    if name == "vec" and (piece := fragment(tokens, b"[", b"]")):
        entries, length = nodes.operands(piece.node), piece.node.child_by_field_name("length")
        with m.inside(_frame(m, piece)):
            count = terms.const(len(entries)) if length is None else m.term(length)
            return iterators.of_length(m, count, declared.type_of(m, entries[0]) if entries else None)
    if name in ("addr_of", "addr_of_mut") and (piece := fragment(tokens, b"(", b",)")):
        with m.inside(_frame(m, piece)):
            address, _ = places.place(m, nodes.operands(piece.node)[0])
        return m.unfollowed(address) if isinstance(address, Reference) else address
    return None


def _launch(m: Machine, tokens: Node) -> Value | None:
    piece = fragment(tokens, b"Launch {", b"}")
    if piece is None:
        return None
    entries = [e for e in nodes.parts(nodes.field(piece.node, "body")) if e.type == "field_initializer"]
    with m.inside(_frame(m, piece)):
        return host.launch_macro(m, {nodes.text(nodes.field(e, "field")): nodes.field(e, "value") for e in entries})


def _launch_by_name(m: Machine, tokens: Node) -> Value | None:
    piece = fragment(tokens, b"", b"", edit=lambda text: _CHEVRONS.sub(rb"(  \1  )", text, 1))
    if piece is None or piece.node.type != "call_expression":
        return None
    with m.inside(_frame(m, piece)):
        return named.macro(m, piece.node)


def _expand(m: Machine, call: Node, definition: Item, tokens: Node) -> Value | None:
    if m.entered.count(definition.key) >= _MAX_EXPANSIONS or not m.can_expand_macros:
        return None
    home = definition.scope.crate
    expansion = expand(definition.node, tokens, "crate" if home is m.frame.scope.crate else name_for_dollar_crate(home))
    if expansion is None:
        return None
    locate_in_caller = m.frame.locate
    call_site = m.site(call)

    def locate(start: int, end: int) -> Site:
        """What the caller wrote keeps its own place, and what the macro wrote is at the call."""
        written = expansion.range_in_call(start, end)
        return call_site if written is None else locate_in_caller(*written)

    frame = m.scoped()
    frame.locate = locate
    frame.in_macro = True
    for name, piece in expansion.expressions.items():
        frame.names[name] = Deferred(piece.node, _frame(m, piece))
    m.entered.append(definition.key)
    with m.inside(frame):
        result = m.eval(expansion.block)
    m.entered.pop()
    for name in expansion.binds:  # `let $name = ...` declares the caller's variable
        m.bind(name, m.foreign(), mutable=True)
    return result


def _unknown(m: Machine, tokens: Node) -> Value:
    """A macro that we cannot see into may assign any variable that it names, or return."""
    words = set(_WORD.findall(nodes.text(tokens)))
    for word in words:
        variable = m.frame.names.get(word)
        if isinstance(variable, Variable):
            m.escape(variable.value or Reference(variable))
    if m.on_device:
        m.state.path = terms.both(m.state.path, m.foreign())
    return m.unfollowed()
