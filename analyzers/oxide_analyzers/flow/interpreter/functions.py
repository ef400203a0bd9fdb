"""Follow a call into a function or a closure of the program."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from tree_sitter import Node

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.interpreter import branching, escapes, host_inputs, patterns
from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.interpreter.environment import CapturedSyntax, Environment
from oxide_analyzers.flow.interpreter.state import PathEnd
from oxide_analyzers.flow.terms import FALSE
from oxide_analyzers.flow.values import FunctionValue, OptionValue, Value, Variable
from oxide_analyzers.model import primitives
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.model.kernels import attributes_of
from oxide_analyzers.model.program import Item, Site
from oxide_analyzers.syntax import nodes

_MAX_CALL_DEPTH = 12
# A longer host function that launches nothing is a reference computation or a report.
_MAX_HOST_HELPER_BYTES = 1500


def function_value(interp: Interpreter, function: Item, path: Node) -> FunctionValue:
    """A function of the program, with the generic arguments in the path that names it."""
    generic_nodes = nodes.generic_arguments(path)
    generics = tuple(interp.eval(node) for node in generic_nodes)
    generic_syntax = {}
    for parameter, node in zip(nodes.generic_parameters(function.node), generic_nodes, strict=False):
        if captured := interp.capture(node):
            generic_syntax[nodes.declared_name(parameter)] = captured
    value = FunctionValue(partial(_call_function, interp, function, generics, generic_syntax), function, generics)
    interp.syntax_log.add_function(value, path, interp.env)
    return value


def _call_function(
    interp: Interpreter,
    function: Item,
    generics: tuple[Value, ...],
    generic_syntax: Mapping[str, CapturedSyntax],
    arguments: list[Value],
) -> Value:
    attributes = attributes_of(function, interp.resolver)
    if Meaning.KERNEL in attributes:
        return escapes.unknown_call(interp, *arguments)
    if not function.is_local:
        interp.trace.bodies[function.key] = function.text
    if function.node.has_error or not _is_worth_following(interp, function):
        interp.trace.unfollowed_words.add(function.name)
        host_inputs.note_possible_check(interp, *arguments)
        return escapes.unknown_call(interp, *arguments)

    env = Environment.of_item(function)
    env.generics = generic_syntax
    env.rewrites_indices = Meaning.DEVICE in attributes or (function.is_local and interp.env.rewrites_indices)

    def execute() -> Value:
        _bind_const_generics(interp, function.node, generics)
        return _execute_body(interp, function.node, arguments)

    return _enter(interp, function.key, env, arguments, execute)


def _is_worth_following(interp: Interpreter, function: Item) -> bool:
    if interp.on_device or function.is_local or function.key in interp.host.launchers:
        return True
    return function.size <= _MAX_HOST_HELPER_BYTES


def _bind_const_generics(interp: Interpreter, function: Node, generics: tuple[Value, ...]) -> None:
    for position, parameter in enumerate(nodes.generic_parameters(function)):
        if parameter.type == "const_parameter":
            value = generics[position] if position < len(generics) else interp.fresh_unknown()
            interp.bind(nodes.declared_name(parameter), value)


def eval_closure(interp: Interpreter, node: Node) -> Value:
    captured = interp.env.nested()
    site = interp.site(node)
    if nodes.has_child(node, "move"):
        with interp.inside(captured):
            _copy_variables(interp)

    def call(arguments: list[Value]) -> Value:
        env = replace(captured, names=dict(captured.names), returns=[], jump_targets=[])
        return _enter(interp, site, env, arguments, lambda: _execute_body(interp, node, arguments))

    closure = FunctionValue(call)
    interp.syntax_log.add_function(closure, node, interp.env)
    return closure


def _copy_variables(interp: Interpreter) -> None:
    """Gives the current environment its own copy of each variable that can be assigned, as `move` does."""
    for name, variable in list(interp.env.names.items()):
        if isinstance(variable, Variable) and variable in interp.state.variables:
            value = interp.state.variables[variable]
            interp.bind(name, value, is_mutable=True, pattern=interp.syntax_log.pattern_of(variable))


def _execute_body(interp: Interpreter, function_or_closure: Node, arguments: list[Value]) -> Value:
    bind_arguments(interp, nodes.field(function_or_closure, "parameters"), arguments)
    return interp.eval(nodes.field(function_or_closure, "body"))


def bind_arguments(interp: Interpreter, parameter_list: Node, arguments: list[Value]) -> None:
    """Declares the parameters of a function or a closure. One that has no argument is unknown."""
    parameters = [
        child for child in parameter_list.children if nodes.is_pattern(child) and child.type != "attribute_item"
    ]
    for position, parameter in enumerate(parameters):
        value = arguments[position] if position < len(arguments) else interp.fresh_unknown()
        has_mut = nodes.has_child(parameter, "mutable_specifier")
        if parameter.type == "self_parameter":
            _bind_self(interp, value, has_mut, is_borrowed=nodes.has_child(parameter, "&"))
        elif parameter.type == "parameter":
            type_name = primitives.scalar_type(parameter.child_by_field_name("type"))
            patterns.match(interp, nodes.field(parameter, "pattern"), value, has_mut, type_name)
        else:  # a closure's parameter without a type
            patterns.match(interp, parameter, value)


def _bind_self(interp: Interpreter, receiver: Value, has_mut: bool, is_borrowed: bool) -> None:
    if has_mut and is_borrowed:
        interp.bind("self", receiver)
    else:
        interp.bind("self", interp.deref(receiver), is_mutable=has_mut)


def _enter(
    interp: Interpreter, callee: str | Site, env: Environment, arguments: list[Value], execute: Callable[[], Value]
) -> Value:
    """Executes a callee in its environment, and joins its returns. Recursion is not followed."""
    if callee in interp.call_stack or len(interp.call_stack) >= _MAX_CALL_DEPTH or not interp.can_follow_calls:
        # A closure that escapes is run, which is what there is no room for.
        interp.trace.unfollowed_words.add(env.item.name)
        plain_arguments = [argument for argument in arguments if not isinstance(argument, FunctionValue)]
        host_inputs.note_possible_check(interp, *plain_arguments)
        return escapes.unknown_call(interp, *plain_arguments)

    condition_at_call = interp.state.condition
    variables_at_call = set(interp.state.variables)
    errors_before = interp.unknowns.passed_errors
    interp.trace.followed.add(callee)
    interp.call_stack.append(callee)
    with interp.inside(env):
        last_value = execute()
        result = branching.join(interp, [*env.returns, PathEnd(interp.state, last_value)])
    interp.call_stack.pop()
    may_have_failed = interp.unknowns.passed_errors > errors_before
    if may_have_failed and isinstance(result, OptionValue) and not result.launch_results:
        result = replace(result, is_some=terms.both(result.is_some, interp.fresh_unknown()))

    state = interp.state
    if state.is_live:
        state.variables = {
            variable: value for variable, value in state.variables.items() if variable in variables_at_call
        }
    if state.is_live or state.condition is FALSE:  # every thread that went in comes out, or traps
        state.condition = condition_at_call
    return result
