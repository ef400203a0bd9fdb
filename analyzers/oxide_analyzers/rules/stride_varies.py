from collections.abc import Iterator
from functools import partial

from oxide_analyzers.flow import collisions, uniformity, witnesses
from oxide_analyzers.flow.scenarios import Sample, Scenario
from oxide_analyzers.flow.terms import Term
from oxide_analyzers.flow.trace import Access, Reach
from oxide_analyzers.model.program import Site
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.base import Finding, RuleContext, error, launch_note, rule, warning


@rule("stride-varies")
def stride_varies(subject: RuleContext) -> Iterator[Finding]:
    """The row stride of a 2-D index differs between threads.

    `row * stride + col` gives each thread its own element only if all threads use one stride.
    With two, row 1 of a narrow layout lands inside row 0 of a wide one, and safe code races.
    A stride that is read from memory at a thread's own index is a warning: it is right only if
    all those elements are equal. A hand-made `row * w + col` is reported where two threads meet.
    Pass the stride to the kernel as a parameter.

    ```rust bad
    use cuda_device::{DisjointSlice, kernel, thread};

    #[kernel]
    pub fn fill(width: u32, mut out: DisjointSlice<f32>) {
        let stride = width + thread::threadIdx_x() % 2;
        if let Some(index) = thread::index_2d(stride as usize) {
            if let Some(cell) = out.get_mut(index) {
                *cell = 1.0;
            }
        }
    }
    ```

    ```rust good
    use cuda_device::{DisjointSlice, kernel, thread};

    #[kernel]
    pub fn fill(width: u32, mut out: DisjointSlice<f32>) {
        if let Some(index) = thread::index_2d(width as usize) {
            if let Some(cell) = out.get_mut(index) {
                *cell = 1.0;
            }
        }
    }
    ```
    """
    for made in subject.trace.indices:
        stride, site = made.index.stride, made.index.stride_site
        if stride is not None and site is not None and uniformity.reads_ids(stride):
            writes = [a for a in subject.trace.accesses if a.writes and a.pointer.index == made.index]
            for scenario in subject.scenarios:
                yield from _varying(subject, scenario, made.reach, stride, site, writes)
    for write, layout in subject.layouts.items():
        if layout.is_hand_made and uniformity.reads_ids(layout.stride):
            for scenario in subject.scenarios:
                # Ragged and triangular layouts vary on purpose, so here only a collision counts.
                if witnesses.collision(subject.bench, scenario, [write]):
                    yield from _varying(subject, scenario, write.reach, layout.stride, layout.site, [write])


def _varying(
    subject: RuleContext, scenario: Scenario, reach: Reach, stride: Term, site: Site, writes: list[Access]
) -> Iterator[Finding]:
    bench = subject.bench
    grid, block = bench.several_blocks(scenario), bench.typical_block(scenario)
    about = [*collisions.terms_of(reach, stride), *collisions.access_terms(writes)]
    probe = partial(uniformity.difference, reach=reach, term=stride)
    notes = ((uniformity.origin(subject.trace, stride), "it comes to vary here"), launch_note(scenario))
    certain = collisions.in_every(bench.trials(scenario, grid, block, about), [stride], probe)
    found = certain or collisions.in_some(bench.trials(scenario, grid, block, about), probe)
    if witness := found.get(stride):
        first, second = (wording.thread(witness.trial, one) for one in (witness.first, witness.second))
        message = (
            f"this stride differs between threads: {first} uses {witness.first_value} and {second} uses "
            f"{witness.second_value}{wording.assumed(scenario, witness.trial)}"
        )
        same_buffer = [write for write in writes if write.pointer.buffer is writes[0].pointer.buffer]
        if collision := witnesses.collision(bench, scenario, same_buffer):
            message += f"; {wording.both_write(scenario, collision)}"
        made = (error if certain else warning)(site, message, *notes).explaining(*writes)
        yield made.naming(witness.trial, witness.first, witness.second)
    elif uniformity.reads_data(stride) and any(
        collisions.in_some(bench.trials(scenario, grid, block, about, [Sample.UNEVEN], seed), probe)
        for seed in range(3)
    ):
        message = (
            "this stride depends on data that each thread reads for itself; "
            "rows overlap unless all threads come to the same value"
        )
        yield warning(site, message, *notes)
