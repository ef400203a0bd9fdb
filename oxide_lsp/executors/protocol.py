"""What every executor offers. Callers ask its declared properties, and never which class it is."""

import asyncio
from dataclasses import dataclass
from typing import Protocol

from oxide_analyzers.ptx import architecture
from oxide_lsp.executors.outcome import RunOutcome
from oxide_lsp.launch.prepared import PreparedLaunch
from oxide_lsp.launch.sizes import MAX_DEFAULT_ELEMENTS

# From this compute capability on, each architecture has an `a` variant with instructions of its own.
_FIRST_WITH_VARIANTS = 90


@dataclass(frozen=True, slots=True)
class LaunchRequirements:
    """What an executor needs of a launch, which preparing one takes into account."""

    compute_capability: int | None = None
    """Of the GPU that will run the PTX: 90 for sm_90. None if PTX for any architecture will do."""
    needs_line_info: bool = False
    """It reports findings by line, so the PTX must say where each instruction comes from."""
    checks_accesses: bool = False
    """It looks for faults among the accesses, so it is also given the build that keeps them all."""
    max_default_threads: int = MAX_DEFAULT_ELEMENTS
    """A launch in the source with more threads would take too long to serve as the default."""

    def accepts(self, arch: str) -> bool:
        return self.compute_capability is None or architecture.runs_on(arch, self.compute_capability)

    @property
    def native_arch(self) -> str | None:
        """What to compile for, if the project's architecture is not accepted."""
        if self.compute_capability is None:
            return None
        suffix = "a" if self.compute_capability >= _FIRST_WITH_VARIANTS else ""
        return f"sm_{self.compute_capability}{suffix}"


ANY_GPU = LaunchRequirements()
"""For a launch that is saved, to be run later on a machine that is not known yet."""


class Executor(Protocol):
    @property
    def name(self) -> str:
        """What its findings are said to come from, such as `emulator`."""

    @property
    def requirements(self) -> LaunchRequirements: ...

    async def run(self, launch: PreparedLaunch, timeout: float, stop: asyncio.Event | None = None) -> RunOutcome:
        """What the kernel does wrong, or a timeout, is a finding. `ToolError` means that it could not be run.

        Setting `stop` ends it early, with a finding that says where the kernel was, if the executor can tell.
        """
