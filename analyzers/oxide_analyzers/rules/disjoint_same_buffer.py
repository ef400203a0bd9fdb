import itertools
from collections.abc import Iterator
from functools import partial

from oxide_analyzers.flow import collisions, scenarios, witnesses
from oxide_analyzers.flow.collisions import Collision
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.values import Buffer, Pointer
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.base import Finding, RuleContext, error, rule


@rule("disjoint-same-buffer")
def disjoint_same_buffer(subject: RuleContext) -> Iterator[Finding]:
    """A launch passes one buffer for two parameters, and threads meet in it.

    The launch macros end their borrows at once, so `slice(b), slice_mut(b)` compiles. That is right
    for a kernel in which each thread reads and writes only its own element, and is not reported
    there. Otherwise use a second buffer.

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
    for launch in subject.launches:
        arguments = launch.arguments or ()
        pairs = (
            zip(subject.trace.parameters, arguments, strict=False)
            if len(arguments) == len(subject.trace.parameters)
            else ()
        )
        passed = [
            (p.buffer, a.value.buffer, a) for p, a in pairs if isinstance(p, Pointer) and isinstance(a.value, Pointer)
        ]
        for (read, one, earlier), (written, other, later) in itertools.permutations(passed, 2):
            if one is other and written in subject.global_writes:
                scenario = scenarios.of_launch(subject.trace, launch)
                if scenario in subject.scenarios and (met := _meeting(subject, scenario, read, written)):
                    message = (
                        f"this buffer is both `{read.name}` and `{written.name}`: "
                        f"{wording.read_and_write(scenario, met)}"
                    )
                    yield error(
                        later.site, message, (earlier.site, "it is also passed here"), (met.other.site, "the write")
                    ).showing(met)


def _meeting(subject: RuleContext, scenario: Scenario, read: Buffer, written: Buffer) -> Collision | None:
    writes = subject.global_writes[written]
    reads = [access for access in subject.trace.accesses if access.pointer.buffer is read]
    probe = partial(collisions.read_collisions, reads=reads, writes=writes)
    _, found = next(witnesses.staged(subject.bench, scenario, [*reads, *writes], reads, probe))
    return next(iter(found.values()), None)
