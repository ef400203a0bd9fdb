"""What each instruction does to a symbolic state, apart from jumps and calls."""

from dataclasses import replace
from functools import partial

from oxide_analyzers.prover.giving_up import UnmodelledError
from oxide_analyzers.prover.smt.arithmetic import floor_divide, indicator
from oxide_analyzers.prover.smt.expressions import ZERO, Expr, Taint, VariableExpr, constant, varying_in
from oxide_analyzers.prover.smt.logic import TRUE, equal
from oxide_analyzers.prover.symbolic import copy_groups, integer_instructions, local_arrays
from oxide_analyzers.prover.symbolic.context import SymbolicContext
from oxide_analyzers.prover.symbolic.events import (
    AtomicScope,
    ConstantOverflow,
    NoOverflowAssumption,
    UniformityRequirement,
)
from oxide_analyzers.prover.symbolic.machine_integers import (
    U32,
    ArithmeticStep,
    arbitrary,
    machine_int,
    with_small_coefficients,
)
from oxide_analyzers.prover.symbolic.memory import MemoryRequest, SymbolicMemory
from oxide_analyzers.prover.symbolic.pipeline_operations import PipelineStepper
from oxide_analyzers.prover.symbolic.state import BARRIER_COUNT, SymbolicFrame, SymbolicState
from oxide_analyzers.prover.symbolic.warp_operations import WarpStepper
from oxide_analyzers.prover.verdicts import UnmodelledInstruction
from oxide_analyzers.ptx import async_effects, effects
from oxide_analyzers.ptx.datatypes import DataType
from oxide_analyzers.ptx.modifiers import StateSpace, ThreadScope
from oxide_analyzers.ptx.operands import (
    Immediate,
    Negation,
    Operand,
    Register,
    Sink,
    SpecialRegister,
    Symbol,
    UnparsedOperand,
    VectorOperand,
    flattened,
    registers_in,
)
from oxide_analyzers.ptx.syntax import Instruction

_GROWING_OPCODES = ("add", "mul", "mad", "shl")


class InstructionStepper:
    """Reads and changes one state, in one call of a function."""

    def __init__(
        self, context: SymbolicContext, memory: SymbolicMemory, frame: SymbolicFrame, state: SymbolicState
    ) -> None:
        self._context = context
        self._memory = memory
        self._frame = frame
        self._state = state

    def step(self, instruction: Instruction) -> None:
        """Executes it whatever its guard says. Raises `UnmodelledError` if the prover has no model of it."""
        wrapping = self._context.wrapping
        wrapping.is_exact = self._context.trust.must_be_exact(instruction)
        self._apply(instruction)
        wrapping.is_exact = True
        for value, allowed in dict.fromkeys(wrapping.assumed):
            self._context.events.append(NoOverflowAssumption(instruction, value, allowed, self._state.condition))
        wrapping.assumed.clear()

    def _apply(self, instruction: Instruction) -> None:
        effect = instruction.effect
        if not all(isinstance(result, (Register, Sink)) for result in flattened(effect.results)):
            raise _unmodelled(instruction)
        match effect:
            case effects.Arithmetic():
                self._compute(instruction, effect)
            case effects.AddressConversion():
                self._convert_address(effect)
            case effects.MemoryLoad() | effects.MemoryStore():
                self._load_or_store(instruction, effect)
            case effects.AtomicUpdate(operator="add", results=[Register()]) if self._counts_up(effect):
                amount = self._amount(effect)
                ticket = self._memory.increment(self._state, self._request(instruction, effect.access), amount)
                self._write_first_result(effect, ticket)
            case effects.AtomicUpdate() if effect.access.count == 1:
                self._memory.store(self._state, self._request(instruction, effect.access), None)
                self._havoc(effect, self._context.varying)
            case effects.AsyncCopy():
                self._pipeline(instruction).start_copy(effect)
            case effects.MbarrierOperation() | async_effects.AsyncCopyArrival():
                self._write_first_result(effect, self._pipeline(instruction).use_mbarrier(effect))
            case effects.AsyncCopyGroup():
                copy_groups.apply(self._state, effect)
            case async_effects.MatrixAccess() | async_effects.MatrixProduct() | async_effects.MatrixTranspose():
                self._warp(instruction).meet_whole_warp()
                if isinstance(effect, async_effects.MatrixAccess):
                    self._pipeline(instruction).move_rows(effect)
                self._havoc(effect, self._context.varying)
            case effects.WarpBarrier():
                self._warp(instruction).pass_barrier(self.read_u32(effect.mask))
            case effects.WarpCollective():
                sources = [self.read(source, DataType.U32) for source in effect.sources]
                result = self._warp(instruction).exchange(effect, sources, self.read_u32(effect.mask))
                self._write_first_result(effect, result)
            case effects.ActiveMask():
                self._write_first_result(effect, self._warp(instruction).active_mask())
            case effects.BlockBarrier(waits=True, thread_count=None) if self._has_constant_id(effect):
                self._pass_block_barrier(instruction)
                # The result of a reduction is the same in the whole block.
                self._havoc(effect, self._context.varying - varying_in(self._context.launch.thread_ids))
            case effects.ClusterBarrier(waits=True) if self._follows_its_arrival(instruction):
                self._pass_block_barrier(instruction)
            case effects.OpaqueResults(is_pure=True) | effects.CarryArithmetic(reads_carry=False):
                self._havoc(effect, self._varying_in_sources(effect))
            case effects.OpaqueResults() | effects.CarryArithmetic():
                self._havoc(effect, self._context.varying)
            case effects.Fence() | effects.NoEffect() | effects.ClusterBarrier(waits=False):
                pass
            case _:
                raise _unmodelled(instruction)

    # Operands

    def read(self, operand: Operand, datatype: DataType) -> Expr:
        """An operand's value, modulo the width of the type."""
        value = self._known_value(operand, datatype)
        if value is None:
            return arbitrary(self._context.varying, machine_int(datatype).range)
        return value

    def read_u32(self, operand: Operand) -> Expr:
        return self._context.wrapping.interpret(self.read(operand, DataType.U32), U32)

    def _known_value(self, operand: Operand, datatype: DataType) -> Expr | None:
        """None for what may hold anything, such as a clock or a register that was never set."""
        match operand:
            case Register():
                return self._state.registers.get(self._frame.register(operand.name))
            case Immediate() if datatype is DataType.PRED:
                return constant(int(operand.value != 0))
            case Immediate():
                return with_small_coefficients(constant(operand.bits(datatype)), 64)
            case Symbol():
                return self._address_of(operand)
            case SpecialRegister():
                return self._context.launch.special_register(operand)
            case Negation():
                return indicator(equal(self.read(operand.predicate, datatype), 0))
            case VectorOperand():
                return self._packed(operand, datatype)
        return None

    def _address_of(self, symbol: Symbol) -> Expr | None:
        launch = self._context.launch
        if symbol.name in launch.module.functions:
            return launch.address_of_function(symbol.name)
        if symbol.name in self._frame.addresses:
            return self._frame.addresses[symbol.name] + symbol.offset
        if symbol.name in launch.module.variables:
            return launch.address_of_variable(launch.module.variables[symbol.name]) + symbol.offset
        return None

    def _packed(self, vector: VectorOperand, datatype: DataType) -> Expr:
        part_type = _part_type(vector, datatype)
        packed = ZERO
        for index, element in enumerate(vector.elements):
            part = self._context.wrapping.interpret(self.read(element, part_type), machine_int(part_type))
            packed += part * (1 << index * part_type.bits)
        return packed

    def _write(self, operand: Operand, value: Expr, datatype: DataType) -> None:
        if isinstance(operand, VectorOperand):
            part_type = _part_type(operand, datatype)
            for index, element in enumerate(operand.elements):
                self._write(element, floor_divide(value, 1 << index * part_type.bits), part_type)
        elif isinstance(operand, Register):
            if operand.type.bits > datatype.bits:
                value = self._context.wrapping.interpret(value, machine_int(datatype))
            self._state.registers[self._frame.register(operand.name)] = value

    # Arithmetic

    def _compute(self, instruction: Instruction, effect: effects.Arithmetic) -> None:
        formula = effect.formula
        if (start := local_arrays.start_of_variable(instruction)) in self._frame.local_arrays:
            self._write(effect.results[0], self._frame.local_arrays[start], formula.result_type)
            return
        typed_sources = zip(effect.sources, formula.source_types, strict=True)
        operands = [self.read(source, datatype) for source, datatype in typed_sources]
        result = integer_instructions.compute(self._context.wrapping, instruction.mnemonic, formula, operands)
        self._write(effect.results[0], result, formula.result_type)
        if instruction.mnemonic.opcode in _GROWING_OPCODES and formula.result_type.bits < 64:
            step = ArithmeticStep(instruction.line, formula.result_type.bits, tuple(operands), result)
            self._note_growth(instruction, step)

    def _note_growth(self, instruction: Instruction, step: ArithmeticStep) -> None:
        """Keeps what is needed to name an overflow."""
        sign_bit = 2 ** (step.bits - 1)
        if step.result.range.high >= sign_bit:
            self._context.wrapping.steps.setdefault(step.result, step)
        has_literal = any(isinstance(operand, Immediate) for operand in instruction.operands)
        if instruction.mnemonic.opcode == "mul" and "lo" in instruction.mnemonic.flags and not has_literal:
            left, right = (operand.constant or 0 for operand in step.operands)
            if 0 < left < sign_bit and 0 < right < sign_bit and left * right >= 2 * sign_bit:
                self._context.events.append(
                    ConstantOverflow(instruction, step.bits, left * right, self._state.condition)
                )

    def _write_first_result(self, effect: effects.Effect, value: Expr | None) -> None:
        """Nothing is known of the other results, nor of the first if the value is None."""
        self._havoc(effect, self._context.varying)
        if value is not None and effect.results and isinstance(effect.results[0], Register):
            self._state.registers[self._frame.register(effect.results[0].name)] = value

    def _havoc(self, effect: effects.Effect, dependencies: frozenset[VariableExpr]) -> None:
        """Sets the results to values of which nothing is known, except what they depend on."""
        for register in registers_in(effect.results):
            value = arbitrary(dependencies, machine_int(register.type).range, Taint.DATA)
            self._state.registers[self._frame.register(register.name)] = value

    def _varying_in_sources(self, effect: effects.Effect) -> frozenset[VariableExpr]:
        if any(isinstance(source, (SpecialRegister, UnparsedOperand)) for source in flattened(effect.sources)):
            return self._context.varying
        values = [self._known_value(register, register.type) for register in registers_in(effect.sources)]
        return varying_in(value for value in values if value is not None)

    # Memory

    def _convert_address(self, effect: effects.AddressConversion) -> None:
        """All state spaces are one here, so the address stays as it is. But `cvta` shows what is a pointer."""
        address = self.read(effect.sources[0], DataType.U64)
        if effect.space is StateSpace.GLOBAL and isinstance(address, VariableExpr) and Taint.POINTER in address.taints:
            self._context.launch.region_at(address)
        self._write(effect.results[0], address, effect.type)

    def _load_or_store(self, instruction: Instruction, effect: effects.SingleAccess) -> None:
        access = effect.access
        first_element = self._request(instruction, access)
        for index in range(access.count):
            request = replace(first_element, address=first_element.address + index * access.type.size)
            if index > 0:
                request = replace(request, alignment=1)
            if access.writes:
                self._memory.store(self._state, request, self.read(effect.sources[index], access.type))
            else:
                self._write(effect.results[index], self._memory.load(self._state, request), access.type)

    def _request(self, instruction: Instruction, access: effects.MemoryOperand) -> MemoryRequest:
        is_parsed = not isinstance(access.address.base, UnparsedOperand)
        if access.space is StateSpace.CLUSTER_SHARED or not access.type.has_dtype or not is_parsed:
            raise _unmodelled(instruction)
        address = self.read(access.address.base, DataType.U64) + access.address.offset
        scope = _atomic_scope(access)
        return MemoryRequest(instruction.line, address, access.type, access.space, scope, access.is_strong, access.size)

    def _counts_up(self, addition: effects.AtomicUpdate) -> bool:
        """A subtraction is compiled as the addition of a negative number, so an amount must not look like one."""
        datatype = addition.access.type
        if addition.access.count > 1 or datatype.is_float:
            return False
        amounts = self._amount(addition).range
        return amounts.low >= 0 and amounts.high < 2 ** (datatype.bits - 1)

    def _amount(self, addition: effects.AtomicUpdate) -> Expr:
        return self.read(addition.sources[0], addition.access.type)

    # Barriers

    def _has_constant_id(self, barrier: effects.BlockBarrier) -> bool:
        return self.read(barrier.id, DataType.U32).constant is not None

    def _pass_block_barrier(self, instruction: Instruction) -> None:
        state = self._state
        requirement = UniformityRequirement(instruction.line, state.path_condition, TRUE, state.passed_checks)
        self._context.events.append(requirement)
        self._warp(instruction).meet(TRUE)
        state.registers[BARRIER_COUNT] += 1
        copy_groups.note_barrier(self._context, state)

    def _warp(self, instruction: Instruction) -> WarpStepper:
        return WarpStepper(self._context, self._state, instruction.line)

    def _pipeline(self, instruction: Instruction) -> PipelineStepper:
        request = partial(self._request, instruction)
        return PipelineStepper(self._context, self._memory, self._state, instruction, self.read, request)

    def _follows_its_arrival(self, wait: Instruction) -> bool:
        """A cluster's barrier does not order what lies between its two halves, so nothing may lie there."""
        instructions = self._frame.function.instructions
        previous = instructions[instructions.index(wait) - 1].effect
        return isinstance(previous, effects.ClusterBarrier) and not previous.waits and previous.order.releases


def _part_type(vector: VectorOperand, whole_type: DataType) -> DataType:
    return DataType(f"u{whole_type.bits // len(vector.elements)}")


def _atomic_scope(access: effects.MemoryOperand) -> AtomicScope:
    if not access.is_atomic:
        return AtomicScope.NONE
    # Which blocks form a cluster is not known, so a cluster counts as one block.
    if access.scope in (ThreadScope.BLOCK, ThreadScope.CLUSTER):
        return AtomicScope.BLOCK
    return AtomicScope.GRID


def _unmodelled(instruction: Instruction) -> UnmodelledError:
    return UnmodelledError(UnmodelledInstruction(instruction.mnemonic), instruction.line)
