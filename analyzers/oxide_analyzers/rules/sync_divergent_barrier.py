from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from oxide_analyzers.flow.divergence import SyncGroup, find_divergence
from oxide_analyzers.flow.early_exits import HarmKind, find_harm, terms_that_decide_harm
from oxide_analyzers.flow.search import SearchResult, find_witness
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.divergence_reports import Divergence, divergence_findings
from oxide_analyzers.rules.findings import Finding
from oxide_analyzers.rules.rule import rule

_FIRST_ARCH_THAT_IGNORES_EXITED = 70
_HARMS = {
    HarmKind.WAITS_ELSEWHERE: (", and waits at another barrier instead", "the other thread waits here"),
    HarmKind.LEAVES_UNWRITTEN: (
        ", and leaves shared memory unwritten that is read afterwards",
        "what it would have written is read here",
    ),
    HarmKind.READS_TOO_EARLY: (
        ", and goes on to read what is written before the barrier",
        "the other thread reads here, without waiting",
    ),
}
"""The end of the message, and the note."""
_WAITS_FOR = {
    Meaning.BLOCK_BARRIER: SyncGroup.BLOCK,
    Meaning.CLUSTER_BARRIER: SyncGroup.BLOCK,  # at least
    Meaning.GRID_BARRIER: SyncGroup.GRID,
}


@rule("sync-divergent-barrier")
def sync_divergent_barrier(context: RuleContext) -> Iterator[Finding]:
    """Only some threads of a block reach a barrier.

    The block may hang, or go on before the others' writes have landed. Move the barrier out of the
    branch, or branch on a value that the whole block shares.

    Since sm_70 a barrier does not wait for threads that have exited, so an early return is only a
    warning. It is an error if the missing thread waits at another barrier, reads what the others write
    before this one, or leaves shared memory unwritten that they read after it.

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
        probe = partial(find_divergence, call=barrier, group=_WAITS_FOR[barrier.meaning])
        yield from divergence_findings(context, barrier, "block", probe, partial(_report, context))


def _report(context: RuleContext, divergence: Divergence) -> Finding:
    barrier = divergence.call
    is_old_arch = context.arch_number is not None and context.arch_number < _FIRST_ARCH_THAT_IGNORES_EXITED
    if is_old_arch or barrier.meaning is Meaning.GRID_BARRIER:
        return divergence.as_fault()

    trials = divergence.trials_about([*barrier.reach.terms, *terms_that_decide_harm(context.trace)])
    harmful = find_witness(trials, partial(find_harm, trace=context.trace, barrier=barrier))
    if harmful is None:
        return divergence.as_exit()
    harm = harmful.witness
    result = SearchResult(harm.divergence, divergence.result.is_certain and harmful.is_certain)
    consequence, note = _HARMS[harm.kind]
    return replace(divergence, result=result).as_fault(consequence, (harm.site, note))
