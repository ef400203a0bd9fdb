from collections.abc import Iterator

from oxide_analyzers.flow import terms, uniformity, witnesses
from oxide_analyzers.flow.collisions import Outcome
from oxide_analyzers.flow.evaluation import Evaluation
from oxide_analyzers.flow.layouts import Layout
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.terms import Term
from oxide_analyzers.flow.trace import Launch
from oxide_analyzers.rules.base import Finding, RuleContext, error, rule, warning


@rule("stride-buffer")
def stride_buffer(subject: RuleContext) -> Iterator[Finding]:
    """A launch passes a row width that does not divide its buffer.

    The kernel takes the buffer for whole rows of that width. A wrong width causes no race: the
    writes just land in the wrong places, or are dropped. Pass the width that the buffer was
    allocated with.

    ```rust bad
    use cuda_core::*;
    use cuda_device::*;
    use cuda_host::RowWidth;

    #[cuda_module]
    mod kernels {
        use super::*;

        #[kernel]
        pub fn fill(mut out: DisjointSlice<f32, Runtime2DIndex>) {
            if let Some(cell) = thread::index_2d_runtime(&out).and_then(|index| out.get_mut(index)) {
                *cell = 1.0;
            }
        }
    }

    fn run(module: &kernels::LoadedModule, stream: &CudaStream) {
        let mut out = DeviceBuffer::<f32>::zeroed(stream, 64 * 40).unwrap();
        let config = LaunchConfig { grid_dim: (4, 3, 1), block_dim: (16, 16, 1), shared_mem_bytes: 0 };
        unsafe { module.fill(stream, config, RowWidth::new(&mut out, 60)) }.unwrap();
    }
    ```

    ```rust good
    use cuda_core::*;
    use cuda_device::*;
    use cuda_host::RowWidth;

    #[cuda_module]
    mod kernels {
        use super::*;

        #[kernel]
        pub fn fill(mut out: DisjointSlice<f32, Runtime2DIndex>) {
            if let Some(cell) = thread::index_2d_runtime(&out).and_then(|index| out.get_mut(index)) {
                *cell = 1.0;
            }
        }
    }

    fn run(module: &kernels::LoadedModule, stream: &CudaStream) {
        let mut out = DeviceBuffer::<f32>::zeroed(stream, 64 * 40).unwrap();
        let config = LaunchConfig { grid_dim: (4, 3, 1), block_dim: (16, 16, 1), shared_mem_bytes: 0 };
        unsafe { module.fill(stream, config, RowWidth::new(&mut out, 64)) }.unwrap();
    }
    ```
    """
    for write, layout in subject.layouts.items():
        buffer = write.pointer.buffer
        # With a pitch of its own, the last row need not be whole.
        is_packed = terms.less(layout.column, layout.stride) in terms.conjuncts(write.reach.guard)
        if buffer.length is None or not (is_packed and layout.is_plain()) or uniformity.reads_ids(layout.stride):
            continue
        for scenario, launch in subject.launched:
            if scenario.knows(buffer.length, layout.stride):
                yield from _uneven(subject, scenario, launch, layout, buffer.length)


def _uneven(
    subject: RuleContext, scenario: Scenario, launch: Launch, layout: Layout, length: Term
) -> Iterator[Finding]:
    def probe(lanes: Evaluation) -> Outcome[Term, tuple[int, int]]:
        stride, count = float(lanes.value(layout.stride)), float(lanes.value(length))
        return (
            {length: (int(stride), int(count)) if count % stride else None} if 0 < stride < 2**32 and count > 0 else {}
        )

    trials = subject.bench.trials(scenario, (1, 1, 1), (1, 1, 1), [layout.stride, length], rule_out=False)
    found, is_certain = witnesses.search(trials, probe)
    if found is not None and is_certain:
        (stride, count), name = found, layout.access.pointer.buffer.name
        message = f"`{name}` has {count} elements, which is not a whole number of rows of {stride}"
        site = subject.argument_site(launch, layout.stride, length)
        yield (error if stride > count else warning)(site, message, (layout.site, "the stride"), subject.kernel_note)
