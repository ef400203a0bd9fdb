from collections.abc import Iterator
from functools import partial

from oxide_analyzers.flow import collisions, terms, witnesses
from oxide_analyzers.flow.collisions import Collision
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.trace import Access, Launch
from oxide_analyzers.flow.values import Via
from oxide_analyzers.model.dialect import Generation, Meaning, SourceDetail
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.base import Finding, RuleContext, error, rule, warning

_RANKS = {Meaning.INDEX_1D: 1, Meaning.INDEX_WARP: 1, Meaning.INDEX_2D: 2, Meaning.INDEX_2D_RUNTIME: 2}


@rule("launch-rank", needs=SourceDetail.SKETCH)
def launch_rank(subject: RuleContext) -> Iterator[Finding]:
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
    for scenario in subject.scenarios:
        if scenario.launch is None:
            continue
        spanned = [axis for axis in (1, 2) if (scenario.grid[axis] or 1) * (scenario.block[axis] or 1) > 1]
        if any(axis >= (subject.trace.contract.domain or 3) for axis in spanned):
            continue  # launch-contract says it better
        if spanned:
            yield from _too_many(subject, scenario, scenario.launch, spanned)
        if scenario.grid[1] == scenario.block[1] == 1:
            yield from _too_few(subject, scenario, scenario.launch)


def _too_many(subject: RuleContext, scenario: Scenario, launch: Launch, spanned: list[int]) -> Iterator[Finding]:
    narrow = [made for made in subject.trace.indices if _RANKS.get(made.index.made_by, 3) <= spanned[-1]]
    race = _race(subject, scenario, spanned)
    checks_rank = subject.generations[0] is Generation.LATEST and subject.trace.contract.domain is None
    this = f"this launch is {spanned[-1] + 1}-D ({wording.geometry(scenario)})"
    reached = (
        next((made for made in narrow if witnesses.is_reached(subject.bench, scenario, made.reach)), None)
        if checks_rank
        else None
    )
    if reached and (race or len(subject.generations) == 1):
        call = subject.text(reached.index.site)
        message = f"{this}, but `{subject.name}` uses `{call}`, which is then invalid: its writes silently vanish"
        if len(subject.generations) > 1:
            message += " (in cuda-oxide v0.2.1 and earlier, they race)"
        yield error(launch.config.site, message, (reached.index.site, "the index"), subject.kernel_note)
    elif race:
        axis = next(a for a in reversed(spanned) if not _reads(race.other, a))
        message = f"{this}, but `{subject.name}` ignores the {wording.AXES[axis]} axis: "
        note = (race.other.index_site, "the index")
        yield error(
            launch.config.site, message + wording.both_write(scenario, race), note, subject.kernel_note
        ).showing(race)


def _reads(write: Access, axis: int) -> bool:
    return collisions.depends_on(write, terms.THREAD[axis], terms.BLOCK[axis])


def _race(subject: RuleContext, scenario: Scenario, spanned: list[int]) -> Collision | None:
    """A collision that the same launch without the ignored axes does not have."""
    for writes in subject.global_writes.values():
        for write in writes:
            candidates = spanned if write.pointer.via is Via.CHECKED else subject.bench.unread_axes
            ignored = [axis for axis in spanned if axis in candidates and not _reads(write, axis)]
            found = _collision(subject, scenario, write) if ignored else None
            if found and not _collision(subject, scenario.flattened(ignored), write):
                return found
    return None


def _collision(subject: RuleContext, scenario: Scenario, write: Access) -> Collision | None:
    bench = subject.bench
    grid, block = bench.one_block(scenario), bench.smallest_block(scenario)
    trials = bench.trials(scenario, grid, block, collisions.access_terms([write]))
    return collisions.in_every(trials, [write], partial(collisions.write_collisions, writes=[write])).get(write)


def _too_few(subject: RuleContext, scenario: Scenario, launch: Launch) -> Iterator[Finding]:
    for writes in subject.global_writes.values():
        layout, buffer = subject.layouts.get(writes[0]), writes[0].pointer.buffer
        if layout is None or len({write.pointer.offset for write in writes}) > 1 or not layout.is_plain(row_axis=1):
            continue
        index = writes[0].pointer.index
        used = f"`{subject.text(index.site)}`" if index else "the y axis for its rows"
        length, stride = (t and (t.value or scenario.value_of(t)) for t in (buffer.length, layout.stride))
        given = dict(scenario.given)
        if buffer.length in given and given[buffer.length] is given.get(layout.stride):
            continue
        message = (
            f"this launch is 1-D ({wording.geometry(scenario)}), but `{subject.name}` uses "
            f"{used}, so only row 0 of `{buffer.name}` is written"
        )
        notes = ((index.site if index else writes[0].index_site, "the 2-D index"), subject.kernel_note)
        if not _writes_row(subject, scenario, writes[0]):
            continue
        if not length or not stride:
            yield warning(launch.config.site, f"{message}; that is right only if it has one row", *notes).explaining(
                *writes
            )
        elif length >= 2 * stride:
            yield error(launch.config.site, f"{message}, of {length // stride} rows", *notes).explaining(*writes)


def _writes_row(subject: RuleContext, scenario: Scenario, write: Access) -> bool:
    """Whether a second row of threads would write, or at least might."""
    bench, about = subject.bench, collisions.terms_of(write.reach)
    x, _, z = bench.one_block(scenario)
    trials = bench.trials(scenario, (x, 2, z), bench.typical_block(scenario), about)
    return any(((lanes.reached(write.reach.guard) != 0) & (lanes.array(terms.BLOCK[1]) == 1)).any() for lanes in trials)
