from collections.abc import Iterator

from oxide_analyzers.flow import layouts, witnesses
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.base import Finding, RuleContext, error, launch_note, rule


@rule("stride-mixed")
def stride_mixed(subject: RuleContext) -> Iterator[Finding]:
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
    for writes in subject.global_writes.values():
        flat = next((write for write in writes if layouts.axis_of(write.pointer.offset) == 0), None)
        rows = next((write for write in writes if write in subject.layouts and write is not flat), None)
        if flat is None or rows is None or flat.grid_epoch != rows.grid_epoch:
            continue
        for scenario in subject.scenarios:
            # If the 1-D write is kept to one row of threads, the two may well agree.
            collision = witnesses.collision(subject.bench, scenario, [flat])
            if collision and collision.first.thread[0] == collision.second.thread[0]:
                name = flat.pointer.buffer.name
                message = f"`{name}` is written through a 1-D index here and a 2-D one elsewhere: "
                notes = ((rows.index_site, "the 2-D index"), launch_note(scenario))
                found = error(flat.index_site, message + wording.both_write(scenario, collision), *notes)
                yield found.explaining(flat, rows).showing(collision)
