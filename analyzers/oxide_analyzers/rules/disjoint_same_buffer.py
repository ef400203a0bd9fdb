from collections.abc import Iterator
from typing import NamedTuple

from oxide_analyzers.flow import scenarios
from oxide_analyzers.flow.trace import Launch
from oxide_analyzers.flow.values import Buffer
from oxide_analyzers.model.program import Site
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.findings import Finding, error
from oxide_analyzers.rules.rule import rule


class _PassedBuffer(NamedTuple):
    in_kernel: Buffer
    site: Site


@rule("disjoint-same-buffer")
def disjoint_same_buffer(context: RuleContext) -> Iterator[Finding]:
    """A launch passes one buffer for two parameters, and threads race in it.

    The launch macros end their borrows at once, so `slice(b), slice_mut(b)` compiles, and so does one raw
    pointer that is passed twice. That is right for a kernel in which each thread reads and writes only its own
    element, and is not reported there. Otherwise use a second buffer.

    ```rust bad
    use cuda_core::*;
    use cuda_device::*;
    use cuda_host::cuda_launch;

    #[cuda_module]
    mod kernels {
        use super::*;

        #[kernel]
        pub fn shift(input: &[f32], mut out: DisjointSlice<f32>) {
            let index = thread::index_1d();
            let next = input.get(index.get() + 1).copied().unwrap_or(0.0);
            if let Some(cell) = out.get_mut(index) {
                *cell = next;
            }
        }
    }

    fn run(module: &kernels::LoadedModule, stream: &CudaStream) {
        let mut out = DeviceBuffer::<f32>::zeroed(stream, 1024).unwrap();
        let config = LaunchConfig { grid_dim: (4, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
        unsafe {
            cuda_launch! {
                kernel: kernels::shift, stream: stream, module: module, config: config,
                args: [slice(out), slice_mut(out)]
            }
        }.unwrap();
    }
    ```

    ```rust good
    use cuda_core::*;
    use cuda_device::*;
    use cuda_host::cuda_launch;

    #[cuda_module]
    mod kernels {
        use super::*;

        #[kernel]
        pub fn shift(input: &[f32], mut out: DisjointSlice<f32>) {
            let index = thread::index_1d();
            let next = input.get(index.get() + 1).copied().unwrap_or(0.0);
            if let Some(cell) = out.get_mut(index) {
                *cell = next;
            }
        }
    }

    fn run(module: &kernels::LoadedModule, stream: &CudaStream) {
        let mut out = DeviceBuffer::<f32>::zeroed(stream, 1024).unwrap();
        let config = LaunchConfig { grid_dim: (4, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
        let input = DeviceBuffer::<f32>::zeroed(stream, 1024).unwrap();
        unsafe {
            cuda_launch! {
                kernel: kernels::shift, stream: stream, module: module, config: config,
                args: [slice(input), slice_mut(out)]
            }
        }.unwrap();
    }
    ```
    """
    for launch in context.launches:
        for alias in context.trace.aliased_parameters(launch):
            if not alias.is_same_range or alias.first.element != alias.second.element:
                continue  # equal indices are not one address
            first = _PassedBuffer(alias.first, alias.first_site)
            second = _PassedBuffer(alias.second, alias.second_site)
            for read, written in ((first, second), (second, first)):
                if written.in_kernel in context.global_writes:
                    yield from _race_through_alias(context, launch, read, written)


def _race_through_alias(
    context: RuleContext, launch: Launch, read: _PassedBuffer, written: _PassedBuffer
) -> Iterator[Finding]:
    scenario = scenarios.of_launch(context.trace, launch)
    if scenario not in context.scenarios:  # it cannot run
        return
    writes = context.global_writes[written.in_kernel]
    other_accesses = [access for access in context.trace.accesses if access.buffer is read.in_kernel]
    races = context.races(scenario, writes, other_accesses).in_smallest_grid()
    if race := next(iter(races.values()), None):
        message = f"this buffer is both `{read.in_kernel.name}` and `{written.in_kernel.name}`, so there is a "
        message += wording.read_write_race(scenario, race)
        notes = ((read.site, "it is also passed here"), (race.first_access.site, "the write"))
        yield error(written.site, message, *notes).with_race(race)
