from collections.abc import Iterator

from oxide_analyzers.flow import collisions, geometry, layouts, terms, uniformity, witnesses
from oxide_analyzers.flow.collisions import Collision, Outcome
from oxide_analyzers.flow.evaluation import Evaluation
from oxide_analyzers.flow.layouts import Layout
from oxide_analyzers.flow.scenarios import Sample, Scenario
from oxide_analyzers.flow.terms import Op
from oxide_analyzers.flow.trace import Access
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.base import Finding, RuleContext, call_note, error, launch_note, rule, warning


@rule("stride-row-overlap")
def stride_row_overlap(subject: RuleContext) -> Iterator[Finding]:
    """A hand-made `row * width + col` has no `col < width`, so rows overlap.

    A grid is mostly rounded up to whole blocks. A thread past the end of a row then writes into the
    next one, which another thread owns. It is right only where the grid is exactly as wide as the
    rows, and a launch that shows this silences it. Return when `col >= width`.

    ```rust bad
    use cuda_device::*;

    #[kernel]
    pub fn fill(width: usize, mut out: DisjointSlice<f32>) {
        let (row, col) = (thread::index_2d_row(), thread::index_2d_col());
        if row * width + col < out.len() {
            unsafe { *out.get_unchecked_mut(row * width + col) = col as f32 };
        }
    }
    ```

    ```rust good
    use cuda_device::*;

    #[kernel]
    pub fn fill(width: usize, mut out: DisjointSlice<f32>) {
        let (row, col) = (thread::index_2d_row(), thread::index_2d_col());
        if col < width && row * width + col < out.len() {
            unsafe { *out.get_unchecked_mut(row * width + col) = col as f32 };
        }
    }
    ```
    """
    for write, layout in subject.layouts.items():
        axis = layouts.axis_of(layout.column)
        if layout.is_hand_made and axis is not None and not uniformity.reads_ids(layout.stride):
            for scenario in subject.scenarios:
                yield from _overlap(subject, scenario, write, layout, axis)


def _overlap(subject: RuleContext, scenario: Scenario, write: Access, layout: Layout, axis: int) -> Iterator[Finding]:
    bench, about = subject.bench, collisions.access_terms([write])
    block = bench.typical_block(geometry.with_assumed_block(subject.trace, scenario))
    if 0 in (layout.stride.value, scenario.value_of(layout.stride)):
        return

    def probe(lanes: Evaluation) -> Outcome[Access, Collision]:
        is_past = any(
            (inner.array(layout.column) >= inner.array(layout.stride))[on].any()
            for inner, on in lanes.visits(write.reach)
        )
        return collisions.write_collisions(lanes, [write]) if is_past else {write: None}

    # Sizes that differ from each other would blame a kernel whose rows have a pitch of their own.
    samples = (Sample.SMALL, Sample.UNEVEN, Sample.ROUND)
    if scenario.launch is not None and scenario.knows(layout.stride):
        found, is_certain = witnesses.search(bench.trials(scenario, None, block, about, samples), probe)
    else:
        extents = list(bench.several_blocks(scenario))
        extents[axis] = scenario.grid[axis] or (layout.stride.value or Sample.SMALL.value[0]) // block[axis] + 1
        is_guarded = any(
            layout.column in part.inputs for part in terms.subterms(write.reach.guard) if part.op is Op.LESS
        )
        trials = bench.trials(scenario, (extents[0], extents[1], extents[2]), block, about, [Sample.NARROW])
        found, is_certain = None if is_guarded else witnesses.search(trials, probe)[0], False
    if found is not None:
        stride = f"`{subject.text(layout.site)}`"
        message = f"nothing keeps the column below {stride}, so rows overlap: {wording.both_write(scenario, found)}"
        message += "" if is_certain else f"; it is right only if the grid is exactly {stride} threads wide"
        notes = ((layout.site, "the stride"), call_note(write), launch_note(scenario))
        yield (error if is_certain else warning)(write.index_site, message, *notes).explaining(write).showing(found)
