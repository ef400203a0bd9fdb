from collections.abc import Iterator

from oxide_analyzers.flow import terms, witnesses
from oxide_analyzers.flow.trace import LaunchStyle
from oxide_analyzers.model.dialect import Generation, Meaning, SourceDetail
from oxide_analyzers.rules.base import Finding, RuleContext, error, rule


@rule("launch-cooperative", needs=SourceDetail.SKETCH)
def launch_cooperative(subject: RuleContext) -> Iterator[Finding]:
    """A kernel with a grid barrier is not launched cooperatively.

    `grid::sync` needs all blocks to be resident, and memory that only a cooperative launch sets up.
    Typed launch methods need `#[cooperative_launch]` on the kernel, and `cuda_launch!` needs
    `cooperative: true`.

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
            grid::sync();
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
        #[cooperative_launch]
        pub fn clear(mut out: DisjointSlice<f32>) {
            if let Some(cell) = out.get_mut(thread::index_1d()) {
                *cell = 0.0;
            }
            grid::sync();
        }
    }

    fn run(module: &kernels::LoadedModule, stream: &CudaStream) {
        let mut out = DeviceBuffer::<f32>::zeroed(stream, 1024).unwrap();
        let config = LaunchConfig { grid_dim: (4, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
        unsafe { module.clear(stream, config, &mut out) }.unwrap();
    }
    ```
    """
    barrier = next((call for call in subject.trace.api_calls if call.meaning is Meaning.GRID_BARRIER), None)
    for scenario, launch in subject.launched if barrier else ():
        if barrier is None or not witnesses.is_reached(subject.bench, scenario, barrier.reach):
            continue
        message = f"`{subject.name}` calls `grid::sync`, but this launch is not cooperative"
        note = (barrier.site, "the barrier")
        if launch.style is LaunchStyle.MACRO and launch.cooperative in (None, terms.FALSE):
            yield error(launch.site, f"{message}; pass `cooperative: true`", note)
        elif launch.style is not LaunchStyle.MACRO and Meaning.COOPERATIVE not in subject.kernel.attributes:
            found = error(launch.site, f"{message}; give the kernel `#[cooperative_launch]`", note)
            edits = [subject.added_attribute(subject.kernel.key, "#[cuda_device::cooperative_launch]")]
            yield found.fixed_by("Add `#[cooperative_launch]`", *edits[: subject.generations[0] is Generation.LATEST])
