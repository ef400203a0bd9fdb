"""Run some blocks to their end. Threads that are at the same instruction run it together."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oxide_analyzers.emulator import geometry, printing, steps, warps
from oxide_analyzers.emulator.errors import CannotEmulateError
from oxide_analyzers.emulator.frames import CallFrame
from oxide_analyzers.emulator.memory import Memory, Region
from oxide_analyzers.emulator.races import Clocks
from oxide_analyzers.emulator.reports import Reports
from oxide_analyzers.emulator.special_registers import SpecialRegisters
from oxide_analyzers.ptx import control_flow, effects
from oxide_analyzers.ptx.datatypes import Array, DataType
from oxide_analyzers.ptx.operands import Symbol
from oxide_analyzers.ptx.syntax import Instruction, PtxFunction, PtxModule

_TRAPS = "{0} trapped: an index was out of range, or it panicked"
_MAX_DEPTH = 100
_MAX_PRINTED = 4096


@dataclass(slots=True)
class Setting:
    """What all the batches of a launch share."""

    module: PtxModule
    memory: Memory
    clocks: Clocks
    reports: Reports
    printed: list[str]
    steps: float


@dataclass(eq=False)
class Call:
    """A function as it is reached through one chain of calls."""

    frame: CallFrame
    caller: "Place | None"
    callees: dict[int, "Call"] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.order: tuple[int, ...] = self.caller.order if self.caller else ()
        self.ranks, self.loops = (
            control_flow.reconvergence_ranks(self.frame.function),
            control_flow.in_loops(self.frame.function),
        )
        self.joins = set(self.frame.function.labels.values())


@dataclass(frozen=True, slots=True)
class Place:
    call: Call
    index: int

    @property
    def order(self) -> tuple[int, ...]:
        """Running the least first lets threads that parted meet again."""
        return (*self.call.order, self.call.ranks[self.index])

    @property
    def instruction(self) -> Instruction:
        return self.call.frame.function.instructions[self.index]

    @property
    def next(self) -> "Place":
        return Place(self.call, self.index + 1)


Groups = dict[Place, Array]


def _add(groups: Groups, place: Place, lanes: Array) -> None:
    if len(lanes):
        groups[place] = np.sort(np.concatenate([groups[place], lanes]), kind="stable") if place in groups else lanes


class Batch:
    def __init__(
        self, setting: Setting, batch: geometry.Batch, variables: Mapping[str, Region], specials: SpecialRegisters
    ) -> None:
        self._setting, self._batch, self._variables, self._specials = setting, batch, variables, specials
        self._first, self._threads, self._blocks = batch.first_block, setting.clocks.threads, batch.block_count
        self._all = batch.lanes
        self._is_alive = np.ones(len(self._all), bool)
        self._ready: Groups = {}
        self._at_barrier: Groups = {}
        self._at_collective: Groups = {}
        self._polling: Groups = {}
        """Those that may be waiting for another thread's write. They let all the others go first."""

    def run(self, entry: PtxFunction, parameters: Mapping[str, Region]) -> None:
        self._ready = {Place(self._call(entry, None, parameters), 0): self._all}
        while self._ready or self._wake():
            place = min(self._ready, key=lambda one: one.order) if len(self._ready) > 1 else next(iter(self._ready))
            self._advance(place, self._ready.pop(place))
            self._setting.steps -= 1
            if self._setting.steps < 0:
                raise CannotEmulateError("the emulator has run out of steps")

    def _call(self, function: PtxFunction, caller: Place | None, parameters: Mapping[str, Region]) -> Call:
        variables = {**self._variables, **parameters}
        for name, variable in function.variables.items():
            if variable.space in ("local", "param"):
                variables[name] = self._setting.memory.allocate("a local array", "local", variable.size)
            else:
                variables[name] = variables[variable.name]
        return Call(CallFrame(function, self._batch, self._specials, variables), caller)

    def _advance(self, place: Place, lanes: Array) -> None:
        """Runs threads until they jump, wait, or come to where others may join them."""
        call, instructions = place.call, place.call.frame.function.instructions
        for index in range(place.index, len(instructions)):
            if index != place.index and index in call.joins and self._ready:
                return _add(self._ready, Place(call, index), lanes)
            one, active, rest = instructions[index], lanes, lanes[:0]
            try:
                if one.guard is not None:
                    holds = call.frame.read(one.guard, DataType.PRED, lanes)
                    active, rest = (
                        (lanes, rest)
                        if holds.all()
                        else (lanes[:0], lanes)
                        if not holds.any()
                        else (lanes[holds], lanes[~holds])
                    )
                if (
                    len(rest)
                    and isinstance(one.effect, effects.DirectBranch)
                    and control_flow.leads_to_trap(call.frame.function, index + 1)
                ):
                    self._stop(_TRAPS, one, rest)
                if len(active) and self._execute(Place(call, index), one, active):
                    return _add(self._ready, Place(call, index + 1), rest)
            except CannotEmulateError as error:
                raise CannotEmulateError(str(error), one.line) from None
        return self._leave(call, lanes)

    def _execute(self, place: Place, one: Instruction, lanes: Array) -> bool:
        """Whether the threads have gone elsewhere."""
        call, effect = place.call, one.effect
        if isinstance(effect, effects.ControlTransfer):
            self._jump(place, one, lanes)
        elif isinstance(effect, effects.FunctionCall):
            self._enter(place, effect, lanes)
        elif isinstance(effect, effects.WarpSync):
            _add(self._at_collective, place, lanes)
            self._release_warps(place)
        elif (
            isinstance(effect, effects.BlockBarrier) and effect.waits and not (effect.thread_count or effect.reduction)
        ):
            _add(self._at_barrier, place, lanes)
        else:
            steps.execute(steps.Context(call.frame, self._setting.memory, self._setting.clocks, one, lanes))
            reads_strongly = any(access.is_strong and access.reads for access in effect.accesses)
            is_poll = isinstance(effect, effects.MbarrierOperation) or (reads_strongly and bool(effect.results))
            if not (is_poll and (place.index in call.loops or call.caller)):
                return False
            _add(self._polling, place.next, lanes)
        return True

    def _jump(self, place: Place, one: Instruction, lanes: Array) -> None:
        call, function, effect = place.call, place.call.frame.function, one.effect
        if isinstance(effect, effects.DirectBranch):
            if control_flow.leads_to_trap(function, function.labels[effect.label]):
                self._stop(_TRAPS, one, lanes)  # many checks share one trap, so the branch has the better line
            _add(self._ready, Place(call, function.labels[effect.label]), lanes)
        elif isinstance(effect, effects.IndirectBranch):
            choices = call.frame.read_each(effect.sources[0], DataType.U32, lanes)
            for choice in np.unique(choices).tolist():
                target = function.labels[function.branch_tables[effect.table][choice]]
                _add(self._ready, Place(call, target), lanes[choices == choice])
        elif isinstance(effect, effects.Trap):
            self._stop(_TRAPS, one, lanes)
        else:
            self._leave(call if isinstance(effect, effects.FunctionReturn) else None, lanes)

    def _stop(self, message: str, one: Instruction, lanes: Array) -> None:
        self._setting.reports.add("trap", message, (one.line,), self._number(lanes[0]), is_last=True)

    def _number(self, lane: Any) -> int:
        return self._first * self._threads + int(lane)

    def _leave(self, call: Call | None, lanes: Array) -> None:
        if call is not None and call.caller is not None:
            _add(self._ready, call.caller.next, lanes)
        else:
            self._is_alive[lanes] = False

    def _enter(self, place: Place, effect: effects.FunctionCall, lanes: Array) -> None:
        call, one, name = place.call, place.instruction, str(effect.callee)
        passed = (*effect.results, *effect.arguments)
        slots = [call.frame.variables[operand.name] for operand in passed if isinstance(operand, Symbol)]
        callee = self._setting.module.functions.get(name)
        if name in ("vprintf", "__assertfail"):
            self._driver_function(name, slots, one, lanes)
            return _add(self._ready, place.next, lanes)
        if callee is None or not callee.has_body:
            raise CannotEmulateError(
                f"the emulator cannot call `{name}`" if callee else "the emulator cannot call through a pointer"
            )
        if len(call.order) > _MAX_DEPTH:
            raise CannotEmulateError(f"the emulator follows calls only {_MAX_DEPTH} deep")
        if place.index not in call.callees:
            names = (variable.name for variable in (*callee.results, *callee.parameters))
            call.callees[place.index] = self._call(callee, place, dict(zip(names, slots, strict=True)))
        return _add(self._ready, Place(call.callees[place.index], 0), lanes)

    def _driver_function(self, name: str, slots: list[Region], one: Instruction, lanes: Array) -> None:
        memory, printed = self._setting.memory, self._setting.printed
        for lane in lanes[: max(name != "vprintf", _MAX_PRINTED - len(printed))].tolist():

            def text(address: int, lane: int = lane) -> str:
                return memory.text(address, lane, one.line).decode(errors="replace")

            first, second = (
                memory.scalar(slot.window + slot.address, lane, np.dtype("u8"), one.line)
                for slot in slots[name == "vprintf" :][:2]
            )
            if name != "vprintf":
                self._stop(f"{{0}} fails an assertion: {text(first)}", one, lanes)
            cursor = [second]

            def take(kind: str, lane: int = lane, cursor: list[int] = cursor) -> Any:
                size = np.dtype(kind).itemsize
                cursor[0] += -cursor[0] % size + size
                return memory.scalar(cursor[0] - size, lane, np.dtype(kind), one.line)

            printed.append(printing.formatted(template := text(first), take, text))
            slots[0].data.view(np.int32)[lane * slots[0].stride // 4] = printing.count(template)

    # Waiting

    def _release_warps(self, place: Place, force: bool = False) -> None:
        """Runs a collective for the threads whose partners have all arrived or ended."""
        lanes, one = self._at_collective.pop(place), place.instruction
        assert isinstance(one.effect, effects.WarpSync)
        batch, wanted = self._batch, place.call.frame.read(one.effect.mask, DataType.U32, lanes)
        elsewhere = warps.warp_masks(batch, self._all, self._is_alive) & ~warps.warp_masks(batch, lanes)
        absent = wanted & elsewhere[batch.warps[lanes]]
        if (is_left_out := wanted >> batch.lane_ids[lanes].astype(np.uint32) & 1 == 0).any():
            message = "{0} takes part in this, but the mask leaves its lane out"
            self._setting.reports.add(
                "sync-divergent-warp", message, (one.line,), self._number(lanes[is_left_out.argmax()])
            )
        going = lanes if force else lanes[absent == 0]
        _add(self._at_collective, place, lanes[:0] if force else lanes[absent != 0])
        if force and absent.any() and isinstance(one.effect, effects.WarpCollective):
            lane, mask = lanes[absent.argmax()], int(absent.max())
            message = f"{{0}} waits here for lane {(mask & -mask).bit_length() - 1} of its warp, which never comes"
            self._setting.reports.add("sync-divergent-warp", message, (one.line,), self._number(lane))
        if len(going):
            if isinstance(one.effect, effects.WarpCollective):
                warps.exchange(place.call.frame, one.effect, going)
            clocks = self._setting.clocks
            clocks.warp[clocks.warp_of(going + self._number(0))] = clocks.tick()
            _add(self._ready, place.next, going)

    def _release_blocks(self) -> None:
        arrived = np.zeros(len(self._all), np.int32)
        for number, lanes in enumerate(self._at_barrier.values(), 1):
            arrived[lanes] = number
        rows = arrived.reshape(self._blocks, -1)
        is_complete = ((rows > 0) == self._is_alive.reshape(rows.shape)).all(axis=1) & rows.any(axis=1)
        waiting, self._at_barrier = self._at_barrier, {}
        for number, (place, lanes) in enumerate(waiting.items(), 1):
            goes = is_complete[lanes // self._threads]
            _add(self._ready, place.next, lanes[goes])
            _add(self._at_barrier, place, lanes[~goes])
            is_split = is_complete & (rows == number).any(axis=1) & (rows != number).any(axis=1)
            if is_split.any():
                block = int(is_split.argmax())
                here, other = (
                    self._number(block * self._threads + int(side.argmax()))
                    for side in (rows[block] == number, rows[block] != number)
                )
                has_ended = not self._is_alive[other - self._number(0)]
                message = f"{{0}} waits at this barrier, and {{1}} {'has ended' if has_ended else 'waits at another'}"
                self._setting.reports.add(
                    "sync-divergent-barrier", message, (place.instruction.line,), here, other, is_error=not has_ended
                )
        self._setting.clocks.barrier[self._first + np.nonzero(is_complete)[0]] = self._setting.clocks.tick()

    def _wake(self) -> bool:
        """Called when no thread can run. False once all have ended."""
        for place in list(self._at_collective):
            self._release_warps(place)
        if self._at_barrier:
            self._release_blocks()
        for place, lanes in self._polling.items():
            _add(self._ready, place, lanes)
        self._polling = {}
        for place in [] if self._ready else list(self._at_collective):
            self._release_warps(place, force=True)
        return bool(self._ready)
