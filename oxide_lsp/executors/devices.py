"""The devices that a launch can run on."""

from dataclasses import dataclass
from enum import StrEnum


class DeviceKind(StrEnum):
    CPU = "cpu"
    GPU = "gpu"


@dataclass(frozen=True, kw_only=True)
class Device:
    """What a launch ran on."""

    kind: DeviceKind
    name: str
    index: int = 0
    count: int = 1
    """How many of its kind the machine has."""
    peak_bandwidth: float = 0
    """The bytes that its memory can move in a second, or 0 if that is not known."""


@dataclass(frozen=True, kw_only=True)
class GpuDevice(Device):
    kind: DeviceKind = DeviceKind.GPU
    compute_capability: int
    """90 for sm_90."""
    cuda_version: tuple[int, int]
    """The latest that its driver supports."""
