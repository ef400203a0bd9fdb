"""What the functions of the device APIs do, by the meaning that the dialect gives each name."""

from collections.abc import Callable

from oxide_analyzers.flow import terms, thread_ids
from oxide_analyzers.flow.interpreter import branching, device_events, memory_events, shared_memory, thread_indices
from oxide_analyzers.flow.interpreter.call_syntax import CallExpression
from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.terms import OpaqueKind
from oxide_analyzers.flow.values import UNIT, Addressing, Pointer, Record, Value
from oxide_analyzers.model.dialect import Api, Meaning
from oxide_analyzers.syntax import nodes

_TERMS_BY_AXIS = {
    Meaning.THREAD_ID: terms.THREAD,
    Meaning.BLOCK_ID: terms.BLOCK,
    Meaning.BLOCK_SIZE: terms.BLOCK_SIZE,
    Meaning.GRID_SIZE: terms.GRID_SIZE,
    Meaning.GLOBAL_ID: thread_ids.GLOBAL_ID,
}
_DERIVED_IDS = {
    Meaning.WARP: thread_ids.WARP_ID,
    Meaning.FLAT_ID: thread_ids.RANK_IN_GRID,
    Meaning.IS_FIRST: terms.equal(thread_ids.RANK_IN_GRID, terms.ZERO),
}


def call(interp: Interpreter, call: CallExpression, api: Api) -> Value | None:
    handler = _HANDLERS.get(api.meaning)
    return None if handler is None else handler(interp, call, api)


def _id_or_extent(interp: Interpreter, call: CallExpression, api: Api) -> Value:
    """One axis of `threadIdx`, `blockDim` and the like, or a vector of all three."""
    by_axis = _TERMS_BY_AXIS[api.meaning]
    site = interp.site(call.node)
    if api.axis is not None:
        device_events.note_origin(interp, by_axis[api.axis], site)
        return by_axis[api.axis]

    vector = dict(zip("xyz", by_axis, strict=True))
    words_of_function = nodes.WORD.findall(interp.env.item.text)
    for name, term in vector.items():
        if name.encode() in words_of_function:  # an axis counts as read if the function names it
            device_events.note_origin(interp, term, site)
    return Record(vector)


def _derived_id(interp: Interpreter, call: CallExpression, api: Api) -> Value:
    term = _DERIVED_IDS[api.meaning]
    device_events.note_origin(interp, term, interp.site(call.node))
    return term


def _lane_id(interp: Interpreter, call: CallExpression, api: Api) -> Value:
    """It is made of the ids on all three axes, but does not count as reading any of them."""
    interp.trace.reads_lane = True
    interp.trace.origins.setdefault(thread_ids.LANE_ID, interp.site(call.node))
    return thread_ids.LANE_ID


def _barrier(interp: Interpreter, call: CallExpression, api: Api) -> Value:
    device_events.record_call(interp, interp.site(call.node), api.meaning, call.arguments)
    memory_events.synchronise(interp, whole_grid=api.meaning is not Meaning.BLOCK_BARRIER)
    is_also_a_vote = bool(call.arguments)
    return _result_from_other_threads(interp, api) if is_also_a_vote else UNIT


def _warp_collective(interp: Interpreter, call: CallExpression, api: Api) -> Value:
    device_events.record_call(interp, interp.site(call.node), api.meaning, call.arguments, api.shuffle)
    memory_events.synchronise(interp, whole_grid=False)
    return _result_from_other_threads(interp, api)


def _cluster_query(interp: Interpreter, call: CallExpression, api: Api) -> Value:
    device_events.record_call(interp, interp.site(call.node), api.meaning, call.arguments)
    return _result_from_other_threads(interp, api)


def _result_from_other_threads(interp: Interpreter, api: Api) -> Value:
    label = OpaqueKind.MAY_BE_WARP_UNIFORM if api.may_be_warp_uniform else "collective"
    return terms.opaque(label, interp.fresh_unknown())


def _pointer_argument(interp: Interpreter, call: CallExpression) -> Pointer | None:
    first = interp.deref(call.arguments[0]) if call.arguments else None
    return first if isinstance(first, Pointer) else None


def _raw_pointer_to_shared_array(interp: Interpreter, call: CallExpression, api: Api) -> Value | None:
    array = _pointer_argument(interp, call)
    return None if array is None else Pointer(array.buffer, array.offset, addressing=Addressing.RAW)


def _disjoint_slice_from_parts(interp: Interpreter, call: CallExpression, api: Api) -> Value | None:
    """From a pointer and a length, or from a slice."""
    pointer = _pointer_argument(interp, call)
    if pointer is None or pointer.is_retyped:
        return None
    length = interp.as_term(call.arguments[1]) if len(call.arguments) > 1 else pointer.length
    site = interp.site(call.node)
    view = Pointer(pointer.buffer, pointer.offset, length, view_site=site)
    device_events.record_call(interp, site, Meaning.DISJOINT_FROM_PARTS, [view])
    return view


_HANDLERS: dict[Meaning, Callable[[Interpreter, CallExpression, Api], Value | None]] = {
    **dict.fromkeys(_TERMS_BY_AXIS, _id_or_extent),
    **dict.fromkeys(_DERIVED_IDS, _derived_id),
    Meaning.LANE: _lane_id,
    Meaning.INDEX_1D: thread_indices.index_1d,
    Meaning.INDEX_1D_U32: thread_indices.index_1d,
    Meaning.INDEX_2D: thread_indices.index_2d,
    Meaning.INDEX_2D_RUNTIME: thread_indices.index_2d,
    Meaning.COORD_2D_U32: thread_indices.coordinates_2d,
    Meaning.INDEX_WARP: thread_indices.warp_index,
    Meaning.BLOCK_BARRIER: _barrier,
    Meaning.GRID_BARRIER: _barrier,
    Meaning.CLUSTER_BARRIER: _barrier,
    Meaning.WARP_COLLECTIVE: _warp_collective,
    Meaning.MASKED_WARP_COLLECTIVE: _warp_collective,
    Meaning.CLUSTER_QUERY: _cluster_query,
    Meaning.DYNAMIC_SHARED: lambda interp, call, _api: shared_memory.dynamic_array(interp, call),
    Meaning.SHARED_POINTER: _raw_pointer_to_shared_array,
    Meaning.DISJOINT_FROM_PARTS: _disjoint_slice_from_parts,
    Meaning.ATOMIC_FROM_POINTER: lambda interp, call, _api: _pointer_argument(interp, call),
    Meaning.TRAP: lambda interp, _call, _api: branching.trap(interp),
    Meaning.NO_EFFECT: lambda _interp, _call, _api: UNIT,
}
