"""Evaluate a Rust expression in a frame, for many threads at once."""

import re
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from tree_sitter import Node

from oxide_analyzers.debugger import operators, value_types
from oxide_analyzers.debugger.errors import DebugError
from oxide_analyzers.debugger.memory import ThreadGroup
from oxide_analyzers.debugger.operators import FLOAT_LITERAL, INTEGER_LITERAL, PRIMITIVES
from oxide_analyzers.debugger.sources import SourcePlace
from oxide_analyzers.debugger.stack import StackFrame, Variables
from oxide_analyzers.debugger.value_types import BOOL, USIZE, EnumType, Member, RecordType
from oxide_analyzers.debugger.values import Value
from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.parse import parse_fragment

_MAX_LENGTH = 1000
_MAX_DEPTH = 100
# These are names in C++, and in Rust they start no expression that we evaluate.
_KEYWORDS = re.compile(r"(?<![\w#])(?:in|ref|type|mod|fn|loop|move|match|use|where|impl|dyn|box|let|pub|trait)\b")
_SUFFIX = re.compile(r"[iu](?:8|16|32|64|size)$|(?<![a-fx])f(?:16|32|64)$")
_GEOMETRY_CALL = re.compile(r"(threadIdx|blockIdx|blockDim|gridDim)_([xyz])")
_DIM3 = RecordType("dim3", 12, tuple(Member(axis, PRIMITIVES["u32"], 4 * index) for index, axis in enumerate("xyz")))
_VARIANT_TESTS = {"is_some": "Some", "is_none": "None", "is_ok": "Ok", "is_err": "Err"}
_WHAT_WORKS = "the debugger takes variables, constants, fields, indices, ranges, casts, arithmetic and comparisons"


class UnknownNameError(DebugError):
    """It may be in scope for another thread, or at another time."""


def evaluate(text: str, variables: Variables, frame: StackFrame | None, threads: ThreadGroup) -> Value:
    """All the threads must be at the frame's instruction."""
    with np.errstate(all="ignore"):
        return _Evaluator(variables, frame, threads).value(parsed(text))


@lru_cache(maxsize=256)
def parsed(text: str) -> Node:
    """It takes C's `->` too."""
    rust = _KEYWORDS.sub(r"r#\g<0>", text.replace("->", "."))
    block = parse_fragment(f"{{ ({rust}\n) }}".encode(errors="replace")) if len(text) <= _MAX_LENGTH else None
    parts = nodes.parts(block) if block and block.next_sibling is None else []
    if len(parts) != 1 or parts[0].type != "parenthesized_expression":
        raise DebugError(f"`{text[:80]}` is not an expression")
    return parts[0]


class _Evaluator:
    def __init__(self, variables: Variables, frame: StackFrame | None, threads: ThreadGroup) -> None:
        self._variables = variables
        self._frame = frame
        self._threads = threads
        self._place: SourcePlace | None = frame.place if frame else None
        """Where constants are looked up."""
        self._depth = 0

    def value(self, node: Node) -> Value:
        evaluator = _EVALUATORS.get(node.type)
        if evaluator is None:
            raise DebugError(f"`{nodes.text(node)}` cannot be evaluated; {_WHAT_WORKS}")
        if self._depth > _MAX_DEPTH:
            raise DebugError("the expression is nested too deeply")
        self._depth += 1
        try:
            return evaluator(self, node)
        finally:
            self._depth -= 1

    def _inner(self, node: Node) -> Value:
        return self.value(nodes.parts(node)[-1])

    # Literals and names

    def _number(self, node: Node) -> Value:
        text = nodes.text(node).replace("_", "")
        suffix = None if text.startswith("0x") and text[-3:-2] == "f" else _SUFFIX.search(text)
        digits = text[: suffix.start()] if suffix else text
        if node.type == "float_literal":
            return operators.number(
                PRIMITIVES[suffix[0]] if suffix else FLOAT_LITERAL, self._threads, np.array(float(digits))
            )
        integer = nodes.integer(digits)
        if integer is None or integer >= 2**64:
            raise DebugError(f"`{text}` has more than 64 bits")
        literal_type = INTEGER_LITERAL if integer < 2**63 else PRIMITIVES["u64"]
        return operators.number(
            PRIMITIVES[suffix[0]] if suffix else literal_type, self._threads, np.array(integer, np.uint64)
        )

    def _boolean(self, node: Node) -> Value:
        return operators.number(BOOL, self._threads, np.array(nodes.text(node) == "true"))

    def _name(self, node: Node) -> Value:
        *modules, name = (segment.strip().removeprefix("r#") for segment in nodes.text(node).split("::"))
        if modules and modules[-1] in PRIMITIVES:
            return self._limit(modules[-1], name)
        value = self._variables.lookup(name, self._frame, self._threads) or self._geometry(name)
        value = value or self._constant(name, owner=modules[-1] if modules else None)
        if value is None:
            raise UnknownNameError(f"no variable `{name}` is in scope here")
        return value

    def _limit(self, type_name: str, name: str) -> Value:
        """Such as `u32::MAX`."""
        number_type = PRIMITIVES[type_name]
        limits: dict[str, object] = {}
        if number_type.is_integer:
            integers = np.iinfo(str(number_type.dtype))
            limits = {"MIN": integers.min, "MAX": integers.max}
        elif number_type is not BOOL:
            floats = np.finfo(str(number_type.dtype))
            limits = {"MIN": floats.min, "MAX": floats.max, "EPSILON": floats.eps}
            limits |= {"INFINITY": np.inf, "NEG_INFINITY": -np.inf, "NAN": np.nan}
        if name not in limits:
            raise DebugError(f"the debugger does not know `{type_name}::{name}`")
        return operators.number(number_type, self._threads, np.array(limits[name], number_type.dtype))

    def _geometry(self, name: str) -> Value | None:
        state = self._threads.state
        grid, block = state.launch.grid, state.launch.block
        blocks, in_block = np.divmod(self._threads.lanes + state.step.batch.first_thread, np.prod(block))
        axes = {
            "threadIdx": np.unravel_index(in_block, block, order="F"),
            "blockIdx": np.unravel_index(blocks, grid, order="F"),
            "blockDim": block,
            "gridDim": grid,
        }.get(name)
        return None if axes is None else Value.of(_DIM3, self._threads, *(np.array(axis, np.uint32) for axis in axes))

    def _constant(self, name: str, owner: str | None) -> Value | None:
        if (
            owner is None
            and self._frame is not None
            and (argument := self._variables.generic_constant(name, self._frame))
        ):
            return self.value(parsed(argument))
        definition = self._variables.program.sources.constant(name, self._place, owner)
        if definition is None:
            return None
        inside = _Evaluator(self._variables, None, self._threads)
        expression, inside._place = definition
        inside._depth = self._depth
        return inside.value(parsed(expression))

    # Places

    def _field(self, node: Node) -> Value:
        if captured := self._variables.lookup(nodes.text(node), self._frame, self._threads):
            return captured
        name = nodes.text(nodes.field(node, "field")).removeprefix("r#")
        return self.value(nodes.field(node, "value")).field(name)

    def _index(self, node: Node) -> Value:
        indexed, index = nodes.parts(node)
        sequence = self.value(indexed).behind_references()
        if index.type != "range_expression":
            return sequence.element(self._integers(index))
        dots = next(child for child in index.children if not child.is_named)
        start = self._integers(dots.prev_named_sibling) if dots.prev_named_sibling else None
        stop = self._integers(dots.next_named_sibling) if dots.next_named_sibling else None
        if stop is not None and dots.type == "..=":
            stop = stop + 1
        return sequence.elements(start, stop)

    def _integers(self, node: Node) -> Array:
        numbers = self.value(node).as_number().numbers()
        if numbers.dtype.kind not in "iu":
            raise DebugError(f"`{nodes.text(node)}` is not an integer")
        return numbers.astype(np.int64)

    def _reference(self, node: Node) -> Value:
        value = self._inner(node)
        return value if isinstance(value.type, value_types.SliceType) else value.address()

    # Operators

    def _unary(self, node: Node) -> Value:
        operand = self._inner(node)
        name = node.children[0].type
        return operand.dereferenced() if name == "*" else operators.unary(name, operand)

    def _binary(self, node: Node) -> Value:
        name = nodes.field(node, "operator").type
        left = self.value(nodes.field(node, "left"))
        right = nodes.field(node, "right")
        if name in ("&&", "||"):
            return self._short_circuit(operators.truth(left), right, decided_by=name == "||")
        if name in ("==", "!=") and isinstance(left.behind_references().type, EnumType):
            is_equal = _is_variant(left, nodes.text(right).rpartition("::")[2].strip())
            return operators.number(BOOL, self._threads, is_equal if name == "==" else ~is_equal)
        return operators.binary(name, left, self.value(right))

    def _short_circuit(self, first: Array, second: Node, decided_by: bool) -> Value:
        is_open = first != decided_by
        if is_open.any():
            with self._threads.only(is_open):
                first = np.where(is_open, operators.truth(self.value(second)), first)
        return operators.number(BOOL, self._threads, first)

    def _cast(self, node: Node) -> Value:
        type_name = nodes.text(nodes.field(node, "type"))
        if type_name not in PRIMITIVES:
            raise DebugError(f"the debugger casts only to numbers of up to 64 bits, not to `{type_name}`")
        return operators.cast(self.value(nodes.field(node, "value")), PRIMITIVES[type_name])

    def _call(self, node: Node) -> Value:
        """No code is run. The debugger itself knows a few functions."""
        callee = nodes.field(node, "function")
        arguments = nodes.parts(nodes.field(node, "arguments"))
        if callee.type == "field_expression":
            receiver = self.value(nodes.field(callee, "value"))
            method = nodes.text(nodes.field(callee, "field"))
            result = self._method(receiver, method, [self.value(argument) for argument in arguments])
            if result is not None:
                return result
        elif geometry := _GEOMETRY_CALL.fullmatch(nodes.text(callee).rpartition("::")[2]):
            return self.value(parsed(f"{geometry[1]}.{geometry[2]}"))
        known = ", ".join(["len", "get", "min", "max", *operators.NUMBER_METHODS, *_VARIANT_TESTS])
        raise DebugError(f"the debugger runs no functions; it knows the methods {known}")

    def _method(self, receiver: Value, name: str, arguments: list[Value]) -> Value | None:
        match name, arguments:
            case "len", []:
                return operators.number(USIZE, self._threads, receiver.behind_references().lengths())
            case "get", []:
                return receiver.as_number() if isinstance(receiver.type, RecordType) else receiver
            case "min" | "max", [other]:
                return operators.binary(name, receiver, other)
            case "add", [count] if isinstance(receiver.type, value_types.PointerType):
                return operators.binary("+", receiver, count)
            case _, [] if name in operators.NUMBER_METHODS:
                return operators.unary(name, receiver)
            case _, [] if name in _VARIANT_TESTS:
                return operators.number(BOOL, self._threads, _is_variant(receiver, _VARIANT_TESTS[name]))
        return None


def _is_variant(value: Value, name: str) -> Array:
    value = value.behind_references()
    names = [variant.name for variant in value.type.variants] if isinstance(value.type, EnumType) else []
    if name not in names:
        raise DebugError(f"`{value.type.name}` has no variant `{name}`; compare an enum with a variant's bare name")
    return np.asarray(value.variant_indices() == names.index(name))


_EVALUATORS: dict[str, Callable[[_Evaluator, Node], Value]] = {
    "integer_literal": _Evaluator._number,
    "float_literal": _Evaluator._number,
    "boolean_literal": _Evaluator._boolean,
    "identifier": _Evaluator._name,
    "scoped_identifier": _Evaluator._name,
    "self": _Evaluator._name,
    "parenthesized_expression": _Evaluator._inner,
    "field_expression": _Evaluator._field,
    "index_expression": _Evaluator._index,
    "reference_expression": _Evaluator._reference,
    "unary_expression": _Evaluator._unary,
    "binary_expression": _Evaluator._binary,
    "type_cast_expression": _Evaluator._cast,
    "call_expression": _Evaluator._call,
}
