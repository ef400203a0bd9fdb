from collections.abc import Iterator
from functools import partial

from oxide_analyzers.flow import geometry, guesses, terms
from oxide_analyzers.flow.evaluation import Evaluation
from oxide_analyzers.flow.layouts import Layout
from oxide_analyzers.flow.races import RaceWitness, write_write_races
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.search import NoWitness, SearchResult, find_witness
from oxide_analyzers.flow.terms import Op
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.findings import Finding, call_note, error_if, finding, launch_note
from oxide_analyzers.rules.rule import rule

# Sizes that differ from each other would blame a kernel whose rows have a pitch of their own.
_EQUAL_SIZES = (guesses.SMALL, guesses.UNEVEN, guesses.ROUND)


@rule("stride-row-overlap")
def stride_row_overlap(context: RuleContext) -> Iterator[Finding]:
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
    for layout in context.layouts.values():
        if not layout.is_hand_made or not layout.has_uniform_stride or (axis := layout.column_axis) is None:
            continue
        for scenario in context.scenarios:
            is_for_stride_zero = layout.stride is terms.ZERO or scenario.value_of(layout.stride) == 0
            if not is_for_stride_zero and (result := _search(context, scenario, layout, axis)):
                yield _report(context, scenario, layout, result)


def _search(context: RuleContext, scenario: Scenario, layout: Layout, axis: int) -> SearchResult[RaceWitness] | None:
    """`axis` is that of the columns."""
    about = layout.access.terms
    block = context.guesser.typical_block(geometry.with_assumed_block(context.trace, scenario))
    probe = partial(_find_overlap, layout=layout)
    if scenario.launch is not None and scenario.knows(layout.stride):
        return find_witness(context.trials.run(scenario, None, block, about, _EQUAL_SIZES), probe)

    # Nothing ties the grid to the stride, so we try a grid that is just wider than a row.
    if _is_column_compared(layout):
        return None
    width = layout.stride.value or guesses.SMALL_SIZE
    extents = list(context.guesser.several_blocks(scenario))
    extents[axis] = scenario.grid[axis] or width // block[axis] + 1
    x, y, z = extents
    result = find_witness(context.trials.run(scenario, (x, y, z), block, about, [guesses.NARROW_ROWS]), probe)
    return None if result is None else SearchResult(result.witness, is_certain=False)


def _is_column_compared(layout: Layout) -> bool:
    conditions = terms.subterms(layout.access.reach.guard)
    return any(term.op is Op.LESS and layout.column in term.inputs for term in conditions)


def _find_overlap(evaluation: Evaluation, layout: Layout) -> RaceWitness | NoWitness:
    """A race of a write with itself, in a trial where some thread's column is past the end of its row."""
    write = layout.access
    for iteration, is_there in evaluation.visits(write.reach):
        is_past_row = iteration.array(layout.column) >= iteration.array(layout.stride)
        if is_past_row[is_there].any():
            races = write_write_races(evaluation, [write])
            return races.get(write, NoWitness.NOT_REACHED) or NoWitness.NO_FAULT
    return NoWitness.NO_FAULT


def _report(context: RuleContext, scenario: Scenario, layout: Layout, result: SearchResult[RaceWitness]) -> Finding:
    write = layout.access
    stride = context.quote(layout.site)
    message = f"nothing keeps the column below {stride}, so rows overlap in a "
    message += wording.write_write_race(scenario, result.witness)
    if not result.is_certain:
        message += f"; it is right only if the grid is exactly {stride} threads wide"
    notes = ((layout.site, "the stride"), call_note(write.reach), launch_note(scenario))
    report = finding(error_if(result.is_certain), write.index_site, message, *notes)
    return report.explaining(write).with_race(result.witness)
