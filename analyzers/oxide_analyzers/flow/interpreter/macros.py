"""Macro calls: decide which macro is called, and expand the program's own `macro_rules!`."""

import re

from tree_sitter import Node

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.interpreter import (
    escapes,
    host_inputs,
    launches_by_name,
    macro_launches,
    shared_memory,
    std_macros,
)
from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.interpreter.environment import Environment, MacroArgument
from oxide_analyzers.flow.values import Reference, Value, Variable
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.model.names import Ambiguous, Space, name_for_dollar_crate
from oxide_analyzers.model.program import Item, Site
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.macros import Expansion, expand, fragment
from oxide_analyzers.syntax.nodes import Path

_WORD = re.compile(r"\w+")
_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
_MAX_RECURSION = 8


def eval_macro(interp: Interpreter, call: Node) -> Value:
    path = nodes.path_of(nodes.field(call, "macro"))
    tokens = call.children[-1]
    if definition := _definition(interp, path):
        result = _eval_expansion(interp, call, definition, tokens)
    elif meaning := interp.resolver.macro(interp.env.scope, path):
        result = _api_macro(interp, meaning, tokens)
    else:
        result = std_macros.call(interp, path[-1] if path else "", tokens)
    return result or _unknown_macro(interp, tokens)


def _definition(interp: Interpreter, path: Path) -> Item | None:
    """The program's own `macro_rules!` that a path names."""
    target = interp.resolver.resolve(interp.env.scope, path, Space.MACRO)
    if isinstance(target, tuple) and len(path) == 1:
        # A glob import of another crate is only taken to have the name. The program's own macro surely has it.
        defined = [macro for macro in interp.env.scope.crate.macros.get(path[0], ()) if not macro.is_switched_off]
        return defined[0] if len(defined) == 1 and not interp.resolver.api(target) else None
    if isinstance(target, Ambiguous) and not interp.on_device:
        # Host code that is switched off is only searched for launches, so the wrapper of this build will do for it.
        compiled = [macro for macro in target.candidates if not macro.is_switched_off]
        return compiled[0] if len(compiled) == 1 else None
    return target if isinstance(target, Item) else None


def _api_macro(interp: Interpreter, meaning: Meaning, tokens: Node) -> Value | None:
    if meaning is Meaning.LAUNCH:
        return macro_launches.launch_macro(interp, tokens)
    if meaning is Meaning.LAUNCH_BY_NAME:
        return launches_by_name.launch_macro(interp, tokens)
    if meaning is Meaning.ASSERT:
        return std_macros.call(interp, "assert", tokens)
    if meaning is Meaning.NO_EFFECT:
        return interp.fresh_unknown()
    if meaning is Meaning.SHARED_MACRO and (array := fragment(tokens, b"[", b"]")):
        with interp.inside(interp.env.for_fragment(array)):
            return shared_memory.array_of_macro(interp, array.node)
    return None


def _eval_expansion(interp: Interpreter, call: Node, definition: Item, tokens: Node) -> Value | None:
    """None if the call cannot be expanded."""
    if interp.call_stack.count(definition.key) >= _MAX_RECURSION or not interp.can_expand_macros:
        return None
    home_crate = definition.scope.crate
    dollar_crate = "crate" if home_crate is interp.env.scope.crate else name_for_dollar_crate(home_crate)
    expansion = expand(definition.node, tokens, dollar_crate)
    if expansion is None:
        return None

    interp.call_stack.append(definition.key)
    with interp.inside(_environment_of(expansion, interp.env, interp.site(call))):
        result = interp.eval(expansion.block)
    interp.call_stack.pop()
    for name in expansion.declared_names:  # `let $name = ...` declares the caller's variable
        interp.bind_unknown(name)
    return result


def _environment_of(expansion: Expansion, caller: Environment, call_site: Site) -> Environment:
    def locate(start: int, end: int) -> Site:
        """What the caller wrote keeps its own site, and what the macro wrote is at the call."""
        in_call = expansion.range_in_call(start, end)
        return call_site if in_call is None else caller.locate(*in_call)

    env = caller.nested()
    env.locate = locate
    env.in_macro = True
    for placeholder, expression in expansion.expressions.items():
        env.names[placeholder] = MacroArgument(expression.node, caller.for_fragment(expression))
    return env


def _unknown_macro(interp: Interpreter, tokens: Node) -> Value:
    """A macro that we cannot see into may assign any variable that it names, or return."""
    if not interp.on_device:
        interp.trace.unfollowed_words.update(_WORD.findall(_STRING.sub("", nodes.text(tokens))))
        host_inputs.note_possible_check(interp, *std_macros.mentioned_values(interp, tokens))
    for word in dict.fromkeys(_WORD.findall(nodes.text(tokens))):
        variable = interp.env.names.get(word)
        if isinstance(variable, Variable):
            escapes.escape(interp, variable.fixed_value or Reference(variable))
    if interp.on_device:
        interp.state.condition = terms.both(interp.state.condition, interp.fresh_unknown())
    return escapes.unknown_call(interp)
