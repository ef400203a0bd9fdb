"""Decide which threads of a batch run next, and move them through branches and calls.

Threads that are at the same instruction of the same call run it together, as one group. A group keeps
running until it jumps, waits, or comes to a label where others may join it.
"""

from typing import TYPE_CHECKING

import numpy as np

from oxide_analyzers.emulator import execution
from oxide_analyzers.emulator.address_space import MemoryRegion
from oxide_analyzers.emulator.device import EmulatedDevice
from oxide_analyzers.emulator.driver_functions import DRIVER_FUNCTIONS
from oxide_analyzers.emulator.errors import CannotEmulateError, LaunchAbortedError
from oxide_analyzers.emulator.events import BranchEvent, ExecutionStep, LineEvent, notify
from oxide_analyzers.emulator.findings import KernelTrap
from oxide_analyzers.emulator.frames import CallFrame, ProgramPoint
from oxide_analyzers.emulator.geometry import Batch
from oxide_analyzers.emulator.special_registers import SpecialRegisters
from oxide_analyzers.emulator.thread_groups import ThreadGroups
from oxide_analyzers.emulator.waiting import MAY_WAIT, WaitingThreads
from oxide_analyzers.ptx import control_flow, effects
from oxide_analyzers.ptx.datatypes import Array, DataType
from oxide_analyzers.ptx.operands import Symbol
from oxide_analyzers.ptx.syntax import PtxFunction

if TYPE_CHECKING:
    from oxide_analyzers.emulator.native.runner import NativeRunner

_MAX_CALL_DEPTH = 100


class BatchScheduler:
    def __init__(self, device: EmulatedDevice, batch: Batch) -> None:
        device.loader.start_batch(batch)
        notify(device.listeners.batch, batch)
        self._device = device
        self._batch = batch
        self._special_registers = SpecialRegisters(
            batch, device.launch.shared_bytes, device.loader.grid_workspace.address, device.loader.block_workspace
        )
        self._callee_at: dict[ProgramPoint, CallFrame] = {}
        self._ranks_of_callers: dict[CallFrame, tuple[int, ...]] = {}
        self._ready = ThreadGroups()
        self._polling = ThreadGroups()
        """Those that may be spinning on another thread's write. They let all the others go first."""
        self._waiting = WaitingThreads(device, batch, self._ready)

        self.next_step: ExecutionStep | None = None
        """What the running group does next. None once all threads have exited."""
        self._next_position = 0
        entry = device.launch.module.functions[device.launch.entry]
        self._ready.add(ProgramPoint(self._new_frame(entry, device.loader.parameters, None), 0), batch.lanes)
        self._pick_group()

    def step(self) -> None:
        """Runs `next_step`, and finds the one after it."""
        step = self.next_step
        assert step is not None
        point = ProgramPoint(step.frame, self._next_position)
        try:
            has_left = self._run(point, step)
        except CannotEmulateError as error:
            error.line = step.instruction.line
            raise
        if has_left or not self._continue_at(point.next, step.lanes, may_yield=True):
            self._device.count_jump()
            self._pick_group()

    def run_stretch(self, runner: "NativeRunner") -> None:
        """Like `step`, but it goes on in machine code for as long as it can."""
        assert self.next_step is not None
        point = ProgramPoint(self.next_step.frame, self._next_position)
        if not runner.can_run(point):
            self.step()
            return
        others = min(map(self._rank, self._ready), default=None)
        callers = self._ranks_of_callers[point.frame]
        stretch = runner.run(point, self.next_step.lanes, callers, others, not self._waiting.has_warp_waiters)
        for parked in stretch.parked:
            self._ready.add(*parked)
        if stretch.running is None:
            self._pick_group()
        elif not self._continue_at(*stretch.running, may_yield=False):
            self._device.count_jump()
            self._pick_group()
        elif stretch.needs_interpreter:
            self.step()

    # Choosing a group

    def _pick_group(self) -> None:
        self.next_step = None
        while self._ready or self._wake():
            point = min(self._ready, key=self._rank)
            if self._continue_at(point, self._ready.pop(point), may_yield=False):
                return
            self._device.count_jump()

    def _rank(self, point: ProgramPoint) -> tuple[int, ...]:
        """Running the lowest first lets threads that have diverged meet again."""
        ranks = self._device.flow_of(point.frame.function).ranks
        return (*self._ranks_of_callers[point.frame], ranks[point.position])

    def _continue_at(self, point: ProgramPoint, lanes: Array, may_yield: bool) -> bool:
        """Whether these lanes are now the running group. If not, they have returned, or wait for others to join."""
        function = point.frame.function
        if point.position == len(function.instructions):
            self._return(point.frame, lanes)
            return False
        if may_yield and self._ready and point.position in self._device.flow_of(function).joins:
            self._ready.add(point, lanes)
            return False
        self.next_step = ExecutionStep(point.instruction, point.frame, lanes)
        self._next_position = point.position
        return True

    def _wake(self) -> bool:
        """Called when no thread is ready. False once all have exited."""
        self._waiting.release()
        for point, lanes in self._polling.take_all():
            self._ready.add(point, lanes)
        if not self._ready:
            self._waiting.break_deadlock()
        return bool(self._ready)

    # Running an instruction

    def _run(self, point: ProgramPoint, step: ExecutionStep) -> bool:
        """Whether the group has left the straight line. All its lanes are then parked, or have exited."""
        active, inactive = _split_by_guard(step)
        if self._device.listeners.line:
            notify(self._device.listeners.line, LineEvent(step.instruction, step.frame, step.lanes, active))
        if isinstance(step.instruction.effect, (effects.DirectBranch, effects.IndirectBranch)):
            has_left = self._branch(point, step, active, inactive)
        elif len(inactive) == 0:
            has_left = self._execute(point, step)
        else:
            has_left = len(active) > 0 and self._execute(point, ExecutionStep(step.instruction, step.frame, active))
        if has_left:
            self._ready.add(point.next, inactive)
        return has_left

    def _execute(self, point: ProgramPoint, step: ExecutionStep) -> bool:
        """Whether the lanes have gone elsewhere, or wait."""
        match effect := step.instruction.effect:
            case effects.FunctionCall():
                self._call(point, step, effect)
            case effects.FunctionReturn():
                self._return(step.frame, step.lanes)
            case effects.ThreadExit():
                self._waiting.exit(step.lanes)
            case effects.Trap():
                raise _trap(step, step.lanes)
            case _ if isinstance(effect, MAY_WAIT) and self._waiting.takes(point, step):
                pass
            case _:
                execution.execute(self._device, step)
                if not (effect.accesses and self._may_be_polling(point)):
                    return False
                self._polling.add(point.next, step.lanes)
        return True

    def _may_be_polling(self, point: ProgramPoint) -> bool:
        """Whether an access may be repeated until another thread has written something."""
        effect = point.instruction.effect
        reads_strongly = bool(effect.results) and effect.accesses[0].is_strong
        if not reads_strongly or isinstance(effect, effects.MbarrierOperation):  # a wait that fails is held
            return False
        return point.frame.caller is not None or point.position in self._device.flow_of(point.frame.function).in_loops

    def _branch(self, point: ProgramPoint, step: ExecutionStep, taken: Array, not_taken: Array) -> bool:
        """Whether any lane jumps."""
        destinations = _destinations(step, taken)
        if self._device.listeners.branch:
            targets = np.full(len(step.lanes), point.position + 1)
            for target, lanes in destinations:
                targets[np.searchsorted(step.lanes, lanes)] = target
            notify(self._device.listeners.branch, BranchEvent(step.instruction, step.frame, step.lanes, targets))
        if isinstance(step.instruction.effect, effects.DirectBranch):
            # Many checks share one trap, so the branch that leads there has the better line.
            leads_to_trap = self._device.flow_of(step.frame.function).leads_to_trap
            for target, lanes in ((point.position + 1, not_taken), *destinations):
                if target in leads_to_trap and len(lanes):
                    raise _trap(step, lanes, control_flow.trap_ahead(step.frame.function, target))
        for target, lanes in destinations:
            self._ready.add(ProgramPoint(step.frame, target), lanes)
        return bool(destinations)

    # Calls

    def _call(self, point: ProgramPoint, step: ExecutionStep, call: effects.FunctionCall) -> None:
        if driver_function := DRIVER_FUNCTIONS.get(str(call.callee)):
            driver_function(self._device, step, call)
            self._ready.add(point.next, step.lanes)
            return
        if point not in self._callee_at:
            callee = self._function_to_call(point, call)
            self._callee_at[point] = self._new_frame(callee, _bind_parameters(step.frame, call, callee), point)
        self._ready.add(ProgramPoint(self._callee_at[point], 0), step.lanes)

    def _function_to_call(self, point: ProgramPoint, call: effects.FunctionCall) -> PtxFunction:
        callee = self._device.launch.module.functions.get(str(call.callee))
        if callee is None:
            raise CannotEmulateError("the emulator cannot call through a pointer")
        if not callee.has_body:
            raise CannotEmulateError(f"the emulator cannot call `{callee.name}`")
        if len(self._ranks_of_callers[point.frame]) > _MAX_CALL_DEPTH:
            raise CannotEmulateError(f"the emulator follows calls only {_MAX_CALL_DEPTH} deep")
        return callee

    def _new_frame(
        self, function: PtxFunction, parameters: dict[str, MemoryRegion], caller: ProgramPoint | None
    ) -> CallFrame:
        variables = self._device.loader.variables_of_call(function, parameters)
        frame = CallFrame(function, caller, self._batch, self._special_registers, variables)
        self._ranks_of_callers[frame] = () if caller is None else self._rank(caller)
        return frame

    def _return(self, frame: CallFrame, lanes: Array) -> None:
        if frame.caller is None:
            self._waiting.exit(lanes)
        else:
            self._ready.add(frame.caller.next, lanes)


def _split_by_guard(step: ExecutionStep) -> tuple[Array, Array]:
    """The lanes that run an instruction, and those that skip it."""
    lanes = step.lanes
    if step.instruction.guard is None:
        return lanes, lanes[:0]
    holds = step.frame.read(step.instruction.guard, DataType.PRED, lanes)
    if holds.all():
        return lanes, lanes[:0]
    if not holds.any():
        return lanes[:0], lanes
    return lanes[holds], lanes[~holds]


def _destinations(step: ExecutionStep, lanes: Array) -> list[tuple[int, Array]]:
    """Where the lanes that take a branch go: the index of each instruction, and its lanes."""
    function = step.frame.function
    effect = step.instruction.effect
    if len(lanes) == 0:
        return []
    if isinstance(effect, effects.DirectBranch):
        return [(function.labels[effect.label], lanes)]
    assert isinstance(effect, effects.IndirectBranch)
    labels = function.branch_tables[effect.table]
    choices = step.frame.read_each(effect.sources[0], DataType.U32, lanes)
    if choices.max() >= len(labels):
        raise _trap(step, lanes[choices >= len(labels)])
    return [(function.labels[labels[choice]], lanes[choices == choice]) for choice in np.unique(choices).tolist()]


def _bind_parameters(caller: CallFrame, call: effects.FunctionCall, callee: PtxFunction) -> dict[str, MemoryRegion]:
    """The callee's results and parameters are the caller's `.param` variables, under other names."""
    regions = {}
    for parameter, operand in zip((*callee.results, *callee.parameters), (*call.results, *call.arguments), strict=True):
        if not isinstance(operand, Symbol):
            raise CannotEmulateError(f"the emulator cannot pass `{operand}` to a function, only `.param` variables")
        regions[parameter.name] = caller.variables[operand.name]
    return regions


def _trap(step: ExecutionStep, lanes: Array, position: int | None = None) -> LaunchAbortedError:
    """`position` is that of the trap, if the step is only the branch that leads there."""
    callers = []
    frame = step.frame
    while frame.caller is not None:
        callers.append(frame.caller.instruction)
        frame = frame.caller.frame
    finding = KernelTrap(
        instructions=(step.instruction,),
        threads=(step.thread(lanes[0]),),
        trap=step.instruction if position is None else step.frame.function.instructions[position],
        callers=tuple(callers),
    )
    return LaunchAbortedError(finding)
