"""Follow a kernel's control flow on symbolic states. Both arms of a branch are executed, and merged where they meet."""

import itertools
from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from oxide_analyzers.prover.giving_up import ProofDeadline, UnmodelledError
from oxide_analyzers.prover.smt import solver
from oxide_analyzers.prover.smt.expressions import ZERO, Expr
from oxide_analyzers.prover.smt.logic import FALSE, TRUE, all_of, any_of, equal, negate, not_equal
from oxide_analyzers.prover.symbolic import local_arrays, mbarriers
from oxide_analyzers.prover.symbolic.basic_blocks import (
    ENTRY_BLOCK,
    FUNCTION_END,
    BlockGraph,
    BlockId,
    NaturalLoop,
    trapping_functions,
)
from oxide_analyzers.prover.symbolic.context import SymbolicContext
from oxide_analyzers.prover.symbolic.events import FailedCheck, NoOverflowAssumption, SymbolicRegion
from oxide_analyzers.prover.symbolic.instructions import InstructionStepper
from oxide_analyzers.prover.symbolic.loop_body import ExecutableLoop, IterationEnd, LoopExit
from oxide_analyzers.prover.symbolic.loops import LoopExecutor
from oxide_analyzers.prover.symbolic.memory import SymbolicMemory
from oxide_analyzers.prover.symbolic.state import (
    BARRIER_COUNT,
    COMMITTED_GROUPS,
    PENDING_GROUPS,
    WARP_BARRIER_COUNT,
    SymbolicFrame,
    SymbolicState,
    count_of,
    merge,
)
from oxide_analyzers.prover.verdicts import ExternalCall, ProofObstacle, RecursiveCall
from oxide_analyzers.ptx import effects
from oxide_analyzers.ptx.datatypes import DataType
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.ptx.operands import Register, Symbol
from oxide_analyzers.ptx.symbols import variable_name
from oxide_analyzers.ptx.syntax import Instruction, PtxFunction

_MAX_CALL_DEPTH = 24
_INDIRECT_CALL_MILLISECONDS = 500

_Arrivals = defaultdict[BlockId, list[SymbolicState]]
"""The states that wait at each block which is yet to be executed."""


class InputFixedError(Exception):
    """An assertion before any effect has made an input a constant, so the execution must start again."""


class _OutgoingEdge(NamedTuple):
    condition: Expr
    target: BlockId | None
    """None if the thread exits."""


class SymbolicExecutor:
    """`run` may be called again. What was learnt of the functions and their loops is kept."""

    memory: SymbolicMemory
    """Of the latest run."""

    def __init__(self, context: SymbolicContext, deadline: ProofDeadline, iteration_limit: int | None) -> None:
        self._context = context
        self._launch = context.launch
        self._deadline = deadline
        self._loops = LoopExecutor(context, iteration_limit)
        self._trapping_functions = trapping_functions(context.launch.module)
        self._graphs: dict[PtxFunction, BlockGraph] = {}
        self._call_numbers = itertools.count()

    def run(self, written_regions: Set[SymbolicRegion | None], disturbed_counters: Set[SymbolicRegion | None]) -> None:
        """Executes the kernel, and leaves its events in the context. Other regions are taken to be read-only."""
        entry = self._launch.entry
        addresses = {parameter.name: self._launch.allocate_local() for parameter in entry.parameters}
        indices = {address: index for index, address in enumerate(addresses.values())}
        self.memory = SymbolicMemory(self._context, indices, written_regions, disturbed_counters)
        self._context.events.clear()
        self._context.wait_succeeds = None
        counts = [BARRIER_COUNT, WARP_BARRIER_COUNT, *mbarriers.registers(self._context)]
        for instruction in self._launch.module.instructions:
            if isinstance(instruction.effect, effects.WarpCollective):
                counts.append(count_of(instruction.effect))
            elif isinstance(instruction.effect, effects.AsyncCopy):
                counts += [COMMITTED_GROUPS, PENDING_GROUPS]
        start = SymbolicState(TRUE, TRUE, dict.fromkeys(counts, ZERO), {})
        self._run_function(entry, start, addresses, depth=1)

    def _graph(self, frame: SymbolicFrame) -> BlockGraph:
        if frame.function not in self._graphs:
            self._graphs[frame.function] = BlockGraph(frame.function, self._trapping_functions)
        return self._graphs[frame.function]

    def _stepper(self, frame: SymbolicFrame, state: SymbolicState) -> InstructionStepper:
        return InstructionStepper(self._context, self.memory, frame, state)

    # Functions and loops

    def _run_function(
        self, function: PtxFunction, state: SymbolicState, parameters: dict[str, Expr], depth: int
    ) -> SymbolicState | None:
        """The state of the threads that return, or None if none does. `parameters` has the address of each."""
        variables = {}
        arrays = {}
        for name, declared in function.variables.items():
            if declared.space in (StateSpace.LOCAL, StateSpace.PARAM):
                variables[name] = self._launch.allocate_local()
            else:
                variables[name] = self._launch.address_of_variable(declared)
            if declared.space is StateSpace.LOCAL and name.startswith(local_arrays.FRAME_PREFIX):
                for start, part in local_arrays.variables_in_frame(function, declared.size).items():
                    arrays[start] = self._launch.allocate_local_array(variables[name], part)
            elif declared.space is StateSpace.LOCAL:
                whole = range(declared.size)
                variables[name] = self._launch.allocate_local_array(variables[name], whole, variable_name(name))
        frame = SymbolicFrame(function, next(self._call_numbers), depth, parameters | variables, arrays)
        arrivals = self._run_in_order(frame, self._graph(frame).order, ENTRY_BLOCK, state)
        if FUNCTION_END not in arrivals:
            return None
        freed = set(variables.values())
        for returned in arrivals[FUNCTION_END]:
            kept = {slot: value for slot, value in returned.local_memory.items() if slot.base not in freed}
            returned.local_memory = kept
        return self._merged_at(frame, FUNCTION_END, arrivals[FUNCTION_END])

    def _run_in_order(
        self, frame: SymbolicFrame, order: Sequence[BlockId | NaturalLoop], first: BlockId, start: SymbolicState
    ) -> _Arrivals:
        """Executes each block or loop once. Returns the states that go elsewhere, or back to the first block."""
        arrivals: _Arrivals = defaultdict(list, {first: [start]})
        for item in order:
            block = item.header if isinstance(item, NaturalLoop) else item
            if block not in arrivals:
                continue
            states = arrivals.pop(block)
            if isinstance(item, NaturalLoop):
                successors = self._run_loop(frame, item, self._merged_at(frame, block, states))
            else:
                state = states[0] if len(states) == 1 else self._merged_at(frame, block, states)
                successors = self._run_block(frame, block, state)
            for target, state in successors:
                arrivals[target].append(state)
        return arrivals

    def _merged_at(self, frame: SymbolicFrame, block: BlockId, states: Sequence[SymbolicState]) -> SymbolicState:
        """Registers that nothing will read are dropped first. They are most, and merging them would be costly."""
        live_names = self._graph(frame).live_registers.get(block, ())
        pruned_states = []
        for state in states:
            registers = {
                register: value
                for register, value in state.registers.items()
                if register.call_number != frame.call_number or register.name in live_names
            }
            pruned_states.append(replace(state, registers=registers, local_memory=dict(state.local_memory)))
        return merge(pruned_states)

    def _run_loop(
        self, frame: SymbolicFrame, loop: NaturalLoop, entry: SymbolicState
    ) -> Sequence[tuple[BlockId, SymbolicState]]:
        graph = self._graph(frame)
        instructions = [instruction for block in sorted(loop.blocks) for instruction in graph.instructions[block]]
        iterate = partial(self._run_iteration, frame, loop)
        only_waits = mbarriers.only_waits(instructions, graph.live_registers[loop.header])
        if only_waits and (exits := mbarriers.after_waiting(self._context, iterate, entry)) is not None:
            return exits
        register_bits = {}
        for instruction in instructions:
            for register in instruction.registers_written:
                register_bits[frame.register(register.name)] = register.type.bits
        return self._loops.execute(ExecutableLoop(frame.function.name, loop.header, register_bits, iterate), entry)

    def _run_iteration(self, frame: SymbolicFrame, loop: NaturalLoop, start: SymbolicState) -> IterationEnd:
        arrivals = self._run_in_order(frame, loop.body, loop.header, start)
        continuing = arrivals.pop(loop.header, None)
        exits = [LoopExit(target, self._merged_at(frame, target, states)) for target, states in arrivals.items()]
        back_edge = self._merged_at(frame, loop.header, continuing) if continuing else None
        return IterationEnd(back_edge, exits)

    # Basic blocks

    def _run_block(
        self, frame: SymbolicFrame, block: BlockId, state: SymbolicState
    ) -> Sequence[tuple[BlockId, SymbolicState]]:
        """The blocks that threads go to from here, each with their state."""
        self._deadline.check()
        graph = self._graph(frame)
        self._context.executed_instructions += len(graph.instructions[block])
        edges = [_OutgoingEdge(TRUE, graph.following(block))]
        for instruction in graph.instructions[block]:
            guard = self._guard(frame, state, instruction)
            if isinstance(instruction.effect, effects.Trap):
                state.passed_checks = all_of(state.passed_checks, negate(guard))
            elif isinstance(instruction.effect, effects.ControlTransfer):
                jumps = self._jump_edges(frame, state, instruction.effect)
                edges = [_OutgoingEdge(all_of(guard, condition), target) for condition, target in jumps]
                edges.append(_OutgoingEdge(negate(guard), graph.following(block)))
            elif after := self._run_guarded(frame, state, instruction, guard):
                state = after
            else:
                return []
        return self._follow_edges(graph, block, state, edges)

    def _guard(self, frame: SymbolicFrame, state: SymbolicState, instruction: Instruction) -> Expr:
        if instruction.guard is None:
            return TRUE
        return not_equal(self._stepper(frame, state).read(instruction.guard, DataType.PRED), 0)

    def _jump_edges(
        self, frame: SymbolicFrame, state: SymbolicState, jump: effects.ControlTransfer
    ) -> list[_OutgoingEdge]:
        function = frame.function
        match jump:
            case effects.DirectBranch():
                return [_OutgoingEdge(TRUE, function.labels[jump.label])]
            case effects.IndirectBranch():
                index = self._stepper(frame, state).read_u32(jump.sources[0])
                targets = [function.labels[label] for label in function.branch_tables[jump.table]]
                conditions = [equal(index, position) for position in range(len(targets) - 1)]
                conditions.append(negate(any_of(*conditions)))
                return list(map(_OutgoingEdge, conditions, targets))
            case effects.FunctionReturn():
                return [_OutgoingEdge(TRUE, FUNCTION_END)]
        return [_OutgoingEdge(TRUE, None)]

    def _follow_edges(
        self, graph: BlockGraph, block: BlockId, state: SymbolicState, edges: Sequence[_OutgoingEdge]
    ) -> list[tuple[BlockId, SymbolicState]]:
        """A thread that would trap is taken not to exist, so a branch to a trap is a check and splits nothing."""
        open_edges = []
        for edge in edges:
            if edge.target is not None and edge.target in graph.trapping_blocks:
                fails = all_of(state.condition, edge.condition)
                if fails is not FALSE:
                    branch = graph.instructions[block][-1]
                    self._context.events.append(
                        FailedCheck(branch, edge.target, edge.condition, state.path_condition, fails)
                    )
                state.passed_checks = all_of(state.passed_checks, negate(edge.condition))
            elif edge.condition is not FALSE:
                open_edges.append(edge)
        if self._is_in_prologue(state) and self._launch.fix_inputs(state.passed_checks):
            raise InputFixedError
        successors = []
        for condition, target in open_edges:
            after = state.where(condition) if len(open_edges) > 1 else state
            if target is not None and FALSE not in (after.path_condition, after.passed_checks):
                successors.append((target, after))
        return successors

    def _is_in_prologue(self, state: SymbolicState) -> bool:
        """Whether all threads get here, and have done nothing yet that others can notice."""
        if state.path_condition is not TRUE or self._context.loop_counters:
            return False
        return all(isinstance(event, (FailedCheck, NoOverflowAssumption)) for event in self._context.events)

    def _run_guarded(
        self, frame: SymbolicFrame, state: SymbolicState, instruction: Instruction, guard: Expr
    ) -> SymbolicState | None:
        """The state after an instruction that does not jump. None if it is a call from which no thread returns."""
        if guard is FALSE:
            return state
        if guard is TRUE:
            return self._run_instruction(frame, state, instruction)
        executed = self._run_instruction(frame, state.where(guard), instruction)
        skipped = state.where(negate(guard))
        return merge([executed, skipped]) if executed else skipped

    def _run_instruction(
        self, frame: SymbolicFrame, state: SymbolicState, instruction: Instruction
    ) -> SymbolicState | None:
        effect = instruction.effect
        if not isinstance(effect, effects.FunctionCall):
            self._stepper(frame, state).step(instruction)
            return state
        if isinstance(effect.callee, Register):
            return self._call_indirectly(frame, state, effect, instruction.line)
        return self._call(frame, state, effect, str(effect.callee), instruction.line)

    # Calls

    def _call_indirectly(
        self, frame: SymbolicFrame, state: SymbolicState, call: effects.FunctionCall, line: int
    ) -> SymbolicState | None:
        """Calls each function whose address has been taken, provided that the pointer can be no other."""
        pointer = self._stepper(frame, state).read(call.callee, DataType.U64)
        conditions = {name: equal(pointer, address) for name, address in self._launch.function_addresses.items()}
        calls_another = all_of(state.path_condition, state.passed_checks, *map(negate, conditions.values()))
        if not solver.is_unsatisfiable(calls_another, _INDIRECT_CALL_MILLISECONDS):
            raise UnmodelledError(ProofObstacle.INDIRECT_CALL, line)
        returned_states = []
        for name, condition in conditions.items():
            if condition is not FALSE and (returned := self._call(frame, state.where(condition), call, name, line)):
                returned_states.append(returned)
        if not returned_states:
            return None
        return replace(merge(returned_states), path_condition=state.path_condition)

    def _call(
        self, frame: SymbolicFrame, state: SymbolicState, call: effects.FunctionCall, name: str, line: int
    ) -> SymbolicState | None:
        """The callee is executed in place. Its parameters and results are the caller's `.param` variables."""
        callee = self._launch.module.functions.get(name)
        is_pure_external = callee is not None and not callee.has_body and self._launch.interface.has_pure_externals
        if name == "vprintf" or is_pure_external:
            return state
        if callee is None or not callee.has_body:
            raise UnmodelledError(ExternalCall(name), line)
        parameters = {}
        for declared, passed in zip(callee.results + callee.parameters, call.results + call.arguments, strict=False):
            if not isinstance(passed, Symbol) or passed.name not in frame.addresses:
                raise UnmodelledError(ExternalCall(name), line)
            parameters[declared.name] = frame.addresses[passed.name]
        if frame.depth > _MAX_CALL_DEPTH:
            raise UnmodelledError(RecursiveCall(name), line)
        return self._run_function(callee, state, parameters, frame.depth + 1)
