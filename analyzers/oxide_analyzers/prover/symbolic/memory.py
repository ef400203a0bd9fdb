"""Loads and stores: which region an address is in, what a load gives, and what is recorded of each access.

The contents of memory that threads share are not tracked, so a load of it is an uninterpreted function of its
address. The thread's own local memory is tracked, at constant offsets.
"""

import itertools
from collections.abc import Mapping, Set
from dataclasses import dataclass, replace

from oxide_analyzers.prover.giving_up import UnmodelledError
from oxide_analyzers.prover.smt import solver
from oxide_analyzers.prover.smt.arithmetic import floor_divide, if_then_else
from oxide_analyzers.prover.smt.expressions import ZERO, Expr, Taint, UninterpretedFunction, in_creation_order
from oxide_analyzers.prover.smt.logic import TRUE, all_of, equal
from oxide_analyzers.prover.smt.ranges import IntRange
from oxide_analyzers.prover.symbolic import copy_groups, lanes, mbarriers, tickets
from oxide_analyzers.prover.symbolic.context import SymbolicContext
from oxide_analyzers.prover.symbolic.events import AtomicScope, LocalAccess, SymbolicAccess, SymbolicRegion
from oxide_analyzers.prover.symbolic.machine_integers import S32, S64, arbitrary
from oxide_analyzers.prover.symbolic.pointers import PointerCase, pointer_cases
from oxide_analyzers.prover.symbolic.state import BARRIER_COUNT, WARP_BARRIER_COUNT, LocalSlot, SymbolicState
from oxide_analyzers.prover.verdicts import ProofObstacle
from oxide_analyzers.ptx.datatypes import DataType
from oxide_analyzers.ptx.modifiers import StateSpace

_MAX_CASES = 16
"""Of the buffers that one pointer may point into, and of the slots that an index may select."""
_NULL_CHECK_MILLISECONDS = 300
_PRIVATE_SPACES = (StateSpace.LOCAL, StateSpace.PARAM)


@dataclass(frozen=True, slots=True)
class MemoryRequest:
    """One element of a load, a store or an atomic update."""

    line: int
    address: Expr
    type: DataType
    space: StateSpace | None
    """None for a generic address."""
    atomic_scope: AtomicScope
    is_strong: bool
    """Whether it is volatile or atomic."""
    alignment: int

    @property
    def values(self) -> IntRange:
        """What its bytes can hold, as an unsigned number."""
        return IntRange(0, 256**self.type.size - 1)


@dataclass(frozen=True, slots=True)
class LoadLabel:
    """Labels the contents of a region. The function's first argument is the offset."""

    region_name: str | None
    size: int
    site: int | None = None
    """In memory that changes, each load has a function of its own."""
    symbol: str | None = None
    """It tells apart two variables of one name."""


@dataclass(frozen=True, slots=True)
class _ParameterLabel:
    """Labels bytes of a kernel's parameter that are not one of its inputs. The argument is the offset."""

    parameter: int


@dataclass(frozen=True, slots=True)
class _ResolvedAddress:
    condition: Expr
    base: Expr | None
    region: SymbolicRegion | None
    space: StateSpace | None
    offset: Expr


class SymbolicMemory:
    def __init__(
        self,
        context: SymbolicContext,
        parameters: Mapping[Expr, int],
        written_regions: Set[SymbolicRegion | None],
        disturbed_counters: Set[SymbolicRegion | None],
    ) -> None:
        """`parameters` has the index of each of the kernel's, by its address.

        Of global memory, only `written_regions` are taken to change. None among them stands for any region.
        """
        self._context = context
        self._parameters = parameters
        self._written_regions = written_regions
        self._load_sites = itertools.count()
        self._disturbed_counters = disturbed_counters

    def load(self, state: SymbolicState, request: MemoryRequest) -> Expr:
        first, *others = self._resolve(state, request)
        result = self._load_from(state, request, first)
        for target in others:
            result = if_then_else(target.condition, self._load_from(state, request, target), result)
        return result

    def store(self, state: SymbolicState, request: MemoryRequest, value: Expr | None) -> None:
        """The value is None if it is not known, as for an atomic update."""
        targets = self._resolve(state, request)
        for target in targets:
            if target.space not in _PRIVATE_SPACES:
                self._context.events.append(self._access(state, request, target, writes=True, stored_value=value))
            may_be_private = target.space in _PRIVATE_SPACES or target.space is None
            if may_be_private:
                self._store_local(state, target, request.type.size, value if len(targets) == 1 else None)

    def accesses(self, state: SymbolicState, request: MemoryRequest, writes: bool) -> list[SymbolicAccess]:
        """One for each region that it may be in, for the caller to record. A generic address must be shared."""
        targets = self._resolve(state, request)
        if any(target.space is not (request.space or StateSpace.SHARED) for target in targets):
            raise UnmodelledError(ProofObstacle.UNKNOWN_POINTER, request.line)
        return [self._access(state, request, target, writes, stored_value=None) for target in targets]

    def increment(self, state: SymbolicState, request: MemoryRequest, amount: Expr) -> Expr | None:
        """An atomic addition of a number that is not negative. Its result is None unless it is to a counter."""
        target, *others = self._resolve(state, request)
        region = target.region
        if others or region is None or region.space in _PRIVATE_SPACES or region in self._disturbed_counters:
            self.store(state, request, None)
            return None
        self._context.events.append(replace(self._access(state, request, target, True, None), is_increment=True))
        added = if_then_else(state.path_condition, amount, ZERO)
        site = next(self._load_sites)
        return tickets.ticket(self._context, state, region, target.offset, added, request.values, site)

    # Addresses

    def _resolve(self, state: SymbolicState, request: MemoryRequest) -> list[_ResolvedAddress]:
        """Each region that the address may be in."""
        all_cases = pointer_cases(request.address, self._context.launch.regions)
        cases = list(itertools.islice(all_cases, _MAX_CASES + 1))
        if len(cases) > _MAX_CASES:
            cases = [PointerCase(TRUE, None, request.address)]
        elif len(cases) > 1:
            cases = [case for case in cases if not _is_excluded_null(state, case)] or cases
        return [self._resolve_case(state, request, case) for case in cases]

    def _resolve_case(self, state: SymbolicState, request: MemoryRequest, case: PointerCase) -> _ResolvedAddress:
        wrapping = self._context.wrapping
        if case.base is None:
            return _ResolvedAddress(case.condition, None, None, request.space, wrapping.interpret(case.offset, S64))
        region = self._context.launch.region_at(case.base)
        # Outside global memory, an address that is not generic has only 32 bits.
        is_short = region.space is not StateSpace.GLOBAL and request.space is not None
        offset = wrapping.interpret(case.offset, S32 if is_short else S64)
        array = self._context.launch.local_arrays.get(case.base)
        if array is None:
            return _ResolvedAddress(case.condition, case.base, region, region.space, offset)
        size = request.type.size
        if not offset.range.is_within(IntRange(0, len(array.bytes) - size)):
            condition = all_of(state.condition, case.condition)
            self._context.events.append(LocalAccess(request.line, array.name, offset, size, array.bytes, condition))
        return _ResolvedAddress(case.condition, array.frame, region, region.space, offset + array.bytes.start)

    def _load_from(self, state: SymbolicState, request: MemoryRequest, target: _ResolvedAddress) -> Expr:
        if target.space not in _PRIVATE_SPACES:
            self._context.events.append(self._access(state, request, target, writes=False, stored_value=None))
            return self._contents(state, request, target)
        if target.base is not None and target.base in self._parameters:
            return self._load_parameter(request, self._parameters[target.base], target.offset)
        return self._load_local(state, request, target)

    # Memory that threads share

    def _access(
        self,
        state: SymbolicState,
        request: MemoryRequest,
        target: _ResolvedAddress,
        writes: bool,
        stored_value: Expr | None,
    ) -> SymbolicAccess:
        return SymbolicAccess(
            line=request.line,
            region=target.region,
            offset=target.offset,
            size=request.type.size,
            alignment=request.alignment,
            writes=writes,
            atomic_scope=request.atomic_scope,
            stored_value=stored_value,
            condition=all_of(state.condition, target.condition),
            barrier_count=state.registers[BARRIER_COUNT],
            warp_barrier_count=state.registers[WARP_BARRIER_COUNT],
            progress=copy_groups.progress(self._context, state),
            mbarrier_counts=mbarriers.counts(self._context, state),
        )

    def _contents(self, state: SymbolicState, request: MemoryRequest, target: _ResolvedAddress) -> Expr:
        """What a load gives. Its arguments say which executions of it must see the same value."""
        context = self._context
        region_name = target.region.name if target.region else None
        if self._is_read_only(target.region):
            label = LoadLabel(region_name, request.type.size, symbol=target.region.symbol if target.region else None)
            return UninterpretedFunction(label, request.values, taints=Taint.DATA)(target.offset)
        moment: list[Expr]
        if request.is_strong or context.mbarrier_arrays:
            moment = list(in_creation_order(context.varying))
        else:
            # Between two barriers, the threads of a block read one value from one address, unless there is a race.
            launch = context.launch
            warp_barrier_count = lanes.with_partner(launch, state.registers[WARP_BARRIER_COUNT], launch.lane_id)
            moment = [*launch.block_ids, *context.loop_counters, state.registers[BARRIER_COUNT], warp_barrier_count]
        label = LoadLabel(region_name, request.type.size, next(self._load_sites))
        return UninterpretedFunction(label, request.values, taints=Taint.DATA)(target.offset, *moment)

    def _is_read_only(self, region: SymbolicRegion | None) -> bool:
        if region is None or region.space is StateSpace.SHARED:
            return False
        return region not in self._written_regions and None not in self._written_regions

    # The thread's own memory

    def _load_parameter(self, request: MemoryRequest, parameter: int, offset: Expr) -> Expr:
        if offset.constant is not None:
            value = self._context.launch.parameters.load(parameter, offset.constant, request.type)
            if value is not None:
                return value
        return UninterpretedFunction(_ParameterLabel(parameter), request.values, taints=Taint.DATA)(offset)

    def _load_local(self, state: SymbolicState, request: MemoryRequest, target: _ResolvedAddress) -> Expr:
        size = request.type.size
        known = {slot: value for slot, value in state.local_memory.items() if slot.base is target.base}
        if (offset := target.offset.constant) is not None:
            for slot, value in known.items():
                if slot.offset <= offset and offset + size <= slot.offset + slot.size:
                    return floor_divide(value, 256 ** (offset - slot.offset))
        result = arbitrary(self._context.varying, request.values, Taint.APPROXIMATE)
        if len(known) <= _MAX_CASES:
            for slot, value in known.items():
                if slot.size == size:
                    result = if_then_else(equal(target.offset, slot.offset), value, result)
        return result

    def _store_local(self, state: SymbolicState, target: _ResolvedAddress, size: int, value: Expr | None) -> None:
        """Forgets each slot that the store may overwrite, and keeps the value if it is sure where that goes."""
        if target.base is None:
            state.local_memory.clear()
            return
        if target.base in self._parameters:
            raise UnmodelledError(ProofObstacle.STORE_TO_PARAMETER)
        lowest, highest = target.offset.range
        for slot in list(state.local_memory):
            if slot.base is target.base and slot.offset < highest + size and lowest < slot.offset + slot.size:
                del state.local_memory[slot]
        if target.offset.constant is not None and value is not None:
            state.local_memory[LocalSlot(target.base, target.offset.constant, size)] = value


def _is_excluded_null(state: SymbolicState, case: PointerCase) -> bool:
    """An `Option<&T>` is a choice with a null arm, which the thread has ruled out before it uses the pointer."""
    if case.base is not None:
        return False
    is_taken = all_of(state.path_condition, state.passed_checks, case.condition)
    return solver.is_unsatisfiable(is_taken, _NULL_CHECK_MILLISECONDS)
