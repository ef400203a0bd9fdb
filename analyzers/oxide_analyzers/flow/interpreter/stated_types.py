"""What the types that the source writes out say about values. There is no type inference."""

from dataclasses import replace

from tree_sitter import Node

from oxide_analyzers.flow.interpreter import arithmetic
from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.terms import Term
from oxide_analyzers.flow.values import Pointer, SequenceValue, Value, Variable
from oxide_analyzers.model import primitives
from oxide_analyzers.model.names import Space
from oxide_analyzers.model.program import Item
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.nodes import FLOAT_TYPES, INTEGER_TYPES

_SHIFTS = ("<<", ">>")
_ARITHMETIC = ("+", "-", "*", "/", "%", "&", "|", "^")


def type_of(interp: Interpreter, expression: Node) -> str | None:
    """The primitive type of an expression, where the source states it."""
    kind = expression.type
    if kind in ("integer_literal", "float_literal"):
        return _suffix_of(nodes.text(expression))
    if kind == "type_cast_expression":
        return primitives.scalar_type(nodes.field(expression, "type"))
    if kind == "parenthesized_expression":
        return type_of(interp, nodes.parts(expression)[0])
    if kind in ("identifier", "scoped_identifier"):
        return _type_of_name(interp, expression)
    if kind == "binary_expression":
        return _type_of_operation(interp, expression)
    return None


def operate(interp: Interpreter, operator: str, left: Term, right: Term, left_node: Node) -> Term:
    """A binary operator. `<<` loses the bits that the stated type cannot hold, which Rust drops with no panic."""
    result = arithmetic.operate(operator, left, right)
    if operator != "<<":
        return result
    left_type = type_of(interp, left_node)
    return arithmetic.cast(result, left_type) if left_type in INTEGER_TYPES else result


def _type_of_operation(interp: Interpreter, operation: Node) -> str | None:
    """Only of integers. An operand of unknown type may be a vector that overloads the operator."""
    operator = nodes.field(operation, "operator").type
    right = nodes.field(operation, "right")
    left_type = type_of(interp, nodes.field(operation, "left"))
    if left_type not in INTEGER_TYPES:
        return None
    if operator in _SHIFTS:
        return left_type
    if operator in _ARITHMETIC and (right.type == "integer_literal" or type_of(interp, right) == left_type):
        return left_type
    return None


def _suffix_of(literal: str) -> str | None:
    """The type that a number ends with. In `0x1f32`, `f32` is digits."""
    suffixes = INTEGER_TYPES if literal.startswith("0x") else INTEGER_TYPES | FLOAT_TYPES
    return next((suffix for suffix in suffixes if literal.endswith(suffix)), None)


def _type_of_name(interp: Interpreter, name: Node) -> str | None:
    if binding := interp.env.names.get(nodes.name(name)):
        return binding.type if isinstance(binding, Variable) else None
    item = interp.resolve(name, Space.VALUE)
    if isinstance(item, Item) and item.kind == "const_item":
        return primitives.scalar_type(item.node.child_by_field_name("type"))
    return None


def with_annotation(interp: Interpreter, value: Value, annotation: Node) -> Value:
    """A value with what the type of its `let` adds."""
    if isinstance(value, Pointer) and annotation.type == "pointer_type":
        return value.as_raw()
    if isinstance(value, SequenceValue) and (arguments := nodes.generic_arguments(annotation)):
        if nodes.path_of(annotation)[-1:] == ("Vec",):
            return replace(value, element=primitives.scalar_type(arguments[0]))
        return interp.fresh_unknown()  # it was collected into something else, such as a set
    return value
