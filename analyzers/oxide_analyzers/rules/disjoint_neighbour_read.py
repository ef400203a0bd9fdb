from collections.abc import Iterator
from functools import partial

from oxide_analyzers.flow import collisions, uniformity, witnesses
from oxide_analyzers.flow.collisions import Collision
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.trace import Access, Action
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.base import Finding, RuleContext, call_note, error, launch_note, rule, warning


@rule("disjoint-neighbour-read", is_symptom=True)
def disjoint_neighbour_read(subject: RuleContext) -> Iterator[Finding]:
    """A thread reads an element that another thread writes, with nothing between them.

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
    for buffer, all_writes in subject.global_writes.items():
        writes = [write for write in all_writes if write not in subject.explained]
        places = {write.pointer.offset for write in writes}
        reads = [a for a in subject.trace.accesses if a.pointer.buffer is buffer and a.action is Action.READ]
        # Reading where all the writes go is reading one's own element, unless the writes collide.
        reads = [
            read
            for read in reads
            if places != {read.pointer.offset}
            or (read.reach.guard is not writes[0].reach.guard and not uniformity.reads_ids(read.pointer.offset))
        ]
        for scenario in subject.scenarios if reads and writes else ():
            flat = scenario.flattened(subject.bench.unread_axes)
            probe = partial(collisions.read_collisions, reads=reads, writes=writes)
            for needs, found in witnesses.staged(subject.bench, flat, [*reads, *writes], reads, probe):
                for read, collision in found.items() if needs is not witnesses.Needs.ONE_THREAD else ():
                    if not witnesses.collision(subject.bench, flat, [collision.other]):
                        yield _report(subject, scenario, read, collision, wording.CONDITIONS[needs])


def _report(
    subject: RuleContext, scenario: Scenario, read: Access, collision: Collision, condition: str | None
) -> Finding:
    message = wording.read_and_write(scenario, collision)
    notes = ((collision.other.index_site, "the write"), call_note(read), launch_note(scenario))
    if condition is None:
        return error(read.index_site, message, *notes).showing(collision)
    return warning(read.index_site, f"{message}; `{subject.name}` is right only if {condition}", *notes).showing(
        collision
    )
