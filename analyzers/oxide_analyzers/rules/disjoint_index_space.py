from collections.abc import Iterator

from oxide_analyzers.flow.terms import Term
from oxide_analyzers.flow.trace import MemoryAccess
from oxide_analyzers.flow.values import Buffer, BufferKind, ThreadIndex
from oxide_analyzers.model.dialect import Generation, IndexSpace, Meaning
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.findings import Finding, error
from oxide_analyzers.rules.rule import rule

_SPACE_OF_INDEX = {
    Meaning.INDEX_1D: IndexSpace.INDEX_1D,
    Meaning.INDEX_2D: IndexSpace.INDEX_2D,
    Meaning.INDEX_2D_RUNTIME: IndexSpace.RUNTIME_2D,
    Meaning.INDEX_WARP: IndexSpace.WARP,
}
# The values of a contract's `domain` that each index space fits.
_DOMAINS = {
    IndexSpace.INDEX_1D: (1,),
    IndexSpace.WARP: (1,),
    IndexSpace.LINEAR_TILES: (1,),
    IndexSpace.ROW_MAJOR_TILES: (2,),
    IndexSpace.RUNTIME_ROW_MAJOR_TILES: (2,),
    IndexSpace.INDEX_2D: (1, 2),
    IndexSpace.RUNTIME_2D: (1, 2),
}


@rule("disjoint-index-space")
def disjoint_index_space(context: RuleContext) -> Iterator[Finding]:
    """An index does not fit the index space of the slice that it is used on.

    From cuda-oxide v0.2 on, a `DisjointSlice` names the kind of index that it takes: `Index1D` by
    default, `Index2D<STRIDE>`, `Runtime2DIndex` or `WarpIndex`. A `#[launch_contract]` must also
    have a `domain` that the space fits. Change the slice's type, or the index function.

    ```rust bad
    use cuda_device::*;

    #[kernel]
    pub fn fill(mut out: DisjointSlice<f32, Index2D<32>>) {
        if let Some(cell) = thread::index_2d::<64>().and_then(|index| out.get_mut(index)) {
            *cell = 1.0;
        }
    }
    ```

    ```rust good
    use cuda_device::*;

    #[kernel]
    pub fn fill(mut out: DisjointSlice<f32, Index2D<64>>) {
        if let Some(cell) = thread::index_2d::<64>().and_then(|index| out.get_mut(index)) {
            *cell = 1.0;
        }
    }
    ```
    """
    if Generation.V0_1 in context.generations:
        return
    for access in context.trace.accesses:
        index = access.pointer.thread_index
        if index is not None and _has_known_space(access.buffer) and access.pointer.view_site is None:
            yield from _index_of_other_space(access, index)
    if context.kernel.typed:
        yield from _slices_outside_domain(context)


def _has_known_space(buffer: Buffer) -> bool:
    return buffer.kind is BufferKind.DISJOINT and buffer.index_space is not IndexSpace.UNKNOWN


def _index_of_other_space(access: MemoryAccess, index: ThreadIndex) -> Iterator[Finding]:
    buffer = access.buffer
    space_of_index = _SPACE_OF_INDEX.get(index.made_by, buffer.index_space)
    stride = _constant(index.stride)
    width = _constant(buffer.width)
    if space_of_index is not buffer.index_space:
        index_type = space_of_index.value
        slice_type = buffer.index_space.value
    elif space_of_index is IndexSpace.INDEX_2D and None not in (stride, width) and stride != width:
        index_type = f"Index2D<{stride}>"
        slice_type = f"Index2D<{width}>"
    else:
        return
    message = f"this index is for a slice of `{index_type}`, but `{buffer.name}` is of `{slice_type}`"
    yield error(access.index_site, message, (buffer.site, "the slice's type")).explaining(access)


def _constant(term: Term | None) -> int | None:
    return None if term is None else term.value


def _slices_outside_domain(context: RuleContext) -> Iterator[Finding]:
    domain = context.trace.contract.domain
    if not domain:
        return
    for buffer in context.trace.buffers:
        if _has_known_space(buffer) and domain not in _DOMAINS[buffer.index_space]:
            message = f"a slice of `{buffer.index_space}` does not fit a contract with `domain = {domain}`"
            yield error(buffer.site, message, (context.attribute_site(Meaning.CONTRACT), "the contract"))
