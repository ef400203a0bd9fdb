"""Shadow memory keeps a record for each granule: a piece of memory that no access of the kernel splits."""

from collections.abc import Iterator

from oxide_analyzers.emulator.events import RegionAccess
from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.ptx.syntax import PtxModule

_LARGEST_GRANULE = 4


def granule_size(module: PtxModule) -> int:
    """In bytes: that of the smallest access which another thread may see."""
    size = _LARGEST_GRANULE
    for instruction in module.instructions:
        for access in instruction.effect.accesses:
            if access.space not in (StateSpace.PARAM, StateSpace.LOCAL):
                size = min(size, access.type.size)
    return size


def granules_of(part: RegionAccess, granule: int) -> Iterator[Array]:
    """The index of the first granule that each lane touches, then that of the second, and so on."""
    if part.size == granule:
        yield part.indices
        return
    first = part.indices * part.size // granule
    for following in range(max(1, part.size // granule)):
        yield first + following
