"""The value of a name or a path: a variable, a function, a `const` or a `static`."""

from tree_sitter import Node

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.interpreter import arithmetic, functions, shared_memory
from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.interpreter.environment import Environment, MacroArgument
from oxide_analyzers.flow.values import Record, Reference, Value, none
from oxide_analyzers.model.names import Space
from oxide_analyzers.model.program import Item
from oxide_analyzers.syntax import nodes


def eval_name(interp: Interpreter, node: Node) -> Value:
    binding = interp.env.names.get(nodes.name(node))
    if binding is None:
        value = eval_path(interp, node)
    elif isinstance(binding, MacroArgument):
        with interp.inside(binding.env):
            return interp.eval(binding.node)
    else:
        value = binding.fixed_value or interp.read(Reference(binding))
    if interp.observer is not None:
        interp.observer(interp.site(node), value)
    return value


def eval_path(interp: Interpreter, node: Node) -> Value:
    item = interp.resolve(node, Space.VALUE)
    if not isinstance(item, Item):
        return _value_from_outside(interp, node)
    if item.kind == "function_item":
        return functions.function_value(interp, item, node)
    if item.kind == "struct_item":
        return Record({}, item)
    if item.key not in interp.item_values:
        interp.item_values[item.key] = interp.fresh_unknown()  # what a constant that refers to itself sees
        interp.item_values[item.key] = _const_or_static(interp, item)
    return interp.item_values[item.key]


def _value_from_outside(interp: Interpreter, node: Node) -> Value:
    """A path that names no item of the program."""
    path = nodes.path_of(node)
    if not path:
        return interp.fresh_unknown()
    if path[-1] == "None":
        return none()
    # Otherwise it is an enum variant, or a constant of another crate: the same for all threads.
    return arithmetic.associated_constant(path) or terms.opaque(nodes.text(node))


def _const_or_static(interp: Interpreter, item: Item) -> Value:
    if item.kind == "static_item":
        return shared_memory.static_array(interp, item) or interp.fresh_unknown()
    initializer = item.node.child_by_field_name("value")
    if initializer is None or item.node.has_error:
        return terms.opaque(item.key)
    with interp.inside(Environment.of_item(item)):
        return interp.eval(initializer)
