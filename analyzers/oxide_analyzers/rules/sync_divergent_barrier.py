from collections.abc import Iterator

from oxide_analyzers.flow.divergence import SyncGroup
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.divergence_reports import divergence_findings
from oxide_analyzers.rules.findings import Finding
from oxide_analyzers.rules.rule import rule

_WAITS_FOR = {
    Meaning.BLOCK_BARRIER: SyncGroup.BLOCK,
    Meaning.CLUSTER_BARRIER: SyncGroup.BLOCK,  # at least
    Meaning.GRID_BARRIER: SyncGroup.GRID,
}


@rule("sync-divergent-barrier")
def sync_divergent_barrier(context: RuleContext) -> Iterator[Finding]:
    """Only some threads of a block reach a barrier.

    The block may hang, or go on before the others' writes have landed. A thread that has returned
    counts as missing: it skips its share of the work that the barrier waits for. Move the barrier
    out of the branch, or branch on a value that the whole block shares.

    ```rust bad
    use cuda_device::*;

    #[kernel]
    pub fn first(mut out: DisjointSlice<f32>) {
        static mut SHARED: SharedArray<f32, 1> = SharedArray::UNINIT;
        if thread::threadIdx_x() == 0 {
            unsafe { SHARED[0] = 1.0 };
            thread::sync_threads();
        }
        if let Some(cell) = out.get_mut(thread::index_1d()) {
            *cell = unsafe { SHARED[0] };
        }
    }
    ```

    ```rust good
    use cuda_device::*;

    #[kernel]
    pub fn first(mut out: DisjointSlice<f32>) {
        static mut SHARED: SharedArray<f32, 1> = SharedArray::UNINIT;
        if thread::threadIdx_x() == 0 {
            unsafe { SHARED[0] = 1.0 };
        }
        thread::sync_threads();
        if let Some(cell) = out.get_mut(thread::index_1d()) {
            *cell = unsafe { SHARED[0] };
        }
    }
    ```
    """
    for barrier in context.trace.calls_meaning(*_WAITS_FOR):
        yield from divergence_findings(context, barrier, _WAITS_FOR[barrier.meaning])
