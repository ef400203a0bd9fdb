"""cuda-oxide's `ThreadIndex`: the functions that make one, and the methods of `DisjointSlice` that take one."""

from dataclasses import replace

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.interpreter import branching, device_events, memory_events
from oxide_analyzers.flow.interpreter.call_syntax import CallExpression
from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.terms import TRUE, Term
from oxide_analyzers.flow.thread_ids import COLUMN, LANE_ID, ROW, WARP_ID, WARP_SIZE
from oxide_analyzers.flow.trace import HiddenBy, IndexCall
from oxide_analyzers.flow.values import Addressing, BufferKind, OptionValue, Pointer, ThreadIndex, Value, tuple_of
from oxide_analyzers.model.dialect import Api, IndexSpace, Meaning
from oxide_analyzers.model.program import Site

# `#[kernel]` and `#[device]` find the calls to rewrite by these names, in the code that they are given.
_REWRITTEN_NAMES = ("index_1d", "index_2d", "index_2d_runtime", "warp_index", "get_mut_indexed")
_NEED_NO_REWRITING = (Meaning.INDEX_1D_U32, Meaning.COORD_2D_U32)
# These give views of tiles, which we do not follow.
_TILE_METHODS = ("tile_thread32", "thread_run32", "grid_stride_runs32", "tile_2d32", "tile_2d32_rt")


# Making an index


def index_1d(interp: Interpreter, call: CallExpression, api: Api) -> Value:
    index = ThreadIndex(api.meaning, interp.site(call.node), COLUMN)
    _record(interp, call, index)
    return index


def coordinates_2d(interp: Interpreter, call: CallExpression, api: Api) -> Value:
    index = ThreadIndex(api.meaning, interp.site(call.node), terms.opaque("coordinates", ROW, COLUMN))
    _record(interp, call, index)
    return index


def warp_index(interp: Interpreter, call: CallExpression, api: Api) -> Value:
    """The number of a warp in the grid, which only its lane 0 gets."""
    warps_per_block = terms.div_ceil(terms.BLOCK_SIZE[0], terms.const(WARP_SIZE))
    index = ThreadIndex(api.meaning, interp.site(call.node), terms.BLOCK[0] * warps_per_block + WARP_ID)
    _record(interp, call, index)
    return OptionValue(terms.equal(LANE_ID, terms.ZERO), index)


def index_2d(interp: Interpreter, call: CallExpression, api: Api) -> Value:
    """The stride is the argument, the const generic, or the row width of the slice that is the argument."""
    site = interp.site(call.node)
    stride_node = call.argument_nodes[0] if call.arguments else call.first_generic_argument
    if stride_node is None:  # rustc infers it from the type of the slice
        is_in_row = interp.fresh_unknown()
        index = ThreadIndex(api.meaning, site, interp.fresh_unknown())
        _record(interp, call, index)
        return OptionValue(is_in_row, index)

    given = interp.deref(call.arguments[0]) if call.arguments else interp.eval(stride_node)
    if isinstance(given, Pointer) and given.is_slice:
        stride = given.buffer.width or interp.fresh_unknown()
        index = _row_major(api.meaning, site, stride)
    else:
        stride = interp.as_term(given)
        index = _row_major(api.meaning, site, stride, interp.site(stride_node))
    _record(interp, call, index)
    return OptionValue(terms.less(COLUMN, stride), index)


def _row_major(made_by: Meaning, site: Site, stride: Term, stride_site: Site | None = None) -> ThreadIndex:
    return ThreadIndex(made_by, site, ROW * stride + COLUMN, stride, stride_site)


def _record(interp: Interpreter, call: CallExpression, index: ThreadIndex) -> None:
    device_events.note_origin(interp, index.value, index.site)
    if interp.state.is_live and interp.on_device:
        reach = memory_events.reachability(interp)
        hidden_by = None if index.made_by in _NEED_NO_REWRITING else _hidden_by(interp, call)
        interp.trace.index_calls.append(IndexCall(index, reach, hidden_by, interp.env.item.key))


def _hidden_by(interp: Interpreter, call: CallExpression) -> HiddenBy | None:
    if interp.env.in_macro:
        return HiddenBy.MACRO
    if not interp.env.rewrites_indices:
        return HiddenBy.HELPER
    if call.name not in _REWRITTEN_NAMES:
        return HiddenBy.ALIAS
    return None


# Using an index


def index_method(interp: Interpreter, call: CallExpression, index: ThreadIndex) -> Value | None:
    if call.name == "in_bounds" and call.arguments:
        return terms.less(index.value, interp.as_term(call.arguments[0]))
    getters = {"get": index.value, "row": ROW, "col": COLUMN, "is_valid": TRUE}
    return getters.get(call.name)


def slice_method(interp: Interpreter, call: CallExpression, slice_: Pointer) -> Value | None:
    """The methods that only `DisjointSlice` has."""
    buffer = slice_.buffer
    if not slice_.is_slice or buffer.kind is BufferKind.DEVICE:
        return None
    if call.name == "row_width":
        return buffer.width or interp.fresh_unknown()
    if call.name in _TILE_METHODS:
        interp.trace.has_unknown_effects = True
        return interp.fresh_unknown()
    if call.name == "get_mut_indexed" and not call.arguments:
        return _get_mut_indexed(interp, call, slice_)
    if call.name in ("get_mut", "element_thread32") and len(call.arguments) == 1:
        return _get_mut(interp, call, slice_)
    return None


def _get_mut_indexed(interp: Interpreter, call: CallExpression, slice_: Pointer) -> Value | None:
    """It makes the index that the slice's type asks for, and gives that with the element."""
    if slice_.buffer.index_space not in (IndexSpace.INDEX_1D, IndexSpace.INDEX_2D):
        return None
    site = interp.site(call.node)
    width = slice_.buffer.width
    if width is None:
        index = ThreadIndex(Meaning.INDEX_1D, site, COLUMN)
        is_in_row = TRUE
    else:
        index = _row_major(Meaning.INDEX_2D, site, width)
        is_in_row = terms.less(COLUMN, width)
    _record(interp, call, index)
    element = _checked_element(interp, slice_, index, site)
    return OptionValue(terms.both(is_in_row, element.is_some), tuple_of(element.payload, index))


def _get_mut(interp: Interpreter, call: CallExpression, slice_: Pointer) -> Value | None:
    site = interp.site(call.argument_nodes[0])
    argument = interp.deref(call.arguments[0])
    if not isinstance(argument, Term):
        return branching.for_each_alternative(
            interp, argument, lambda index: _checked_element(interp, slice_, index, site)
        )
    is_disjoint_slice = slice_.buffer.kind is BufferKind.DISJOINT or slice_.view_site is not None
    if not is_disjoint_slice:
        return None

    # It can only be a `ThreadIndex`, though no index function was seen to make it.
    device_events.record_call(interp, site, Meaning.THREAD_INDEX, [argument, slice_])
    is_in_bounds = interp.fresh_unknown()
    element = replace(slice_, offset=interp.fresh_unknown(), length=None, addressing=Addressing.CHECKED, site=site)
    return OptionValue(is_in_bounds, element)


def _checked_element(interp: Interpreter, slice_: Pointer, index: Value, site: Site) -> OptionValue:
    if not isinstance(index, ThreadIndex):
        return OptionValue(interp.fresh_unknown(), interp.fresh_unknown())
    is_in_row = TRUE
    if index.made_by is Meaning.INDEX_2D_RUNTIME and index.stride_site is None:
        # The latest generation lays out (row, column) by the width of the slice that is written.
        width = slice_.buffer.width or interp.fresh_unknown()
        index = _row_major(index.made_by, index.site, width)
        is_in_row = terms.less(COLUMN, width)
    is_in_slice = terms.less(index.value, slice_.length or interp.fresh_unknown())
    offset = slice_.offset + index.value
    element = replace(slice_, offset=offset, length=None, addressing=Addressing.CHECKED, site=site, thread_index=index)
    return OptionValue(terms.both(is_in_row, is_in_slice), element)
