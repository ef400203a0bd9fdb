"""What was chosen for the user where a launch left it open. A run's result lists these."""

from dataclasses import dataclass
from enum import Enum, auto


class GeometrySource(Enum):
    """Where a default grid and block come from."""

    HOST_LAUNCH = auto()
    """A launch in the host code."""
    INDEXING = auto()
    """The kernel's contract, and how its body uses thread and block indices."""


@dataclass(frozen=True, slots=True)
class AssumedInstance:
    """A generic kernel was named without one of its instances."""

    chosen: str
    instances: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class AssumedGeometry:
    source: GeometrySource


@dataclass(frozen=True, slots=True)
class AssumedSharedMemory:
    size: int
    """In bytes, of dynamic shared memory."""


@dataclass(frozen=True, slots=True)
class AssumedArgument:
    name: str
    text: str
    """As a user would write it."""


LaunchAssumption = AssumedInstance | AssumedGeometry | AssumedSharedMemory | AssumedArgument
