"""`if`, `match`, and the expressions that jump. Loops are in `loops`."""

from tree_sitter import Node

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.interpreter import branching, host_inputs, launch_results, patterns
from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.interpreter.state import PathEnd
from oxide_analyzers.flow.terms import TRUE, Term
from oxide_analyzers.flow.values import UNIT, Value, none
from oxide_analyzers.syntax import nodes


def eval_if(interp: Interpreter, node: Node) -> Value:
    test = nodes.field(node, "condition")
    else_clause = node.child_by_field_name("alternative")
    binds_names = test.type in ("let_condition", "let_chain")
    then_env = interp.env.nested() if binds_names else interp.env
    with interp.inside(then_env):
        condition = interp.eval_term(test)

    def then() -> Value:
        with interp.inside(then_env):
            return interp.eval(nodes.field(node, "consequence"))

    def otherwise() -> Value:
        return UNIT if else_clause is None else interp.eval(else_clause)

    return branching.branch(interp, condition, then, otherwise)


def eval_let_condition(interp: Interpreter, node: Node) -> Value:
    """The `let pattern = value` of an `if let` or a `while let`."""
    value = interp.eval(nodes.field(node, "value"))
    return patterns.match(interp, nodes.field(node, "pattern"), value)


def eval_let_chain(interp: Interpreter, node: Node) -> Value:
    first, *others = nodes.parts(node)
    condition = interp.eval_term(first)
    for link in others:
        condition = terms.both(condition, branching.eval_only_if(interp, condition, link))
    return condition


def eval_match(interp: Interpreter, node: Node) -> Value:
    scrutinee = interp.eval(nodes.field(node, "value"))
    arms = [arm for arm in nodes.parts(nodes.field(node, "body")) if arm.type == "match_arm"]
    conditions = []
    ends = []
    for arm in arms:
        if not interp.state.is_live:
            break
        with interp.inside(interp.env.nested()):
            condition = _condition_of_arm(interp, arm, scrutinee, is_last=arm == arms[-1])
            not_taken = interp.state.under(terms.negate(condition))
            interp.state = interp.state.under(condition)
            value = interp.eval(nodes.field(arm, "value")) if interp.state.is_live else UNIT
        conditions.append(condition)
        ends.append(PathEnd(interp.state, value))
        interp.state = not_taken
    for condition in conditions:
        launch_results.note_branch(interp, condition, ends)
    return branching.join(interp, ends)


def _condition_of_arm(interp: Interpreter, arm: Node, scrutinee: Value, is_last: bool) -> Term:
    """Binds the names of an arm's pattern, and gives when the arm is taken if no earlier one is."""
    head = nodes.field(arm, "pattern")
    condition = patterns.match(interp, head.children[0], scrutinee)
    guard = head.child_by_field_name("condition")
    if guard is not None:
        condition = terms.both(condition, branching.eval_only_if(interp, condition, guard))
    if nodes.has_child(arm, "attribute_item"):  # it may be a `cfg`
        return terms.both(condition, interp.fresh_unknown())
    return TRUE if is_last else condition  # a match is exhaustive


def eval_return(interp: Interpreter, node: Node) -> Value:
    operands = nodes.parts(node)
    value = interp.eval(operands[0]) if operands else UNIT
    return branching.jump(interp, interp.env.returns, value)


def eval_break_or_continue(interp: Interpreter, node: Node) -> Value:
    label = nodes.label_of(node)
    operands = [part for part in nodes.parts(node) if part.type != "label"]
    value = interp.eval(operands[0]) if operands else UNIT
    for target in reversed(interp.env.jump_targets):
        is_meant = target.label == label if label else target.is_loop
        if is_meant:
            destination = target.breaks if node.type == "break_expression" else target.continues
            return branching.jump(interp, destination, value)
    return branching.trap(interp)  # this does not compile


def eval_try(interp: Interpreter, node: Node) -> Value:
    """`value?`."""
    result = interp.eval(nodes.parts(node)[0])
    host_inputs.note_success(interp, result)
    option = patterns.as_option(interp, result)

    def return_early() -> Value:
        return branching.jump(interp, interp.env.returns, none())

    goes_on = option.is_some
    if not interp.on_device:  # every later launch carries the condition, so only what may limit a size is kept
        goes_on = branching.tests_of_numbers(option.is_some)
        if goes_on is not option.is_some:
            interp.unknowns.passed_errors += 1
    if interp.on_device or goes_on is not TRUE:
        branching.branch(interp, goes_on, branching.empty_arm, return_early)
    return option.payload
