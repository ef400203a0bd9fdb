"""Launches through the methods that `#[cuda_module]` writes, such as `module.scale(&stream, config, ..)`."""

from dataclasses import dataclass

from oxide_analyzers.flow.interpreter import instances, launch_configs, launch_results
from oxide_analyzers.flow.interpreter.call_syntax import CallExpression
from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.terms import Term
from oxide_analyzers.flow.trace import Argument, Launch, LaunchConfig, LaunchStyle
from oxide_analyzers.flow.values import HostObject, Value, some
from oxide_analyzers.model import launch_methods
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.names import Space
from oxide_analyzers.model.program import Scope
from oxide_analyzers.syntax import nodes

_LOADERS = ("load", "load_named", "from_module", "load_async", "load_async_named")


@dataclass(frozen=True, slots=True)
class _LoadedModule(HostObject):
    scope_key: str
    """That of the `#[cuda_module]`."""


@dataclass(frozen=True, slots=True)
class _PreparedConfig(HostObject):
    """What `prepare_k(config)` gives."""

    config: LaunchConfig


def load_module(interp: Interpreter, call: CallExpression) -> Value | None:
    """`kernels::load(&context)` or `kernels::LoadedModule::load(&context)`, if that is what this call is."""
    path = nodes.path_of(call.callee)
    if len(path) < 2 or path[-1] not in _LOADERS:
        return None
    module_path = path[:-1]
    if module_path[-1] == "LoadedModule" and len(module_path) > 1:
        module_path = module_path[:-1]
    module = interp.resolver.resolve(interp.env.scope, module_path, Space.TYPE)
    return some(_LoadedModule(module.key)) if isinstance(module, Scope) else None


def method(interp: Interpreter, call: CallExpression, receiver: Value) -> Value | None:
    """Records a launch, if that is what this method call is."""
    if not call.arguments:
        return None
    for kernel_name, launch_method in launch_methods.possible_kernels(call.name):
        kernel = _kernel_of_receiver(interp, call, receiver, kernel_name)
        if kernel is None:
            continue
        if launch_method.only_prepares:
            return _prepare(interp, call, kernel)
        config_position = 1 if launch_method.takes_stream else 0
        if len(call.arguments) == config_position + 1 + len(kernel.parameters):
            return _launch(interp, call, kernel, config_position)
    return None


def _kernel_of_receiver(interp: Interpreter, call: CallExpression, receiver: Value, kernel_name: str) -> Kernel | None:
    """The one kernel of a name that the receiver can be the module of."""
    kernels = [kernel for kernel in interp.kernels_named(kernel_name) if kernel.typed]
    if not kernels:
        return None
    module = interp.deref(receiver)
    if isinstance(module, _LoadedModule):
        kernels = [kernel for kernel in kernels if kernel.item.scope.key == module.scope_key]
    elif isinstance(module, Term) and not interp.resolver.members(call.name):
        # We have not seen where it comes from, but no other type of the program has such a method.
        kernels = _nearest(interp, kernels)
    else:
        return None
    return kernels[0] if len(kernels) == 1 else None


def _nearest(interp: Interpreter, kernels: list[Kernel]) -> list[Kernel]:
    """Those of the current crate, or else those of the crates that it depends on."""
    crate = interp.env.scope.crate
    if in_this_crate := [kernel for kernel in kernels if kernel.crate is crate]:
        return in_this_crate
    dependencies = interp.resolver.program.externs(crate).values()
    return [kernel for kernel in kernels if kernel.crate in dependencies]


def _prepare(interp: Interpreter, call: CallExpression, kernel: Kernel) -> Value:
    config = launch_configs.read_config(interp, call.arguments[-1], call.argument_nodes[-1])
    launch = Launch(
        kernel.key,
        interp.site(call.name_node),
        LaunchStyle.PREPARE,
        config,
        arguments=None,
        result=launch_results.new_result(interp),
        instance=instances.instance_of(interp, kernel, interp.capture(call.callee), []),
        generics=tuple(map(interp.eval, call.generic_arguments)),
    )
    return launch_results.record(interp, launch, _PreparedConfig(config))


def _launch(interp: Interpreter, call: CallExpression, kernel: Kernel, config_position: int) -> Value:
    config_value = interp.deref(call.arguments[config_position])
    if isinstance(config_value, _PreparedConfig):
        style = LaunchStyle.PREPARED
        config = config_value.config
    else:
        style = LaunchStyle.METHOD
        config = launch_configs.read_config(interp, config_value, call.argument_nodes[config_position])

    passed = list(zip(call.argument_nodes, call.arguments, strict=True))[config_position + 1 :]
    launch = Launch(
        kernel.key,
        interp.site(call.name_node),
        style,
        config,
        arguments=tuple(Argument(interp.site(node), interp.deref(value)) for node, value in passed),
        result=launch_results.new_result(interp),
        instance=instances.instance_of(interp, kernel, interp.capture(call.callee), passed),
        generics=tuple(map(interp.eval, call.generic_arguments)),
    )
    return launch_results.record(interp, launch)
