"""What the functions of Rust's own library do: options, slices, pointers and conversions."""

from dataclasses import replace

from oxide_analyzers.flow import arithmetic, expressions, iterators, patterns, places, terms
from oxide_analyzers.flow.device import Call
from oxide_analyzers.flow.machine import Machine
from oxide_analyzers.flow.terms import FALSE, TRUE, Term
from oxide_analyzers.flow.trace import Action
from oxide_analyzers.flow.values import (
    UNIT,
    BufferKind,
    Function,
    Maybe,
    Pointer,
    Reference,
    Value,
    Via,
    merge,
    terms_in,
)
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.nodes import FLOAT_TYPES, INTEGER_TYPES, Path

TRANSMUTED = "transmuted"
_WRITES = ("write", "write_volatile", "write_unaligned")
_READS = ("read", "read_volatile", "read_unaligned", "assume_init", "assume_init_read")
_ATOMICS = ("store", "swap", "compare_exchange", "compare_exchange_weak")
_SAME_MAYBE = ("ok", "ok_or", "ok_or_else", "map_err", "as_mut", "as_deref", "context", "sync", "sync_on")
_SIZES = {name: int(name[1:]) // 8 if name[1:].isdigit() else 8 for name in INTEGER_TYPES | FLOAT_TYPES}


def size_of(primitive: str | None) -> int | None:
    return _SIZES.get(primitive or "")


def call(m: Machine, call: Call, path: Path) -> Value | None:
    arguments, name = call.arguments, path[-1]
    owner = path[-2] if len(path) > 1 else ""
    if name in ("Some", "Ok", "Err") and len(arguments) == 1:
        return Maybe(FALSE, UNIT) if name == "Err" else Maybe(TRUE, arguments[0])
    if owner in INTEGER_TYPES and arguments:
        first, *rest = [m.as_term(argument) for argument in arguments]
        if name in ("from", "try_from"):
            return arithmetic.convert(first, owner) if name == "from" else Maybe(TRUE, first)
        return arithmetic.method(first, name, rest) or terms.opaque(name, first, *rest)
    if owner in FLOAT_TYPES or path[0] == "libm":
        return terms.opaque(name, *(m.as_term(argument) for argument in arguments))
    if path == ("drop",):
        return UNIT
    if name == "size_of" and (path[0] == "core" or len(path) == 1):
        size = size_of(next((nodes.text(a) for a in nodes.generic_arguments(call.callee)), None))
        return terms.opaque(nodes.text(call.callee)) if size is None else terms.const(size)
    return _core(m, call, owner, name) if path[0] == "core" else None


def _core(m: Machine, call: Call, owner: str, name: str) -> Value | None:
    arguments, site = call.arguments, m.site(call.node)
    if (owner, name) in (("process", "exit"), ("process", "abort"), ("hint", "unreachable_unchecked")):
        return m.trap()
    if not arguments:
        return None
    first, last = arguments[0], arguments[-1]
    if owner == "cmp" and name in ("min", "max"):
        return arithmetic.method(m.as_term(first), name, [m.as_term(last)])
    if (owner, name) in (("hint", "black_box"), ("Arc", "new"), ("Arc", "clone"), ("ptr", "from_mut")):
        return first
    if (owner, name) in (("LazyCell", "new"), ("LazyLock", "new")) and isinstance(first, Function):
        return first.call([])
    if owner == "ptr" and name in _WRITES and isinstance(first, Pointer):
        return places.store(m, site, first, last)
    if owner == "ptr" and name in _READS and isinstance(first, Pointer):
        return _read(m, call, first, name)
    if (owner, name) == ("mem", "swap") and isinstance(first, Reference) and isinstance(last, Reference):
        a, b = m.read(first), m.read(last)
        m.write(first, b)
        m.write(last, a)
        return UNIT
    if owner == "slice" and name.startswith("from_raw_parts") and isinstance(first, Pointer):
        return None if first.retyped else Pointer(first.buffer, first.offset, m.as_term(last))
    if name in ("transmute", "transmute_copy"):
        m.escape(first)
        return terms.opaque(TRANSMUTED, *terms_in(first))
    if owner == "intrinsics" and name.endswith(("f32", "f64")):
        return terms.opaque(name, *(m.as_term(argument) for argument in arguments))
    return None


def _read(m: Machine, call: Call, pointer: Pointer, name: str) -> Value:
    # A volatile read is how a thread watches what another one writes, on purpose.
    return m.foreign() if name == "read_volatile" else m.access(m.site(call.node), pointer, Action.READ)


def then(m: Machine, condition: Term, argument: Value) -> Value:
    """`bool::then` and `bool::then_some`."""
    if not isinstance(argument, Function):
        return Maybe(condition, argument)
    return m.branch(condition, lambda: Maybe(TRUE, argument.call([])), lambda: Maybe(FALSE, UNIT))


def maybe_method(m: Machine, call: Call, maybe: Maybe) -> Value | None:
    name, arguments = call.name, call.arguments
    if name in ("unwrap", "expect", "unwrap_unchecked"):
        m.require(maybe.present if m.on_device else TRUE)
        return maybe.payload
    if name in _SAME_MAYBE:
        return maybe
    if name in ("copied", "cloned"):
        element = maybe.payload
        if not isinstance(element, Pointer):
            return maybe
        read = m.branch(maybe.present, lambda: places.fetch(m, m.site(call.node), element), lambda: m.load(element))
        return replace(maybe, payload=read)
    if name in ("is_some", "is_ok", "is_none", "is_err"):
        present = patterns.inspect(m, maybe).present
        return present if name in ("is_some", "is_ok") else terms.negate(present)
    if name == "unwrap_or" and arguments:
        return merge(maybe.present, maybe.payload, arguments[0])
    action = arguments[-1] if arguments else None
    if not isinstance(action, Function):
        return None
    apply = action.call
    if name == "unwrap_or_else":
        return m.branch(maybe.present, lambda: maybe.payload, lambda: apply([]))
    if name in ("map_or", "is_some_and"):
        default = arguments[0] if name == "map_or" else FALSE
        return m.branch(maybe.present, lambda: apply([maybe.payload]), lambda: default)
    results = {
        "map": lambda: Maybe(TRUE, apply([maybe.payload])),
        "and_then": lambda: patterns.as_maybe(m, apply([maybe.payload])),
        "filter": lambda: Maybe(m.as_term(apply([maybe.payload])), maybe.payload),
    }
    if name not in results:
        return None
    result = patterns.as_maybe(m, m.branch(maybe.present, results[name], lambda: Maybe(FALSE, UNIT)))
    return replace(result, attempts=result.attempts + maybe.attempts)


def pointer_method(m: Machine, call: Call, pointer: Pointer, subject: Value) -> Value | None:
    if pointer.via is Via.WHOLE:
        return _slice_method(m, call, pointer)
    name, arguments, site = call.name, call.arguments, m.site(call.node)
    if name in ("add", "offset", "sub", "wrapping_add") and len(arguments) == 1 and _is_raw(call, pointer):
        step = m.as_term(arguments[0]) * (-1 if name == "sub" else 1)
        return places.offset(m, pointer, step, Via.RAW, m.site(call.written[0]))
    if name in ("cast_mut", "cast_const"):
        return pointer
    if name == "cast":
        return expressions.cast_pointer(pointer, next(iter(nodes.generic_arguments(call.callee)), None))
    if name in _WRITES and len(arguments) == 1:
        return places.store(m, site, pointer, arguments[0])
    if name in _READS and not arguments:
        return _read(m, call, pointer, name)
    if name.startswith("fetch_") or (name in _ATOMICS and len(arguments) > 1):
        m.access(site, pointer, Action.ATOMIC)
        return m.foreign()
    return m.foreign() if name == "load" else None


def _is_raw(call: Call, pointer: Pointer) -> bool:
    """`wrapping_add` on a reference to an integer adds to the integer."""
    return pointer.via is Via.RAW or (pointer.via is Via.UNCHECKED and call.name != "wrapping_add")


def _slice_method(m: Machine, call: Call, slice_: Pointer) -> Value | None:
    name, arguments, length = call.name, call.arguments, slice_.length
    if name == "len":
        return length
    if name == "is_empty":
        return length and terms.equal(length, terms.ZERO)
    if name in ("as_ptr", "as_mut_ptr"):
        return Pointer(slice_.buffer, slice_.offset, None, Via.RAW, m.site(call.node))
    if name == "cast":  # `&raw mut` of a shared array
        return expressions.cast_pointer(slice_, next(iter(nodes.generic_arguments(call.callee)), None))
    if slice_.buffer.kind is BufferKind.DEVICE:
        return None
    if name in ("iter", "iter_mut"):
        return iterators.as_series(m, slice_)
    index = m.deref(arguments[0]) if len(arguments) == 1 else None
    if isinstance(index, Pointer) and index.via is not Via.WHOLE:
        index = m.as_term(index)
    if not isinstance(index, Term):
        return None
    site = m.site(call.written[0])
    if name in ("get_unchecked", "get_unchecked_mut"):
        return places.offset(m, slice_, index, Via.UNCHECKED, site)
    if name in ("get", "get_mut") and length is not None:
        return Maybe(terms.less(index, length), places.offset(m, slice_, index, Via.CHECKED, site))
    return None
