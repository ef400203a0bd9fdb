"""What the thread holds at one point of the program, and how that is merged where paths meet."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from oxide_analyzers.prover.smt.arithmetic import if_then_else
from oxide_analyzers.prover.smt.disjunctions import simplified_any_of
from oxide_analyzers.prover.smt.expressions import Expr
from oxide_analyzers.prover.smt.logic import all_of, conjuncts
from oxide_analyzers.ptx.effects import WarpCollective
from oxide_analyzers.ptx.syntax import PtxFunction


class RegisterId(NamedTuple):
    call_number: int
    """Each call of a function has registers of its own."""
    name: str


# The counts of barriers are kept as registers of no call, so that branches and loops treat them like any other.
_NO_CALL = -1
_PIPELINE = -2
BARRIER_COUNT = RegisterId(_NO_CALL, "barriers")
WARP_BARRIER_COUNT = RegisterId(_NO_CALL, "warp barriers")
# Only a kernel with `cp.async` has these two.
COMMITTED_GROUPS = RegisterId(_PIPELINE, "committed groups")
PENDING_GROUPS = RegisterId(_PIPELINE, "pending groups")
"""At most so many of the latest committed groups are incomplete. A greater number would be right too."""


def count_of(collective: WarpCollective) -> RegisterId:
    """Like that of warp barriers. A collective meets only those of its own kind, so each kind has a count."""
    return RegisterId(_NO_CALL, str(collective.qualifiers))


def is_count(register: RegisterId) -> bool:
    return register.call_number < 0


def mbarrier_count(array_symbol: str, action: str) -> RegisterId:
    """How often the thread has done that to any of an array's mbarriers."""
    return RegisterId(_PIPELINE, f"{action} {array_symbol}")


def is_pipeline_count(register: RegisterId) -> bool:
    """Whether it counts groups of copies, or arrivals or waits at mbarriers."""
    return register.call_number == _PIPELINE


class LocalSlot(NamedTuple):
    """Some bytes of a local variable, or of a call's parameter."""

    base: Expr
    offset: int
    size: int


@dataclass(frozen=True, slots=True, eq=False)
class SymbolicFrame:
    """One call of a function."""

    function: PtxFunction
    call_number: int
    depth: int
    """It is 1 for the kernel itself."""
    addresses: dict[str, Expr]
    """Of its parameters and variables, by name."""
    local_arrays: dict[int, Expr]
    """The address of each variable in its frame, by its offset there."""

    def register(self, name: str) -> RegisterId:
        return RegisterId(self.call_number, name)


@dataclass(slots=True)
class SymbolicState:
    path_condition: Expr
    """Which threads get here, if none traps. Inside a loop it is relative to the start of the iteration."""
    passed_checks: Expr
    """What else is true of those threads, since they have not trapped: assertions, and bounds checks."""
    registers: dict[RegisterId, Expr]
    local_memory: dict[LocalSlot, Expr]
    """Only what is known of it."""

    @property
    def condition(self) -> Expr:
        """All that is true of the threads that get here."""
        return all_of(self.path_condition, self.passed_checks)

    def warp_counts(self, apart_from: RegisterId | None = None) -> tuple[Expr, ...]:
        """Of each kind of warp operation, in one order for all states."""
        of_barriers = {register for register in self.registers if register.call_number == _NO_CALL}
        registers = sorted(of_barriers - {BARRIER_COUNT, apart_from})
        return tuple(self.registers[register] for register in registers)

    def where(self, condition: Expr) -> "SymbolicState":
        """A copy for the threads that meet a further condition."""
        path_condition = all_of(self.path_condition, condition)
        return SymbolicState(path_condition, self.passed_checks, dict(self.registers), dict(self.local_memory))

    def mapped(self, change: Callable[[Expr], Expr]) -> "SymbolicState":
        """A copy with each of its expressions changed."""
        path_condition = change(self.path_condition)
        passed_checks = change(self.passed_checks)
        registers = {register: change(value) for register, value in self.registers.items()}
        local_memory = {slot: change(value) for slot, value in self.local_memory.items()}
        return SymbolicState(path_condition, passed_checks, registers, local_memory)


def merge(states: Sequence[SymbolicState]) -> SymbolicState:
    """One state for the threads of several paths, in which each value is a choice between theirs."""
    if len(states) == 1:
        return states[0]
    common_path = _common_conjuncts([state.path_condition for state in states])
    branch_conditions = [all_of(*set(conjuncts(state.path_condition)) - common_path) for state in states]
    registers = dict(states[-1].registers)
    local_memory = states[-1].local_memory
    for index in reversed(range(len(states) - 1)):
        _merge_registers(branch_conditions[index], states[index].registers, registers)
        local_memory = _merged_local_memory(branch_conditions[index], states[index].local_memory, local_memory)
    path_condition = all_of(*common_path, simplified_any_of(branch_conditions))
    passed_checks = all_of(*_common_conjuncts([state.passed_checks for state in states]))
    return SymbolicState(path_condition, passed_checks, registers, local_memory)


def _common_conjuncts(conditions: Sequence[Expr]) -> set[Expr]:
    return set.intersection(*[set(conjuncts(condition)) for condition in conditions])


def _merge_registers(condition: Expr, of_branch: dict[RegisterId, Expr], merged: dict[RegisterId, Expr]) -> None:
    """A register that only one side has set takes that side's value, since the other side may not read it."""
    for register, value in of_branch.items():
        merged[register] = if_then_else(condition, value, merged.get(register, value))


def _merged_local_memory(
    condition: Expr, of_branch: dict[LocalSlot, Expr], of_others: dict[LocalSlot, Expr]
) -> dict[LocalSlot, Expr]:
    """A slot stays known only if both sides know it."""
    merged = {}
    for slot, value in of_others.items():
        if slot in of_branch:
            merged[slot] = if_then_else(condition, of_branch[slot], value)
    return merged
