"""Blocks and their statements."""

from tree_sitter import Node

from oxide_analyzers.flow.interpreter import branching, patterns, stated_types, std_macros
from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.interpreter.environment import JumpTarget
from oxide_analyzers.flow.interpreter.state import PathEnd
from oxide_analyzers.flow.values import UNIT, Value, Variable
from oxide_analyzers.model import primitives
from oxide_analyzers.model.program import Item, Scope
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.attributes import Attribute, attributes_in, condition_of
from oxide_analyzers.syntax.declarations import IMPORT_KINDS, ITEM_KINDS, declarations

_DECLARATION_KINDS = ITEM_KINDS | IMPORT_KINDS
_IGNORED_KINDS = frozenset({"line_comment", "block_comment", "empty_statement", "label", "inner_attribute_item"})


def eval_block(interp: Interpreter, block: Node) -> Value:
    children = block.named_children
    kinds = [child.type for child in children]
    outer = interp.env
    interp.env = outer.nested()
    if not _DECLARATION_KINDS.isdisjoint(kinds):
        _declare_items(interp, block)

    if kinds and kinds[0] == "label":
        target = JumpTarget(nodes.label_of(block), is_loop=False)
        interp.env.jump_targets.append(target)
        last_value = _eval_statements(interp, children, kinds)
        interp.env.jump_targets.pop()
        value = branching.join(interp, [*target.breaks, PathEnd(interp.state, last_value)])
    else:
        value = _eval_statements(interp, children, kinds)
    interp.env = outer
    return value


def _eval_statements(interp: Interpreter, children: list[Node], kinds: list[str]) -> Value:
    """Gives the value of the last one."""
    value: Value = UNIT
    attributes: list[Attribute] = []
    for child, kind in zip(children, kinds, strict=True):
        if not interp.state.is_live:
            break
        if kind in _IGNORED_KINDS:
            continue
        if kind == "attribute_item":
            attributes += attributes_in(child)
            continue
        if kind not in _DECLARATION_KINDS:
            is_compiled = interp.resolver.holds(interp.env.scope.crate, condition_of(attributes))
            if is_compiled:
                value = interp.eval(child)
            elif is_compiled is None:
                value = _eval_perhaps_compiled(interp, child)
        attributes = []
    return value


def _eval_perhaps_compiled(interp: Interpreter, statement: Node) -> Value:
    """A statement under a `#[cfg]` that may or may not hold."""
    names_before = dict(interp.env.names)
    value = branching.branch(interp, interp.fresh_unknown(), lambda: interp.eval(statement), interp.fresh_unknown)
    for name in interp.env.names_bound_since(names_before):
        interp.bind_unknown(name)
    return value


def _declare_items(interp: Interpreter, block: Node) -> None:
    """Gives the current environment a scope with the items and the imports of a block."""
    env = interp.env
    contents = declarations(block)
    scope = Scope(env.scope.crate, f"{env.scope.key}{interp.site(block)}", env.scope, is_block=True)
    scope.add_imports(contents.imports)
    for declaration in contents.items:
        key = f"{scope.key}::{declaration.name}"
        item = Item(declaration, env.item.source, scope, key, locate=env.locate, condition=declaration.condition)
        scope.items.setdefault(declaration.name, []).append(item)
        env.names.pop(declaration.name, None)  # it hides an outer variable
    env.scope = scope


def eval_contents(interp: Interpreter, wrapper: Node) -> Value:
    """Syntax that changes nothing about the expression in it, such as parentheses."""
    return interp.eval(nodes.parts(wrapper)[-1])


def eval_statement(interp: Interpreter, statement: Node) -> Value:
    children = statement.children
    value = interp.eval(children[0])
    return UNIT if children[-1].type == ";" else value


def eval_let(interp: Interpreter, statement: Node) -> Value:
    pattern = nodes.field(statement, "pattern")
    annotation = statement.child_by_field_name("type")
    initializer = statement.child_by_field_name("value")
    if initializer is None:
        _declare_uninitialized(interp, pattern, primitives.scalar_type(annotation))
        return UNIT

    is_mutable = statement.children[1].type == "mutable_specifier"
    type_name = stated_types.type_of(interp, initializer) if annotation is None else primitives.scalar_type(annotation)
    value = interp.eval(initializer) if is_mutable else std_macros.eval_unchanging(interp, initializer)
    if annotation is not None:
        value = stated_types.with_annotation(interp, value, annotation)

    else_block = statement.child_by_field_name("alternative")
    if else_block is None:
        patterns.match(interp, pattern, value, is_mutable, type_name)
        return UNIT
    without_new_names = interp.env.nested()
    matches = patterns.match(interp, pattern, value, is_mutable, type_name)
    with interp.inside(without_new_names):
        branching.branch(interp, matches, branching.empty_arm, lambda: _eval_diverging(interp, else_block))
    return UNIT


def _declare_uninitialized(interp: Interpreter, pattern: Node, type_name: str | None) -> None:
    """`let x;` gives variables that can be assigned, and have no value yet."""
    names_before = dict(interp.env.names)
    patterns.match(interp, pattern, interp.fresh_unknown(), type_name=type_name)
    for name in interp.env.names_bound_since(names_before):
        variable = interp.env.names[name]
        if isinstance(variable, Variable):
            interp.state.variables.pop(variable, None)
            variable.fixed_value = None


def _eval_diverging(interp: Interpreter, block: Node) -> Value:
    """The `else` of a `let`, which never falls through even if we cannot see why."""
    interp.eval(block)
    return branching.trap(interp) if interp.state.is_live else UNIT
