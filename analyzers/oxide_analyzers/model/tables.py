"""The names of each GPU API. They start with their crate, so a name means what its dependency says."""

from oxide_analyzers.model.dialect import VECTOR, Api, Dialect, Meaning, Toolchain
from oxide_analyzers.syntax.nodes import Path

_NAMES: dict[Path, Api] = {}


def add(prefixes: str, words: str, meaning: Meaning, detail: int = 0) -> None:
    for prefix in prefixes.split():
        for word in words.split():
            _NAMES[tuple(f"{prefix}::{word}".split("::"))] = Api(meaning, detail)


def _cuda_oxide() -> set[str]:
    macros = "cuda_device cuda_macros cuda_host"
    add(macros, "kernel", Meaning.KERNEL)
    add(macros, "device", Meaning.DEVICE)
    add(macros, "cuda_module", Meaning.MODULE)
    add(macros, "launch_contract", Meaning.CONTRACT)
    add(macros, "launch_bounds", Meaning.BOUNDS)
    add(macros, "cluster_launch", Meaning.CLUSTER_SHAPE)
    add(macros, "cooperative_launch", Meaning.COOPERATIVE)
    add(macros, "constant", Meaning.CONSTANT)
    add(macros, "convergent pure readonly verify tile_export", Meaning.OTHER_ATTRIBUTE)
    add(f"{macros} cuda_async", "cuda_launch cuda_launch_async", Meaning.LAUNCH)
    add(macros, "gpu_assert", Meaning.ASSERT)
    add(macros, "gpu_printf", Meaning.NO_EFFECT)

    thread = "cuda_device cuda_device::thread"
    for axis, letter in enumerate("xyz"):
        add(thread, f"threadIdx_{letter}", Meaning.THREAD_ID, axis)
        add(thread, f"blockIdx_{letter}", Meaning.BLOCK_ID, axis)
        add(thread, f"blockDim_{letter}", Meaning.BLOCK_SIZE, axis)
        add(thread, f"gridDim_{letter}", Meaning.GRID_SIZE, axis)
        add("cuda_device::uniform", f"block_dim_{letter}", Meaning.BLOCK_SIZE, axis)
        add("cuda_device::uniform", f"grid_dim_{letter}", Meaning.GRID_SIZE, axis)
        upper = letter.upper()
        add("cuda_device::cluster", f"cluster_ctaid{upper} cluster_nctaid{upper}", Meaning.CLUSTER_QUERY)
    add(thread, "ThreadIndex", Meaning.THREAD_INDEX)
    add(thread, "Index1D Index2D Runtime2DIndex WarpIndex", Meaning.INDEX_SPACE)
    add("cuda_device cuda_device::view", "LinearTiles RowMajorTiles RuntimeRowMajorTiles", Meaning.INDEX_SPACE)
    add(thread, "index_1d", Meaning.INDEX_1D)
    add(thread, "index_2d", Meaning.INDEX_2D)
    add(thread, "index_2d_runtime", Meaning.INDEX_2D_RUNTIME)
    add(thread, "index_2d_row", Meaning.ROW)
    add(thread, "index_2d_col", Meaning.COLUMN)
    add(thread, "warp_index", Meaning.INDEX_WARP)
    add(thread, "index_1d_u32", Meaning.INDEX_1D_U32)
    add(thread, "coord_2d_u32", Meaning.COORD_2D_U32)
    add(thread, "sync_threads", Meaning.BLOCK_BARRIER)
    add(thread, "__unroll_config __nounroll_config __launch_bounds_config", Meaning.NO_EFFECT)
    add("cuda_device::grid", "sync", Meaning.GRID_BARRIER)
    add("cuda_device::cluster", "cluster_sync", Meaning.CLUSTER_BARRIER)
    add("cuda_device::cluster", "block_rank cluster_size map_shared_rank", Meaning.CLUSTER_QUERY)
    add("cuda_device::cluster", "map_shared_rank_mut dsmem_read_u32", Meaning.CLUSTER_QUERY)
    add("cuda_device::debug", "trap", Meaning.TRAP)

    warp = "cuda_device::warp"
    add(warp, "lane_id", Meaning.LANE)
    add(warp, "warp_id", Meaning.WARP)
    shuffles = [f"shuffle{way}{kind}" for way in ("", "_xor", "_up", "_down") for kind in ("", "_f32", "_f64", "_u64")]
    reductions = [f"reduce_{op}_{kind}" for op in ("sum", "min", "max") for kind in ("f32", "f64")]
    add(warp, " ".join([*shuffles, *reductions, "all any ballot popc"]), Meaning.WARP_COLLECTIVE)
    masked = [*shuffles, "all", "any", "ballot", "match_any", "match_all", "match_any_i64", "match_all_i64"]
    add(warp, " ".join(f"{word}_sync" for word in masked) + " sync_mask", Meaning.MASKED_WARP_COLLECTIVE)
    redux = ("add", "and", "or", "xor", "min_u32", "min_i32", "max_u32", "max_i32")
    add(warp, " ".join(f"redux_sync_{op}" for op in redux), Meaning.MASKED_WARP_COLLECTIVE)

    disjoint, shared = "cuda_device cuda_device::disjoint", "cuda_device cuda_device::shared"
    add(disjoint, "DisjointSlice", Meaning.DISJOINT_SLICE)
    add(disjoint, "DisjointSlice::from_raw_parts", Meaning.DISJOINT_FROM_PARTS)
    add(disjoint, "DisjointSlice::from_raw_parts_with_space", Meaning.DISJOINT_FROM_PARTS)
    add(disjoint, "DisjointSlice::from_mut_slice", Meaning.DISJOINT_FROM_SLICE)
    add(shared, "SharedArray", Meaning.SHARED_ARRAY)
    add(shared, "SharedArray::as_raw_mut_ptr", Meaning.SHARED_POINTER)
    add(shared, "DynamicSharedArray::get", Meaning.DYNAMIC_SHARED)
    add(shared, "DynamicSharedArray::offset", Meaning.DYNAMIC_SHARED_AT)
    add("cuda_device cuda_device::uniform", "Uniform", Meaning.UNIFORM)
    for scope in ("Device", "Block", "System"):
        for kind in ("U32", "I32", "U64", "I64", "F16", "F32", "F64"):
            add("cuda_device::atomic", f"{scope}Atomic{kind}::from_ptr", Meaning.ATOMIC_FROM_POINTER)

    core = "cuda_core cuda_core::simt cuda_core::launch cuda_core::simt::launch cuda_host"
    add(core, "LaunchConfig", Meaning.LAUNCH_CONFIG)
    add(core, "LaunchConfig::for_num_elems", Meaning.CONFIG_FOR_ELEMENTS)
    for rank in (1, 2, 3):
        add(core, f"LaunchConfig{rank}D::new", Meaning.CONFIG_OF_RANK, rank)
    buffers = "cuda_core cuda_core::simt cuda_core::device_buffer cuda_core::simt::device_buffer"
    add(buffers, "DeviceBuffer::from_host", Meaning.BUFFER_FROM_HOST)
    add(buffers, "DeviceBuffer::zeroed DeviceBuffer::uninitialized_async", Meaning.BUFFER_OF_LENGTH)
    add("cuda_host cuda_host::launch", "RowWidth::new", Meaning.ROW_WIDTH)

    return {"cuda_device", "cuda_macros", "cuda_host", "cuda_core", "cuda_async", "cuda_intrinsics"}


def _rust_cuda() -> set[str]:
    add("cuda_std cuda_std::prelude cuda_std_macros", "kernel", Meaning.KERNEL, Toolchain.RUST_CUDA)
    add("cuda_std cuda_std_macros", "address_space", Meaning.ADDRESS_SPACE)
    add("cuda_std cuda_std_macros", "gpu_only externally_visible", Meaning.OTHER_ATTRIBUTE)
    add("cuda_std", "shared_array", Meaning.SHARED_MACRO)
    add("cuda_std::shared", "dynamic_shared_mem", Meaning.DYNAMIC_SHARED)
    thread = "cuda_std::thread cuda_std::prelude::thread"
    kinds = (Meaning.THREAD_ID, Meaning.BLOCK_ID, Meaning.BLOCK_SIZE, Meaning.GRID_SIZE)
    for word, meaning in zip(("thread_idx", "block_idx", "block_dim", "grid_dim"), kinds, strict=True):
        add(thread, word, meaning, VECTOR)
        for axis, letter in enumerate("xyz"):
            add(thread, f"{word}_{letter}", meaning, axis)
    add(thread, "index_1d", Meaning.GLOBAL_ID)
    add(thread, "index_2d index_3d", Meaning.GLOBAL_ID, VECTOR)
    add(thread, "index", Meaning.FLAT_ID)
    add(thread, "first", Meaning.IS_FIRST)
    add(thread, "sync_threads sync_threads_count sync_threads_and sync_threads_or", Meaning.BLOCK_BARRIER)
    add("cuda_std::warp", "lane_id", Meaning.LANE)
    ways = "shuffle_down shuffle_up shuffle_idx shuffle_xor vote_all vote_any vote_ballot match_any match_all reduce"
    add(
        "cuda_std::warp",
        " ".join(["sync_warp", *(f"warp_{way}" for way in ways.split())]),
        Meaning.MASKED_WARP_COLLECTIVE,
    )

    add("cust cust::prelude", "launch", Meaning.LAUNCH_BY_NAME)
    for kind in ("GridSize", "BlockSize"):
        add("cust::function", f"{kind}::x {kind}::xy {kind}::xyz", Meaning.EXTENTS)
    for kind in ("DeviceBuffer", "UnifiedBuffer"):
        add("cust::memory cust::prelude", f"{kind}::from_slice", Meaning.BUFFER_FROM_HOST, -1)
        add("cust::memory cust::prelude", f"{kind}::uninitialized {kind}::zeroed", Meaning.BUFFER_OF_LENGTH, -1)
    return {"cuda_std", "cuda_std_macros", "cust"}


def _baracuda() -> set[str]:
    """`cuda_cpp` is no real crate. `cpp_sketch` puts its attributes on the kernels of a CUDA C++ file."""
    add("cuda_cpp", "kernel", Meaning.KERNEL, Toolchain.CUDA_CPP)
    add("cuda_cpp", "launch_bounds", Meaning.BOUNDS)
    driver = "baracuda_driver baracuda_driver::memory baracuda::driver"
    add(driver, "DeviceBuffer::from_slice", Meaning.BUFFER_FROM_HOST)
    add(driver, "DeviceBuffer::new DeviceBuffer::zeros", Meaning.BUFFER_OF_LENGTH)
    return {"baracuda", "baracuda_driver"}


_CRATES = frozenset(_cuda_oxide() | _rust_cuda() | _baracuda())
DIALECT = Dialect(_CRATES, _NAMES, frozenset(path[:end] for path in _NAMES for end in range(1, len(path))))
