import itertools
from collections.abc import Iterator
from functools import partial

from oxide_analyzers.flow import collisions, library, scenarios, terms, witnesses
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.terms import Op
from oxide_analyzers.flow.trace import Access
from oxide_analyzers.flow.values import BufferKind
from oxide_analyzers.model.dialect import SourceDetail
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.base import Finding, RuleContext, error, rule


@rule("launch-shared-size", needs=SourceDetail.SKETCH)
def launch_shared_size(subject: RuleContext) -> Iterator[Finding]:
    """A block indexes past the end of its shared memory.

    `SharedArray` has no bounds check, and dynamic shared memory is as large as the launch says. Use
    a block that fits the array, or pass enough `shared_mem_bytes`.

    ```rust bad
    use cuda_core::*;
    use cuda_device::*;

    #[cuda_module]
    mod kernels {
        use super::*;

        #[kernel]
        pub fn reverse(mut out: DisjointSlice<f32>) {
            static mut TILE: SharedArray<f32, 128> = SharedArray::UNINIT;
            let own = thread::threadIdx_x() as usize;
            unsafe { TILE[own] = own as f32 };
            thread::sync_threads();
            if let Some(cell) = out.get_mut(thread::index_1d()) {
                *cell = unsafe { TILE[own ^ 127] };
            }
        }
    }

    fn run(module: &kernels::LoadedModule, stream: &CudaStream) {
        let mut out = DeviceBuffer::<f32>::zeroed(stream, 1024).unwrap();
        let config = LaunchConfig { grid_dim: (4, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
        unsafe { module.reverse(stream, config, &mut out) }.unwrap();
    }
    ```

    ```rust good
    use cuda_core::*;
    use cuda_device::*;

    #[cuda_module]
    mod kernels {
        use super::*;

        #[kernel]
        pub fn reverse(mut out: DisjointSlice<f32>) {
            static mut TILE: SharedArray<f32, 128> = SharedArray::UNINIT;
            let own = thread::threadIdx_x() as usize;
            unsafe { TILE[own] = own as f32 };
            thread::sync_threads();
            if let Some(cell) = out.get_mut(thread::index_1d()) {
                *cell = unsafe { TILE[own ^ 127] };
            }
        }
    }

    fn run(module: &kernels::LoadedModule, stream: &CudaStream) {
        let mut out = DeviceBuffer::<f32>::zeroed(stream, 1024).unwrap();
        let config = LaunchConfig { grid_dim: (8, 1, 1), block_dim: (128, 1, 1), shared_mem_bytes: 0 };
        unsafe { module.reverse(stream, config, &mut out) }.unwrap();
    }
    ```
    """
    accesses = [
        a for a in subject.trace.accesses if a.pointer.buffer.kind in (BufferKind.SHARED, BufferKind.DYNAMIC_SHARED)
    ]
    for scenario in subject.scenarios if accesses else ():
        if None not in scenario.block:
            yield from itertools.islice((f for access in accesses for f in _outside(subject, scenario, access)), 1)
    # Launches that differ only in their shared memory are one scenario.
    dynamic = [access for access in accesses if access.pointer.buffer.kind is BufferKind.DYNAMIC_SHARED]
    for launch in subject.launches if dynamic else ():
        scenario = scenarios.of_launch(subject.trace, launch)
        if scenario in subject.scenarios and None not in scenario.block:
            yield from itertools.islice((f for access in dynamic for f in _outside(subject, scenario, access)), 1)


def _outside(subject: RuleContext, scenario: Scenario, access: Access) -> Iterator[Finding]:
    bench, buffer, launch = subject.bench, access.pointer.buffer, scenario.launch
    size, start, limit = library.size_of(buffer.element), buffer.width or terms.ZERO, buffer.length
    if buffer.kind is BufferKind.DYNAMIC_SHARED:
        given = launch.config.shared if launch else None
        if size is None or given is None or given.value is None:
            return
        limit = terms.binary(Op.DIV, terms.binary(Op.MAX, given, start) - start, terms.const(size))
    about = [*collisions.access_terms([access]), limit or terms.ZERO]
    if limit is None or not scenario.knows(access.pointer.offset, limit):
        return
    trials = bench.trials(scenario, (1, 1, 1), bench.typical_block(scenario), about)
    found, is_certain = witnesses.search(trials, partial(witnesses.overrun, access=access, limit=limit))
    if found is None or not is_certain:
        return
    thread = wording.thread(found.trial, found.thread)
    if launch is not None and buffer.kind is BufferKind.DYNAMIC_SHARED:
        has = wording.count(launch.config.shared.value or 0, "byte")
        message = (
            f"this launch has {has} of dynamic shared memory, "
            f"but {thread} uses `{buffer.element}` number {found.element}"
        )
    else:
        message = (
            f"with a block of {wording.shape(scenario.block)}, {thread} uses `{buffer.name}[{found.element}]`, "
            f"but `{buffer.name}` has {wording.count(found.limit, 'element')}"
        )
    notes = ((access.index_site, "the index"), (buffer.site, "the shared memory"))
    yield error(launch.config.site if launch else access.index_site, message, *notes).naming(found.trial, found.thread)
