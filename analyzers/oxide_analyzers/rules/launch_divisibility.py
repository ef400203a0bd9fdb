from collections.abc import Iterator

from oxide_analyzers.flow import geometry
from oxide_analyzers.model.dialect import SourceDetail
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.findings import Finding, warning
from oxide_analyzers.rules.rule import rule

# A loop over pairs, as in a reversal, leaves the middle element out on purpose.
_LEAST_SUSPECT_STEP = 3


@rule("launch-divisibility", needs=SourceDetail.SKETCH)
def launch_divisibility(context: RuleContext) -> Iterator[Finding]:
    """A launch passes a size that the kernel's loop does not divide.

    A loop of `size / 16` iterations drops the remainder, unless the kernel deals with it afterwards.
    Pass a multiple, or round the count up and guard the last iteration.

    ```rust bad
    use cuda_core::*;
    use cuda_device::*;

    #[cuda_module]
    mod kernels {
        use super::*;

        #[kernel]
        pub fn sum(size: u32, mut out: DisjointSlice<f32>) {
            if let Some(cell) = out.get_mut(thread::index_1d()) {
                for tile in 0..size / 16 {
                    *cell += tile as f32;
                }
            }
        }
    }

    fn run(module: &kernels::LoadedModule, stream: &CudaStream) {
        let mut out = DeviceBuffer::<f32>::zeroed(stream, 1024).unwrap();
        let config = LaunchConfig { grid_dim: (4, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
        unsafe { module.sum(stream, config, 100, &mut out) }.unwrap();
    }
    ```

    ```rust good
    use cuda_core::*;
    use cuda_device::*;

    #[cuda_module]
    mod kernels {
        use super::*;

        #[kernel]
        pub fn sum(size: u32, mut out: DisjointSlice<f32>) {
            if let Some(cell) = out.get_mut(thread::index_1d()) {
                for tile in 0..size / 16 {
                    *cell += tile as f32;
                }
            }
        }
    }

    fn run(module: &kernels::LoadedModule, stream: &CudaStream) {
        let mut out = DeviceBuffer::<f32>::zeroed(stream, 1024).unwrap();
        let config = LaunchConfig { grid_dim: (4, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
        unsafe { module.sum(stream, config, 96, &mut out) }.unwrap();
    }
    ```
    """
    if not context.launches:
        return
    for size, step in dict.fromkeys(geometry.whole_steps(context.trace)):
        if step < _LEAST_SUSPECT_STEP:
            continue
        for scenario, launch in context.launched_scenarios():
            value = scenario.value_of(size)
            if value is not None and value % step != 0:
                message = f"{wording.symbol(size)} is {value} here, but `{context.name}` takes {step} of it "
                message += f"in each iteration, and drops the last {value % step}"
                yield warning(context.argument_site(launch, size), message, context.kernel_note)
