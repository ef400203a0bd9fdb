"""What the methods of slices, raw pointers and atomics do."""

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.interpreter import iterators, memory_events, pointers
from oxide_analyzers.flow.interpreter.call_syntax import CallExpression
from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.terms import Term
from oxide_analyzers.flow.trace import AccessKind
from oxide_analyzers.flow.values import Addressing, BufferKind, OptionValue, Pointer, Value

WRITES = ("write", "write_volatile", "write_unaligned")
READS = ("read", "read_volatile", "read_unaligned", "assume_init", "assume_init_read")
_OFFSETS = ("add", "offset", "sub", "wrapping_add")
# Besides those that start with `fetch_`. Each takes a value and an ordering.
_ATOMIC_WRITES = ("store", "swap", "compare_exchange", "compare_exchange_weak")


def method(interp: Interpreter, call: CallExpression, pointer: Pointer) -> Value | None:
    if call.name == "cast":  # `&raw mut` of a shared array is a slice to us, and has it too
        return pointers.cast(pointer, call.first_generic_argument)
    if pointer.is_slice:
        return _slice_method(interp, call, pointer)
    return _address_method(interp, call, pointer)


def read(interp: Interpreter, call: CallExpression, pointer: Pointer, name: str) -> Value:
    """One of the `READS`. A volatile one is how a thread watches what another one writes, on purpose."""
    if name == "read_volatile":
        return interp.fresh_unknown()
    return memory_events.access(interp, interp.site(call.node), pointer, AccessKind.READ)


def _address_method(interp: Interpreter, call: CallExpression, pointer: Pointer) -> Value | None:
    """A method of a raw pointer, or of a reference to an element."""
    name, arguments = call.name, call.arguments
    if name in _OFFSETS and len(arguments) == 1 and _is_pointer_arithmetic(name, pointer):
        distance = interp.as_term(arguments[0])
        if name == "sub":
            distance *= -1
        return pointers.offset(pointer, distance, Addressing.RAW, interp.site(call.argument_nodes[0]))
    if name in ("cast_mut", "cast_const"):
        return pointer
    if name in WRITES and len(arguments) == 1:
        return pointers.store(interp, interp.site(call.node), pointer, arguments[0])
    if name in READS and not arguments:
        return read(interp, call, pointer, name)
    if name.startswith("fetch_") or (name in _ATOMIC_WRITES and len(arguments) > 1):
        memory_events.access(interp, interp.site(call.node), pointer, AccessKind.ATOMIC)
        return interp.fresh_unknown()
    if name == "load":
        return interp.fresh_unknown()
    return None


def _is_pointer_arithmetic(name: str, pointer: Pointer) -> bool:
    """What `get_unchecked` gives may have been cast to a pointer. If not, its `wrapping_add` is the integer's."""
    if pointer.addressing is Addressing.UNCHECKED:
        return name != "wrapping_add"
    return pointer.addressing is Addressing.RAW


def _slice_method(interp: Interpreter, call: CallExpression, slice_: Pointer) -> Value | None:
    name = call.name
    if name == "len":
        return slice_.length
    if name == "is_empty" and slice_.length is not None:
        return terms.equal(slice_.length, terms.ZERO)
    if name in ("as_ptr", "as_mut_ptr"):
        return Pointer(slice_.buffer, slice_.offset, None, Addressing.RAW, interp.site(call.node))
    if slice_.buffer.kind is BufferKind.DEVICE:  # the host cannot get at its elements
        return None
    if name in ("iter", "iter_mut"):
        return iterators.as_sequence(interp, slice_)
    return _get_element(interp, call, slice_) if len(call.arguments) == 1 else None


def _get_element(interp: Interpreter, call: CallExpression, slice_: Pointer) -> Value | None:
    """`get`, `get_unchecked` and their `_mut` forms, with an index that is a number."""
    index = interp.deref(call.arguments[0])
    if isinstance(index, Pointer) and not index.is_slice:
        index = interp.pointee(index)
    if not isinstance(index, Term):
        return None
    index_site = interp.site(call.argument_nodes[0])
    if call.name in ("get_unchecked", "get_unchecked_mut"):
        return pointers.offset(slice_, index, Addressing.UNCHECKED, index_site)
    if call.name in ("get", "get_mut") and slice_.length is not None:
        is_in_bounds = terms.less(index, slice_.length)
        return OptionValue(is_in_bounds, pointers.offset(slice_, index, Addressing.CHECKED, index_site))
    return None
