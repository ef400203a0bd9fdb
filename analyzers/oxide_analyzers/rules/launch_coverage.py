import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from oxide_analyzers.flow import collisions, layouts, terms, uniformity, witnesses
from oxide_analyzers.flow.collisions import Outcome
from oxide_analyzers.flow.evaluation import Evaluation, Trial
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.trace import Access, Launch
from oxide_analyzers.model.dialect import SourceDetail
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.base import Finding, RuleContext, error, rule, warning

_PLENTY = terms.const(2**62)


@rule("launch-coverage", is_symptom=True, needs=SourceDetail.SKETCH)
def launch_coverage(subject: RuleContext) -> Iterator[Finding]:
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
    for buffer, writes in subject.global_writes.items():
        write, layout = writes[0], subject.layouts.get(writes[0])
        positions = (layout.column, layout.row) if layout else (write.pointer.offset,)
        axes = [axis for position in positions if (axis := layouts.axis_of(position)) is not None]
        is_one_each = len(axes) == len(positions) and len({other.pointer.offset for other in writes}) == 1
        is_one_each &= layout is None or not uniformity.reads_ids(layout.stride)
        length = buffer.length or (_PLENTY if all(_is_bounded(write, one) for one in positions) else None)
        if is_one_each and length is not None and subject.explained.isdisjoint(writes):
            for scenario, launch in subject.launched:
                fits = scenario.flattened(set(range(3)) - set(axes)) == scenario  # else it is launch-rank's
                if fits and None not in scenario.block and scenario.knows(length, *collisions.access_terms([write])):
                    yield from itertools.islice(_short(subject, scenario, launch, write, length, axes), 1)


def _is_bounded(write: Access, position: Term) -> bool:
    """A raw pointer has no length, so the kernel's own test has to say how many elements are meant."""
    guard = write.reach.guard
    tests = guard.inputs if guard.op is Op.ALL else (guard,)
    return any(terms.less(position, one) in tests for one in terms.subterms(guard) if one.op in terms.SYMBOLS)


def _short(
    subject: RuleContext, scenario: Scenario, launch: Launch, write: Access, length: Term, axes: list[int]
) -> Iterator[Finding]:
    bench, about = subject.bench, [*collisions.access_terms([write]), length]
    block = bench.typical_block(scenario)
    inside = terms.less(write.pointer.offset, length)
    if layout := subject.layouts.get(write):  # past the end of a row are the elements of the next
        inside = terms.both(inside, terms.less(layout.column, layout.stride))
    for axis in axes:
        probe = partial(_left_out, write=write, inside=inside, axis=axis)
        found, is_certain = witnesses.search(bench.trials(scenario, None, block, about), probe)
        if found is None:
            continue
        (trial, element), division = found, launch.config.divisions[axis]
        name, threads = write.pointer.buffer.name, trial.grid[axis] * block[axis]
        message = f"this launch has {threads} threads along {wording.AXES[axis]}, so none writes `{name}[{element}]`"
        rounds_down = division is not None and not _is_rounded_up(division.left, division.right)
        message += ": the division rounds down" * rounds_down + wording.assumed(scenario, trial, lengths=True)
        has_count = any(term.op is Op.PARAMETER for term in terms.subterms(write.reach.guard)) or len(axes) > 1
        report = error if is_certain and (rounds_down or has_count) else warning
        made = report(launch.config.site, message, (write.index_site, "each thread writes one element"))
        if division is not None and rounds_down and subject.node(division.site) is not None:
            size, each = (subject.program.text(site) for site in (division.left_site, division.right_site))
            made = made.fixed_by("Round the grid up", (division.site, f"({size} + {each} - 1) / {each}"))
        yield made


def _is_rounded_up(size: Term, each: Term) -> bool:
    """Whether `size / each` is `(n + each - 1) / each`, or loses nothing."""
    if size.value is not None and each.value:
        return size.value % each.value in (0, each.value - 1)
    return len(terms.monomials(size - each + 1)) < len(terms.monomials(size))


def _left_out(lanes: Evaluation, write: Access, inside: Term, axis: int) -> Outcome[int, tuple[Trial, int]]:
    """The first element that one more block along an axis would write."""
    x, y, z = (extent + (index == axis) for index, extent in enumerate(lanes.trial.grid))
    larger = Evaluation(replace(lanes.trial, grid=(x, y, z)))
    for inner, active in larger.visits(write.reach):
        elements = inner.array(write.pointer.offset)
        added = active & (inner.array(terms.BLOCK[axis]) == lanes.trial.grid[axis]) & (inner.array(inside) == 1)
        return {axis: (lanes.trial, int(elements[added].min())) if added.any() else None}
    return {}
