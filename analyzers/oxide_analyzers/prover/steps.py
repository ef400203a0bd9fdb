"""One instruction that does not jump, on a state."""

from dataclasses import dataclass, replace

from oxide_analyzers.prover import terms, words
from oxide_analyzers.prover.memory import Memory, Use
from oxide_analyzers.prover.state import EPOCH, WARP_EPOCH, Atomicity, Split, State
from oxide_analyzers.prover.task import UnmodelledError
from oxide_analyzers.prover.terms import TRUE, Term, Trait
from oxide_analyzers.prover.words import Words
from oxide_analyzers.prover.world import World
from oxide_analyzers.ptx import effects
from oxide_analyzers.ptx.datatypes import DataType
from oxide_analyzers.ptx.modifiers import MemoryOrder, StateSpace, ThreadScope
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
from oxide_analyzers.ptx.syntax import Instruction, PtxFunction


@dataclass(eq=False)
class Frame:
    function: PtxFunction
    prefix: str
    variables: dict[str, Term]
    """The address of each."""


class Stepper:
    def __init__(self, world: World, words_: Words, memory: Memory) -> None:
        self.world, self.words, self.memory = world, words_, memory

    def read(self, frame: Frame, state: State, operand: Operand, kind: DataType) -> Term:
        value = None
        match operand:
            case Register():
                value = state.values.get(frame.prefix + operand.name)
            case Immediate() if kind is DataType.PRED:
                value = terms.const(int(operand.value != 0))
            case Immediate():
                value = words.reduced(terms.const(operand.bits(kind)), 64)
            case Symbol():
                value = self._address_of(frame, operand)
            case SpecialRegister():
                value = self.world.special(operand)
            case Negation():
                value = words.flag(terms.equal(self.read(frame, state, operand.predicate, kind), 0))
            case VectorOperand():
                part = DataType(f"u{kind.bits // len(operand.elements)}")
                parts = (self.words.read(self.read(frame, state, element, part), part) for element in operand.elements)
                value = sum((term * 2 ** (at * part.bits) for at, term in enumerate(parts)), terms.ZERO)
        # A register that was never set, a clock, or the like, may hold anything.
        return self.words.unknown(self.memory.leaves, kind) if value is None else value

    def _address_of(self, frame: Frame, symbol: Symbol) -> Term | None:
        world = self.world
        if symbol.name in world.module.functions:
            return world.functions.setdefault(symbol.name, terms.const(2**50 + 16 * len(world.functions)))
        if symbol.name in frame.variables:
            return frame.variables[symbol.name] + symbol.offset
        if symbol.name in world.module.variables:
            return world.address_of(world.module.variables[symbol.name]) + symbol.offset
        return None

    def write(self, frame: Frame, state: State, operand: Operand, value: Term, kind: DataType) -> None:
        if isinstance(operand, VectorOperand):
            part = DataType(f"u{kind.bits // len(operand.elements)}")
            for at, element in enumerate(operand.elements):
                self.write(frame, state, element, terms.divided(value, 2 ** (at * part.bits)), part)
        elif isinstance(operand, Register):
            is_widened = operand.type.bits > kind.bits
            state.values[frame.prefix + operand.name] = self.words.read(value, kind) if is_widened else value

    def step(self, frame: Frame, state: State, instruction: Instruction) -> None:
        effect = instruction.effect
        if not all(isinstance(result, (Register, Sink)) for result in flattened(effect.results)):
            raise _unmodelled(instruction)
        match effect:
            case effects.Arithmetic(formula=formula):
                typed = zip(effect.sources, formula.source_types, strict=True)
                sources = [self.read(frame, state, operand, kind) for operand, kind in typed]
                value = self.words.compute(instruction.mnemonic, formula, sources)
                self.write(frame, state, effect.results[0], value, formula.result_type)
            case effects.AddressConversion():
                self._same_address(frame, state, effect)
            case effects.MemoryLoad() | effects.MemoryStore():
                self._load_or_store(frame, state, instruction, effect)
            case effects.AtomicUpdate() | effects.MbarrierOperation() if effect.access.count == 1:
                self.memory.store(state, self._use(frame, state, instruction, effect.access), None)
                self._havoc(frame, state, effect, self.memory.leaves)
            case effects.WarpBarrier():
                mask = self.words.read(self.read(frame, state, effect.mask, DataType.U32), "u32")
                state.values[WARP_EPOCH] += int(mask.value == 2**32 - 1)
            case effects.BlockBarrier(waits=True, thread_count=None):
                if self.read(frame, state, effect.id, DataType.U32).value is None:
                    raise _unmodelled(instruction)
                self._pass_barrier(state, instruction)
                self._havoc(frame, state, effect, self.memory.leaves - set(self.world.thread_ids))
            case effects.ClusterBarrier(waits=True) if _follows_its_arrival(frame.function, instruction):
                self._pass_barrier(state, instruction)
            case effects.OpaqueResults(is_pure=True) | effects.CarryArithmetic(reads_carry=False):
                self._havoc(frame, state, effect, self._leaves_of_sources(frame, state, effect))
            case effects.OpaqueResults() | effects.CarryArithmetic() | effects.WarpCollective() | effects.ActiveMask():
                self._havoc(frame, state, effect, self.memory.leaves)
            case effects.Fence() | effects.NoEffect() | effects.ClusterBarrier(waits=False):
                pass
            case _:
                raise _unmodelled(instruction)

    def _leaves_of_sources(self, frame: Frame, state: State, effect: effects.Effect) -> frozenset[Term]:
        """The unknowns that an instruction's sources depend on."""
        if any(isinstance(source, (SpecialRegister, UnparsedOperand)) for source in flattened(effect.sources)):
            return self.memory.leaves
        values = (state.values.get(frame.prefix + register.name) for register in registers_in(effect.sources))
        return frozenset[Term]().union(*(value.leaves for value in values if value is not None))

    def _havoc(self, frame: Frame, state: State, effect: effects.Effect, leaves: frozenset[Term]) -> None:
        """Sets the results to values of which nothing is known, except what they depend on."""
        for register in registers_in(effect.results):
            state.values[frame.prefix + register.name] = self.words.unknown(leaves, register.type, Trait.DATA)

    def _use(self, frame: Frame, state: State, instruction: Instruction, access: effects.MemoryOperand) -> Use:
        is_parsed = not isinstance(access.address.base, UnparsedOperand)
        if access.space is StateSpace.CLUSTER_SHARED or not access.type.has_dtype or not is_parsed:
            raise _unmodelled(instruction)
        address = self.read(frame, state, access.address.base, DataType.U64) + access.address.offset
        atomicity = Atomicity.NONE
        if access.is_atomic:
            atomicity = Atomicity.BLOCK if access.scope in (ThreadScope.BLOCK, ThreadScope.CLUSTER) else Atomicity.GRID
        return Use(
            instruction.line, address, access.type, access.space, atomicity, access.order is MemoryOrder.VOLATILE
        )

    def _load_or_store(
        self, frame: Frame, state: State, instruction: Instruction, effect: effects.SingleAccess
    ) -> None:
        access = effect.access
        first = self._use(frame, state, instruction, access)
        for at in range(access.count):
            use = replace(first, address=first.address + at * access.type.size)
            if access.writes:
                self.memory.store(state, use, self.read(frame, state, effect.sources[at], access.type))
            else:
                self.write(frame, state, effect.results[at], self.memory.load(state, use), access.type)

    def _pass_barrier(self, state: State, instruction: Instruction) -> None:
        self.memory.events.append(Split(instruction.line, state.guard, TRUE, state.known))
        state.values[EPOCH] += 1

    def _same_address(self, frame: Frame, state: State, effect: effects.AddressConversion) -> None:
        value = self.read(frame, state, effect.sources[0], DataType.U64)
        if effect.space is StateSpace.GLOBAL and value.op == "variable" and value.traits & Trait.POINTER:
            self.world.region_of(value)
        self.write(frame, state, effect.results[0], value, effect.type)


def _follows_its_arrival(function: PtxFunction, wait: Instruction) -> bool:
    """A cluster's barrier does not order what lies between its halves, so nothing may."""
    before = function.instructions[function.instructions.index(wait) - 1].effect
    return isinstance(before, effects.ClusterBarrier) and not before.waits and before.order.releases


def _unmodelled(instruction: Instruction) -> UnmodelledError:
    return UnmodelledError(f"`{instruction.mnemonic}` is not modelled", instruction.line)
