from collections.abc import Iterator

from oxide_analyzers.flow import geometry
from oxide_analyzers.flow.geometry import BlockMismatch
from oxide_analyzers.flow.trace import Launch
from oxide_analyzers.model.dialect import SourceDetail
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.findings import Finding, error
from oxide_analyzers.rules.rule import rule


@rule("launch-block-size", needs=SourceDetail.SKETCH)
def launch_block_size(context: RuleContext) -> Iterator[Finding]:
    """A launch has another block size than the kernel's body assumes.

    `blockIdx_x() * 16 + threadIdx_x()` numbers the threads only in blocks of 16. A larger block
    repeats positions, and a smaller one skips them. Launch with that size, or use `blockDim_x()`.

    ```rust bad
    use cuda_core::*;
    use cuda_device::*;

    #[cuda_module]
    mod kernels {
        use super::*;

        #[kernel]
        pub fn clear(mut out: DisjointSlice<f32>) {
            let i = (thread::blockIdx_x() * 128 + thread::threadIdx_x()) as usize;
            if i < out.len() {
                unsafe { *out.get_unchecked_mut(i) = 0.0 };
            }
        }
    }

    fn run(module: &kernels::LoadedModule, stream: &CudaStream) {
        let mut out = DeviceBuffer::<f32>::zeroed(stream, 1024).unwrap();
        let config = LaunchConfig { grid_dim: (8, 1, 1), block_dim: (64, 1, 1), shared_mem_bytes: 0 };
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
            let i = (thread::blockIdx_x() * 128 + thread::threadIdx_x()) as usize;
            if i < out.len() {
                unsafe { *out.get_unchecked_mut(i) = 0.0 };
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
    for scenario, launch in context.launched_scenarios():
        for axis, extent in enumerate(scenario.block):
            # In a grid of one block, `blockIdx` is 0 and its factor does not matter.
            if extent is None or scenario.grid[axis] == 1:
                continue
            if mismatch := geometry.block_mismatch(context.trace, axis, extent):
                yield _report(context, launch, axis, extent, mismatch)


def _report(context: RuleContext, launch: Launch, axis: int, extent: int, mismatch: BlockMismatch) -> Finding:
    consequence = "repeated" if extent > mismatch.assumed_extent else "skipped"
    message = f"this launch's block is {extent} along {wording.AXES[axis]}, "
    message += f"but `{context.name}` assumes {mismatch.assumed_extent}, "
    message += f"so elements of `{mismatch.access.buffer.name}` are {consequence}"
    notes = ((mismatch.access.index_site, "the index that assumes it"), context.kernel_note)
    return error(launch.config.site, message, *notes).explaining(*context.trace.accesses)
