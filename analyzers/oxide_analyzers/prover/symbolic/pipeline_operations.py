"""The accesses of `cp.async`, `ldmatrix`, `stmatrix` and mbarriers. The values that they move are not followed."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from oxide_analyzers.prover.smt.arithmetic import indicator
from oxide_analyzers.prover.smt.expressions import ZERO, Expr, constant
from oxide_analyzers.prover.smt.logic import equal, less
from oxide_analyzers.prover.smt.ranges import IntRange
from oxide_analyzers.prover.symbolic import mbarriers
from oxide_analyzers.prover.symbolic.context import SymbolicContext
from oxide_analyzers.prover.symbolic.events import AtomicScope, MbarrierAction, MbarrierUse, SymbolicRegion
from oxide_analyzers.prover.symbolic.machine_integers import U32, arbitrary
from oxide_analyzers.prover.symbolic.memory import MemoryRequest, SymbolicMemory
from oxide_analyzers.prover.symbolic.state import SymbolicState
from oxide_analyzers.ptx import async_effects, effects
from oxide_analyzers.ptx.datatypes import DataType
from oxide_analyzers.ptx.operands import Operand
from oxide_analyzers.ptx.syntax import Instruction


@dataclass(frozen=True, slots=True)
class PipelineStepper:
    """For one instruction."""

    context: SymbolicContext
    memory: SymbolicMemory
    state: SymbolicState
    instruction: Instruction
    read: Callable[[Operand, DataType], Expr]
    request: Callable[[effects.MemoryOperand], MemoryRequest]

    def start_copy(self, copy: effects.AsyncCopy) -> None:
        source, destination = copy.accesses
        self._record(self.state, self.request(destination), destination, destination.size)
        whole = self.request(source)
        size = constant(source.size) if copy.source_size is None else self._read_u32(copy.source_size)
        if copy.ignores_source is not None:
            size *= indicator(equal(self.read(copy.ignores_source, DataType.PRED), 0))
        if size.constant:
            self._record(self.state, whole, source, size.constant)
            return
        # The first byte answers for the alignment, and an arbitrary one for all that are read.
        self._record(self.state.where(less(0, size)), whole, source, 1)
        byte = arbitrary(self.context.varying, IntRange(0, max(size.range.high - 1, 1)))
        any_byte = replace(whole, address=whole.address + byte, alignment=1)
        self._record(self.state.where(less(byte, size)), any_byte, source, 1)

    def move_rows(self, move: async_effects.MatrixAccess) -> None:
        """A row counts as an access of the lane that gives its address."""
        gives_row = self.state.where(less(self.context.launch.lane_id, move.row_count))
        self._record(gives_row, self.request(move.access), move.access, move.access.size)

    def use_mbarrier(self, effect: effects.SingleAccess) -> Expr | None:
        """Its first result, or None if nothing is known of that."""
        context = self.context
        first_source = self._read_u32(effect.sources[0]) if effect.sources and effect.access.writes else None
        action = mbarriers.action_of(context, effect, first_source)
        request = self.request(effect.access)
        if action in (MbarrierAction.INIT, MbarrierAction.INVALIDATE):
            request = replace(request, atomic_scope=AtomicScope.NONE)
        accesses = self.memory.accesses(self.state, request, effect.access.writes)
        if len(accesses) > 1:
            action = MbarrierAction.OTHER
        array = accesses[0].region
        operand = self._parity(effect, array) if action is MbarrierAction.WAIT else first_source or ZERO
        use = MbarrierUse(action, operand, self.state.path_condition, bool(context.loop_counters))
        context.events += [replace(access, mbarrier_use=use) for access in accesses]

        if array in context.mbarrier_arrays and array is not None and action in mbarriers.COUNTED_ACTIONS:
            register = mbarriers.register_of(array, action)
            number = self.state.registers[register]
            self.state.registers[register] = number + 1
            if action is MbarrierAction.ARRIVE:
                return mbarriers.token(context, array, number)
        return None if context.wait_succeeds is None else constant(int(context.wait_succeeds))

    def _parity(self, wait: effects.Effect, array: SymbolicRegion | None) -> Expr:
        if "parity" in self.instruction.mnemonic.flags:
            return self._read_u32(wait.sources[0])
        return mbarriers.parity_of(self.context, array, self.read(wait.sources[0], DataType.U64))

    def _read_u32(self, operand: Operand) -> Expr:
        return self.context.wrapping.interpret(self.read(operand, DataType.U32), U32)

    def _record(self, state: SymbolicState, request: MemoryRequest, operand: effects.MemoryOperand, size: int) -> None:
        for access in self.memory.accesses(state, request, operand.writes):
            self.context.events.append(replace(access, size=size, is_asynchronous=operand.is_async))
