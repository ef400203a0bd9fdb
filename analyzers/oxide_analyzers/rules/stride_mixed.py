from collections.abc import Iterator

from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.thread_ids import axis_of
from oxide_analyzers.flow.trace import MemoryAccess
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.findings import Finding, error, launch_note
from oxide_analyzers.rules.rule import rule


@rule("stride-mixed")
def stride_mixed(context: RuleContext) -> Iterator[Finding]:
    """One slice is written through both a 1-D and a 2-D index.

    Each kind gives every thread its own element, but not the same one: `index_1d` ignores the row,
    so it names elements that other threads own under the 2-D index. Use one kind of index for a
    slice.

    ```rust bad
    use cuda_device::*;

    #[kernel]
    pub fn fill(mut out: DisjointSlice<f32>) {
        if let Some(cell) = thread::index_2d(64).and_then(|index| out.get_mut(index)) {
            *cell = 1.0;
        }
        if let Some(cell) = out.get_mut(thread::index_1d()) {
            *cell += 1.0;
        }
    }
    ```

    ```rust good
    use cuda_device::*;

    #[kernel]
    pub fn fill(mut out: DisjointSlice<f32>) {
        if let Some(cell) = thread::index_2d(64).and_then(|index| out.get_mut(index)) {
            *cell = 1.0;
        }
        if let Some(cell) = thread::index_2d(64).and_then(|index| out.get_mut(index)) {
            *cell += 1.0;
        }
    }
    ```
    """
    for writes in context.global_writes.values():
        write_1d = next((write for write in writes if axis_of(write.pointer.offset) == 0), None)
        write_2d = next((write for write in writes if write in context.layouts and write is not write_1d), None)
        if write_1d is not None and write_2d is not None and write_1d.grid_epoch == write_2d.grid_epoch:
            for scenario in context.scenarios:
                yield from _mixed(context, scenario, write_1d, write_2d)


def _mixed(
    context: RuleContext, scenario: Scenario, write_1d: MemoryAccess, write_2d: MemoryAccess
) -> Iterator[Finding]:
    # If the 1-D write is kept to one row of threads, the two may well agree. So two rows have to race in it.
    race = context.races(scenario, [write_1d]).for_some_sizes()
    if race is None or race.first.thread[0] != race.second.thread[0]:
        return
    message = f"`{write_1d.buffer.name}` is written through a 1-D index here and a 2-D one elsewhere, so there is a "
    message += wording.write_write_race(scenario, race)
    notes = ((write_2d.index_site, "the 2-D index"), launch_note(scenario))
    yield error(write_1d.index_site, message, *notes).explaining(write_1d, write_2d).with_race(race)
