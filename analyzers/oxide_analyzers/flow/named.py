"""Launches that find their kernel by a string, and pass it bare values: cust's and baracuda's."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tree_sitter import Node

from oxide_analyzers.flow import declared, host
from oxide_analyzers.flow.device import Call
from oxide_analyzers.flow.machine import Machine
from oxide_analyzers.flow.terms import ONE, TRUE, ZERO, Op, Term
from oxide_analyzers.flow.trace import LENGTH, POINTER, Argument, Launch, LaunchStyle
from oxide_analyzers.flow.values import UNIT, BufferKind, Handle, Maybe, Pointer, Record, Series, Value, tuple_of
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.program import Site
from oxide_analyzers.syntax import nodes

_ADDRESSES = ("as_device_ptr", "as_unified_ptr", "as_raw_ptr", "as_raw")
_SETTERS = {"grid": "grid_dim", "block": "block_dim", "shared_mem_bytes": "shared_mem_bytes"}
# A launch takes each value by its address, so nothing else gives a literal its type.
_LITERALS = {"integer_literal": "i32", "float_literal": "f64"}


@dataclass(frozen=True, eq=False)
class _Pending:
    """A function that the host has looked up, and what a builder has been told of its launch."""

    kernel: Kernel
    site: Site
    parts: tuple[tuple[str, Value, Site], ...] = ()
    arguments: tuple[Argument, ...] = ()


def function(m: Machine, name: str, site: Site) -> Value | None:
    found = [kernel for kernel in m.kernels_named(name) if kernel.is_launched_by_name]
    return Handle("function", _Pending(found[0], site)) if len(found) == 1 and not found[0].is_generic else None


def method(m: Machine, call: Call, subject: Value) -> Value | None:
    held, name = m.deref(subject), call.name
    if m.on_device:
        return None
    if name == "get_function" and len(call.arguments) == 1:
        given = m.as_term(call.arguments[0])
        text = re.fullmatch(r'"(\w+)"', str(given.args[0])) if given.op is Op.OPAQUE else None
        found = text and function(m, text[1], m.site(call.written[0]))
        return Maybe(TRUE, found) if found else None
    if name in ("as_dbuf", "as_unified_buf") and not call.arguments:
        return host.copied(m, held, None, m.site(call.node))
    if name in _ADDRESSES and isinstance(held, Pointer) and held.buffer.kind is BufferKind.DEVICE:
        return held
    if name == "as_slice" and isinstance(held, Series):
        return held
    return _built(m, call, held) if isinstance(held, Handle) and isinstance(held.content, _Pending) else None


def _built(m: Machine, call: Call, held: Handle) -> Value | None:
    """baracuda's `function.launch().grid(..).block(..).arg(..).launch()`."""
    pending: _Pending = held.content
    if call.name == "launch" and not call.arguments:
        return Handle("builder", pending) if held.kind == "function" else launched(m, pending, call.name_node)
    if held.kind != "builder" or len(call.arguments) != 1:
        return None
    if call.name in _SETTERS:
        pending = with_part(m, pending, _SETTERS[call.name], call.arguments[0], call.written[0])
    elif call.name == "arg":
        pending = with_argument(m, pending, call.arguments[0], call.written[0])
    return Handle("builder", pending) if call.name in (*_SETTERS, "arg", "stream") else None


def with_part(m: Machine, pending: _Pending, name: str, value: Value, written: Node) -> _Pending:
    value = m.deref(value)
    if name != "shared_mem_bytes":
        value = _extents(m, value, written)
    return replace(pending, parts=(*pending.parts, (name, value, m.site(written))))


def _extents(m: Machine, value: Value, written: Node) -> Value:
    """A number, a tuple or a vector. What is not known may be any of those."""
    if isinstance(value, Record):
        axes = "012" if "0" in value.fields else "xyz" if "x" in value.fields else ""
        return tuple_of(*(value.fields.get(axis, ONE) for axis in axes)) if axes else m.foreign()
    is_number = isinstance(value, Term) and (value.op not in (Op.FOREIGN, Op.OPAQUE) or declared.type_of(m, written))
    return replace(tuple_of(value, ONE, ONE), sites={"0": m.site(written)}) if is_number else m.foreign()


def with_argument(m: Machine, pending: _Pending, value: Value, written: Node) -> _Pending:
    inner = written.child_by_field_name("value") if written.type == "reference_expression" else None
    value = m.deref(value)
    plain = inner or written
    called = re.search(r"\.\s*(\w+)\(\)$", nodes.text(plain)) if plain.type == "call_expression" else None
    if isinstance(value, Pointer) or (called and called[1] in _ADDRESSES):
        kind: str | None = POINTER
    else:
        kind = LENGTH if called and called[1] == "len" else declared.type_of(m, plain) or _LITERALS.get(plain.type)
    return replace(pending, arguments=(*pending.arguments, Argument(m.site(written), value, None, kind)))


def launched(m: Machine, pending: _Pending, at: Node) -> Value:
    one, site = tuple_of(ONE, ONE, ONE), m.site(at)
    given: dict[str, Value] = {"grid_dim": one, "block_dim": one, "shared_mem_bytes": ZERO}
    given |= {name: value for name, value, _ in pending.parts}
    sites = {name: place for name, _, place in pending.parts}
    config = host.read_config(
        m, host.configured(given["grid_dim"], given["block_dim"], given["shared_mem_bytes"], sites), at
    )
    config = replace(config, site=config.grid_site or site)
    kernel, values = pending.kernel, pending.arguments
    launch = Launch(
        kernel.key, pending.site, LaunchStyle.NAMED, config, _grouped(m, kernel, values), host.attempted(m), site
    )
    return host.recorded(m, replace(launch, values=values), UNIT)


def _grouped(m: Machine, kernel: Kernel, values: Sequence[Argument]) -> tuple[Argument, ...] | None:
    """One for each parameter. A slice is an address and then a length."""
    types = (nodes.field(parameter, "type") for parameter in kernel.parameters)
    counts = [1 + bool(re.fullmatch(r"&\s*('\w+\s*)?(mut\s*)?\[[^;]*\]", nodes.text(one))) for one in types]
    if sum(counts) != len(values):
        return None
    rest, found = iter(values), []
    for count in counts:
        first = next(rest)
        if count == 2:
            length = m.as_term(next(rest).value)
            pointer = (
                first.value if isinstance(first.value, Pointer) else host.copied(m, UNIT, None, first.site).payload
            )
            first = replace(first, value=replace(pointer, length=length)) if isinstance(pointer, Pointer) else first
        found.append(first)
    return tuple(found)


def macro(m: Machine, call: Node) -> Value | None:
    """cust's `launch!`, as the call `f(grid, block, shared, stream)(arguments)`."""
    inner = nodes.field(call, "function")
    if inner.type != "call_expression" or len(parts := nodes.operands(nodes.field(inner, "arguments"))) != 4:
        return None
    target = nodes.field(inner, "function")
    name = target.child_by_field_name("field")
    held = function(m, nodes.text(name), m.site(name)) if name else m.deref(m.eval(target))
    if not (isinstance(held, Handle) and isinstance(pending := held.content, _Pending)):
        return None
    for part, written in zip(_SETTERS.values(), parts, strict=False):
        pending = with_part(m, pending, part, m.eval(written), written)
    listed = nodes.field(call, "arguments")
    for written in nodes.operands(listed):
        pending = with_argument(m, pending, m.eval(written), written)
    return launched(m, replace(pending, site=m.site(name or target)), listed)
