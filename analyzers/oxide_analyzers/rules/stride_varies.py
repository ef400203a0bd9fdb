from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from oxide_analyzers.flow import guesses, terms, uniformity
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.search import find_witness
from oxide_analyzers.flow.terms import Term
from oxide_analyzers.flow.trace import MemoryAccess, Reachability, terms_of
from oxide_analyzers.flow.uniformity import DifferenceWitness
from oxide_analyzers.model.program import Site
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.findings import Finding, error_if, finding, launch_note, warning
from oxide_analyzers.rules.rule import rule

_SEEDS = range(3)


@dataclass(frozen=True)
class _SuspectStride:
    """A stride that depends on thread or block ids."""

    term: Term
    site: Site
    reach: Reachability
    writes: list[MemoryAccess]
    """Those whose index has it."""


@rule("stride-varies")
def stride_varies(context: RuleContext) -> Iterator[Finding]:
    """The row stride of a 2-D index differs between threads.

    `row * stride + col` gives each thread its own element only if all threads use one stride.
    With two, row 1 of a narrow layout lands inside row 0 of a wide one, and safe code races.
    A stride that is read from memory at a thread's own index is a warning: it is right only if
    all those elements are equal. A hand-made `row * w + col` is reported where two threads race.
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
    for stride in _strides_given_to_index_functions(context):
        for scenario in context.scenarios:
            yield from _variation(context, scenario, stride)

    for write, layout in context.layouts.items():
        if not layout.is_hand_made or layout.has_uniform_stride:
            continue
        stride = _SuspectStride(layout.stride, layout.site, write.reach, [write])
        for scenario in context.scenarios:
            # Ragged and triangular layouts vary on purpose, so here only a race counts.
            if context.races(scenario, [write]).for_some_sizes():
                yield from _variation(context, scenario, stride)


def _strides_given_to_index_functions(context: RuleContext) -> Iterator[_SuspectStride]:
    for call in context.trace.index_calls:
        index = call.index
        if index.stride is not None and index.stride_site is not None and terms.reads_ids(index.stride):
            accesses = context.trace.accesses
            writes = [access for access in accesses if access.writes and access.pointer.thread_index == index]
            yield _SuspectStride(index.stride, index.stride_site, call.reach, writes)


def _variation(context: RuleContext, scenario: Scenario, stride: _SuspectStride) -> Iterator[Finding]:
    grid = context.guesser.several_blocks(scenario)
    block = context.guesser.typical_block(scenario)
    about = [*stride.reach.terms, stride.term, *terms_of(stride.writes)]
    run_trials = partial(context.trials.run, scenario, grid, block, about)
    probe = partial(uniformity.find_difference, reach=stride.reach, term=stride.term)
    source = uniformity.source_of_variation(context.trace, stride.term)
    notes = ((source, "it starts to differ between threads here"), launch_note(scenario))

    if result := find_witness(run_trials(), probe):
        difference = result.witness
        message = _describe(context, scenario, difference, stride.writes)
        report = finding(error_if(result.is_certain), stride.site, message, *notes).explaining(*stride.writes)
        yield report.with_witness(difference.trial, difference.first, difference.second)
    elif terms.reads_memory(stride.term):
        with_data = (evaluation for seed in _SEEDS for evaluation in run_trials([guesses.UNEVEN], seed))
        if find_witness(with_data, probe):
            message = "this stride depends on data that each thread reads for itself; "
            message += "rows overlap unless all threads come to the same value"
            yield warning(stride.site, message, *notes)


def _describe(
    context: RuleContext, scenario: Scenario, difference: DifferenceWitness, writes: list[MemoryAccess]
) -> str:
    first = wording.thread(difference.trial, difference.first)
    second = wording.thread(difference.trial, difference.second)
    message = "this stride differs between threads: "
    message += f"{first} uses {difference.first_value} and {second} uses {difference.second_value}"
    message += wording.guessed_sizes(scenario, difference.trial)
    to_first_buffer = [write for write in writes if write.buffer is writes[0].buffer]
    if race := context.races(scenario, to_first_buffer).for_some_sizes():
        message += f", so there is a {wording.write_write_race(scenario, race)}"
    return message
