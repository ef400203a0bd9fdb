from collections.abc import Iterator
from functools import partial

from oxide_analyzers.flow import guesses, scenarios, terms
from oxide_analyzers.flow.overruns import OverrunWitness, find_overrun
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.search import find_witness
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.trace import Launch, MemoryAccess
from oxide_analyzers.flow.values import Buffer, BufferKind
from oxide_analyzers.model import primitives
from oxide_analyzers.model.dialect import SourceDetail
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.findings import Finding, error
from oxide_analyzers.rules.rule import rule


@rule("launch-shared-size", needs=SourceDetail.SKETCH)
def launch_shared_size(context: RuleContext) -> Iterator[Finding]:
    """A block indexes its shared memory out of bounds.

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
    accesses = [access for access in context.trace.accesses if access.buffer.is_shared]
    for scenario in context.scenarios:
        yield from _first_overrun(context, scenario, accesses)

    # Launches that differ only in their shared memory are one scenario, so each is looked at again.
    dynamic_accesses = [access for access in accesses if access.buffer.kind is BufferKind.DYNAMIC_SHARED]
    if not dynamic_accesses:
        return
    for launch in context.launches:
        scenario = scenarios.of_launch(context.trace, launch)
        if scenario in context.scenarios:
            yield from _first_overrun(context, scenario, dynamic_accesses)


def _first_overrun(context: RuleContext, scenario: Scenario, accesses: list[MemoryAccess]) -> Iterator[Finding]:
    if not scenario.has_fixed_block:
        return
    for access in accesses:
        length = _length_of(access.buffer, scenario.launch)
        if length is None or not scenario.knows(access.pointer.offset, length):
            continue
        block = context.guesser.typical_block(scenario)
        evaluations = context.trials.run(scenario, (1, 1, 1), block, [*access.terms, length], guesses.VARIED_OFFSETS)
        result = find_witness(evaluations, partial(find_overrun, access=access, length=length))
        if result is not None and result.is_certain:
            yield _report(scenario, access, result.witness)
            return


def _length_of(buffer: Buffer, launch: Launch | None) -> Term | None:
    """In elements. That of dynamic shared memory is what the launch's bytes leave room for."""
    if buffer.kind is not BufferKind.DYNAMIC_SHARED:
        return buffer.length
    element_size = primitives.size_of(buffer.element)
    if element_size is None or launch is None or launch.config.shared.value is None:
        return None
    start = buffer.byte_offset or terms.ZERO
    bytes_from_start = terms.binary(Op.MAX, launch.config.shared, start) - start
    return terms.binary(Op.DIV, bytes_from_start, terms.const(element_size))


def _report(scenario: Scenario, access: MemoryAccess, overrun: OverrunWitness) -> Finding:
    buffer, launch = access.buffer, scenario.launch
    thread = wording.thread(overrun.trial, overrun.thread)
    if launch is not None and buffer.kind is BufferKind.DYNAMIC_SHARED:
        size = wording.count(launch.config.shared.value or 0, "byte")
        message = f"out of bounds: this launch has {size} of dynamic shared memory, "
        message += f"but {thread} accesses `{buffer.element}` number {overrun.element}"
    else:
        message = f"out of bounds: with a block of {wording.shape(scenario.block)}, "
        message += f"{thread} accesses `{buffer.name}[{overrun.element}]`, "
        message += f"but `{buffer.name}` has {wording.count(overrun.length, 'element')}"
    site = access.index_site if launch is None else launch.config.site
    notes = ((access.index_site, "the index"), (buffer.site, "the shared memory"))
    return error(site, message, *notes).with_witness(overrun.trial, overrun.thread)
