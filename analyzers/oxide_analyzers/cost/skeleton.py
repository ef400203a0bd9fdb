"""Cut a kernel down to what decides its addresses and its branches.

The rest is never run, so a product's sums cost nothing, and neither do instructions that the emulator lacks. Checks
that would end the launch are taken to pass. *Probes*, instructions that do nothing, mark where there is something
to count.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from oxide_analyzers.cost import joining, retries
from oxide_analyzers.cost.outline import Outline
from oxide_analyzers.cost.trip_counts import LoopExits, exits_of
from oxide_analyzers.ptx import async_effects, effects
from oxide_analyzers.ptx.control_flow import Loop
from oxide_analyzers.ptx.datatypes import DataType
from oxide_analyzers.ptx.effects import MemoryOperand
from oxide_analyzers.ptx.modifiers import StateSpace, parse_mnemonic
from oxide_analyzers.ptx.operands import Immediate, Operand, Register, Symbol, registers_in
from oxide_analyzers.ptx.syntax import Instruction, PtxFunction, PtxModule

IS_EMULATED = Register("is emulated", DataType.PRED, "%is_emulated")
"""The guard of an access that may be to a buffer. Its probe clears it where that has made the access itself."""
_UNCOUNTED_SPACES = (StateSpace.PARAM, StateSpace.CONST)
_ACCESSES_BY_LANES = (
    effects.MemoryLoad,
    effects.MemoryStore,
    effects.AtomicUpdate,
    effects.AsyncCopy,
    async_effects.MatrixAccess,
)
_WORK_OF_AN_ACCESS = 16
_ON_CHIP = (StateSpace.SHARED, StateSpace.LOCAL, StateSpace.PARAM)


@dataclass(frozen=True, eq=False, slots=True)
class BlockProbe:
    outline: Outline
    basic_block: range
    loop: Loop | None
    work: int
    """A rough measure, to compare one block of threads with another."""


@dataclass(frozen=True, eq=False, slots=True)
class AccessProbe:
    instruction: Instruction
    operand: MemoryOperand
    size: int
    """Of one lane's access, with those that are joined to it. Zero if another instruction makes it."""
    shift: int
    loop: Loop | None
    depends_on_data: bool
    is_made: bool
    """Whether its value matters, so that the access must happen."""


@dataclass(frozen=True, eq=False, slots=True)
class BulkCopyProbe:
    instruction: Instruction
    loop: Loop | None


@dataclass(frozen=True, eq=False, slots=True)
class HeaderProbe:
    exits: LoopExits
    changes_memory: bool
    """Whether it stores something that is read again, so that iterations which are skipped leave gaps."""


@dataclass(frozen=True, eq=False, slots=True)
class LatchProbe:
    """All the ways back to a loop's header are joined here, so that the threads go round together."""

    loop: Loop


@dataclass(frozen=True, eq=False, slots=True)
class ExitTestProbe:
    loop: Loop
    test: Instruction


@dataclass(frozen=True, eq=False, slots=True)
class CallProbe:
    loop: Loop | None


Probe = BlockProbe | AccessProbe | BulkCopyProbe | HeaderProbe | LatchProbe | ExitTestProbe | CallProbe


class Skeleton:
    def __init__(self, module: PtxModule, entry: str) -> None:
        self.outlines = [Outline(function) for function in _reached_functions(module, entry)]
        self.probes: dict[int, Probe] = {}
        """By the `id` of the instruction that stands for each."""
        self._original = module
        self._layout = joining.shared_layout(module)
        self._read_spaces: set[StateSpace] = set()
        """Those that the kernel reads addresses or conditions from."""
        self._ways_out_of_retries = {outline: retries.ways_out(outline) for outline in self.outlines}
        self.has_retry_loops = any(self._ways_out_of_retries.values())
        self._needed = self._needed_instructions()
        self._data = {outline: self._registers_with_data(outline) for outline in self.outlines}
        self.data_decide_branches = any(self._branches_on_data(outline) for outline in self.outlines)
        functions = {outline.function.name: self._cut(outline) for outline in self.outlines}
        self.module = replace(module, functions=module.functions | functions)

    @property
    def size(self) -> int:
        return sum(len(self.module.functions[outline.function.name].instructions) for outline in self.outlines)

    # What is needed

    def _needed_instructions(self) -> dict[Outline, set[int]]:
        """A load that is needed makes the stores to its state space needed, and those need more."""
        while True:
            needed = {outline: self._needed_in(outline) for outline in self.outlines}
            spaces = {
                space
                for outline in self.outlines
                for index in needed[outline]
                for space in self._spaces_read(outline, index)
            }
            if spaces <= self._read_spaces:
                return needed
            self._read_spaces |= spaces

    def _needed_in(self, outline: Outline) -> set[int]:
        roots = {index for index in range(len(outline.instructions)) if self._is_root(outline, index)}
        registers = [register for index in roots for register in outline.reads[index]]
        for instruction in outline.instructions:
            for access in _counted_accesses(instruction):
                registers += registers_in(filter(None, (access.address, instruction.guard)))
            if isinstance(instruction.effect, (effects.AsyncCopy, async_effects.BulkCopy)):
                registers += instruction.registers_read
        return roots | outline.computing(registers)

    def _is_root(self, outline: Outline, index: int) -> bool:
        match effect := outline.instructions[index].effect:
            case effects.Trap():
                return outline.instructions[index].guard is None
            case effects.DirectBranch():
                return not _is_check(outline, index) and index not in self._ways_out_of_retries[outline]
            case effects.ControlTransfer():
                return True
            case effects.FunctionCall():
                callee = self._original.functions.get(str(effect.callee))
                return callee is None or callee.has_body
            case effects.BlockBarrier() | effects.WarpBarrier():
                return StateSpace.SHARED in self._read_spaces
            case effects.MemoryStore() | effects.AtomicUpdate():
                space = effect.access.space
                return space in self._read_spaces or (space is None and bool(self._read_spaces - {StateSpace.PARAM}))
        return False

    def _spaces_read(self, outline: Outline, index: int) -> set[StateSpace]:
        """Global memory is left out: a kernel's branches and addresses seldom depend on what it writes there."""
        effect = outline.instructions[index].effect
        if not isinstance(effect, (effects.MemoryLoad, effects.AtomicUpdate)) or not effect.results:
            return set()
        if effect.access.space is None:
            return self._generic_spaces()
        is_argument = outline.function.is_entry and str(effect.access.address.base) not in outline.function.variables
        if effect.access.space not in _ON_CHIP or (effect.access.space is StateSpace.PARAM and is_argument):
            return set()
        return {effect.access.space}

    def _generic_spaces(self) -> set[StateSpace]:
        variables = self._original.all_variables
        return {variable.space for variable in variables} & {StateSpace.SHARED, StateSpace.LOCAL}

    def _registers_with_data(self, outline: Outline) -> set[Register]:
        loads = []
        for index, instruction in enumerate(outline.instructions):
            if any(access.reads and access.space is not StateSpace.LOCAL for access in _counted_accesses(instruction)):
                loads.append(index)
        return outline.computed_from(loads)

    def _branches_on_data(self, outline: Outline) -> bool:
        for index in self._needed[outline]:
            is_branch = isinstance(outline.instructions[index].effect, effects.ControlTransfer)
            if is_branch and not self._data[outline].isdisjoint(outline.reads[index]):
                return True
        return False

    # The copy

    def _cut(self, outline: Outline) -> PtxFunction:
        original = outline.function
        function = replace(original, instructions=[], labels={})
        joined = joining.joined_accesses(outline, self._layout)
        exits = {loop.header: exits_of(outline, loop, self._needed[outline]) for loop in outline.loops}
        tests = [(test, each.loop) for each in exits.values() for test in each.tests]
        kept = function.instructions
        for basic_block in outline.basic_blocks:
            function.labels[_label(basic_block.start)] = len(kept)
            loop = outline.innermost_loop.get(basic_block.start)
            if loop is not None and loop.header == basic_block.start:
                kept.append(self._probe(HeaderProbe(exits[loop.header], self._changes_memory(outline, loop))))
            kept.append(self._probe(BlockProbe(outline, basic_block, loop, _work_of(outline, basic_block))))
            for index in basic_block:
                kept += [
                    self._probe(ExitTestProbe(tested, outline.instructions[index]))
                    for test, tested in tests
                    if test == index
                ]
                kept += self._access_probes(outline, index, joined.get(index))
                kept += self._copy_of(outline, index)
            following = _way_to(outline, basic_block[-1], basic_block.stop)
            if following != _label(basic_block.stop):
                kept.append(_jump(following))
        function.labels[_label(len(original.instructions))] = len(kept)
        kept.append(_instruction("ret"))
        for loop in outline.loops:
            function.labels[_latch_label(loop)] = len(kept)
            kept += [self._probe(LatchProbe(loop)), _jump(_label(loop.header))]
        function.branch_tables = {
            name: [_label(original.labels[label]) for label in table] for name, table in original.branch_tables.items()
        }
        return function

    def _changes_memory(self, outline: Outline, loop: Loop) -> bool:
        instructions = (outline.instructions[index] for index in loop.body & self._needed[outline])
        return any(access.writes for instruction in instructions for access in _counted_accesses(instruction))

    def _probe(self, probe: Probe, guard: Operand | None = None) -> Instruction:
        instruction = replace(_instruction("pmevent"), guard=guard)
        self.probes[id(instruction)] = probe
        return instruction

    def _access_probes(
        self, outline: Outline, index: int, joined: joining.JoinedAccess | None
    ) -> Iterator[Instruction]:
        instruction = outline.instructions[index]
        if isinstance(instruction.effect, async_effects.BulkCopy):
            yield self._probe(BulkCopyProbe(instruction, outline.innermost_loop.get(index)), instruction.guard)
        for operand in _counted_accesses(instruction):
            is_made = index in self._needed[outline] and _may_be_to_buffer(instruction)
            probe = AccessProbe(
                instruction=instruction,
                operand=operand,
                size=joined.size if joined else operand.size,
                shift=joined.shift if joined else 0,
                loop=outline.innermost_loop.get(index),
                depends_on_data=not self._data[outline].isdisjoint(registers_in([operand.address])),
                is_made=is_made,
            )
            if probe.size:
                yield self._probe(probe, instruction.guard)

    def _copy_of(self, outline: Outline, index: int) -> Iterator[Instruction]:
        instruction = outline.instructions[index]
        effect = instruction.effect
        if isinstance(effect, effects.DirectBranch):
            target = outline.function.labels[effect.label]
            if index in self._needed[outline]:
                yield replace(instruction, operands=(Symbol(_way_to(outline, index, target)),))
            elif index in self._ways_out_of_retries[outline]:
                yield _jump(_way_to(outline, index, self._ways_out_of_retries[outline][index]))
            elif not outline.is_doomed(target):
                yield _jump(_way_to(outline, index, target))
        elif index not in self._needed[outline]:
            return
        elif isinstance(effect, effects.MbarrierOperation):  # nothing is waited for
            yield from (
                _instruction(f"mov.{result.type}", result, Immediate(1)) for result in instruction.registers_written
            )
        elif isinstance(effect, effects.FunctionCall):
            yield self._probe(CallProbe(outline.innermost_loop.get(index)))
            yield instruction
        else:
            yield replace(instruction, guard=IS_EMULATED) if _may_be_to_buffer(instruction) else instruction


def _reached_functions(module: PtxModule, entry: str) -> list[PtxFunction]:
    functions = [module.functions[entry]]
    for function in functions:
        for instruction in function.instructions:
            if isinstance(instruction.effect, effects.FunctionCall):
                callee = module.functions.get(str(instruction.effect.callee))
                if callee is not None and callee.has_body and callee not in functions:
                    functions.append(callee)
    return functions


def _counted_accesses(instruction: Instruction) -> list[MemoryOperand]:
    if not isinstance(instruction.effect, _ACCESSES_BY_LANES):
        return []
    return [access for access in instruction.effect.accesses if access.space not in _UNCOUNTED_SPACES]


def _work_of(outline: Outline, basic_block: range) -> int:
    accesses = sum(len(_counted_accesses(outline.instructions[index])) for index in basic_block)
    return len(basic_block) + _WORK_OF_AN_ACCESS * accesses


def _may_be_to_buffer(instruction: Instruction) -> bool:
    effect = instruction.effect
    is_plain = isinstance(effect, (effects.MemoryLoad, effects.MemoryStore, effects.AtomicUpdate))
    return is_plain and effect.accesses[0].space in (None, StateSpace.GLOBAL)


def _is_check(outline: Outline, index: int) -> bool:
    """Whether one way of a conditional branch leads to a trap."""
    instruction = outline.instructions[index]
    assert isinstance(instruction.effect, effects.DirectBranch)
    target = outline.function.labels[instruction.effect.label]
    return instruction.guard is not None and outline.is_doomed(target) != outline.is_doomed(index + 1)


def _way_to(outline: Outline, source: int, target: int) -> str:
    """The label to jump to. A way back to the header of a loop goes through its latch."""
    loop = outline.innermost_loop.get(target)
    is_way_back = loop is not None and loop.header == target and source in loop.body
    return _latch_label(loop) if loop and is_way_back else _label(target)


def _label(index: int) -> str:
    return f"instruction {index}"


def _latch_label(loop: Loop) -> str:
    return f"latch {loop.header}"


def _jump(label: str) -> Instruction:
    return _instruction("bra", Symbol(label))


def _instruction(mnemonic: str, *operands: Operand) -> Instruction:
    return Instruction(parse_mnemonic(mnemonic), operands)
