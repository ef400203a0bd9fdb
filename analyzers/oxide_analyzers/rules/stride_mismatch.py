import itertools
import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from oxide_analyzers.flow.evaluation import Evaluation, Trial
from oxide_analyzers.flow.layouts import Layout
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.search import NoWitness, find_witness
from oxide_analyzers.flow.terms import Term
from oxide_analyzers.flow.trace import MemoryAccess, terms_of
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.findings import Finding, SiteEdit, error_if, finding, launch_note
from oxide_analyzers.rules.rule import rule
from oxide_analyzers.syntax import nodes


class _TwoStrides(NamedTuple):
    trial: Trial
    first: int
    second: int


@rule("stride-mismatch")
def stride_mismatch(context: RuleContext) -> Iterator[Finding]:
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
    for writes in context.global_writes.values():
        for first, second in itertools.combinations(_layout_of_each_stride(context, writes), 2):
            is_one_matrix = first.row is second.row and first.column is second.column
            if is_one_matrix and first.access.grid_epoch == second.access.grid_epoch:
                for scenario in context.scenarios:
                    yield from _mismatch(context, scenario, first, second)


def _layout_of_each_stride(context: RuleContext, writes: list[MemoryAccess]) -> list[Layout]:
    """The first of each. A stride that differs between threads is for stride-varies."""
    by_stride: dict[Term, Layout] = {}
    for write in writes:
        layout = context.layouts.get(write)
        if layout is not None and layout.has_uniform_stride:
            by_stride.setdefault(layout.stride, layout)
    return list(by_stride.values())


def _mismatch(context: RuleContext, scenario: Scenario, first: Layout, second: Layout) -> Iterator[Finding]:
    writes = [first.access, second.access]
    grid = context.guesser.several_blocks(scenario)
    block = context.guesser.typical_block(scenario)
    evaluations = context.trials.run(scenario, grid, block, terms_of(writes))
    result = find_witness(evaluations, partial(_find_two_strides, first=first, second=second))
    if result is None:
        return

    race = None
    message = f"`{first.access.buffer.name}` is written with stride "
    if result.is_certain:
        strides = result.witness
        message += f"{strides.second} here and {strides.first} before{wording.guessed_sizes(scenario, strides.trial)}"
        if race := context.races(scenario, writes).for_some_sizes():
            message += f", so there is a {wording.write_write_race(scenario, race)}"
    else:
        message += f"{context.quote(second.site)} here and {context.quote(first.site)} before; they must be equal"
    notes = ((first.site, "the other stride"), launch_note(scenario))
    report = finding(error_if(result.is_certain), second.site, message, *notes).explaining(*writes).with_race(race)
    yield report.with_fix("Use the first stride for both", _edits_to_first_stride(context, first, second))


def _find_two_strides(evaluation: Evaluation, first: Layout, second: Layout) -> _TwoStrides | NoWitness:
    first_stride = evaluation.value_at(first.access.reach, first.stride)
    second_stride = evaluation.value_at(second.access.reach, second.stride)
    if first_stride is None or second_stride is None:
        return NoWitness.NOT_REACHED
    if first_stride == second_stride:
        return NoWitness.NO_FAULT
    return _TwoStrides(evaluation.trial, first_stride, second_stride)


def _edits_to_first_stride(context: RuleContext, first: Layout, second: Layout) -> list[SiteEdit]:
    """Only where both are given to index functions in the kernel itself, so that they have one type and one scope."""
    if first.is_hand_made or second.is_hand_made or {first.site.anchor, second.site.anchor} != {context.kernel.key}:
        return []
    kept = context.syntax_at(first.site)
    if kept is None or not _is_stride_argument(context, second):
        return []
    text = nodes.text(kept)
    means_the_same_there = kept.type == "integer_literal" or _is_unshadowed_parameter(context.kernel, text)
    return [(second.site, text)] if means_the_same_there else []


def _is_stride_argument(context: RuleContext, layout: Layout) -> bool:
    """Whether a layout's site is an argument in brackets that gives the stride: no const generic, and no whole call."""
    index = layout.access.pointer.thread_index
    node = context.syntax_at(layout.site)
    if index is None or index.stride_site is None or node is None:
        return False
    return node.parent is not None and node.parent.type == "arguments"


def _is_unshadowed_parameter(kernel: Kernel, name: str) -> bool:
    if name not in kernel.parameter_names:
        return False
    return not re.search(rf"\b(?:let|mut|for)\s+{re.escape(name)}\b", kernel.item.text.decode())
