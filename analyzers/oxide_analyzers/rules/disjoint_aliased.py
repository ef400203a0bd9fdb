import itertools
from collections.abc import Iterator
from functools import partial

from oxide_analyzers.flow import collisions, witnesses
from oxide_analyzers.flow.collisions import Collision
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.trace import Access
from oxide_analyzers.flow.values import Via
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.base import Finding, RuleContext, error, launch_note, rule, warning


@rule("disjoint-aliased")
def disjoint_aliased(subject: RuleContext) -> Iterator[Finding]:
    """Two `DisjointSlice`s cover the same memory.

    Each gives a thread its own element, but through the other slice that element is someone else's.
    Split the memory into parts that do not overlap.

    ```rust bad
    use cuda_device::*;

    #[kernel]
    pub fn split(half: usize, data: *mut f32) {
        let (mut low, mut high) = unsafe {
            let low = DisjointSlice::<f32>::from_raw_parts(data, half);
            (low, DisjointSlice::<f32>::from_raw_parts(data.add(1), half))
        };
        if let Some(cell) = low.get_mut(thread::index_1d()) {
            *cell = 1.0;
        }
        if let Some(cell) = high.get_mut(thread::index_1d()) {
            *cell = 2.0;
        }
    }
    ```

    ```rust good
    use cuda_device::*;

    #[kernel]
    pub fn split(half: usize, data: *mut f32) {
        let (mut low, mut high) = unsafe {
            let low = DisjointSlice::<f32>::from_raw_parts(data, half);
            (low, DisjointSlice::<f32>::from_raw_parts(data.add(half), half))
        };
        if let Some(cell) = low.get_mut(thread::index_1d()) {
            *cell = 1.0;
        }
        if let Some(cell) = high.get_mut(thread::index_1d()) {
            *cell = 2.0;
        }
    }
    ```
    """
    made = {call.site: call for call in subject.trace.api_calls if call.meaning is Meaning.DISJOINT_FROM_PARTS}
    for writes in subject.global_writes.values() if made else ():
        by_view = {write.pointer.view: write for write in reversed(writes) if write.pointer.via is Via.CHECKED}
        for first, second in itertools.combinations(reversed(by_view.values()), 2):
            first, second = (second, first) if second.pointer.view is None else (first, second)
            site, name = second.pointer.view or second.site, first.pointer.buffer.name
            note = (first.pointer.view or first.pointer.buffer.site, "the other slice")
            for scenario in subject.scenarios:
                if collision := _meeting(subject, scenario, [first, second]):
                    message = f"this slice overlaps another over `{name}`: {wording.both_write(scenario, collision)}"
                    yield error(site, message, note, launch_note(scenario)).explaining(first, second).showing(collision)
            is_interleaved = site in made and any(
                a.pointer.view == first.pointer.view for a in writes if a in subject.trace.accesses[made[site].after :]
            )
            if first.pointer.offset is second.pointer.offset and first.pointer.view and is_interleaved:
                message = f"this slice and another cover the same part of `{name}`, and both are in use"
                yield warning(site, message, note)


def _meeting(subject: RuleContext, scenario: Scenario, writes: list[Access]) -> Collision | None:
    probe = partial(collisions.write_collisions, writes=writes)
    _, found = next(
        witnesses.staged(subject.bench, scenario.flattened(subject.bench.unread_axes), writes, writes, probe)
    )
    return next((collision for write, collision in found.items() if collision.other is not write), None)
