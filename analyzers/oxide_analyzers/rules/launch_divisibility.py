from collections.abc import Iterator

from oxide_analyzers.flow import geometry
from oxide_analyzers.model.dialect import SourceDetail
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.base import Finding, RuleContext, rule, warning


@rule("launch-divisibility", needs=SourceDetail.SKETCH)
def launch_divisibility(subject: RuleContext) -> Iterator[Finding]:
    """A launch passes a size that the kernel's loop does not divide.

    A loop of `size / 16` steps drops the remainder, unless the kernel deals with it afterwards.
    Pass a multiple, or round the count up and guard the last step.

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
    for size, step in set(geometry.whole_steps(subject.trace)) if subject.launches else ():
        for scenario, launch in subject.launched:
            if (value := scenario.value_of(size)) and value % step and step > 2:
                message = (
                    f"{wording.symbol(size)} is {value} here, but `{subject.name}` takes it in whole steps of {step}, "
                    f"and drops the last {value % step}"
                )
                yield warning(subject.argument_site(launch, size), message, subject.kernel_note)
