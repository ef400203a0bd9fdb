from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.evaluation import Evaluation, Trial
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.search import NoWitness, SearchResult, find_witness
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.thread_ids import axis_of
from oxide_analyzers.flow.trace import Launch, MemoryAccess, WrittenOperation
from oxide_analyzers.model.dialect import SourceDetail
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.findings import Finding, SiteEdit, error_if, finding
from oxide_analyzers.rules.rule import rule

_ENDLESS = terms.const(2**62)


@dataclass(frozen=True)
class _ElementwiseWrite:
    """Each thread writes just the element at its own position in the grid."""

    access: MemoryAccess
    length: Term
    """Of the buffer."""
    axes: list[int]
    """Those that the position is taken along."""
    is_meant: Term
    """Whether the element is one that should be written."""


class _MissedElement(NamedTuple):
    trial: Trial
    element: int


@rule("launch-coverage", is_symptom=True, needs=SourceDetail.SKETCH)
def launch_coverage(context: RuleContext) -> Iterator[Finding]:
    """A launch has too few threads for its data.

    Where each thread writes one element, those past the grid keep their old contents, and nothing
    says so. The usual causes are a division that rounds down, and swapped axes; those are errors. A
    buffer that is merely longer than the grid is a warning. A kernel that strides the grid is right
    with any number of threads.

    ```rust bad
    use cuda_core::*;
    use cuda_device::*;

    #[cuda_module]
    mod kernels {
        use super::*;

        #[kernel]
        pub fn clear(mut out: DisjointSlice<f32>) {
            if let Some(cell) = out.get_mut(thread::index_1d()) {
                *cell = 0.0;
            }
        }
    }

    fn run(module: &kernels::LoadedModule, stream: &CudaStream) {
        let mut out = DeviceBuffer::<f32>::zeroed(stream, 1000).unwrap();
        let blocks = 1000 / 256;
        let config = LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
        unsafe { module.clear(stream, config, &mut out) }.unwrap();
    }
    ```

    ```rust good
    use cuda_core::*;
    use cuda_device::*;

    #[cuda_module]
    mod kernels {
        use super::*;

        #[kernel]
        pub fn clear(mut out: DisjointSlice<f32>) {
            if let Some(cell) = out.get_mut(thread::index_1d()) {
                *cell = 0.0;
            }
        }
    }

    fn run(module: &kernels::LoadedModule, stream: &CudaStream) {
        let mut out = DeviceBuffer::<f32>::zeroed(stream, 1000).unwrap();
        let blocks = 1000u32.div_ceil(256);
        let config = LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
        unsafe { module.clear(stream, config, &mut out) }.unwrap();
    }
    ```
    """
    for writes in context.global_writes.values():
        write = _as_elementwise(context, writes)
        if write is None or not context.explained.isdisjoint(writes):
            continue
        other_axes = {0, 1, 2} - set(write.axes)
        for scenario, launch in context.launched_scenarios():
            is_for_launch_rank = scenario.flattened(other_axes) != scenario
            is_known = scenario.has_fixed_block and scenario.knows(write.length, *write.access.terms)
            if is_known and not is_for_launch_rank and (report := _too_few_threads(context, scenario, launch, write)):
                yield report


def _as_elementwise(context: RuleContext, writes: list[MemoryAccess]) -> _ElementwiseWrite | None:
    """All the writes to one buffer, if they are such a write."""
    write = writes[0]
    offset = write.pointer.offset
    layout = context.layouts.get(write)
    if any(other.pointer.offset is not offset for other in writes) or (layout and not layout.has_uniform_stride):
        return None
    positions = [offset] if layout is None else [layout.column, layout.row]
    axes = [axis for axis in map(axis_of, positions) if axis is not None]
    if len(axes) != len(positions):
        return None

    length = write.buffer.length
    if length is None:  # a raw pointer has none, so the kernel's own test has to say how many elements are meant
        if not all(_is_compared_with_parameter(write, position) for position in positions):
            return None
        length = _ENDLESS
    is_meant = terms.less(offset, length)
    if layout is not None:  # past the end of a row are the elements of the next
        is_meant = terms.both(is_meant, terms.less(layout.column, layout.stride))
    return _ElementwiseWrite(write, length, axes, is_meant)


def _is_compared_with_parameter(write: MemoryAccess, position: Term) -> bool:
    """Whether the write is under `position < parameter`."""
    for condition in terms.conjuncts(write.reach.guard):
        if condition.op is Op.LESS and condition.inputs[0] is position and condition.inputs[1].op in terms.SYMBOLS:
            return True
    return False


def _too_few_threads(
    context: RuleContext, scenario: Scenario, launch: Launch, write: _ElementwiseWrite
) -> Finding | None:
    block = context.guesser.typical_block(scenario)
    for axis in write.axes:
        evaluations = context.trials.run(scenario, None, block, [*write.access.terms, write.length])
        if result := find_witness(evaluations, partial(_find_missed_element, write=write, axis=axis)):
            return _report(context, scenario, launch, write, axis, result)
    return None


def _find_missed_element(evaluation: Evaluation, write: _ElementwiseWrite, axis: int) -> _MissedElement | NoWitness:
    """The first element that one more block along an axis would write."""
    trial = evaluation.trial
    extents = list(trial.grid)
    extents[axis] += 1
    x, y, z = extents
    with_more_blocks = Evaluation(replace(trial, grid=(x, y, z)))
    first_visit = next(with_more_blocks.visits(write.access.reach), None)
    if first_visit is None:
        return NoWitness.NOT_REACHED

    iteration, is_there = first_visit
    is_in_added_block = iteration.array(terms.BLOCK[axis]) == trial.grid[axis]
    is_missed = is_there & is_in_added_block & (iteration.array(write.is_meant) == 1)
    if not is_missed.any():
        return NoWitness.NO_FAULT
    return _MissedElement(trial, int(iteration.array(write.access.pointer.offset)[is_missed].min()))


def _report(
    context: RuleContext,
    scenario: Scenario,
    launch: Launch,
    write: _ElementwiseWrite,
    axis: int,
    result: SearchResult[_MissedElement],
) -> Finding:
    trial, element = result.witness
    division = _division_that_rounds_down(launch, axis)
    threads = trial.grid[axis] * trial.block[axis]
    message = f"this launch has {threads} threads along {wording.AXES[axis]}, "
    message += f"so none writes `{write.access.buffer.name}[{element}]`"
    if division is not None:
        message += ": the division rounds down"
    message += wording.guessed_sizes(scenario, trial, with_lengths=True)

    # A buffer may be longer than the grid on purpose. A count that the kernel is given, or a matrix, may not.
    is_given_count = any(term.op is Op.PARAMETER for term in terms.subterms(write.access.reach.guard))
    is_mistake = division is not None or is_given_count or len(write.axes) > 1
    note = (write.access.index_site, "each thread writes one element")
    report = finding(error_if(result.is_certain and is_mistake), launch.config.site, message, note)
    return report if division is None else report.with_fix("Round the grid up", _edits_to_round_up(context, division))


def _division_that_rounds_down(launch: Launch, axis: int) -> WrittenOperation | None:
    """The `size / threads` that gave the grid, unless it is `(n + threads - 1) / threads` or loses nothing."""
    division = launch.config.divisions[axis]
    if division is None:
        return None
    size, threads = division.left, division.right
    if size.value is not None and threads.value:
        is_rounded_up = size.value % threads.value in (0, threads.value - 1)
    else:
        is_rounded_up = len(terms.monomials(size - threads + 1)) < len(terms.monomials(size))
    return None if is_rounded_up else division


def _edits_to_round_up(context: RuleContext, division: WrittenOperation) -> list[SiteEdit]:
    if context.syntax_at(division.site) is None:
        return []
    size = context.program.text(division.left_site)
    threads = context.program.text(division.right_site)
    return [(division.site, f"({size} + {threads} - 1) / {threads}")]
