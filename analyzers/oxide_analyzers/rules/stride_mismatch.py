import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from oxide_analyzers.flow import collisions, variation
from oxide_analyzers.flow.collisions import Outcome
from oxide_analyzers.flow.lanes import Lanes, Trial
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.terms import Term
from oxide_analyzers.flow.trace import Access
from oxide_analyzers.model.program import Site
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.base import Finding, Subject, error, launch_note, rule, warning


@dataclass(frozen=True, slots=True)
class Strided:
    access: Access
    stride: Term
    site: Site


@rule("stride-mismatch")
def stride_mismatch(subject: Subject) -> Iterator[Finding]:
    """One slice is written through 2-D indices with different strides.

    Each stride gives every thread its own element, but the two layouts overlap, so one thread's
    element under the first is another thread's under the second. Strides that are different
    parameters are a warning, which launches that pass equal values silence. Make the index
    from one stride.

    ```rust bad
    use cuda_device::{DisjointSlice, kernel, thread};

    #[kernel]
    pub fn fill(mut out: DisjointSlice<f32>) {
        if let Some(cell) = thread::index_2d(8).and_then(|index| out.get_mut(index)) {
            *cell = 1.0;
        }
        if let Some(cell) = thread::index_2d(16).and_then(|index| out.get_mut(index)) {
            *cell += 1.0;
        }
    }
    ```

    ```rust good
    use cuda_device::{DisjointSlice, kernel, thread};

    #[kernel]
    pub fn fill(mut out: DisjointSlice<f32>) {
        if let Some(cell) = thread::index_2d(16).and_then(|index| out.get_mut(index)) {
            *cell = 1.0;
            *cell += 1.0;
        }
    }
    ```
    """
    for writes in subject.global_writes.values():
        by_stride: dict[Term, Strided] = {}
        for write in writes:
            index = write.pointer.index
            if index is not None and index.stride is not None and not variation.reads_ids(index.stride):
                by_stride.setdefault(index.stride, Strided(write, index.stride, index.stride_site or index.site))
        for first, second in itertools.combinations(by_stride.values(), 2):
            for scenario in subject.scenarios:
                yield from mismatched(subject, scenario, first, second)


def mismatched(subject: Subject, scenario: Scenario, first: Strided, second: Strided) -> Iterator[Finding]:
    bench, writes = subject.bench, [first.access, second.access]
    if first.access.grid_epoch != second.access.grid_epoch:
        return
    grid, block = bench.several_blocks(scenario), bench.typical_block(scenario)

    def probe(lanes: Lanes) -> Outcome[Strided, tuple[Trial, int, int]]:
        a, b = (_value(lanes, strided) for strided in (first, second))
        return {} if a is None or b is None else {second: None if a == b else (lanes.trial, a, b)}

    def trials() -> Iterator[Lanes]:
        return bench.trials(scenario, grid, block, collisions.access_terms(writes))

    found = collisions.in_some(trials(), probe)
    if second not in found:
        return
    name, (trial, a, b) = first.access.pointer.buffer.name, found[second]
    notes = ((first.site, "the other stride"), launch_note(scenario))
    if not collisions.in_every(trials(), [second], probe):
        these = f"`{subject.text(second.site)}` here and `{subject.text(first.site)}` before"
        yield warning(second.site, f"`{name}` is written with stride {these}; they must be equal", *notes)
        return
    message = f"`{name}` is written with stride {b} here and {a} before{wording.assumed(scenario, trial)}"
    met = collisions.in_some(trials(), lambda lanes: collisions.write_collisions(lanes, writes))
    if collision := next(iter(met.values()), None):
        message += f"; {wording.both_write(scenario, collision)}"
    yield error(second.site, message, *notes)


def _value(lanes: Lanes, strided: Strided) -> int | None:
    """The stride, if some thread certainly writes with it."""
    for inner, active in lanes.visits(strided.access.reach):
        value = inner.array(strided.stride)[active][0]
        if value >= 0:
            return int(value)
    return None
