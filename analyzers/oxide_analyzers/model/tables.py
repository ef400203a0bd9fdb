"""The names of each GPU API. They start with their crate, so a name means what its dependency says.

To teach the analysis a new name, add a row.
"""

from collections.abc import Iterator
from typing import NamedTuple

from oxide_analyzers.model.dialect import Api, Dialect, IndexSpace, KernelToolchain, Meaning, ShuffleMode
from oxide_analyzers.syntax.nodes import Path


class _Row(NamedTuple):
    """Each of the names can be reached through each of the modules. Both lists are separated by spaces."""

    modules: str
    names: str
    api: Api


def _cuda_oxide_macros() -> Iterator[_Row]:
    macros = "cuda_device cuda_macros cuda_host"
    yield _Row(macros, "kernel", Api(Meaning.KERNEL, KernelToolchain.CUDA_OXIDE))
    yield _Row(macros, "device", Api(Meaning.DEVICE))
    yield _Row(macros, "cuda_module", Api(Meaning.MODULE))
    yield _Row(macros, "launch_contract", Api(Meaning.CONTRACT))
    yield _Row(macros, "launch_bounds", Api(Meaning.BOUNDS))
    yield _Row(macros, "cluster_launch", Api(Meaning.CLUSTER_SHAPE))
    yield _Row(macros, "cooperative_launch", Api(Meaning.COOPERATIVE))
    yield _Row(macros, "constant", Api(Meaning.CONSTANT))
    yield _Row(macros, "convergent pure readonly verify tile_export", Api(Meaning.OTHER_ATTRIBUTE))
    yield _Row(f"{macros} cuda_async", "cuda_launch cuda_launch_async", Api(Meaning.LAUNCH))
    yield _Row(macros, "gpu_assert", Api(Meaning.ASSERT))
    yield _Row(macros, "gpu_printf", Api(Meaning.NO_EFFECT))


def _cuda_oxide_threads() -> Iterator[_Row]:
    thread = "cuda_device cuda_device::thread"
    cluster = "cuda_device::cluster"
    for axis, letter in enumerate("xyz"):
        yield _Row(thread, f"threadIdx_{letter}", Api(Meaning.THREAD_ID, axis=axis))
        yield _Row(thread, f"blockIdx_{letter}", Api(Meaning.BLOCK_ID, axis=axis))
        yield _Row(thread, f"blockDim_{letter}", Api(Meaning.BLOCK_SIZE, axis=axis))
        yield _Row(thread, f"gridDim_{letter}", Api(Meaning.GRID_SIZE, axis=axis))
        yield _Row("cuda_device::uniform", f"block_dim_{letter}", Api(Meaning.BLOCK_SIZE, axis=axis))
        yield _Row("cuda_device::uniform", f"grid_dim_{letter}", Api(Meaning.GRID_SIZE, axis=axis))
        yield _Row(cluster, f"cluster_ctaid{letter.upper()} cluster_nctaid{letter.upper()}", Api(Meaning.CLUSTER_QUERY))
    yield _Row(thread, "index_2d_col", Api(Meaning.GLOBAL_ID, axis=0))
    yield _Row(thread, "index_2d_row", Api(Meaning.GLOBAL_ID, axis=1))

    yield _Row(thread, "ThreadIndex", Api(Meaning.THREAD_INDEX))
    for space in (IndexSpace.INDEX_1D, IndexSpace.INDEX_2D, IndexSpace.RUNTIME_2D, IndexSpace.WARP):
        yield _Row(thread, space.value, Api(Meaning.INDEX_SPACE, index_space=space))
    for space in (IndexSpace.LINEAR_TILES, IndexSpace.ROW_MAJOR_TILES, IndexSpace.RUNTIME_ROW_MAJOR_TILES):
        yield _Row("cuda_device cuda_device::view", space.value, Api(Meaning.INDEX_SPACE, index_space=space))
    yield _Row(thread, "index_1d", Api(Meaning.INDEX_1D))
    yield _Row(thread, "index_2d", Api(Meaning.INDEX_2D))
    yield _Row(thread, "index_2d_runtime", Api(Meaning.INDEX_2D_RUNTIME))
    yield _Row(thread, "warp_index", Api(Meaning.INDEX_WARP))
    yield _Row(thread, "index_1d_u32", Api(Meaning.INDEX_1D_U32))
    yield _Row(thread, "coord_2d_u32", Api(Meaning.COORD_2D_U32))

    yield _Row(thread, "sync_threads", Api(Meaning.BLOCK_BARRIER))
    yield _Row("cuda_device::grid", "sync", Api(Meaning.GRID_BARRIER))
    yield _Row(cluster, "cluster_sync", Api(Meaning.CLUSTER_BARRIER))
    yield _Row(cluster, "block_rank cluster_size dsmem_read_u32", Api(Meaning.CLUSTER_QUERY))
    yield _Row(cluster, "map_shared_rank map_shared_rank_mut", Api(Meaning.CLUSTER_QUERY))
    yield _Row(thread, "__unroll_config __nounroll_config __launch_bounds_config", Api(Meaning.NO_EFFECT))
    yield _Row("cuda_device::debug", "trap", Api(Meaning.TRAP))


def _cuda_oxide_warps() -> Iterator[_Row]:
    warp = "cuda_device::warp"
    yield _Row(warp, "lane_id", Api(Meaning.LANE))
    yield _Row(warp, "warp_id", Api(Meaning.WARP))

    shuffles = {
        "shuffle": ShuffleMode.INDEX,
        "shuffle_xor": ShuffleMode.XOR,
        "shuffle_up": ShuffleMode.UP,
        "shuffle_down": ShuffleMode.DOWN,
    }
    for stem, mode in shuffles.items():
        may_be_uniform = mode in (ShuffleMode.INDEX, ShuffleMode.XOR)
        unmasked = Api(Meaning.WARP_COLLECTIVE, shuffle=mode, may_be_warp_uniform=may_be_uniform)
        masked = Api(Meaning.MASKED_WARP_COLLECTIVE, shuffle=mode, may_be_warp_uniform=may_be_uniform)
        for type_suffix in ("", "_f32", "_f64", "_u64"):
            yield _Row(warp, f"{stem}{type_suffix}", unmasked)
            yield _Row(warp, f"{stem}{type_suffix}_sync", masked)

    reduction = Api(Meaning.WARP_COLLECTIVE, may_be_warp_uniform=True)
    yield _Row(warp, "all any ballot popc", reduction)
    for operation in ("sum", "min", "max"):
        yield _Row(warp, f"reduce_{operation}_f32 reduce_{operation}_f64", reduction)

    masked_reduction = Api(Meaning.MASKED_WARP_COLLECTIVE, may_be_warp_uniform=True)
    yield _Row(warp, "all_sync any_sync ballot_sync", masked_reduction)
    for operation in ("add", "and", "or", "xor", "min_u32", "min_i32", "max_u32", "max_i32"):
        yield _Row(warp, f"redux_sync_{operation}", masked_reduction)

    matches = "match_any_sync match_all_sync match_any_i64_sync match_all_i64_sync"
    yield _Row(warp, f"sync_mask {matches}", Api(Meaning.MASKED_WARP_COLLECTIVE))


def _cuda_oxide_memory() -> Iterator[_Row]:
    disjoint = "cuda_device cuda_device::disjoint"
    yield _Row(disjoint, "DisjointSlice", Api(Meaning.DISJOINT_SLICE))
    for constructor in ("from_raw_parts", "from_raw_parts_with_space", "from_mut_slice"):
        yield _Row(disjoint, f"DisjointSlice::{constructor}", Api(Meaning.DISJOINT_FROM_PARTS))

    shared = "cuda_device cuda_device::shared"
    yield _Row(shared, "SharedArray", Api(Meaning.SHARED_ARRAY))
    yield _Row("cuda_device cuda_device::barrier", "Barrier", Api(Meaning.SHARED_BARRIER))
    yield _Row(shared, "SharedArray::as_raw_mut_ptr", Api(Meaning.SHARED_POINTER))
    yield _Row(shared, "DynamicSharedArray::get DynamicSharedArray::offset", Api(Meaning.DYNAMIC_SHARED))

    yield _Row("cuda_device cuda_device::uniform", "Uniform", Api(Meaning.UNIFORM))
    for scope in ("Device", "Block", "System"):
        for element in ("U32", "I32", "U64", "I64", "F16", "F32", "F64"):
            yield _Row("cuda_device::atomic", f"{scope}Atomic{element}::from_ptr", Api(Meaning.ATOMIC_FROM_POINTER))


def _cuda_oxide_host() -> Iterator[_Row]:
    launch = "cuda_core cuda_core::simt cuda_core::launch cuda_core::simt::launch cuda_host"
    yield _Row(launch, "LaunchConfig", Api(Meaning.LAUNCH_CONFIG))
    yield _Row(launch, "LaunchConfig::for_num_elems", Api(Meaning.CONFIG_FOR_ELEMENTS))
    for rank in (1, 2, 3):
        yield _Row(launch, f"LaunchConfig{rank}D::new", Api(Meaning.CONFIG_OF_RANK, rank=rank))

    buffers = "cuda_core cuda_core::simt cuda_core::device_buffer cuda_core::simt::device_buffer"
    yield _Row(buffers, "DeviceBuffer::from_host", Api(Meaning.BUFFER_FROM_HOST))
    yield _Row(buffers, "DeviceBuffer::zeroed DeviceBuffer::uninitialized_async", Api(Meaning.BUFFER_OF_LENGTH))
    yield _Row("cuda_host cuda_host::launch", "RowWidth::new", Api(Meaning.ROW_WIDTH))


def _rust_cuda_device() -> Iterator[_Row]:
    yield _Row("cuda_std cuda_std::prelude cuda_std_macros", "kernel", Api(Meaning.KERNEL, KernelToolchain.RUST_CUDA))
    yield _Row("cuda_std cuda_std_macros", "address_space", Api(Meaning.ADDRESS_SPACE))
    yield _Row("cuda_std cuda_std_macros", "gpu_only externally_visible", Api(Meaning.OTHER_ATTRIBUTE))
    yield _Row("cuda_std", "shared_array", Api(Meaning.SHARED_MACRO))
    yield _Row("cuda_std::shared", "dynamic_shared_mem", Api(Meaning.DYNAMIC_SHARED))

    thread = "cuda_std::thread cuda_std::prelude::thread"
    registers = {
        "thread_idx": Meaning.THREAD_ID,
        "block_idx": Meaning.BLOCK_ID,
        "block_dim": Meaning.BLOCK_SIZE,
        "grid_dim": Meaning.GRID_SIZE,
    }
    for name, meaning in registers.items():
        yield _Row(thread, name, Api(meaning))
        for axis, letter in enumerate("xyz"):
            yield _Row(thread, f"{name}_{letter}", Api(meaning, axis=axis))
    yield _Row(thread, "index_1d", Api(Meaning.GLOBAL_ID, axis=0))
    yield _Row(thread, "index_2d index_3d", Api(Meaning.GLOBAL_ID))
    yield _Row(thread, "index", Api(Meaning.FLAT_ID))
    yield _Row(thread, "first", Api(Meaning.IS_FIRST))
    yield _Row(thread, "sync_threads sync_threads_count sync_threads_and sync_threads_or", Api(Meaning.BLOCK_BARRIER))

    # The last argument of these shuffles is a width, so they have no `ShuffleMode`.
    warp = "cuda_std::warp"
    collective = Api(Meaning.MASKED_WARP_COLLECTIVE)
    reduction = Api(Meaning.MASKED_WARP_COLLECTIVE, may_be_warp_uniform=True)
    yield _Row(warp, "lane_id", Api(Meaning.LANE))
    yield _Row(warp, "sync_warp warp_shuffle_down warp_shuffle_up warp_match_any warp_match_all", collective)
    yield _Row(warp, "warp_shuffle_idx warp_shuffle_xor warp_reduce", reduction)
    yield _Row(warp, "warp_vote_all warp_vote_any warp_vote_ballot", reduction)


def _cust() -> Iterator[_Row]:
    """The host's side of Rust-CUDA."""
    yield _Row("cust cust::prelude", "launch", Api(Meaning.LAUNCH_BY_NAME))
    for size in ("GridSize", "BlockSize"):
        yield _Row("cust::function", f"{size}::x {size}::xy {size}::xyz", Api(Meaning.EXTENTS))
    memory = "cust::memory cust::prelude"
    for buffer in ("DeviceBuffer", "UnifiedBuffer"):
        yield _Row(memory, f"{buffer}::from_slice", Api(Meaning.BUFFER_FROM_HOST, takes_stream=False))
        yield _Row(memory, f"{buffer}::uninitialized", Api(Meaning.BUFFER_OF_LENGTH, takes_stream=False))
        yield _Row(memory, f"{buffer}::zeroed", Api(Meaning.BUFFER_OF_LENGTH, takes_stream=False))


def _cuda_cpp() -> Iterator[_Row]:
    """`cuda_cpp` is no real crate. `cpp_sketch` puts these attributes on the kernels of a CUDA C++ file."""
    yield _Row("cuda_cpp", "kernel", Api(Meaning.KERNEL, KernelToolchain.CUDA_CPP))
    yield _Row("cuda_cpp", "launch_bounds", Api(Meaning.BOUNDS))


def _baracuda() -> Iterator[_Row]:
    driver = "baracuda_driver baracuda_driver::memory baracuda::driver"
    yield _Row(driver, "DeviceBuffer::from_slice", Api(Meaning.BUFFER_FROM_HOST))
    yield _Row(driver, "DeviceBuffer::new DeviceBuffer::zeros", Api(Meaning.BUFFER_OF_LENGTH))


_ROWS = (
    *_cuda_oxide_macros(),
    *_cuda_oxide_threads(),
    *_cuda_oxide_warps(),
    *_cuda_oxide_memory(),
    *_cuda_oxide_host(),
    *_rust_cuda_device(),
    *_cust(),
    *_cuda_cpp(),
    *_baracuda(),
)
_CRATES = frozenset(
    "cuda_device cuda_macros cuda_host cuda_core cuda_async cuda_intrinsics "
    "cuda_std cuda_std_macros cust "
    "baracuda baracuda_driver".split()
)


def _dialect() -> Dialect:
    names: dict[Path, Api] = {}
    for row in _ROWS:
        for module in row.modules.split():
            for name in row.names.split():
                names[tuple(f"{module}::{name}".split("::"))] = row.api
    modules = frozenset(path[:end] for path in names for end in range(1, len(path)))
    return Dialect(_CRATES, names, modules, macro_use_crates=("cuda_std", "cust"), default_macro_crate="cuda_macros")


DIALECT = _dialect()
