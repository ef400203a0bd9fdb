"""Add up the bytes of bulk copies and TMA. They pass by the unit whose counters give sectors and wavefronts."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from oxide_analyzers.cost.buffers import GlobalMemory, PagedBuffer
from oxide_analyzers.cost.counters import BulkTraffic
from oxide_analyzers.cost.errors import CannotEstimateError
from oxide_analyzers.emulator.address_space import MemoryRegion
from oxide_analyzers.emulator.events import ExecutionStep
from oxide_analyzers.ptx.async_effects import BulkCopy
from oxide_analyzers.ptx.datatypes import Array, DataType
from oxide_analyzers.ptx.syntax import Instruction

_ADDRESS_BYTES = 8


class BulkCopyTally:
    def __init__(self, memory: GlobalMemory, box_bytes: Mapping[str, int]) -> None:
        """`box_bytes` has what one copy moves, for each buffer that has a tensor map."""
        self._memory = memory
        self._box_bytes = box_bytes
        self._moved: dict[tuple[int, PagedBuffer | None, bool], float] = defaultdict(float)
        """By the line of the PTX, the buffer, and whether that is written. Copies between blocks have no buffer."""
        self._copies: dict[int, float] = defaultdict(float)

    def add(
        self, step: ExecutionStep, copy: Instruction, lanes: Array, weights: Array, variables: Iterable[MemoryRegion]
    ) -> None:
        effect = copy.effect
        assert isinstance(effect, BulkCopy)
        self._copies[copy.line] += float(weights[lanes].sum())
        far_side = effect.destination if effect.writes_global else effect.source
        addresses = np.broadcast_to(step.frame.generic_address(far_side, lanes), lanes.shape)
        if effect.size is not None:
            sizes = step.frame.read_each(effect.size, DataType.U32, lanes)
            buffer = self._memory.at(int(addresses[0]))
            self._moved[copy.line, buffer, effect.writes_global] += float(weights[lanes] @ sizes)
            return
        for address in np.unique(addresses).tolist():
            buffer = self._mapped_buffer(address, variables)
            if buffer is None or buffer.buffer.name not in self._box_bytes:
                raise CannotEstimateError("a copy needs a tensor map that the launch does not give", copy.line)
            copies = float(weights[lanes[addresses == address]].sum())
            self._moved[copy.line, buffer, effect.writes_global] += copies * self._box_bytes[buffer.buffer.name]

    def _mapped_buffer(self, address: int, variables: Iterable[MemoryRegion]) -> PagedBuffer | None:
        """A pointer to a tensor map points to its buffer here. A map that is passed whole starts with that pointer."""
        for variable in variables:
            if address == variable.generic_address:
                address = int.from_bytes(variable.data[:_ADDRESS_BYTES].tobytes(), "little")
                break
        return self._memory.at(address)

    def traffic(self) -> dict[int, BulkTraffic]:
        """By the line of the PTX. Device memory is taken to move each byte of a buffer at most once."""
        totals: dict[tuple[PagedBuffer | None, bool], float] = defaultdict(float)
        for (_, buffer, writes), moved in self._moved.items():
            totals[buffer, writes] += moved
        by_line: dict[int, BulkTraffic] = {}
        for (line, buffer, writes), moved in self._moved.items():
            new_share = min(1, buffer.buffer.size / totals[buffer, writes]) if buffer and moved else 0
            earlier = by_line.get(line, BulkTraffic())
            device_bytes = earlier.device_bytes + moved * new_share
            by_line[line] = BulkTraffic(earlier.moved_bytes + moved, device_bytes, writes, self._copies[line])
        return by_line
