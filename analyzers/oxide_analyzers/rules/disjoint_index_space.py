from collections.abc import Iterator

from oxide_analyzers.flow.values import BufferKind
from oxide_analyzers.model.dialect import Generation, Meaning
from oxide_analyzers.rules.base import Finding, RuleContext, error, rule

_SPACES = {
    Meaning.INDEX_1D: "Index1D",
    Meaning.INDEX_2D: "Index2D",
    Meaning.INDEX_2D_RUNTIME: "Runtime2DIndex",
    Meaning.INDEX_WARP: "WarpIndex",
}
_DOMAINS = {
    "Index1D": (1,),
    "WarpIndex": (1,),
    "LinearTiles": (1,),
    "RowMajorTiles": (2,),
    "RuntimeRowMajorTiles": (2,),
    "Index2D": (1, 2),
    "Runtime2DIndex": (1, 2),
}


@rule("disjoint-index-space")
def disjoint_index_space(subject: RuleContext) -> Iterator[Finding]:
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
    if Generation.V0_1 in subject.generations:
        return
    for access in subject.trace.accesses:
        index, buffer = access.pointer.index, access.pointer.buffer
        space = buffer.space or "Index1D"
        if index is None or buffer.kind is not BufferKind.DISJOINT or access.pointer.view or space not in _DOMAINS:
            continue
        wanted = _SPACES.get(index.made_by, space)
        strides = [term.value for term in (index.stride, buffer.width) if term is not None]
        if wanted == space == "Index2D" and None not in strides and len(set(strides)) == 2:
            wanted, space = (f"Index2D<{stride}>" for stride in strides)
        if wanted != space:
            message = f"this index is for a slice of `{wanted}`, but `{buffer.name}` is of `{space}`"
            yield error(access.index_site, message, (buffer.site, "the slice's type")).explaining(access)
    domain = subject.trace.contract.domain
    for buffer in subject.trace.buffers if domain and subject.kernel.typed else ():
        space = buffer.space or "Index1D"
        if buffer.kind is BufferKind.DISJOINT and domain not in _DOMAINS.get(space, (domain,)):
            note = (subject.attribute_site(Meaning.CONTRACT), "the contract")
            yield error(buffer.site, f"a slice of `{space}` does not fit a contract with `domain = {domain}`", note)
