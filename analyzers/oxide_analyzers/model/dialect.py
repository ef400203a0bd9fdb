"""What a name of a GPU API can mean, whichever API it is from. `tables` has the names."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, IntEnum, StrEnum, auto

from oxide_analyzers.syntax.nodes import Path


class Meaning(Enum):
    __hash__ = object.__hash__  # Enum's own is slow

    # Attributes
    KERNEL = auto()
    DEVICE = auto()
    MODULE = auto()
    CONTRACT = auto()
    BOUNDS = auto()
    CLUSTER_SHAPE = auto()
    COOPERATIVE = auto()
    CONSTANT = auto()
    ADDRESS_SPACE = auto()
    OTHER_ATTRIBUTE = auto()

    # Types
    DISJOINT_SLICE = auto()
    SHARED_ARRAY = auto()
    SHARED_BARRIER = auto()
    UNIFORM = auto()
    THREAD_INDEX = auto()
    INDEX_SPACE = auto()
    LAUNCH_CONFIG = auto()

    # Device functions that give a number
    THREAD_ID = auto()  # threadIdx
    BLOCK_ID = auto()  # blockIdx
    BLOCK_SIZE = auto()  # blockDim
    GRID_SIZE = auto()  # gridDim
    LANE = auto()
    WARP = auto()
    GLOBAL_ID = auto()  # blockIdx * blockDim + threadIdx
    FLAT_ID = auto()  # a thread's rank in the whole grid
    IS_FIRST = auto()  # whether that rank is 0

    # Device functions that give a `ThreadIndex`
    INDEX_1D = auto()
    INDEX_2D = auto()
    INDEX_2D_RUNTIME = auto()
    INDEX_WARP = auto()
    INDEX_1D_U32 = auto()
    COORD_2D_U32 = auto()

    # Device functions that involve other threads
    BLOCK_BARRIER = auto()
    GRID_BARRIER = auto()
    CLUSTER_BARRIER = auto()
    CLUSTER_QUERY = auto()
    WARP_COLLECTIVE = auto()
    MASKED_WARP_COLLECTIVE = auto()  # its first argument is the mask of the lanes that take part

    # Device functions and macros that give a pointer
    DYNAMIC_SHARED = auto()
    SHARED_POINTER = auto()
    SHARED_MACRO = auto()
    DISJOINT_FROM_PARTS = auto()
    ATOMIC_FROM_POINTER = auto()

    # Other device functions and macros
    TRAP = auto()
    ASSERT = auto()
    NO_EFFECT = auto()

    # Host functions and macros
    LAUNCH = auto()
    LAUNCH_BY_NAME = auto()
    CONFIG_FOR_ELEMENTS = auto()
    CONFIG_OF_RANK = auto()
    EXTENTS = auto()
    BUFFER_FROM_HOST = auto()
    BUFFER_OF_LENGTH = auto()
    ROW_WIDTH = auto()


class KernelToolchain(IntEnum):
    """What builds a kernel."""

    CUDA_OXIDE = 0
    RUST_CUDA = 1
    CUDA_CPP = 2


class SourceDetail(IntEnum):
    """How much of a kernel's source the analysis gets to see, from least to most."""

    ATTRIBUTES = 0
    """Only its name and its launch bounds."""
    SKETCH = 1
    """Also its parameters, and those statements that say which thread writes what."""
    WHOLE_BODY = 2


@dataclass(frozen=True, slots=True)
class ToolchainFacts:
    source_detail: SourceDetail
    is_launched_by_name: bool
    """The host looks its kernels up by a string, and passes them bare values."""


TOOLCHAIN_FACTS = {
    KernelToolchain.CUDA_OXIDE: ToolchainFacts(SourceDetail.WHOLE_BODY, is_launched_by_name=False),
    KernelToolchain.RUST_CUDA: ToolchainFacts(SourceDetail.WHOLE_BODY, is_launched_by_name=True),
    KernelToolchain.CUDA_CPP: ToolchainFacts(SourceDetail.SKETCH, is_launched_by_name=True),
}


class Generation(StrEnum):
    """The three generations of cuda-oxide's API. A revision that we do not know is `LATEST`."""

    V0_1 = "v0.1"
    V0_2 = "v0.2"
    LATEST = "latest"


class IndexSpace(StrEnum):
    """The second type argument of a `DisjointSlice`, which says what kind of index it takes."""

    INDEX_1D = "Index1D"
    INDEX_2D = "Index2D"
    RUNTIME_2D = "Runtime2DIndex"
    WARP = "WarpIndex"
    LINEAR_TILES = "LinearTiles"
    ROW_MAJOR_TILES = "RowMajorTiles"
    RUNTIME_ROW_MAJOR_TILES = "RuntimeRowMajorTiles"
    UNKNOWN = "?"


class ShuffleMode(Enum):
    """How the last argument of a warp shuffle picks the lane to read from."""

    INDEX = auto()
    XOR = auto()
    UP = auto()
    DOWN = auto()


@dataclass(frozen=True, slots=True)
class Api:
    """What one name of an API stands for. Each field after `meaning` matters for some meanings only."""

    meaning: Meaning
    toolchain: KernelToolchain = KernelToolchain.CUDA_OXIDE
    """Of a kernel attribute."""
    axis: int | None = None
    """Of an id or an extent. None for all three, as the fields `x`, `y` and `z`."""
    rank: int = 1
    """Of a launch configuration."""
    index_space: IndexSpace = IndexSpace.UNKNOWN
    shuffle: ShuffleMode | None = None
    may_be_warp_uniform: bool = False
    """Of a warp operation: it can give all lanes the same result, as a reduction or a vote does."""
    takes_stream: bool = True
    """Of the constructor of a buffer: its first argument is a stream or a context."""


@dataclass(frozen=True)
class Dialect:
    """The names of all the GPU APIs that we know."""

    crates: frozenset[str]
    names: Mapping[Path, Api]
    modules: frozenset[Path]
    """Every path that leads to a name."""
    macro_use_crates: tuple[str, ...]
    """A crate that depends on one of these may use its macros without importing them."""
    default_macro_crate: str
    """Where any other macro that nothing declares is looked up."""

    def knows(self, path: Path) -> bool:
        """Whether a glob import can bring in `path`: it is a name of the API, or leads to one."""
        return path in self.names or path in self.modules
