from collections.abc import Iterator

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.trace import ApiCall, Launch, LaunchStyle
from oxide_analyzers.model.dialect import Generation, Meaning, SourceDetail
from oxide_analyzers.rules.context import RuleContext, add_attribute
from oxide_analyzers.rules.findings import Finding, error
from oxide_analyzers.rules.rule import rule


@rule("launch-cooperative", needs=SourceDetail.SKETCH)
def launch_cooperative(context: RuleContext) -> Iterator[Finding]:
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
    barriers = context.trace.calls_meaning(Meaning.GRID_BARRIER)
    if not barriers:
        return
    for scenario, launch in context.launched_scenarios():
        if not _is_cooperative(context, launch) and context.trials.is_reached(scenario, barriers[0].reach):
            yield _report(context, launch, barriers[0])


def _is_cooperative(context: RuleContext, launch: Launch) -> bool:
    """Or may be, for all that we know."""
    if launch.style is LaunchStyle.MACRO:
        return launch.cooperative is not None and launch.cooperative is not terms.FALSE
    return Meaning.COOPERATIVE in context.kernel.attributes


def _report(context: RuleContext, launch: Launch, barrier: ApiCall) -> Finding:
    message = f"`{context.name}` calls `grid::sync`, but this launch is not cooperative"
    note = (barrier.site, "the barrier")
    if launch.style is LaunchStyle.MACRO:
        return error(launch.site, f"{message}; pass `cooperative: true`", note)
    report = error(launch.site, f"{message}; give the kernel `#[cooperative_launch]`", note)
    if context.generations[0] is not Generation.LATEST:  # the earlier ones lack the attribute
        return report
    edit = add_attribute(context.kernel.item, "#[cuda_device::cooperative_launch]")
    return report.with_fix("Add `#[cooperative_launch]`", [edit])
