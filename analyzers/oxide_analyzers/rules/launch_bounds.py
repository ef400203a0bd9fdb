from collections.abc import Iterator

from oxide_analyzers.model.dialect import Meaning, SourceDetail
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.findings import Finding, error
from oxide_analyzers.rules.rule import rule


@rule("launch-bounds", needs=SourceDetail.ATTRIBUTES)
def launch_bounds(context: RuleContext) -> Iterator[Finding]:
    """A launch has more threads in a block than the kernel's `#[launch_bounds]` allows.

    The driver refuses it. Use a smaller block, or raise the bound.

    ```rust bad
    use cuda_core::*;
    use cuda_device::*;

    #[cuda_module]
    mod kernels {
        use super::*;

        #[kernel]
        #[launch_bounds(128)]
        pub fn clear(mut out: DisjointSlice<f32>) {
            if let Some(cell) = out.get_mut(thread::index_1d()) {
                *cell = 0.0;
            }
        }
    }

    fn run(module: &kernels::LoadedModule, stream: &CudaStream) {
        let mut out = DeviceBuffer::<f32>::zeroed(stream, 1024).unwrap();
        let config = LaunchConfig { grid_dim: (4, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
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
        #[launch_bounds(128)]
        pub fn clear(mut out: DisjointSlice<f32>) {
            if let Some(cell) = out.get_mut(thread::index_1d()) {
                *cell = 0.0;
            }
        }
    }

    fn run(module: &kernels::LoadedModule, stream: &CudaStream) {
        let mut out = DeviceBuffer::<f32>::zeroed(stream, 1024).unwrap();
        let config = LaunchConfig { grid_dim: (8, 1, 1), block_dim: (128, 1, 1), shared_mem_bytes: 0 };
        unsafe { module.clear(stream, config, &mut out) }.unwrap();
    }
    ```
    """
    max_threads = context.trace.contract.max_threads
    if not max_threads:
        return
    for launch in context.launches:
        threads = launch.config.least_block_threads
        if threads > max_threads:
            message = f"this launch has {threads} threads in a block, but `{context.name}` allows at most {max_threads}"
            yield error(launch.config.site, message, (context.attribute_site(Meaning.BOUNDS), "the bound"))
