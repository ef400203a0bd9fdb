from collections.abc import Iterator

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.race_search import AvoidedBy
from oxide_analyzers.flow.races import RaceWitness
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.trace import AccessKind, MemoryAccess
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.findings import Finding, call_note, error_if, finding, launch_note
from oxide_analyzers.rules.rule import rule


@rule("disjoint-neighbour-read", is_symptom=True)
def disjoint_neighbour_read(context: RuleContext) -> Iterator[Finding]:
    """A data race: a thread reads an element that another thread writes, with nothing between them.

    It may see the old value or the new one. `sync_threads` orders the threads of one block only.
    Read from a separate input, or put a barrier between the reads and the writes of a single block.

    ```rust bad
    use cuda_device::*;

    #[kernel]
    pub fn smooth(mut out: DisjointSlice<f32>) {
        let i = thread::index_1d().get();
        if i + 1 < out.len() {
            unsafe { *out.get_unchecked_mut(i) = *out.get_unchecked_mut(i + 1) };
        }
    }
    ```

    ```rust good
    use cuda_device::*;

    #[kernel]
    pub fn smooth(input: &[f32], mut out: DisjointSlice<f32>) {
        let i = thread::index_1d().get();
        if i + 1 < out.len() {
            unsafe { *out.get_unchecked_mut(i) = input[i + 1] };
        }
    }
    ```
    """
    for buffer, all_writes in context.global_writes.items():
        writes = [write for write in all_writes if write not in context.explained]
        if not writes:
            continue
        reads = [
            access
            for access in context.trace.accesses
            if access.buffer is buffer and access.kind is AccessKind.READ and not _is_of_own_element(access, writes)
        ]
        if reads:
            for scenario in context.scenarios:
                yield from _racing_reads(context, scenario, reads, writes)


def _is_of_own_element(read: MemoryAccess, writes: list[MemoryAccess]) -> bool:
    """Whether a thread reads only what it writes itself. That races only if the writes do."""
    offset = read.pointer.offset
    if any(write.pointer.offset is not offset for write in writes):
        return False
    # If the index is the same for all, and one thread writes, it is the others' neighbour.
    return terms.reads_ids(offset) or read.reach.guard is writes[0].reach.guard


def _racing_reads(
    context: RuleContext, scenario: Scenario, reads: list[MemoryAccess], writes: list[MemoryAccess]
) -> Iterator[Finding]:
    on_read_axes = context.on_read_axes(scenario)
    for avoided_by, races in context.races(on_read_axes, writes, reads).by_certainty():
        if avoided_by is AvoidedBy.ONE_THREAD:
            continue
        for read, race in races.items():
            # A write that races with itself is for disjoint-shared-index.
            if not context.races(on_read_axes, [race.first_access]).for_some_sizes():
                yield _report(context, scenario, read, race, avoided_by)


def _report(
    context: RuleContext, scenario: Scenario, read: MemoryAccess, race: RaceWitness, avoided_by: AvoidedBy
) -> Finding:
    message = wording.read_write_race(scenario, race)
    if condition := wording.condition_without_race(avoided_by):
        message += f"; `{context.name}` is right only if {condition}"
    notes = ((race.first_access.index_site, "the write"), call_note(read.reach), launch_note(scenario))
    return finding(error_if(avoided_by is AvoidedBy.NOTHING), read.index_site, message, *notes).with_race(race)
