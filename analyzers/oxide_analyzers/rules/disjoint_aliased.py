import itertools
from collections.abc import Iterator

from oxide_analyzers.flow.races import RaceWitness
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.trace import ApiCall, MemoryAccess
from oxide_analyzers.flow.values import Addressing
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.model.program import Site
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.findings import Finding, error, launch_note, warning
from oxide_analyzers.rules.rule import rule


@rule("disjoint-aliased")
def disjoint_aliased(context: RuleContext) -> Iterator[Finding]:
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
    constructions = {call.site: call for call in context.trace.calls_meaning(Meaning.DISJOINT_FROM_PARTS)}
    if not constructions:
        return
    for writes in context.global_writes.values():
        for first, second in itertools.combinations(_first_write_of_each_slice(writes), 2):
            if second.pointer.view_site is None:  # the finding is at a slice that was made, not at the parameter
                first, second = second, first
            construction = constructions.get(second.pointer.view_site or second.site)
            yield from _overlap(context, first, second, construction)


def _first_write_of_each_slice(writes: list[MemoryAccess]) -> list[MemoryAccess]:
    """The slice that is written last comes last."""
    by_slice: dict[Site | None, MemoryAccess] = {}
    for write in writes:
        if write.pointer.addressing is Addressing.CHECKED:
            by_slice[write.pointer.view_site] = by_slice.pop(write.pointer.view_site, write)
    return list(by_slice.values())


def _overlap(
    context: RuleContext, first: MemoryAccess, second: MemoryAccess, construction: ApiCall | None
) -> Iterator[Finding]:
    """The two writes are through different slices of one buffer. `construction` made the second's."""
    site = second.pointer.view_site or second.site
    name = first.buffer.name
    note = (first.pointer.view_site or first.buffer.site, "the other slice")
    for scenario in context.scenarios:
        if race := _race_between(context, scenario, first, second):
            message = f"this slice overlaps another over `{name}`, so there is a "
            message += wording.write_write_race(scenario, race)
            yield error(site, message, note, launch_note(scenario)).explaining(first, second).with_race(race)

    # With no race, two live `&mut` to one element are still undefined behaviour.
    is_same_element = first.pointer.offset is second.pointer.offset
    if is_same_element and construction is not None and _is_written_after(context, first, construction):
        yield warning(site, f"this slice and another cover the same part of `{name}`, and both are in use", note)


def _race_between(
    context: RuleContext, scenario: Scenario, first: MemoryAccess, second: MemoryAccess
) -> RaceWitness | None:
    races = context.races(context.on_read_axes(scenario), [first, second]).in_smallest_grid()
    return next((race for write, race in races.items() if race.first_access is not write), None)


def _is_written_after(context: RuleContext, write: MemoryAccess, call: ApiCall) -> bool:
    """Whether a write is through a slice that the kernel has made, and that it still writes after a call."""
    view_site = write.pointer.view_site
    if view_site is None:
        return False
    later_writes = (access for access in context.trace.accesses[call.accesses_before :] if access.writes)
    return any(later.buffer is write.buffer and later.pointer.view_site == view_site for later in later_writes)
