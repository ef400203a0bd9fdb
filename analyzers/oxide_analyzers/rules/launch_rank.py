from collections.abc import Iterator

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.layouts import Layout
from oxide_analyzers.flow.races import RaceWitness
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.terms import Term
from oxide_analyzers.flow.trace import Launch, MemoryAccess
from oxide_analyzers.flow.values import Addressing, ThreadIndex
from oxide_analyzers.model.dialect import Generation, Meaning, SourceDetail
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.findings import Finding, error, warning
from oxide_analyzers.rules.rule import rule

_RANK_OF_INDEX = {Meaning.INDEX_1D: 1, Meaning.INDEX_WARP: 1, Meaning.INDEX_2D: 2, Meaning.INDEX_2D_RUNTIME: 2}


@rule("launch-rank", needs=SourceDetail.SKETCH)
def launch_rank(context: RuleContext) -> Iterator[Finding]:
    """A launch has more or fewer dimensions than the kernel's indexing.

    With more, threads that differ only on the extra axis get the same index. In cuda-oxide v0.1
    and v0.2 they race. Later revisions make the index invalid, so every write silently
    vanishes. With fewer, a 2-D index reaches only row 0. Launch with the axes that the kernel
    reads.

    ```rust bad
    use cuda_core::{CudaStream, DeviceBuffer, LaunchConfig};
    use cuda_device::{DisjointSlice, cuda_module, kernel, thread};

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

    fn run(module: &kernels::LoadedModule, stream: &CudaStream, out: &mut DeviceBuffer<f32>) {
        let config = LaunchConfig { grid_dim: (4, 1, 1), block_dim: (16, 16, 1), shared_mem_bytes: 0 };
        unsafe { module.clear(stream, config, out) }.unwrap();
    }
    ```

    ```rust good
    use cuda_core::{CudaStream, DeviceBuffer, LaunchConfig};
    use cuda_device::{DisjointSlice, cuda_module, kernel, thread};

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

    fn run(module: &kernels::LoadedModule, stream: &CudaStream, out: &mut DeviceBuffer<f32>) {
        let config = LaunchConfig { grid_dim: (4, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
        unsafe { module.clear(stream, config, out) }.unwrap();
    }
    ```
    """
    domain = context.trace.contract.domain or 3
    for scenario, launch in context.launched_scenarios():
        extra_axes = [axis for axis in (1, 2) if _has_several_threads_along(scenario, axis)]
        if any(axis >= domain for axis in extra_axes):
            continue  # launch-contract says it better
        if extra_axes:
            yield from _too_many_axes(context, scenario, launch, extra_axes)
        if scenario.grid[1] == scenario.block[1] == 1:
            for writes in context.global_writes.values():
                yield from _too_few_axes(context, scenario, launch, writes)


def _has_several_threads_along(scenario: Scenario, axis: int) -> bool:
    return (scenario.grid[axis] or 1) * (scenario.block[axis] or 1) > 1


# More dimensions than the indexing has


def _too_many_axes(
    context: RuleContext, scenario: Scenario, launch: Launch, extra_axes: list[int]
) -> Iterator[Finding]:
    """`extra_axes` are those of y and z that the launch uses."""
    rank = extra_axes[-1] + 1
    race = _race_from_ignored_axes(context, scenario, extra_axes)
    invalid_index = _invalid_index(context, scenario, rank)
    is_generation_certain = len(context.generations) == 1
    message = f"this launch is {rank}-D ({wording.geometry(scenario)}), but `{context.name}` "

    # If the generation is in doubt, the launch has to be wrong in the earlier ones too.
    if invalid_index is not None and (is_generation_certain or race is not None):
        message += f"uses {context.quote(invalid_index.site)}, which is then invalid: its writes silently vanish"
        if not is_generation_certain:
            message += " (in cuda-oxide v0.2.1 and earlier, they race)"
        yield error(launch.config.site, message, (invalid_index.site, "the index"), context.kernel_note)
    elif race is not None:
        write = race.first_access
        ignored_axis = max(axis for axis in extra_axes if not _depends_on_axis(write, axis))
        message += f"ignores the {wording.AXES[ignored_axis]} axis, so there is a "
        message += wording.write_write_race(scenario, race)
        yield error(launch.config.site, message, (write.index_site, "the index"), context.kernel_note).with_race(race)


def _invalid_index(context: RuleContext, scenario: Scenario, rank: int) -> ThreadIndex | None:
    """An index of a lower rank than the launch. The latest generation checks that, unless a contract has done so."""
    if context.generations[0] is not Generation.LATEST or context.trace.contract.domain is not None:
        return None
    for call in context.trace.index_calls:
        if _RANK_OF_INDEX.get(call.index.made_by, 3) < rank and context.trials.is_reached(scenario, call.reach):
            return call.index
    return None


def _race_from_ignored_axes(context: RuleContext, scenario: Scenario, extra_axes: list[int]) -> RaceWitness | None:
    """A race that the same launch without the axes that its write ignores does not have."""
    for writes in context.global_writes.values():
        for write in writes:
            ignored_axes = [axis for axis in extra_axes if _ignores_axis(context, write, axis)]
            if not ignored_axes:
                continue
            race = _race_with_itself(context, scenario, write)
            if race is not None and _race_with_itself(context, scenario.flattened(ignored_axes), write) is None:
                return race
    return None


def _ignores_axis(context: RuleContext, write: MemoryAccess, axis: int) -> bool:
    """An unchecked index that leaves out an axis which the kernel does read is the index's fault, not the launch's."""
    is_launch_to_blame = write.pointer.addressing is Addressing.CHECKED or axis in context.guesser.unread_axes
    return is_launch_to_blame and not _depends_on_axis(write, axis)


def _depends_on_axis(write: MemoryAccess, axis: int) -> bool:
    return any(term.op in terms.IDS and term.axis == axis for term in terms.subterms(write.pointer.offset))


def _race_with_itself(context: RuleContext, scenario: Scenario, write: MemoryAccess) -> RaceWitness | None:
    grid = context.guesser.one_block(scenario)
    block = context.guesser.smallest_block(scenario)
    return context.races(scenario, [write]).for_all_sizes(grid, block).get(write)


# Fewer dimensions than the indexing has


def _too_few_axes(
    context: RuleContext, scenario: Scenario, launch: Launch, writes: list[MemoryAccess]
) -> Iterator[Finding]:
    """The launch has one thread along y. `writes` are all those to one buffer."""
    write = writes[0]
    layout = context.layouts.get(write)
    if layout is None or layout.row_axis != 1 or layout.column_axis is None:
        return
    if any(other.pointer.offset is not write.pointer.offset for other in writes):
        return
    if _is_given_one_row(scenario, layout) or not _second_row_may_write(context, scenario, write):
        return

    index = write.pointer.thread_index
    used = "the y axis for its rows" if index is None else context.quote(index.site)
    message = f"this launch is 1-D ({wording.geometry(scenario)}), but `{context.name}` uses {used}, "
    message += f"so only row 0 of `{write.buffer.name}` is written"
    index_site = write.index_site if index is None else index.site
    notes = ((index_site, "the 2-D index"), context.kernel_note)

    length = _constant(scenario, write.buffer.length)
    stride = _constant(scenario, layout.stride)
    if not length or not stride:
        message += "; that is right only if it has one row"
        yield warning(launch.config.site, message, *notes).explaining(*writes)
    elif length >= 2 * stride:
        yield error(launch.config.site, f"{message}, of {length // stride} rows", *notes).explaining(*writes)


def _constant(scenario: Scenario, term: Term | None) -> int | None:
    """The value of a constant, or of a parameter that the launch passes a constant for."""
    return None if term is None else term.value or scenario.value_of(term)


def _is_given_one_row(scenario: Scenario, layout: Layout) -> bool:
    """Whether the host passes the same expression for the buffer's length and for the stride."""
    length = layout.access.buffer.length
    passed_length = None if length is None else scenario.passed_for(length)
    return passed_length is not None and passed_length is scenario.passed_for(layout.stride)


def _second_row_may_write(context: RuleContext, scenario: Scenario, write: MemoryAccess) -> bool:
    """Whether, with a second block along y, its threads would write, or at least might."""
    x, _, z = context.guesser.one_block(scenario)
    block = context.guesser.typical_block(scenario)
    for evaluation in context.trials.run(scenario, (x, 2, z), block, write.reach.terms):
        may_write = evaluation.reached(write.reach.guard) != 0
        is_in_second_row = evaluation.array(terms.BLOCK[1]) == 1
        if (may_write & is_in_second_row).any():
            return True
    return False
