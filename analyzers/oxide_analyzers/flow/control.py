"""Blocks, `let`, branches and jumps."""

from tree_sitter import Node

from oxide_analyzers.flow import declared, patterns, terms
from oxide_analyzers.flow.machine import Exits, Machine, Outcome, handles
from oxide_analyzers.flow.terms import FALSE, Term
from oxide_analyzers.flow.values import UNIT, Maybe, Value, Variable
from oxide_analyzers.model.program import Item, Scope
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.attributes import Attribute, attributes_in, condition_of
from oxide_analyzers.syntax.declarations import IMPORT_KINDS, ITEM_KINDS, declarations

_DECLARES = ITEM_KINDS | IMPORT_KINDS
_INERT = _DECLARES | {"line_comment", "block_comment", "empty_statement", "label", "inner_attribute_item"}


@handles("block")
def _block(m: Machine, node: Node) -> Value:
    children = [(child, child.type) for child in node.named_children]
    frame = m.scoped()
    outer, m.frame = m.frame, frame
    if any(kind in _DECLARES for _, kind in children):
        frame.scope = _block_scope(m, node)
    exits = Exits(label_of(node), is_loop=False) if children and children[0][1] == "label" else None
    if exits:
        frame.exits.append(exits)
    value: Value = UNIT
    attributes: list[Attribute] = []
    for child, kind in children:
        if not m.state.is_live:
            break
        if kind == "attribute_item":
            attributes += attributes_in(child)
        elif kind not in _INERT:
            is_compiled = m.resolver.holds(frame.scope.crate, condition_of(attributes)) if attributes else True
            if is_compiled is not False:
                value = m.eval(child) if is_compiled else _conditional(m, child)
            attributes = []
        elif kind in _DECLARES:
            attributes = []
    if exits:
        frame.exits.pop()
        value = m.join([*exits.breaks, (m.state, value)])
    m.frame = outer
    return value


def _conditional(m: Machine, statement: Node) -> Value:
    """A statement under `#[cfg]`, which may or may not be there."""
    before = dict(m.frame.names)
    value = m.branch(m.foreign(), lambda: m.eval(statement), m.foreign)
    for name, variable in list(m.frame.names.items()):
        if before.get(name) is not variable:
            m.bind(name, m.foreign(), mutable=True)
    return value


def _block_scope(m: Machine, node: Node) -> Scope:
    frame, found = m.frame, declarations(node)
    scope = Scope(frame.scope.crate, f"{frame.scope.key}{m.site(node)}", frame.scope, is_block=True)
    scope.add_imports(found.imports)
    for declaration in found.items:
        key = f"{scope.key}::{declaration.name}"
        item = Item(declaration, frame.item.source, scope, key, locate=frame.locate, condition=declaration.condition)
        scope.items.setdefault(declaration.name, []).append(item)
        if declaration.kind != "macro_invocation":
            frame.names.pop(declaration.name, None)
    return scope


def label_of(node: Node) -> str | None:
    return next((nodes.text(child) for child in node.named_children[:1] if child.type == "label"), None)


@handles("unsafe_block", "const_block", "async_block", "parenthesized_expression", "else_clause")
def _wrapper(m: Machine, node: Node) -> Value:
    return m.eval(nodes.parts(node)[-1])


@handles("await_expression")
def _await(m: Machine, node: Node) -> Value:
    return m.eval(nodes.parts(node)[0])


@handles("expression_statement")
def _statement(m: Machine, node: Node) -> Value:
    value = m.eval(node.children[0])
    return UNIT if node.children[-1].type == ";" else value


@handles("let_declaration")
def _let(m: Machine, node: Node) -> Value:
    pattern, written = nodes.field(node, "pattern"), node.child_by_field_name("value")
    stated = node.child_by_field_name("type")
    kind = declared.primitive(stated) if stated else written and declared.type_of(m, written)
    if written is None:
        before = dict(m.frame.names)
        patterns.match(m, pattern, m.foreign(), type=kind)
        for name, variable in m.frame.names.items():
            if before.get(name) is not variable and isinstance(variable, Variable):
                m.state.values.pop(variable, None)
                variable.value = None
        return UNIT
    value = m.eval(written)
    if stated is not None:
        value = declared.annotated(m, value, stated)
    otherwise, outer = node.child_by_field_name("alternative"), None
    if otherwise is not None:
        outer = m.scoped()
    matches = patterns.match(m, pattern, value, node.children[1].type == "mutable_specifier", kind)
    if otherwise is not None and outer is not None:
        with m.inside(outer):
            m.branch(matches, lambda: UNIT, lambda: _diverge(m, otherwise))
    return UNIT


def _diverge(m: Machine, block: Node) -> Value:
    """The `else` of a `let`, which never falls through even if we cannot see why."""
    m.eval(block)
    return m.trap() if m.state.is_live else UNIT


@handles("let_condition")
def _let_condition(m: Machine, node: Node) -> Value:
    return patterns.match(m, nodes.field(node, "pattern"), m.eval(nodes.field(node, "value")))


@handles("let_chain")
def _let_chain(m: Machine, node: Node) -> Value:
    first, *rest = nodes.parts(node)
    condition = m.term(first)
    for link in rest:
        condition = terms.both(condition, only_if(m, condition, link))
    return condition


def only_if(m: Machine, condition: Term, node: Node) -> Term:
    """Evaluates the right side of `&&` or `||`, which only some threads get to."""
    result = FALSE

    def right() -> Value:
        nonlocal result
        result = m.term(node)
        return UNIT

    m.branch(condition, right, lambda: UNIT)
    return result


@handles("if_expression")
def _if(m: Machine, node: Node) -> Value:
    test, otherwise = nodes.field(node, "condition"), node.child_by_field_name("alternative")
    inner = m.scoped() if test.type in ("let_condition", "let_chain") else m.frame
    with m.inside(inner):
        condition = m.term(test)

    def then() -> Value:
        with m.inside(inner):
            return m.eval(nodes.field(node, "consequence"))

    return m.branch(condition, then, lambda: UNIT if otherwise is None else m.eval(otherwise))


@handles("match_expression")
def _match(m: Machine, node: Node) -> Value:
    subject = m.eval(nodes.field(node, "value"))
    arms = [arm for arm in nodes.parts(nodes.field(node, "body")) if arm.type == "match_arm"]
    outcomes: list[Outcome] = []
    tests = []
    for arm in arms:
        if not m.state.is_live:
            break
        with m.inside(m.scoped()):
            head = nodes.field(arm, "pattern")
            condition = patterns.match(m, head.children[0], subject)
            if (guard := head.child_by_field_name("condition")) is not None:
                condition = terms.both(condition, only_if(m, condition, guard))
            if nodes.has_child(arm, "attribute_item"):
                condition = terms.both(condition, m.foreign())
            elif arm == arms[-1]:  # a match is exhaustive
                condition = terms.TRUE
            tests.append(condition)
            rest, m.state = m.state.under(terms.negate(condition)), m.state.under(condition)
            value = m.eval(nodes.field(arm, "value")) if m.state.is_live else UNIT
            outcomes.append((m.state, value))
            m.state = rest
    for test in tests:
        m.note_demands(test, outcomes)
    return m.join(outcomes)


@handles("return_expression")
def _return(m: Machine, node: Node) -> Value:
    written = nodes.parts(node)
    return m.leave(m.frame.returns, m.eval(written[0]) if written else UNIT)


@handles("break_expression", "continue_expression")
def _jump(m: Machine, node: Node) -> Value:
    label = label_of(node)
    written = [part for part in nodes.parts(node) if part.type != "label"]
    value = m.eval(written[0]) if written else UNIT
    for exits in reversed(m.frame.exits):
        if exits.label == label if label else exits.is_loop:
            return m.leave(exits.breaks if node.type == "break_expression" else exits.continues, value)
    return m.trap()


@handles("try_expression")
def _try(m: Machine, node: Node) -> Value:
    maybe = patterns.as_maybe(m, m.eval(nodes.parts(node)[0]))
    # On the host every later launch would carry the condition, and none of them needs it.
    if m.on_device:
        m.branch(maybe.present, lambda: UNIT, lambda: m.leave(m.frame.returns, Maybe(FALSE, UNIT)))
    return maybe.payload
