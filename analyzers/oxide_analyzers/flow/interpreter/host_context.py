"""What tracing a host function has to be told."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from oxide_analyzers.model.kernels import Kernel


@dataclass(frozen=True)
class HostContext:
    """The program's kernels, and the ways that lead to their launches."""

    kernels: Mapping[str, Sequence[Kernel]] = field(default_factory=dict)
    """By name."""
    launchers: frozenset[str] = frozenset()
    """The keys of the functions that lead to a launch, and are to be followed whatever their size."""
    launch_words: frozenset[str] = frozenset()
    """The names of the methods, functions and macros that may lead to a launch."""

    @cached_property
    def has_generic_kernel(self) -> bool:
        return any(kernel.is_generic for kernels in self.kernels.values() for kernel in kernels)
