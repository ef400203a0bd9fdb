"""The state that all the batches of a launch share."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from oxide_analyzers.emulator.address_space import AddressSpace
from oxide_analyzers.emulator.errors import OutOfStepsError
from oxide_analyzers.emulator.events import EventListeners, Observer
from oxide_analyzers.emulator.launch import EmulatedLaunch
from oxide_analyzers.emulator.loader import Loader
from oxide_analyzers.emulator.memory import DeviceMemory
from oxide_analyzers.ptx import control_flow
from oxide_analyzers.ptx.syntax import PtxFunction

_LARGE_BLOCK_BYTES = 2**23


class FunctionFlow:
    """What the scheduler needs to know of a function's control-flow graph, by the indices of instructions."""

    def __init__(self, function: PtxFunction) -> None:
        self.ranks = control_flow.reconvergence_ranks(function)
        self.in_loops = control_flow.in_loops(function)
        self.joins = set(function.labels.values()) | _after_loops(function)
        """Where threads may be waiting for others to catch up."""
        self.leads_to_trap = {
            index for index in range(len(function.instructions)) if control_flow.leads_to_trap(function, index)
        }


def _after_loops(function: PtxFunction) -> set[int]:
    """The instructions that follow a branch back. They need no label."""
    following = set()
    for position in range(len(function.instructions)):
        if any(target <= position for target in control_flow.successors(function, position)):
            following.add(position + 1)
    return following


@cache
def _keep_freed_memory() -> None:
    """glibc gives the memory of each temporary array back to the system, until it has seen a larger block freed."""
    np.empty(_LARGE_BLOCK_BYTES, np.uint8)


class EmulatedDevice:
    def __init__(self, launch: EmulatedLaunch, observers: Sequence[Observer]) -> None:
        _keep_freed_memory()
        address_space = AddressSpace()
        self.launch = launch
        self.listeners = EventListeners(observers)
        self.loader = Loader(launch, address_space)
        self.memory = DeviceMemory(address_space, self.listeners)
        self.printed: list[str] = []
        """The text of each call of `printf`."""
        self.nanoseconds = 0
        """What `%globaltimer` last gave."""
        self._jumps = 0
        self._flows: dict[PtxFunction, FunctionFlow] = {}

    def flow_of(self, function: PtxFunction) -> FunctionFlow:
        if function not in self._flows:
            self._flows[function] = FunctionFlow(function)
        return self._flows[function]

    @property
    def jumps_left(self) -> float:
        return self.launch.max_jumps - self._jumps

    def count_jump(self, count: int = 1) -> None:
        self._jumps += count
        if self._jumps > self.launch.max_jumps:
            raise OutOfStepsError("the emulator has run out of steps")
