"""The function that evaluates each kind of syntax node, by tree-sitter's names. Any other kind is an unknown value."""

from oxide_analyzers.flow.interpreter import (
    blocks,
    calls,
    control_flow,
    expressions,
    functions,
    iterators,
    loops,
    macros,
    places,
    variables,
)
from oxide_analyzers.flow.interpreter.core import Evaluator

EVALUATORS: dict[str, Evaluator] = {
    # Blocks and statements
    "block": blocks.eval_block,
    "unsafe_block": blocks.eval_contents,
    "const_block": blocks.eval_contents,
    "async_block": blocks.eval_contents,
    "else_clause": blocks.eval_contents,
    "parenthesized_expression": blocks.eval_contents,
    "await_expression": blocks.eval_contents,
    "expression_statement": blocks.eval_statement,
    "let_declaration": blocks.eval_let,
    # Control flow
    "if_expression": control_flow.eval_if,
    "let_condition": control_flow.eval_let_condition,
    "let_chain": control_flow.eval_let_chain,
    "match_expression": control_flow.eval_match,
    "return_expression": control_flow.eval_return,
    "break_expression": control_flow.eval_break_or_continue,
    "continue_expression": control_flow.eval_break_or_continue,
    "try_expression": control_flow.eval_try,
    "loop_expression": loops.eval_loop,
    "while_expression": loops.eval_while,
    "for_expression": loops.eval_for,
    # Literals
    "integer_literal": expressions.eval_integer,
    "negative_literal": expressions.eval_negative_literal,
    "boolean_literal": expressions.eval_boolean,
    "string_literal": expressions.eval_string,
    "raw_string_literal": expressions.eval_other_literal,
    "float_literal": expressions.eval_other_literal,
    "char_literal": expressions.eval_other_literal,
    "unit_expression": expressions.eval_unit,
    # Names
    "identifier": variables.eval_name,
    "self": variables.eval_name,
    "type_identifier": variables.eval_name,
    "scoped_identifier": variables.eval_path,
    "scoped_type_identifier": variables.eval_path,
    "generic_function": variables.eval_path,
    # Operators and constructors
    "unary_expression": expressions.eval_unary,
    "binary_expression": expressions.eval_binary,
    "type_cast_expression": expressions.eval_cast,
    "tuple_expression": expressions.eval_tuple,
    "array_expression": expressions.eval_array,
    "struct_expression": expressions.eval_struct,
    "range_expression": iterators.eval_range,
    # Memory
    "field_expression": places.eval_read,
    "index_expression": places.eval_read,
    "reference_expression": places.eval_borrow,
    "assignment_expression": places.eval_assignment,
    "compound_assignment_expr": places.eval_compound_assignment,
    # Calls
    "call_expression": calls.eval_call,
    "closure_expression": functions.eval_closure,
    "macro_invocation": macros.eval_macro,
}
