from collections.abc import Iterator

from oxide_analyzers.flow import geometry
from oxide_analyzers.model.dialect import SourceDetail
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.base import Finding, RuleContext, error, rule


@rule("launch-block-size", needs=SourceDetail.SKETCH)
def launch_block_size(subject: RuleContext) -> Iterator[Finding]:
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
    for scenario, launch in subject.launched:
        for axis, launched in enumerate(scenario.block):
            found = geometry.misfit(subject.trace, axis, launched) if launched and scenario.grid[axis] != 1 else None
            if launched and found is not None:
                assumed, accesses = found
                message = (
                    f"this launch's block is {launched} along {wording.AXES[axis]}, "
                    f"but `{subject.name}` assumes {assumed}, "
                    f"so elements of `{accesses[0].pointer.buffer.name}` are "
                    f"{'repeated' if launched > assumed else 'skipped'}"
                )
                notes = ((accesses[0].index_site, "the index that assumes it"), subject.kernel_note)
                yield error(launch.config.site, message, *notes).explaining(*subject.trace.accesses)
