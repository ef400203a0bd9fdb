"""Launches through cuda-oxide's `cuda_launch!` and `cuda_launch_async!`."""

from tree_sitter import Node

from oxide_analyzers.flow.interpreter import instances, launch_configs, launch_results, stated_types
from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.interpreter.environment import MacroArgument
from oxide_analyzers.flow.trace import Argument, Launch, LaunchStyle, SliceWrapper
from oxide_analyzers.flow.values import FunctionValue, Value
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.macros import fragment

_WRAPPERS = {wrapper.value: wrapper for wrapper in SliceWrapper}


def launch_macro(interp: Interpreter, tokens: Node) -> Value | None:
    """Records a launch. None if the macro's arguments do not parse, or name no kernel."""
    as_struct = fragment(tokens, b"Launch {", b"}")
    if as_struct is None:
        return None
    fields = {}
    for initializer in nodes.parts(nodes.field(as_struct.node, "body")):
        if initializer.type == "field_initializer":
            fields[nodes.text(nodes.field(initializer, "field"))] = nodes.field(initializer, "value")
    if "kernel" not in fields or "config" not in fields:
        return None
    with interp.inside(interp.env.for_fragment(as_struct)):
        return _launch(interp, fields)


def _launch(interp: Interpreter, fields: dict[str, Node]) -> Value | None:
    function = interp.eval(fields["kernel"])
    if not isinstance(function, FunctionValue) or (kernel := _kernel_of(interp, function)) is None:
        return None
    config = launch_configs.read_config(interp, interp.eval(fields["config"]), fields["config"])

    argument_list = fields.get("args")
    arguments = None
    passed = []
    if argument_list is not None and argument_list.type == "array_expression":
        argument_nodes = nodes.operands(argument_list)
        arguments = tuple(_argument(interp, node) for node in argument_nodes)
        passed = [(node, argument.value) for node, argument in zip(argument_nodes, arguments, strict=True)]

    def optional_field(name: str) -> Value | None:
        return interp.eval(fields[name]) if name in fields else None

    launch = Launch(
        kernel.key,
        interp.site(_last_segment(fields["kernel"])),
        LaunchStyle.MACRO,
        config,
        arguments,
        launch_results.new_result(interp),
        arguments_site=None if argument_list is None else interp.site(argument_list),
        generics=function.generics,
        cluster=optional_field("cluster_dim"),
        cooperative=optional_field("cooperative"),
        instance=instances.instance_of(interp, kernel, interp.syntax_log.syntax_of(function), passed),
    )
    return launch_results.record(interp, launch)


def _kernel_of(interp: Interpreter, function: FunctionValue) -> Kernel | None:
    if function.item is None:
        return None
    return next((kernel for kernel in interp.kernels_named(function.item.name) if kernel.item is function.item), None)


def _last_segment(path: Node) -> Node:
    """`scale` in `kernels::scale::<f32>`."""
    without_generics = path.child_by_field_name("function") or path
    return without_generics.child_by_field_name("name") or without_generics


def _argument(interp: Interpreter, node: Node) -> Argument:
    if node.type == "identifier":
        binding = interp.env.names.get(nodes.text(node))
        if isinstance(binding, MacroArgument):  # the project's own macro passes it on
            with interp.inside(binding.env):
                return _argument(interp, binding.node)
    if node.type == "call_expression":
        wrapper = _WRAPPERS.get(nodes.text(nodes.field(node, "function")))
        wrapped = nodes.operands(nodes.field(node, "arguments"))
        if wrapper is not None and len(wrapped) == 1:
            return Argument(interp.site(node), interp.deref(interp.eval(wrapped[0])), wrapper)
    value = interp.deref(interp.eval(node))
    return Argument(interp.site(node), value, type=stated_types.type_of(interp, node))
