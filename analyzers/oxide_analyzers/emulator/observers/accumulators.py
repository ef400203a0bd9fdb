"""Report the use of a `wgmma`'s accumulators before the wait that covers it.

A compiler may copy them between registers, or through local memory, and ptxas takes those copies out again. So a copy
is no use: it only passes on the time at which the `wgmma` that owns the value was issued.
"""

import numpy as np

from oxide_analyzers.emulator.address_space import MemoryRegion
from oxide_analyzers.emulator.async_findings import AccumulatorInFlight, MissingWarpgroupFence
from oxide_analyzers.emulator.events import AccessEvent, ExecutionStep, LineEvent, Observer
from oxide_analyzers.emulator.findings import FindingLog
from oxide_analyzers.emulator.frames import CallFrame
from oxide_analyzers.emulator.geometry import Batch
from oxide_analyzers.emulator.observers.async_order import AsyncOrder
from oxide_analyzers.emulator.observers.clocks import Plane
from oxide_analyzers.ptx import async_effects, effects
from oxide_analyzers.ptx.async_effects import GroupKind
from oxide_analyzers.ptx.datatypes import Array, DataType
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.ptx.operands import Operand, registers_in
from oxide_analyzers.ptx.syntax import Instruction

_COPYING_OPCODES = ("mov", "selp", "prmt", "shl", "shr", "or", "cvt")
"""On integers, these pack and unpack values."""
_WORD = DataType.B32.size


class AccumulatorChecker(Observer):
    def __init__(self, log: FindingLog, order: AsyncOrder) -> None:
        self._log = log
        self._order = order

    def on_batch(self, batch: Batch) -> None:
        self._lane_count = len(batch.lanes)
        self._has_fenced = np.zeros(self._lane_count, bool)
        self._issued: dict[int, Instruction] = {}
        """By time."""
        self._last_issue = np.zeros(self._lane_count, np.int32)
        # For each lane, or each word: the time of the `wgmma` whose result it holds, or 0.
        self._registers: dict[tuple[CallFrame, str], Array] = {}
        self._local_words: dict[MemoryRegion, Array] = {}

    def on_line(self, event: LineEvent) -> None:
        effect = event.instruction.effect
        step = ExecutionStep(event.instruction, event.frame, event.active_lanes)
        if len(step.lanes) == 0:
            return
        if isinstance(effect, async_effects.WarpgroupFence):
            self._has_fenced[step.lanes] = True
        elif isinstance(effect, async_effects.WarpgroupProduct):
            self._issue(step, effect)
        elif self._registers and not isinstance(effect, (effects.MemoryLoad, effects.MemoryStore)):
            self._compute(step)

    def on_group(self, event: ExecutionStep) -> None:
        if (self._last_issue <= self._order.clocks.own[Plane.WGMMA]).all():
            self._registers.clear()
            self._local_words.clear()
            self._issued.clear()

    def on_access(self, event: AccessEvent) -> None:
        effect = event.instruction.effect
        if not self._registers or not isinstance(effect, (effects.MemoryLoad, effects.MemoryStore)):
            return
        if isinstance(effect, effects.MemoryLoad):
            self._set(event, effect.results, 0)
        for part in event.in_bounds:
            step = ExecutionStep(event.instruction, event.frame, part.lanes)
            element = int(part.offsets[0]) // part.size % event.operand.count
            if part.region.space is not StateSpace.LOCAL:
                self._report(step, self._in_flight(step, effect.sources[: event.operand.count]), writes=False)
                continue
            words = self._local_words.setdefault(part.region, np.zeros(len(part.region.data) // _WORD, np.int32))
            touched = np.add.outer(part.indices * part.size // _WORD, np.arange(max(1, part.size // _WORD)))
            if event.operand.writes:
                words[touched] = self._in_flight(step, effect.sources[element : element + 1])[:, None]
            else:
                self._set(step, effect.results[element : element + 1], words[touched].max(axis=1))

    def _issue(self, step: ExecutionStep, effect: async_effects.WarpgroupProduct) -> None:
        """It may add to the results of an earlier one. If only some are still those, the others were overwritten."""
        if not self._has_fenced[step.lanes].all():
            thread = step.thread(step.lanes[self._has_fenced[step.lanes].argmin()])
            self._log.add(MissingWarpgroupFence(instructions=(step.site,), threads=(thread,)))
            self._has_fenced[step.lanes] = True
        if self._registers:
            self._report(step, self._in_flight(step, effect.a), writes=False)
            times = np.stack([self._in_flight(step, (register,)) for register in effect.results])
            self._report(step, times.max(axis=0) * (times.min(axis=0) == 0), writes=True)
        time = self._order.tick()
        self._issued[time] = step.site
        self._last_issue[step.lanes] = time
        self._set(step, effect.results, time)

    def _compute(self, step: ExecutionStep) -> None:
        mnemonic, effect = step.instruction.mnemonic, step.instruction.effect
        times = self._in_flight(step, effect.sources)
        converts_floats = mnemonic.opcode == "cvt" and any(datatype.is_float for datatype in mnemonic.types)
        is_copy = mnemonic.opcode in _COPYING_OPCODES and not converts_floats and registers_in(effect.sources)
        if is_copy:
            self._set(step, effect.results, times)
            return
        if times.any():
            self._report(step, times, writes=False)
        else:
            self._report(step, self._in_flight(step, effect.results), writes=True)
        self._set(step, effect.results, 0)

    def _in_flight(self, step: ExecutionStep, operands: tuple[Operand, ...]) -> Array:
        """For each lane, the time of the latest `wgmma` in flight that owns one of these, or 0."""
        times = np.zeros(len(step.lanes), np.int32)
        for register in registers_in(operands):
            if (owners := self._registers.get((step.frame, register.name))) is not None:
                owned = owners[step.lanes]
                times = np.maximum(times, owned * (owned > self._order.clocks.own[Plane.WGMMA][step.lanes]))
        return times

    def _set(self, step: ExecutionStep, operands: tuple[Operand, ...], times: Array | int) -> None:
        is_owned = bool(np.any(times))
        for register in registers_in(operands):
            key = (step.frame, register.name)
            if key not in self._registers and is_owned:
                self._registers[key] = np.zeros(self._lane_count, np.int32)
            if key in self._registers:
                self._registers[key][step.lanes] = times

    def _report(self, step: ExecutionStep, times: Array, writes: bool) -> None:
        if not times.any():
            return
        first = int((times != 0).argmax())
        time = int(times[first])
        committed_until = self._order.queues[GroupKind.WGMMA].committed_until(step.lanes[first : first + 1])
        finding = AccumulatorInFlight(
            instructions=(step.site, self._issued[time]),
            threads=(step.thread(step.lanes[first]),),
            writes=writes,
            is_committed=bool(committed_until[0] >= time),
        )
        self._log.add(finding)
