"""Count a thread's arrivals and waits for each array of mbarriers. `properties/rings.py` says what they order."""

from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass

from oxide_analyzers.prover.smt.arithmetic import floor_divide, if_then_else, modulo
from oxide_analyzers.prover.smt.expressions import ONE, ApplicationExpr, Expr, IfExpr, Taint, UninterpretedFunction
from oxide_analyzers.prover.smt.logic import TRUE
from oxide_analyzers.prover.smt.ranges import ZERO_OR_ONE, IntRange
from oxide_analyzers.prover.symbolic.context import SymbolicContext
from oxide_analyzers.prover.symbolic.events import MbarrierAction, MbarrierCounts, SymbolicRegion
from oxide_analyzers.prover.symbolic.loop_body import IterationEnd, LoopExit
from oxide_analyzers.prover.symbolic.machine_integers import arbitrary
from oxide_analyzers.prover.symbolic.state import RegisterId, SymbolicState, mbarrier_count
from oxide_analyzers.ptx import async_effects, effects
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.ptx.syntax import Instruction

MBARRIER_BYTES = 8
COUNTED_ACTIONS = (MbarrierAction.ARRIVE, MbarrierAction.ARRIVE_AFTER_COPIES, MbarrierAction.WAIT)
_TRIES = ("try_wait", "test_wait")
_WHILE_WAITING = (effects.Arithmetic, effects.AddressConversion, effects.NoEffect, effects.DirectBranch)
_TOKENS = IntRange(0, 2**64 - 1)


@dataclass(frozen=True, slots=True)
class _TokenLabel:
    """Labels what an arrival gives. Its first argument is the parity of the phase, if the array is a ring."""

    array: SymbolicRegion


def action_of(context: SymbolicContext, effect: effects.SingleAccess, first_source: Expr | None) -> MbarrierAction:
    order = effect.access.order
    match effect:
        case async_effects.AsyncCopyArrival(is_counted=True):
            return MbarrierAction.ARRIVE_AFTER_COPIES
        case effects.MbarrierOperation(action="init"):
            return MbarrierAction.INIT
        case effects.MbarrierOperation(action="inval"):
            return MbarrierAction.INVALIDATE
        case effects.MbarrierOperation(action="arrive") if order.releases and first_source in (None, ONE):
            return MbarrierAction.ARRIVE
        case effects.MbarrierOperation(action=action) if action in _TRIES:
            return MbarrierAction.WAIT if context.wait_succeeds and order.acquires else MbarrierAction.PEEK
    return MbarrierAction.OTHER


def is_array(region: SymbolicRegion | None) -> bool:
    """Whether it is a static variable in shared memory, which is where rings are looked for."""
    return region is not None and region.space is StateSpace.SHARED and bool(region.symbol and slot_count(region))


def slot_count(array: SymbolicRegion) -> int:
    return (array.size.constant or 0) // MBARRIER_BYTES if array.size else 0


def register_of(array: SymbolicRegion, action: MbarrierAction) -> RegisterId:
    return mbarrier_count(array.symbol or "", action)


def registers(context: SymbolicContext) -> Iterator[RegisterId]:
    for array in context.mbarrier_arrays:
        for action in COUNTED_ACTIONS:
            yield register_of(array, action)


def counts(context: SymbolicContext, state: SymbolicState) -> tuple[MbarrierCounts, ...]:
    return tuple(
        MbarrierCounts(array, *[state.registers[register_of(array, action)] for action in COUNTED_ACTIONS])
        for array in context.mbarrier_arrays
    )


def token(context: SymbolicContext, array: SymbolicRegion, arrival_number: Expr) -> Expr:
    parity = modulo(floor_divide(arrival_number, slot_count(array)), 2)
    function = UninterpretedFunction(_TokenLabel(array), _TOKENS, taints=Taint.DATA)
    return function(parity, arbitrary(context.varying, _TOKENS))


def parity_of(context: SymbolicContext, array: SymbolicRegion | None, value: Expr) -> Expr:
    """Of the phase that a token names. It is arbitrary unless the token is plainly from an arrival at that array."""
    if isinstance(value, IfExpr):
        if_true, if_false = (parity_of(context, array, arm) for arm in (value.if_true, value.if_false))
        return if_then_else(value.condition, if_true, if_false)
    if isinstance(value, ApplicationExpr) and array is not None and value.function.label == _TokenLabel(array):
        return value.children[0]
    return arbitrary(context.varying, ZERO_OR_ONE)


def only_waits(instructions: Sequence[Instruction], carried_registers: Set[str]) -> bool:
    """Whether a loop tries one mbarrier, and its iterations leave nothing behind in registers or in memory."""
    others = [instruction for instruction in instructions if not isinstance(instruction.effect, _WHILE_WAITING)]
    written = {register.name for instruction in instructions for register in instruction.registers_written}
    match [instruction.effect for instruction in others]:
        case [effects.MbarrierOperation(action=action)]:
            return action in _TRIES and written.isdisjoint(carried_registers)
    return False


def after_waiting(
    context: SymbolicContext, iterate: Callable[[SymbolicState], IterationEnd], entry: SymbolicState
) -> list[LoopExit] | None:
    """Executes just the last iteration of a loop that only waits. None unless it ends exactly when its try succeeds."""
    first_event = len(context.events)
    context.wait_succeeds = False
    after_failure = iterate(entry.where(TRUE))
    context.take_events_from(first_event)
    context.wait_succeeds = True
    after_success = iterate(entry.where(TRUE))
    context.wait_succeeds = None
    if after_failure.exits or after_success.back_edge:
        context.take_events_from(first_event)
        return None
    return after_success.exits
