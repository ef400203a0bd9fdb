"""What the macros of Rust's own library do."""

import re
from dataclasses import replace

from tree_sitter import Node

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.interpreter import branching, escapes, host_inputs, iterators, launch_results, places
from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.values import UNIT, OptionValue, Reference, Value, Variable, none
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.macros import fragment, tuple_fragment

_WITHOUT_EFFECT = frozenset(
    "print println eprint eprintln format write writeln debug_assert debug_assert_eq debug_assert_ne "
    "cfg concat env file line stringify".split()
)
_PANICS = frozenset({"panic", "unreachable", "todo", "unimplemented"})
_ASSERTIONS = frozenset({"assert", "assert_eq", "assert_ne"})
_DEBUG_ASSERTIONS = frozenset({"debug_assert", "debug_assert_eq", "debug_assert_ne"})
# Those of the crates `log` and `tracing`.
_LOGGING = frozenset({"trace", "debug", "info", "warn", "error"})
_NUMBER_PATTERN = re.compile(r"(?:\d\w*+|[\s|.=])+")
_VEC_OF_NUMBERS = re.compile(rb"vec!\[(?:\s*+\d[\w <*]*+,?){1,16}\s*\]")
_MENTIONS_A_RESULT = re.compile(rb"_err|_ok|Err|Ok")


def call(interp: Interpreter, name: str, tokens: Node) -> Value | None:
    """None for a macro that we do not know, or whose arguments do not parse."""
    if not interp.on_device and (result := _host_macro(interp, name, tokens)):
        return result
    if name in _WITHOUT_EFFECT:
        return interp.fresh_unknown()
    if name in _PANICS:
        return branching.trap(interp)
    if name in _ASSERTIONS:
        _assert(interp, name, tokens)
        return UNIT
    if name == "matches":
        return _matches(interp, tokens)
    if name == "vec":
        return _vec(interp, tokens)
    if name in ("addr_of", "addr_of_mut"):
        return _address_of(interp, tokens)
    return None


def eval_tokens(interp: Interpreter, tokens: list[Node]) -> Value:
    """Evaluates consecutive tokens of a macro call or an attribute as an expression."""
    as_tuple = tuple_fragment(tokens)
    if as_tuple is None:
        return interp.fresh_unknown()
    with interp.inside(interp.env.for_fragment(as_tuple)):
        return interp.eval(nodes.operands(as_tuple.node)[0])


def mentioned_values(interp: Interpreter, tokens: Node) -> list[Value]:
    """Those of the variables that a macro call names."""
    words = dict.fromkeys(word.decode() for word in nodes.WORD.findall(tokens.text or b""))
    bindings = [interp.env.names.get(word) for word in words]
    return [interp.read(Reference(binding)) for binding in bindings if isinstance(binding, Variable)]


def _host_macro(interp: Interpreter, name: str, tokens: Node) -> Value | None:
    """With `bail!` and `ensure!` of anyhow and eyre."""

    def return_error() -> Value:
        return branching.jump(interp, interp.env.returns, none())

    if name == "bail":
        return return_error()
    if name == "ensure" and (arguments := nodes.split_tokens(tokens)):
        condition = interp.as_term(eval_tokens(interp, arguments[0]))
        return branching.branch(interp, condition, branching.empty_arm, return_error)
    if name in _DEBUG_ASSERTIONS:  # it is no fact in a release build, but the values that it rules out are not meant
        host_inputs.note_possible_check(interp, *mentioned_values(interp, tokens))
    return UNIT if name in _LOGGING else None


def _may_be_about_a_launch(interp: Interpreter, tokens: Node) -> bool:
    """Most assertions of a host compare results, and are not worth parsing."""
    if interp.env.in_macro or _MENTIONS_A_RESULT.search(tokens.text or b""):
        return True
    return any(host_inputs.has_open_number(interp, value) for value in mentioned_values(interp, tokens))


def _assert(interp: Interpreter, name: str, tokens: Node) -> None:
    if not interp.on_device and not _may_be_about_a_launch(interp, tokens):
        return
    as_tuple = fragment(tokens, b"(", b",)")
    if as_tuple is None or not (operands := nodes.operands(as_tuple.node)):
        return
    with interp.inside(interp.env.for_fragment(as_tuple)):
        condition = interp.eval_term(operands[0])
        if name != "assert" and len(operands) > 1:
            condition = terms.equal(condition, interp.eval_term(operands[1]))
    branching.require(interp, terms.negate(condition) if name == "assert_ne" else condition)


def _matches(interp: Interpreter, tokens: Node) -> Value | None:
    """Any other pattern than numbers on the host is not read, so the result is some function of the value."""
    arguments = nodes.split_tokens(tokens)
    if not arguments:
        return None
    if not interp.on_device and len(arguments) == 2 and _NUMBER_PATTERN.fullmatch(nodes.run_text(arguments[1])):
        return _matches_numbers(interp, tokens)
    scrutinee = interp.deref(eval_tokens(interp, arguments[0]))
    if isinstance(scrutinee, OptionValue):
        launch_results.note_inspection(scrutinee)
        return terms.opaque(nodes.text(tokens), scrutinee.is_some)
    return terms.opaque(nodes.text(tokens), interp.as_term(scrutinee))


def _matches_numbers(interp: Interpreter, tokens: Node) -> Value | None:
    """With a brace for its last comma, it parses as a `match`."""
    as_match = fragment(tokens, b"match ", b" => true, _ => false }", edit=lambda text: b"{".join(text.rsplit(b",", 1)))
    if as_match is None:
        return None
    with interp.inside(interp.env.for_fragment(as_match)):
        return interp.eval(as_match.node)


def eval_unchanging(interp: Interpreter, node: Node) -> Value:
    """An expression whose value nothing writes to. The items of a short `vec!` of numbers are then known."""
    if interp.on_device or node.type != "macro_invocation" or not _VEC_OF_NUMBERS.fullmatch(node.text or b""):
        return interp.eval(node)
    array = fragment(node.children[-1], b"[", b"]")
    if array is None:
        return interp.eval(node)
    with interp.inside(interp.env.for_fragment(array)):
        element = iterators.of_array(interp, array.node).element
        return replace(iterators.as_sequence(interp, interp.eval(array.node)), element=element)


def _vec(interp: Interpreter, tokens: Node) -> Value | None:
    array = fragment(tokens, b"[", b"]")
    if array is None:
        return None
    with interp.inside(interp.env.for_fragment(array)):
        return iterators.of_array(interp, array.node)


def _address_of(interp: Interpreter, tokens: Node) -> Value | None:
    as_tuple = fragment(tokens, b"(", b",)")
    if as_tuple is None:
        return None
    with interp.inside(interp.env.for_fragment(as_tuple)):
        address = places.eval_place(interp, nodes.operands(as_tuple.node)[0]).value
    if isinstance(address, Reference):  # we do not follow raw pointers to local variables
        return escapes.unknown_call(interp, address)
    return address
