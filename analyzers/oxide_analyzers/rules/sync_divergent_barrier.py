from collections.abc import Iterator

from oxide_analyzers.flow import scenarios
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.rules import divergence
from oxide_analyzers.rules.base import Finding, RuleContext, rule


@rule("sync-divergent-barrier")
def sync_divergent_barrier(subject: RuleContext) -> Iterator[Finding]:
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
    for call in subject.trace.api_calls:
        if call.meaning in (Meaning.BLOCK_BARRIER, Meaning.CLUSTER_BARRIER, Meaning.GRID_BARRIER):
            group = None if call.meaning is Meaning.GRID_BARRIER else scenarios.MAX_BLOCK_THREADS
            yield from divergence.findings(subject, call, group)
