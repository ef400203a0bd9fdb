import itertools
import re
from collections.abc import Iterator

from oxide_analyzers.flow import collisions, uniformity, witnesses
from oxide_analyzers.flow.collisions import Outcome
from oxide_analyzers.flow.evaluation import Evaluation, Trial
from oxide_analyzers.flow.layouts import Layout
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.terms import Term
from oxide_analyzers.model.program import Site
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.base import Finding, RuleContext, error, launch_note, rule, warning
from oxide_analyzers.syntax import nodes


@rule("stride-mismatch")
def stride_mismatch(subject: RuleContext) -> Iterator[Finding]:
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
        layouts = (subject.layouts[write] for write in writes if write in subject.layouts)
        distinct: dict[Term, Layout] = {}
        for layout in layouts:
            if not uniformity.reads_ids(layout.stride):
                distinct.setdefault(layout.stride, layout)
        for first, second in itertools.combinations(distinct.values(), 2):
            is_one_matrix = first.row is second.row and first.column is second.column
            if is_one_matrix and first.access.grid_epoch == second.access.grid_epoch:
                for scenario in subject.scenarios:
                    yield from _mismatched(subject, scenario, first, second)


def _mismatched(subject: RuleContext, scenario: Scenario, first: Layout, second: Layout) -> Iterator[Finding]:
    bench, writes = subject.bench, [first.access, second.access]
    grid, block = bench.several_blocks(scenario), bench.typical_block(scenario)

    def probe(lanes: Evaluation) -> Outcome[Layout, tuple[Trial, int, int]]:
        a, b = (witnesses.value_at(lanes, layout.access.reach, layout.stride) for layout in (first, second))
        return {} if a is None or b is None else {second: None if a == b else (lanes.trial, a, b)}

    witness, is_certain = witnesses.search(bench.trials(scenario, grid, block, collisions.access_terms(writes)), probe)
    if witness is None:
        return
    name, (trial, a, b) = first.access.pointer.buffer.name, witness
    collision = witnesses.collision(bench, scenario, writes) if is_certain else None
    if is_certain:
        message = f"`{name}` is written with stride {b} here and {a} before{wording.assumed(scenario, trial)}"
        if collision:
            message += f"; {wording.both_write(scenario, collision)}"
    else:
        these = f"`{subject.text(second.site)}` here and `{subject.text(first.site)}` before"
        message = f"`{name}` is written with stride {these}; they must be equal"
    notes = ((first.site, "the other stride"), launch_note(scenario))
    found = (error if is_certain else warning)(second.site, message, *notes).explaining(*writes).showing(collision)
    yield found.fixed_by("Use the first stride for both", *_same_stride(subject, first, second))


def _same_stride(subject: RuleContext, first: Layout, second: Layout) -> list[tuple[Site, str]]:
    """Only a literal, or a name that is bound once and so means the same in both places, is copied."""
    kept, replaced = subject.node(first.site), subject.node(second.site)
    if kept is None or replaced is None or {first.site.anchor, second.site.anchor} != {subject.kernel.key}:
        return []
    text, index = nodes.text(kept), second.access.pointer.index
    if (
        index is None
        or index.stride_site != second.site
        or replaced.parent is None
        or replaced.parent.type != "arguments"
    ):
        return []
    bindings = re.findall(rf"\b(?:let|mut|for)\s+{re.escape(text)}\b", subject.kernel.item.text.decode())
    is_parameter = text in subject.kernel.parameter_names and not bindings
    is_usize = first.access.pointer.index is not None
    return [(second.site, text)] if is_usize and (kept.type == "integer_literal" or is_parameter) else []
