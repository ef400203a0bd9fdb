from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.evaluation import Evaluation
from oxide_analyzers.flow.layouts import Layout
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.search import NoWitness, find_witness
from oxide_analyzers.flow.terms import Term
from oxide_analyzers.flow.thread_arithmetic import MAX_UNWRAPPED
from oxide_analyzers.flow.trace import Launch
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.findings import Finding, error_if, finding
from oxide_analyzers.rules.rule import rule


class _UnevenRows(NamedTuple):
    stride: int
    length: int


@rule("stride-buffer")
def stride_buffer(context: RuleContext) -> Iterator[Finding]:
    """A launch passes a row width that does not divide its buffer.

    The kernel takes the buffer for whole rows of that width. A wrong width causes no race: the
    writes just land at the wrong addresses, or are dropped. Pass the width that the buffer was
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
    for write, layout in context.layouts.items():
        length = write.buffer.length
        if length is None or layout.column_axis is None or not layout.has_uniform_stride:
            continue
        # If the columns end before the stride does, the rows have a pitch of their own, and the last need not be whole.
        if terms.less(layout.column, layout.stride) not in terms.conjuncts(write.reach.guard):
            continue
        for scenario, launch in context.launched_scenarios():
            if scenario.knows(length, layout.stride):
                yield from _uneven_rows(context, scenario, launch, layout, length)


def _uneven_rows(
    context: RuleContext, scenario: Scenario, launch: Launch, layout: Layout, length: Term
) -> Iterator[Finding]:
    one_thread = (1, 1, 1)
    about = [layout.stride, length]
    evaluations = context.trials.run(scenario, one_thread, one_thread, about, obey_preconditions=False)
    result = find_witness(evaluations, partial(_find_remainder, stride_term=layout.stride, length_term=length))
    if result is None or not result.is_certain:
        return
    rows = result.witness
    name = layout.access.buffer.name
    message = f"`{name}` has {rows.length} elements, which is not a whole number of rows of {rows.stride}"
    site = context.argument_site(launch, layout.stride, length)
    has_no_whole_row = rows.stride > rows.length
    yield finding(error_if(has_no_whole_row), site, message, (layout.site, "the stride"), context.kernel_note)


def _find_remainder(evaluation: Evaluation, stride_term: Term, length_term: Term) -> _UnevenRows | NoWitness:
    stride = float(evaluation.value(stride_term))
    length = float(evaluation.value(length_term))
    are_known = 0 < stride < MAX_UNWRAPPED and length > 0
    if not are_known:
        return NoWitness.NOT_REACHED
    return _UnevenRows(int(stride), int(length)) if length % stride else NoWitness.NO_FAULT
