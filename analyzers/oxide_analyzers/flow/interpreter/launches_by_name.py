"""Launches that find their kernel by a string, and pass it bare values.

cust has `launch!(function<<<grid, block, shared, stream>>>(arguments))`, and baracuda has
`function.launch().grid(..).block(..).arg(..).launch()`. Both get the function from `module.get_function("name")`.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from tree_sitter import Node

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.interpreter import branching, host_api, launch_configs, launch_results, stated_types
from oxide_analyzers.flow.interpreter.call_syntax import CallExpression
from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.interpreter.launch_configs import BLOCK, GRID, SHARED, extents
from oxide_analyzers.flow.terms import ONE, ZERO, Op, StringLiteral, Term
from oxide_analyzers.flow.trace import Argument, Launch, LaunchStyle, SlicePart
from oxide_analyzers.flow.values import UNIT, BufferKind, HostObject, Pointer, Record, Value, some
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.program import Site
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.macros import fragment

_ADDRESS_METHODS = ("as_device_ptr", "as_unified_ptr", "as_raw_ptr", "as_raw")
_COPY_METHODS = ("as_dbuf", "as_unified_buf")
# The builder's methods, each with the field of the configuration that it sets.
_SETTERS = {"grid": GRID, "block": BLOCK, "shared_mem_bytes": SHARED}
# A launch takes each value by its address, so nothing else gives a literal its type.
_DEFAULT_LITERAL_TYPES = {"integer_literal": "i32", "float_literal": "f64"}

_CHEVRONS = re.compile(rb"<<<(.*)>>>(?=\s*\()", re.DOTALL)
_SLICE_TYPE = re.compile(r"&\s*('\w+\s*)?(mut\s*)?\[[^;]*\]")


@dataclass(frozen=True, slots=True)
class _KernelFunction(HostObject):
    """A kernel that the host has looked up."""

    kernel: Kernel
    site: Site
    """Where it is named."""


@dataclass(frozen=True, slots=True)
class _LaunchBuilder(HostObject):
    """What has been said of a launch so far."""

    function: _KernelFunction
    settings: Mapping[str, Value] = field(default_factory=dict)
    """By the fields of a launch configuration, as are the sites."""
    sites: Mapping[str, Site] = field(default_factory=dict)
    arguments: tuple[Argument, ...] = ()


# baracuda's methods, and those that cust shares


def method(interp: Interpreter, call: CallExpression, receiver: Value) -> Value | None:
    """A method that looks a kernel up, gets a buffer ready for it, or builds its launch."""
    value = interp.deref(receiver)
    if call.name == "get_function" and len(call.arguments) == 1:
        return _get_function(interp, call)
    if call.name in _COPY_METHODS and not call.arguments:
        return some(host_api.copy_to_device(interp, value, None, interp.site(call.node)))
    if call.name in _ADDRESS_METHODS and isinstance(value, Pointer) and value.buffer.kind is BufferKind.DEVICE:
        return value
    if call.name == "cu_deviceptr" and not call.arguments:
        return branching.for_each_alternative(interp, value, lambda buffer: _address_of(interp, buffer))
    if isinstance(value, _KernelFunction) and call.name == "launch" and not call.arguments:
        return _LaunchBuilder(value)
    if isinstance(value, _LaunchBuilder):
        return _builder_method(interp, call, value)
    return None


def _address_of(interp: Interpreter, buffer: Value) -> Value:
    if isinstance(buffer, Pointer):
        return buffer.as_raw()
    return terms.opaque("address", buffer) if isinstance(buffer, Term) else interp.fresh_unknown()


def _get_function(interp: Interpreter, call: CallExpression) -> Value | None:
    name = interp.as_term(call.arguments[0]).label
    if not isinstance(name, StringLiteral):
        return None
    function = _look_up(interp, name.content, interp.site(call.argument_nodes[0]))
    return None if function is None else some(function)


def _look_up(interp: Interpreter, name: str, site: Site) -> _KernelFunction | None:
    kernels = [kernel for kernel in interp.kernels_named(name) if kernel.is_launched_by_name]
    if len(kernels) != 1 or kernels[0].is_generic:
        return None
    return _KernelFunction(kernels[0], site)


def _builder_method(interp: Interpreter, call: CallExpression, builder: _LaunchBuilder) -> Value | None:
    if call.name == "launch" and not call.arguments:
        return _launch(interp, builder, call.name_node)
    if len(call.arguments) != 1:
        return None
    (value,) = call.arguments
    (node,) = call.argument_nodes
    if call.name in _SETTERS:
        return _with_setting(interp, builder, _SETTERS[call.name], value, node)
    if call.name == "arg":
        return _with_argument(interp, builder, value, node)
    return builder if call.name == "stream" else None


# cust's macro


def launch_macro(interp: Interpreter, tokens: Node) -> Value | None:
    """Records a launch. None if the macro's arguments do not parse, or name no kernel."""
    # With brackets for its chevrons, it parses as `function(grid, block, shared, stream)(arguments)`.
    as_call = fragment(tokens, b"", b"", edit=lambda text: _CHEVRONS.sub(rb"(  \1  )", text, 1))
    if as_call is None or as_call.node.type != "call_expression":
        return None
    configured = nodes.field(as_call.node, "function")
    if configured.type != "call_expression":
        return None
    settings = nodes.operands(nodes.field(configured, "arguments"))
    if len(settings) != 4:
        return None

    with interp.inside(interp.env.for_fragment(as_call)):
        function = _function_in_macro(interp, nodes.field(configured, "function"))
        if function is None:
            return None
        builder = _LaunchBuilder(function)
        for name, node in zip((GRID, BLOCK, SHARED), settings[:3], strict=True):
            builder = _with_setting(interp, builder, name, interp.eval(node), node)
        argument_list = nodes.field(as_call.node, "arguments")
        for node in nodes.operands(argument_list):
            builder = _with_argument(interp, builder, interp.eval(node), node)
        return _launch(interp, builder, argument_list)


def _function_in_macro(interp: Interpreter, node: Node) -> _KernelFunction | None:
    """`module.name`, or a function that was looked up before."""
    name = node.child_by_field_name("field")
    if name is not None:
        return _look_up(interp, nodes.text(name), interp.site(name))
    function = interp.deref(interp.eval(node))
    return replace(function, site=interp.site(node)) if isinstance(function, _KernelFunction) else None


# Building a launch


def _with_setting(interp: Interpreter, builder: _LaunchBuilder, name: str, value: Value, node: Node) -> _LaunchBuilder:
    value = interp.deref(value)
    if name != SHARED:
        value = _as_extents(interp, value, node) or interp.fresh_unknown()
    settings = {**builder.settings, name: value}
    sites = {**builder.sites, name: interp.site(node)}
    return replace(builder, settings=settings, sites=sites)


def _as_extents(interp: Interpreter, value: Value, node: Node) -> Record | None:
    """A grid or a block may be given as a number, a tuple or a vector. None if we cannot tell which it is."""
    if isinstance(value, Record):
        for axes in ("012", "xyz"):
            if axes[0] in value.fields:
                return extents(*[value.fields.get(axis, ONE) for axis in axes])
    if isinstance(value, Term):
        may_be_no_number = value.op in (Op.UNKNOWN, Op.OPAQUE) and stated_types.type_of(interp, node) is None
        return None if may_be_no_number else extents(value)
    return None


def _with_argument(interp: Interpreter, builder: _LaunchBuilder, value: Value, node: Node) -> _LaunchBuilder:
    value = interp.deref(value)
    argument = Argument(interp.site(node), value, type=_argument_type(interp, value, node))
    return replace(builder, arguments=(*builder.arguments, argument))


def _argument_type(interp: Interpreter, value: Value, node: Node) -> str | SlicePart | None:
    if node.type == "reference_expression":
        node = nodes.field(node, "value")
    getter = nodes.called_getter(node)
    if isinstance(value, Pointer) or getter in _ADDRESS_METHODS:
        return SlicePart.POINTER
    if getter == "len":
        return SlicePart.LENGTH
    return stated_types.type_of(interp, node) or _DEFAULT_LITERAL_TYPES.get(node.type)


def _launch(interp: Interpreter, builder: _LaunchBuilder, arguments_node: Node) -> Value:
    """`arguments_node` is what a finding about all the arguments underlines."""
    settings = {GRID: extents(), BLOCK: extents(), SHARED: ZERO, **builder.settings}
    config_value = launch_configs.config_value(settings[GRID], settings[BLOCK], settings[SHARED], builder.sites)
    config = launch_configs.read_config(interp, config_value, arguments_node)
    kernel = builder.function.kernel
    launch = Launch(
        kernel.key,
        builder.function.site,
        LaunchStyle.BY_NAME,
        replace(config, site=config.grid_site or config.site),
        _one_for_each_parameter(interp, kernel, builder.arguments),
        launch_results.new_result(interp),
        arguments_site=interp.site(arguments_node),
        raw_arguments=builder.arguments,
    )
    return launch_results.record(interp, launch)


def _one_for_each_parameter(
    interp: Interpreter, kernel: Kernel, raw_arguments: Sequence[Argument]
) -> tuple[Argument, ...] | None:
    """A slice is passed as an address and then a length. None if the number of values does not fit."""
    type_texts = [nodes.text(nodes.field(parameter, "type")) for parameter in kernel.parameters]
    are_slices = [_SLICE_TYPE.fullmatch(text) is not None for text in type_texts]
    if len(raw_arguments) != len(are_slices) + sum(are_slices):
        return None
    remaining = iter(raw_arguments)
    arguments = []
    for is_slice in are_slices:
        argument = next(remaining)
        if is_slice:
            argument = _as_slice(interp, argument, length=interp.as_term(next(remaining).value))
        arguments.append(argument)
    return tuple(arguments)


def _as_slice(interp: Interpreter, address: Argument, length: Term) -> Argument:
    pointer = address.value
    if not isinstance(pointer, Pointer):  # it is into a buffer that we have not seen made
        pointer = host_api.copy_to_device(interp, UNIT, None, address.site)
    return replace(address, value=replace(pointer, length=length))
