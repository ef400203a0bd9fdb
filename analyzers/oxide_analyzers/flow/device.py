"""What the device API does, by the meaning that the dialect gives each name."""

import re
from dataclasses import dataclass, field, replace
from functools import reduce

from tree_sitter import Node

from oxide_analyzers.flow import declared, terms
from oxide_analyzers.flow.machine import Machine
from oxide_analyzers.flow.terms import TRUE, Op, Term, global_id
from oxide_analyzers.flow.trace import ApiCall, IndexMade
from oxide_analyzers.flow.values import (
    UNIT,
    Buffer,
    BufferKind,
    Maybe,
    Pointer,
    Record,
    ThreadIndex,
    Value,
    Via,
    tuple_of,
)
from oxide_analyzers.model.dialect import VECTOR, Api, Meaning
from oxide_analyzers.model.program import Site
from oxide_analyzers.syntax import nodes

WARP_SIZE = terms.const(32)
_REGISTERS = {
    Meaning.THREAD_ID: terms.THREAD,
    Meaning.BLOCK_ID: terms.BLOCK,
    Meaning.BLOCK_SIZE: terms.BLOCK_SIZE,
    Meaning.GRID_SIZE: terms.GRID_SIZE,
    Meaning.GLOBAL_ID: tuple(map(global_id, range(3))),
}
_ROW, _COLUMN = global_id(1), global_id(0)
_LANE = terms.binary(Op.REM, terms.flat_thread(), WARP_SIZE)
_WARP = terms.binary(Op.DIV, terms.THREAD[0], WARP_SIZE)
_BLOCK = terms.BLOCK[0] + terms.GRID_SIZE[0] * (terms.BLOCK[1] + terms.GRID_SIZE[1] * terms.BLOCK[2])
_FLAT = _BLOCK * reduce(Term.__mul__, terms.BLOCK_SIZE) + terms.flat_thread()
_DERIVED = {
    Meaning.ROW: _ROW,
    Meaning.COLUMN: _COLUMN,
    Meaning.WARP: _WARP,
    Meaning.FLAT_ID: _FLAT,
    Meaning.IS_FIRST: terms.equal(_FLAT, terms.ZERO),
}
_BARRIERS = (Meaning.BLOCK_BARRIER, Meaning.GRID_BARRIER, Meaning.CLUSTER_BARRIER)
_COLLECTIVES = (Meaning.WARP_COLLECTIVE, Meaning.MASKED_WARP_COLLECTIVE)
_INDICES = (
    Meaning.INDEX_1D,
    Meaning.INDEX_2D,
    Meaning.INDEX_2D_RUNTIME,
    Meaning.INDEX_WARP,
    Meaning.INDEX_1D_U32,
    Meaning.COORD_2D_U32,
)
SPREAD = "spread over a warp"
"""The name of a result that the lanes of a warp may all share."""
_SPREADS = re.compile(r"^(?!.*_(?:up|down))(?:warp_)?(?:reduce|redux|all|any|ballot|popc|vote|shuffle)")
_REWRITTEN = ("index_1d", "index_2d", "index_2d_runtime", "warp_index", "get_mut_indexed")
_VIEWS = ("tile_thread32", "thread_run32", "grid_stride_runs32", "tile_2d32", "tile_2d32_rt")


@dataclass(slots=True)
class Call:
    node: Node
    callee: Node
    name_node: Node
    written: list[Node]
    arguments: list[Value]
    name: str = field(init=False)

    def __post_init__(self) -> None:
        self.name = nodes.name(self.name_node)


def call(m: Machine, call: Call, api: Api) -> Value | None:
    meaning, arguments = api.meaning, call.arguments
    if api.detail == VECTOR and meaning in _REGISTERS:
        # An axis counts as read if the function names it.
        site = m.site(call.node)
        words = nodes.WORD.findall(m.frame.item.text)
        axes = zip("xyz", _REGISTERS[meaning], strict=True)
        return Record({name: _seen(m, one, site) if name.encode() in words else one for name, one in axes})
    if meaning in _REGISTERS or meaning in _DERIVED:
        value = _DERIVED.get(meaning) or _REGISTERS[meaning][api.detail]
        return _seen(m, value, m.site(call.node))
    if meaning is Meaning.LANE:
        m.trace.reads_lane = True
        m.trace.origins.setdefault(_LANE, m.site(call.node))
        return _LANE
    if meaning in _INDICES:
        return _index(m, call, meaning)
    if meaning in _BARRIERS or meaning in _COLLECTIVES or meaning is Meaning.CLUSTER_QUERY:
        _record(m, call, meaning)
        if meaning is not Meaning.CLUSTER_QUERY:
            m.synchronise(grid=meaning in (Meaning.GRID_BARRIER, Meaning.CLUSTER_BARRIER))
        kind = "collective" if not _SPREADS.search(call.name) else SPREAD
        return UNIT if meaning in _BARRIERS and not arguments else terms.opaque(kind, m.foreign())
    if meaning is Meaning.TRAP:
        return m.trap()
    if meaning is Meaning.NO_EFFECT:
        return UNIT
    if meaning in (Meaning.DYNAMIC_SHARED, Meaning.DYNAMIC_SHARED_AT):
        return _dynamic_shared(m, call)
    pointer = m.deref(arguments[0]) if arguments else None
    if not isinstance(pointer, Pointer):
        return None
    if meaning is Meaning.SHARED_POINTER:
        return Pointer(pointer.buffer, pointer.offset, None, Via.RAW)
    if meaning is Meaning.ATOMIC_FROM_POINTER:
        return pointer
    if meaning in (Meaning.DISJOINT_FROM_PARTS, Meaning.DISJOINT_FROM_SLICE) and not pointer.retyped:
        length = m.as_term(arguments[1]) if len(arguments) > 1 else pointer.length
        view = Pointer(pointer.buffer, pointer.offset, length, view=m.site(call.node))
        _record(m, replace(call, arguments=[view]), Meaning.DISJOINT_FROM_PARTS)
        return view
    return None


def _record(m: Machine, call: Call, meaning: Meaning) -> None:
    if m.state.is_live:
        returned = reduce(terms.either, (state.path for state, _ in m.returns), terms.FALSE)
        seen = (tuple(call.arguments), len(m.trace.accesses), returned)
        m.trace.api_calls.append(ApiCall(m.site(call.node), m.reach(), meaning, call.name, *seen))


def source_lane(call: ApiCall) -> Term | None:
    """The lane that a shuffle reads from; None for any other call."""
    which = call.arguments[-1] if call.name.startswith("shuffle") and call.arguments else None
    if not isinstance(which, Term):
        return None
    if "_xor" in call.name:
        return terms.binary(Op.XOR, _LANE, which)
    if "_down" in call.name:
        return terms.choose(terms.less(_LANE + which, WARP_SIZE), _LANE + which, _LANE)
    if "_up" in call.name:
        return terms.choose(terms.less(_LANE, which), _LANE, _LANE - which)
    return terms.binary(Op.REM, which, WARP_SIZE)


def _seen(m: Machine, value: Term, site: Site) -> Term:
    for term in terms.subterms(value) if value not in m.trace.origins else ():
        if term.op in terms.IDS or term.op in terms.SIZES or term is value:
            m.trace.origins.setdefault(term, site)
    return value


def _index(m: Machine, call: Call, meaning: Meaning) -> Value:
    site = m.site(call.node)
    if meaning in (Meaning.INDEX_1D, Meaning.INDEX_1D_U32):
        return _made(m, call, ThreadIndex(meaning, site, _COLUMN))
    if meaning is Meaning.COORD_2D_U32:
        return _made(m, call, ThreadIndex(meaning, site, terms.opaque("coordinates", _ROW, _COLUMN)))
    if meaning is Meaning.INDEX_WARP:
        value = terms.BLOCK[0] * terms.div_ceil(terms.BLOCK_SIZE[0], WARP_SIZE) + _WARP
        return Maybe(terms.equal(_LANE, terms.ZERO), _made(m, call, ThreadIndex(meaning, site, value)))
    written = next(iter(call.written + nodes.generic_arguments(call.callee)), None)
    if written is None:  # the slice's type supplies the stride
        return Maybe(m.foreign(), _made(m, call, ThreadIndex(meaning, site, m.foreign())))
    given = m.deref(call.arguments[0]) if call.arguments else m.eval(written)
    if isinstance(given, Pointer) and given.via is Via.WHOLE:
        index = _row_major(meaning, site, given.buffer.width or m.foreign(), None)
    else:
        index = _row_major(meaning, site, m.as_term(given), m.site(written))
    return Maybe(terms.less(_COLUMN, index.stride or m.foreign()), _made(m, call, index))


def _row_major(meaning: Meaning, site: Site, stride: Term, stride_site: Site | None) -> ThreadIndex:
    return ThreadIndex(meaning, site, _ROW * stride + _COLUMN, stride, stride_site)


def _made(m: Machine, call: Call, index: ThreadIndex) -> ThreadIndex:
    _seen(m, index.value, index.site)
    if m.state.is_live and m.on_device:
        m.trace.indices.append(IndexMade(index, m.reach(), _unrewritten(m, call, index), m.frame.item.key))
    return index


def _unrewritten(m: Machine, call: Call, index: ThreadIndex) -> str | None:
    """The macros find these calls by their last name, in the code that they are given."""
    if index.made_by in (Meaning.INDEX_1D_U32, Meaning.COORD_2D_U32) or "__internal" in nodes.text(call.callee):
        return None
    if m.frame.in_macro:
        return "macro"
    if not m.frame.rewrites_indices:
        return "helper"
    return None if call.name in _REWRITTEN else "alias"


def _dynamic_shared(m: Machine, call: Call) -> Value:
    from_type = nodes.generic_arguments(call.callee)
    element = declared.primitive(from_type[0]) if from_type else None
    start = m.as_term(call.arguments[0]) if call.arguments else terms.ZERO
    # `width` holds where this view of the memory starts, in bytes.
    site = m.site(call.node)
    buffer = Buffer("dynamic shared memory", BufferKind.DYNAMIC_SHARED, None, element, site, width=start)
    return Pointer(buffer, via=Via.RAW)


def index_method(m: Machine, call: Call, index: ThreadIndex) -> Value | None:
    if call.name == "in_bounds" and call.arguments:
        return terms.less(index.value, m.as_term(call.arguments[0]))
    return {"get": index.value, "row": _ROW, "col": _COLUMN, "is_valid": TRUE}.get(call.name)


def pointer_method(m: Machine, call: Call, slice_: Pointer) -> Value | None:
    """The methods that only `DisjointSlice` has."""
    if slice_.via is not Via.WHOLE or slice_.buffer.kind is BufferKind.DEVICE:
        return None
    name, buffer = call.name, slice_.buffer
    if name == "row_width":
        return buffer.width or m.foreign()
    if name in _VIEWS:
        m.trace.has_unknown_effects = True
        return m.foreign()
    if name == "get_mut_indexed" and not call.arguments and buffer.space in ("", "Index1D", "Index2D"):
        site = m.site(call.node)
        index = ThreadIndex(Meaning.INDEX_1D, site, _COLUMN)
        if buffer.width is not None:
            index = _row_major(Meaning.INDEX_2D, site, buffer.width, None)
        element = _checked(m, slice_, _made(m, call, index), site)
        in_row = TRUE if buffer.width is None else terms.less(_COLUMN, buffer.width)
        return Maybe(terms.both(in_row, element.present), tuple_of(element.payload, index))
    if name in ("get_mut", "element_thread32") and len(call.arguments) == 1:
        site = m.site(call.written[0])
        if isinstance(given := m.deref(call.arguments[0]), Term):
            if buffer.kind is BufferKind.DISJOINT or slice_.view is not None:  # it can only be a ThreadIndex
                _record(m, replace(call, node=call.written[0], arguments=[given, slice_]), Meaning.THREAD_INDEX)
                return Maybe(m.foreign(), replace(slice_, offset=m.foreign(), length=None, via=Via.CHECKED, site=site))
            return None
        return m.each(call.arguments[0], lambda one: _checked(m, slice_, one, site))
    return None


def _checked(m: Machine, slice_: Pointer, index: Value, site: Site) -> Maybe:
    if not isinstance(index, ThreadIndex):
        return Maybe(m.foreign(), m.foreign())
    inside = TRUE
    if index.made_by is Meaning.INDEX_2D_RUNTIME and index.stride_site is None:
        # The latest generation places (row, column) by the width of the slice that is written.
        width = slice_.buffer.width or m.foreign()
        index, inside = _row_major(index.made_by, index.site, width, None), terms.less(_COLUMN, width)
    inside = terms.both(inside, terms.less(index.value, slice_.length or m.foreign()))
    element = replace(slice_, offset=slice_.offset + index.value, length=None, via=Via.CHECKED)
    return Maybe(inside, replace(element, site=site, index=index))
