"""Faults that only a replay finds, since the emulator by itself cannot tell them from what was meant."""

from dataclasses import dataclass

from oxide_analyzers.emulator.findings import BufferLocation, DataRace, RuntimeFinding


@dataclass(frozen=True, kw_only=True)
class WrappedIndex(RuntimeFinding):
    """The access is to another element than the source computes, because the arithmetic overflowed."""

    code = "bounds-wrapped-index"
    location: BufferLocation
    writes: bool


@dataclass(frozen=True, kw_only=True)
class WrappedSize(RuntimeFinding):
    """The thread multiplies two of the launch's constants, and the product overflows."""

    code = WrappedIndex.code


@dataclass(frozen=True, kw_only=True)
class OverlappingCopy(DataRace):
    """Two threads write one address, with values that agree only because both copy them from one source."""

    @property
    def is_error(self) -> bool:
        """It does no harm if the overlap is meant."""
        return False


@dataclass(frozen=True, kw_only=True)
class CertainPanic(RuntimeFinding):
    """Every launch of the set fails this check, whatever its data."""

    code = "bounds-certain-panic"
