"""What a name of a GPU API can mean. `tables` has the names."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, IntEnum, StrEnum, auto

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
    ADDRESS_SPACE = auto()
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
    GLOBAL_ID = auto()
    FLAT_ID = auto()
    IS_FIRST = auto()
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
    SHARED_MACRO = auto()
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
    LAUNCH_BY_NAME = auto()
    EXTENTS = auto()


class Toolchain(IntEnum):
    """What builds a kernel. It is the `detail` of its attribute."""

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
    Toolchain.CUDA_OXIDE: ToolchainFacts(SourceDetail.WHOLE_BODY, is_launched_by_name=False),
    Toolchain.RUST_CUDA: ToolchainFacts(SourceDetail.WHOLE_BODY, is_launched_by_name=True),
    Toolchain.CUDA_CPP: ToolchainFacts(SourceDetail.SKETCH, is_launched_by_name=True),
}

VECTOR = -1
"""As a `detail`: all axes, as fields `x`, `y` and `z`."""


class Generation(StrEnum):
    """The three generations of cuda-oxide's API. A revision that we do not know is `LATEST`."""

    V0_1 = "v0.1"
    V0_2 = "v0.2"
    LATEST = "latest"


@dataclass(frozen=True, slots=True)
class Api:
    """`detail` is the axis of an id, a rank, or -1 for a buffer that is made with no stream or context."""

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
