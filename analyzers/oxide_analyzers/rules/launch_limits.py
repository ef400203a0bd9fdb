from collections.abc import Iterator

from oxide_analyzers.flow.scenarios import MAX_BLOCK_THREADS
from oxide_analyzers.flow.trace import Launch, LaunchConfig, LaunchStyle, Trace
from oxide_analyzers.flow.values import BufferKind
from oxide_analyzers.model import primitives
from oxide_analyzers.model.dialect import Generation, KernelToolchain, SourceDetail
from oxide_analyzers.ptx.architecture import MAX_BLOCK, MAX_GRID
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.findings import Finding, error
from oxide_analyzers.rules.rule import rule

_KIB = 1024
_MAX_STATIC_BYTES = 48 * _KIB
_DEFAULT_SHARED_BYTES = 48 * _KIB
_FIRST_ARCH_WITH_MORE_STATIC = 90
# The most shared memory that one block can have, by architecture.
_MAX_SHARED_KIB = {70: 96, 75: 64, 80: 163, 86: 99, 87: 163, 89: 99, 90: 227, 100: 227, 120: 99}


@rule("launch-limits", needs=SourceDetail.ATTRIBUTES)
def launch_limits(context: RuleContext) -> Iterator[Finding]:
    """A launch has a dimension of zero, or exceeds a limit of the hardware.

    The driver refuses it. A block has at most 1,024 threads and 64 along z. A grid has at most
    65,535 blocks along y and z. No GPU gives a block more than 227 KiB of shared memory, and a set
    `compile.arch` lowers that to its own limit. Before sm_90, at most 48 KiB of it may be static.
    A launch with dynamic shared memory gets 48 KiB in all, unless the host opts in to more: by
    `prepare_k` with a contract, or by the function attribute `MAX_DYNAMIC_SHARED_SIZE_BYTES`. The
    kernels of a crate share 64 KiB of constant memory. `for_num_elems(0)` has no blocks.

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
        }
    }

    fn run(module: &kernels::LoadedModule, stream: &CudaStream) {
        let mut out = DeviceBuffer::<f32>::zeroed(stream, 2048).unwrap();
        let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (2048, 1, 1), shared_mem_bytes: 0 };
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
            if let Some(cell) = out.get_mut(thread::index_1d()) {
                *cell = 0.0;
            }
        }
    }

    fn run(module: &kernels::LoadedModule, stream: &CudaStream) {
        let mut out = DeviceBuffer::<f32>::zeroed(stream, 2048).unwrap();
        let config = LaunchConfig { grid_dim: (2, 1, 1), block_dim: (1024, 1, 1), shared_mem_bytes: 0 };
        unsafe { module.clear(stream, config, &mut out) }.unwrap();
    }
    ```
    """
    static_bytes = _static_shared_bytes(context.trace)
    has_static_limit = context.arch_number is not None and context.arch_number < _FIRST_ARCH_WITH_MORE_STATIC
    if has_static_limit and static_bytes > _MAX_STATIC_BYTES:
        message = f"its shared arrays take {static_bytes} bytes, and the limit is {_MAX_STATIC_BYTES}"
        yield error(context.name_site, message)

    may_have_opted_in = _may_have_opted_in(context)
    for launch in context.launches:
        if message := next(_exceeded_limits(launch.config, static_bytes, context.arch_number), ""):
            yield error(launch.config.site, message, context.kernel_note)
        elif not may_have_opted_in:
            yield from _over_default(context, launch, static_bytes)


def _may_have_opted_in(context: RuleContext) -> bool:
    """`prepare_k` opts in for the most that the contract allows, and that holds for every later launch."""
    is_prepared = any(launch.style in (LaunchStyle.PREPARE, LaunchStyle.PREPARED) for launch in context.launches)
    return context.may_opt_in or is_prepared


def _over_default(context: RuleContext, launch: Launch, static_bytes: int) -> Iterator[Finding]:
    dynamic_bytes = launch.config.shared.value
    if not dynamic_bytes or static_bytes + dynamic_bytes <= _DEFAULT_SHARED_BYTES:
        return
    message = f"this launch's block needs {static_bytes + dynamic_bytes} bytes of shared memory"
    if static_bytes:
        message += f", {static_bytes} of them static"
    message += f", and gets {_DEFAULT_SHARED_BYTES} unless the host opts in to more; "
    if context.kernel.toolchain is KernelToolchain.CUDA_OXIDE and Generation.LATEST in context.generations:
        message += f"state `dynamic_shared` in a `#[launch_contract]`, and launch through `prepare_{context.name}`"
    else:
        message += "set the function's attribute `MAX_DYNAMIC_SHARED_SIZE_BYTES` first"
    yield error(launch.config.site, message, context.kernel_note)


def _static_shared_bytes(trace: Trace) -> int:
    """Of the shared arrays that a kernel uses, as far as their sizes are known."""
    arrays = {access.buffer for access in trace.accesses if access.buffer.kind is BufferKind.SHARED}
    total = 0
    for array in arrays:
        element_size = primitives.size_of(array.element)
        if element_size is not None and array.length is not None and array.length.value is not None:
            total += array.length.value * element_size
    return total


def _exceeded_limits(config: LaunchConfig, static_bytes: int, arch_number: int | None) -> Iterator[str]:
    for name, extents, limits in (("grid", config.grid, MAX_GRID), ("block", config.block, MAX_BLOCK)):
        for axis, extent, limit in zip(wording.AXES, extents, limits, strict=True):
            if extent.value == 0:
                yield f"this launch's {name} is 0 along {axis}; every extent must be at least 1"
            elif extent.value is not None and extent.value > limit:
                yield f"this launch's {name} is {extent.value} along {axis}, and the limit is {limit}"

    if config.least_block_threads > MAX_BLOCK_THREADS:
        yield f"this launch's block has {config.least_block_threads} threads, and the limit is {MAX_BLOCK_THREADS}"

    if dynamic_bytes := config.shared.value:
        needed = static_bytes + dynamic_bytes
        limit = _MAX_SHARED_KIB.get(arch_number or 0, max(_MAX_SHARED_KIB.values())) * _KIB
        if needed > limit:
            yield f"this launch's block needs {needed} bytes of shared memory, and the limit is {limit}"
