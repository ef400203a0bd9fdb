import math
from collections.abc import Iterator

from oxide_analyzers.flow import library, scenarios
from oxide_analyzers.flow.trace import Launch
from oxide_analyzers.flow.values import BufferKind
from oxide_analyzers.model.dialect import SourceDetail
from oxide_analyzers.ptx.architecture import MAX_BLOCK, MAX_GRID
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.base import Finding, RuleContext, error, rule

_MAX_STATIC_BYTES = 48 * 1024
_SHARED_KIB = {70: 96, 75: 64, 80: 163, 86: 99, 87: 163, 89: 99, 90: 227, 100: 227, 120: 99}


@rule("launch-limits", needs=SourceDetail.ATTRIBUTES)
def launch_limits(subject: RuleContext) -> Iterator[Finding]:
    """A launch has a dimension of zero, or exceeds a limit of the hardware.

    The driver refuses it. A block has at most 1,024 threads and 64 along z. A grid has at most
    65,535 blocks along y and z. No GPU gives a block more than 227 KiB of shared memory, and a set
    `compile.arch` lowers that to its own limit. Before sm_90, at most 48 KiB of it may be static.
    `for_num_elems(0)` has no blocks.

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
    arrays = {a.pointer.buffer for a in subject.trace.accesses if a.pointer.buffer.kind is BufferKind.SHARED}
    static = sum(((b.length and b.length.value) or 0) * (library.size_of(b.element) or 0) for b in arrays)
    if static > _MAX_STATIC_BYTES and subject.arch_number is not None and subject.arch_number < 90:
        yield error(subject.name_site, f"its shared arrays take {static} bytes, and the limit is {_MAX_STATIC_BYTES}")
    for launch in subject.launches:
        if (broken := next(_broken(subject, launch, static), None)) is not None:
            yield error(launch.config.site, f"this launch's {broken}", subject.kernel_note)


def _broken(subject: RuleContext, launch: Launch, static: int) -> Iterator[str]:
    config = launch.config
    for what, extents, limits in (("grid", config.grid, MAX_GRID), ("block", config.block, MAX_BLOCK)):
        for axis, term, limit in zip(wording.AXES, extents, limits, strict=True):
            if term.value == 0:
                yield f"{what} is 0 along {axis}; every extent must be at least 1"
            elif (term.value or 0) > limit:
                yield f"{what} is {term.value} along {axis}, and the limit is {limit}"
    threads = math.prod(term.value or 1 for term in config.block)
    if threads > scenarios.MAX_BLOCK_THREADS:
        yield f"block has {threads} threads, and the limit is {scenarios.MAX_BLOCK_THREADS}"
    most = _SHARED_KIB.get(subject.arch_number or 0, max(_SHARED_KIB.values())) * 1024
    if config.shared.value and config.shared.value + static > most:
        yield f"block needs {config.shared.value + static} bytes of shared memory, and the limit is {most}"
