"""What the names of a GPU API mean. A new API, or a new generation of one, is a new table."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from oxide_analyzers.syntax.nodes import Path


class Meaning(Enum):
    __hash__ = object.__hash__  # Enum's own is slow

    # attributes
    KERNEL = auto()
    DEVICE = auto()
    MODULE = auto()
    CONTRACT = auto()
    BOUNDS = auto()
    CLUSTER_SHAPE = auto()
    COOPERATIVE = auto()
    CONSTANT = auto()
    OTHER_ATTRIBUTE = auto()
    # types
    DISJOINT_SLICE = auto()
    SHARED_ARRAY = auto()
    UNIFORM = auto()
    THREAD_INDEX = auto()
    INDEX_SPACE = auto()
    LAUNCH_CONFIG = auto()
    # device calls
    THREAD_ID = auto()
    BLOCK_ID = auto()
    BLOCK_SIZE = auto()
    GRID_SIZE = auto()
    LANE = auto()
    WARP = auto()
    ROW = auto()
    COLUMN = auto()
    INDEX_1D = auto()
    INDEX_2D = auto()
    INDEX_2D_RUNTIME = auto()
    INDEX_WARP = auto()
    INDEX_1D_U32 = auto()
    COORD_2D_U32 = auto()
    BLOCK_BARRIER = auto()
    GRID_BARRIER = auto()
    CLUSTER_BARRIER = auto()
    CLUSTER_QUERY = auto()
    WARP_COLLECTIVE = auto()
    MASKED_WARP_COLLECTIVE = auto()
    DYNAMIC_SHARED = auto()
    DYNAMIC_SHARED_AT = auto()
    SHARED_POINTER = auto()
    DISJOINT_FROM_PARTS = auto()
    DISJOINT_FROM_SLICE = auto()
    ATOMIC_FROM_POINTER = auto()
    TRAP = auto()
    ASSERT = auto()
    NO_EFFECT = auto()
    # host calls
    LAUNCH = auto()
    CONFIG_FOR_ELEMENTS = auto()
    CONFIG_OF_RANK = auto()
    BUFFER_FROM_HOST = auto()
    BUFFER_OF_LENGTH = auto()
    ROW_WIDTH = auto()


class Generation(StrEnum):
    """The three generations of cuda-oxide's API. A revision that we do not know is `LATEST`."""

    V0_1 = "v0.1"
    V0_2 = "v0.2"
    LATEST = "latest"


@dataclass(frozen=True, slots=True)
class Api:
    """One name of the API. `detail` is the axis of an id, or the rank of a configuration."""

    meaning: Meaning
    detail: int = 0


@dataclass(frozen=True)
class Dialect:
    crates: frozenset[str]
    names: Mapping[Path, Api]
    modules: frozenset[Path]

    def knows(self, path: Path) -> bool:
        """Whether a glob import can bring in `path`: it is a name of the API, or leads to one."""
        return path in self.names or path in self.modules


def _cuda_oxide() -> Dialect:
    names: dict[Path, Api] = {}

    def add(prefixes: str, words: str, meaning: Meaning, detail: int = 0) -> None:
        for prefix in prefixes.split():
            for word in words.split():
                names[tuple(f"{prefix}::{word}".split("::"))] = Api(meaning, detail)

    macros = "cuda_device cuda_macros cuda_host"
    add(macros, "kernel", Meaning.KERNEL)
    add(macros, "device", Meaning.DEVICE)
    add(macros, "cuda_module", Meaning.MODULE)
    add(macros, "launch_contract", Meaning.CONTRACT)
    add(macros, "launch_bounds", Meaning.BOUNDS)
    add(macros, "cluster_launch", Meaning.CLUSTER_SHAPE)
    add(macros, "cooperative_launch", Meaning.COOPERATIVE)
    add(macros, "constant", Meaning.CONSTANT)
    add(macros, "convergent pure readonly", Meaning.OTHER_ATTRIBUTE)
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
    add(thread, "__unroll_config __launch_bounds_config", Meaning.NO_EFFECT)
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

    modules = frozenset(path[:end] for path in names for end in range(1, len(path)))
    crates = frozenset({"cuda_device", "cuda_macros", "cuda_host", "cuda_core", "cuda_async", "cuda_intrinsics"})
    return Dialect(crates, names, modules)


CUDA_OXIDE = _cuda_oxide()
