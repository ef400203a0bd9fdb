"""What the host API does: buffers, launch configurations, and the launches themselves."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from tree_sitter import Node

from oxide_analyzers.flow import declared, iterators, spelling, terms
from oxide_analyzers.flow.device import Call
from oxide_analyzers.flow.machine import Deferred, Machine
from oxide_analyzers.flow.terms import ONE, TRUE, ZERO, Term
from oxide_analyzers.flow.trace import Argument, Launch, LaunchConfig, LaunchStyle, Triple
from oxide_analyzers.flow.values import (
    UNIT,
    Buffer,
    BufferKind,
    Function,
    Handle,
    LaunchResult,
    Maybe,
    Pointer,
    Record,
    Series,
    Value,
    tuple_of,
)
from oxide_analyzers.model.dialect import Api, Meaning
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.names import Space
from oxide_analyzers.model.program import Scope, Site
from oxide_analyzers.syntax import nodes

_DEFAULT_BLOCK = terms.const(256)
_LOADERS = ("load", "load_named", "from_module", "load_async", "load_async_named")
# The launch methods of kernel `k`: the prefix and suffix of the name, and whether a stream comes first.
_METHODS = [
    ("", "", True),
    ("", "_unchecked", True),
    *(("", f"{way}{check}", False) for way in ("_async", "_async_owned") for check in ("", "_unchecked")),
    ("prepare_", "", False),
    ("prepare_", "_for", False),
]


@lru_cache(maxsize=4096)
def method_names(kernel: str) -> tuple[str, ...]:
    return tuple(f"{prefix}{kernel}{suffix}" for prefix, suffix, _ in _METHODS)


@lru_cache(maxsize=4096)
def _readings(method: str) -> list[tuple[str, str, bool]]:
    """The kernels that a method may be named after, each with the method's prefix and whether it takes a stream."""
    return [
        (method[len(prefix) : len(method) - len(suffix)], prefix, has_stream)
        for prefix, suffix, has_stream in _METHODS
        if method.startswith(prefix) and method.endswith(suffix)
    ]


def call(m: Machine, call: Call, api: Api) -> Value | None:
    meaning, arguments, site = (api.meaning, [m.deref(argument) for argument in call.arguments], m.site(call.node))
    if meaning is Meaning.CONFIG_FOR_ELEMENTS and len(arguments) == 1:
        blocks = terms.div_ceil(m.as_term(arguments[0]), _DEFAULT_BLOCK)
        return configured(tuple_of(blocks, ONE, ONE), tuple_of(_DEFAULT_BLOCK, ONE, ONE), ZERO, {"": site})
    if meaning is Meaning.CONFIG_OF_RANK and len(arguments) == 3:
        sites = dict(zip(("grid_dim", "block_dim", "shared_mem_bytes"), map(m.site, call.written), strict=True))
        grid, block = (_pad(m, arguments[i], api.detail, m.site(call.written[i])) for i in (0, 1))
        return configured(grid, block, arguments[2], {"": site, **sites})
    if meaning in (Meaning.BUFFER_FROM_HOST, Meaning.BUFFER_OF_LENGTH) and len(arguments) == 2 + api.detail:
        element = declared.primitive(next(iter(nodes.generic_arguments(call.callee)), None))
        if meaning is Meaning.BUFFER_OF_LENGTH:
            return _buffer(m.as_term(arguments[-1]), element, site)
        return copied(m, arguments[-1], element or _literal_element(m, call.written[-1]), site)
    if meaning is Meaning.EXTENTS:
        return tuple_of(*(*arguments, ONE, ONE)[:3])
    if meaning is Meaning.ROW_WIDTH and len(arguments) == 2:
        sites = {"width": m.site(call.written[1])}
        return Record({"buffer": arguments[0], "width": arguments[1]}, meaning, sites)
    return None


def _buffer(length: Term, element: str | None, site: Site) -> Maybe:
    return Maybe(TRUE, Pointer(Buffer("", BufferKind.DEVICE, length, element, site), length=length))


def copied(m: Machine, source: Value, element: str | None, site: Site) -> Maybe:
    """A device buffer that is made from the host's elements."""
    series = iterators.as_series(m, source if isinstance(source, Series | Record) else m.foreign())
    return _buffer(series.count or m.foreign(), element or series.element, site)


def _literal_element(m: Machine, written: Node) -> str | None:
    array = written.child_by_field_name("value") if written.type == "reference_expression" else None
    entries = nodes.operands(array) if array is not None and array.type == "array_expression" else []
    return declared.type_of(m, entries[0]) if entries else None


def _pad(m: Machine, value: Value, rank: int, site: Site) -> Record:
    if rank == 1:
        return replace(tuple_of(value, ONE, ONE), sites={"0": site})
    given = [m.field_of(value, str(axis)) if axis < rank else ONE for axis in range(3)]
    return replace(tuple_of(*given), sites=value.sites if isinstance(value, Record) else {})


def configured(grid: Value, block: Value, shared: Value, sites: dict[str, Site]) -> Record:
    return Record({"grid_dim": grid, "block_dim": block, "shared_mem_bytes": shared}, Meaning.LAUNCH_CONFIG, sites)


def load_module(m: Machine, call: Call) -> Value | None:
    """`kernels::load(&context)`, which `#[cuda_module]` writes."""
    path = nodes.path_of(call.callee)
    if len(path) < 2 or path[-1] not in _LOADERS:
        return None
    module = m.resolver.resolve(m.frame.scope, path[:-1], Space.TYPE)
    if path[-2] == "LoadedModule" and len(path) > 2:
        module = m.resolver.resolve(m.frame.scope, path[:-2], Space.TYPE)
    return Maybe(TRUE, Handle("module", module.key)) if isinstance(module, Scope) else None


def launch_method(m: Machine, call: Call, subject: Value) -> Value | None:
    """A typed launch, if that is what this method call is."""
    if m.on_device or len(call.arguments) < 1:
        return None
    for stem, prefix, has_stream in _readings(call.name):
        named = m.kernels_named(stem)
        kernel = _receiving(m, call, m.deref(subject), named) if named else None
        if kernel and prefix:
            return _prepare(m, call, kernel)
        if kernel and len(call.arguments) == has_stream + 1 + len(kernel.parameters):
            return _typed(m, call, kernel, has_stream)
    return None


def _receiving(m: Machine, call: Call, subject: Value, named: Sequence[Kernel]) -> Kernel | None:
    typed = [kernel for kernel in named if kernel.typed]
    if isinstance(subject, Handle) and subject.kind == "module":
        typed = [kernel for kernel in typed if kernel.item.scope.key == subject.content]
    elif not isinstance(subject, terms.Term) or m.resolver.members(call.name):
        return None
    else:
        crate = m.frame.scope.crate
        own = [kernel for kernel in typed if kernel.crate is crate]
        typed = own or [kernel for kernel in typed if kernel.crate in m.resolver.program.externs(crate).values()]
    return typed[0] if len(typed) == 1 else None


def _prepare(m: Machine, call: Call, kernel: Kernel) -> Value:
    config = read_config(m, call.arguments[-1], call.written[-1])
    launch = Launch(kernel.key, m.site(call.name_node), LaunchStyle.PREPARE, config, None, attempted(m))
    instance = spelling.instance(m, kernel, m.written(call.callee), [])
    return recorded(m, replace(launch, generics=_generics(m, call), instance=instance), Handle("prepared", config))


def _typed(m: Machine, call: Call, kernel: Kernel, skip: int) -> Value:
    given, written = m.deref(call.arguments[skip]), call.written[skip]
    prepared = isinstance(given, Handle) and given.kind == "prepared"
    config = given.content if isinstance(given, Handle) and prepared else read_config(m, given, written)
    pairs = list(zip(call.written[skip + 1 :], call.arguments[skip + 1 :], strict=True))
    arguments = tuple(Argument(m.site(node), m.deref(value)) for node, value in pairs)
    style = LaunchStyle.PREPARED if prepared else LaunchStyle.METHOD
    launch = Launch(kernel.key, m.site(call.name_node), style, config, arguments, attempted(m))
    instance = spelling.instance(m, kernel, m.written(call.callee), pairs)
    return recorded(m, replace(launch, generics=_generics(m, call), instance=instance), UNIT)


def _generics(m: Machine, call: Call) -> tuple[Value, ...]:
    return tuple(m.eval(argument) for argument in nodes.generic_arguments(call.callee))


def launch_macro(m: Machine, fields: dict[str, Node]) -> Value | None:
    """`cuda_launch!` and `cuda_launch_async!`, given their fields."""
    if "kernel" not in fields or "config" not in fields:
        return None
    function = m.eval(fields["kernel"])
    if not isinstance(function, Function) or function.item is None:
        return None
    item = function.item
    kernel = next((kernel for kernel in m.kernels_named(item.name) if kernel.item is item), None)
    if kernel is None:
        return None
    config = read_config(m, m.eval(fields["config"]), fields["config"])
    listed = fields.get("args")
    given = nodes.operands(listed) if listed is not None and listed.type == "array_expression" else None
    arguments = None if given is None else tuple(_macro_argument(m, node) for node in given)
    pairs = [(node, argument.value) for node, argument in zip(given or (), arguments or (), strict=True)]
    name = fields["kernel"].child_by_field_name("function") or fields["kernel"]
    launch = Launch(
        item.key,
        m.site(name.child_by_field_name("name") or name),
        LaunchStyle.MACRO,
        config,
        arguments,
        attempted(m),
        listed and m.site(listed),
        function.generics,
        m.eval(fields["cluster_dim"]) if "cluster_dim" in fields else None,
        m.eval(fields["cooperative"]) if "cooperative" in fields else None,
        spelling.instance(m, kernel, function.written, pairs),
    )
    return recorded(m, launch, UNIT)


def _macro_argument(m: Machine, node: Node) -> Argument:
    given_to_wrapper = m.frame.names.get(nodes.text(node)) if node.type == "identifier" else None
    if isinstance(given_to_wrapper, Deferred):
        with m.inside(given_to_wrapper.frame):
            return _macro_argument(m, given_to_wrapper.node)
    if node.type == "call_expression":
        wrapper, inner = (nodes.text(nodes.field(node, "function")), nodes.operands(nodes.field(node, "arguments")))
        if wrapper in ("slice", "slice_mut") and len(inner) == 1:
            return Argument(m.site(node), m.deref(m.eval(inner[0])), wrapper)
    return Argument(m.site(node), m.deref(m.eval(node)), None, declared.type_of(m, node))


def read_config(m: Machine, value: Value, written: Node) -> LaunchConfig:
    value = m.deref(value)
    if not isinstance(value, Record):
        value = m.foreign()
    sites = value.sites if isinstance(value, Record) else {}

    def triple(name: str) -> Triple:
        x, y, z = (m.as_term(m.field_of(m.field_of(value, name), axis)) for axis in "012")
        return x, y, z

    shared = m.as_term(m.field_of(value, "shared_mem_bytes"))
    places = (sites.get(name) for name in ("grid_dim", "block_dim", "shared_mem_bytes"))
    grid, block = triple("grid_dim"), triple("block_dim")
    divisions = tuple(
        next((one for one in reversed(m.trace.quotients) if one.result is blocks and one.right is threads), None)
        for blocks, threads in zip(grid, block, strict=True)
    )
    grid_site, block_site, shared_site = places
    return LaunchConfig(grid, block, shared, m.site(written), grid_site, block_site, shared_site, divisions)


def attempted(m: Machine) -> LaunchResult:
    attempt = LaunchResult(m.foreign())
    m.attempts[attempt.succeeded] = attempt
    return attempt


def recorded(m: Machine, launch: Launch, payload: Value) -> Value:
    if m.state.is_live:
        m.trace.launches.append(launch)
    return Maybe(launch.result.succeeded, payload, (launch.result,))
