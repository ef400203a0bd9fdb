"""A function's control-flow graph of basic blocks, in an order for executing each block once."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass

from oxide_analyzers.prover.giving_up import UnmodelledError
from oxide_analyzers.prover.verdicts import IrreducibleLoop
from oxide_analyzers.ptx import control_flow, effects
from oxide_analyzers.ptx.syntax import Instruction, PtxFunction, PtxModule

BlockId = int
"""The index of a basic block's first instruction."""
ENTRY_BLOCK = 0
FUNCTION_END = -1
"""Stands for a block after the function's last, which a `ret` jumps to."""

_Edges = Mapping[BlockId, Sequence[BlockId]]


@dataclass(frozen=True, slots=True)
class NaturalLoop:
    header: BlockId
    body: tuple["BlockId | NaturalLoop", ...]
    """In topological order, without the edges back to the header."""
    blocks: frozenset[BlockId]
    """With those of its inner loops."""


def trapping_functions(module: PtxModule) -> set[str]:
    """The names of the functions that do nothing but trap."""
    names = {"__assertfail"}
    for name, function in module.functions.items():
        if function.instructions and _traps(function.instructions[0], frozenset()):
            names.add(name)
    return names


def _traps(instruction: Instruction, trapping: Set[str]) -> bool:
    if instruction.guard is not None:
        return False
    if isinstance(instruction.effect, effects.FunctionCall):
        return str(instruction.effect.callee) in trapping
    return isinstance(instruction.effect, effects.Trap)


class BlockGraph:
    """Blocks that are sure to trap are left out of it, since a thread that traps is taken not to exist."""

    def __init__(self, function: PtxFunction, trapping: Set[str]) -> None:
        self._function = function
        self.instructions = _split_into_blocks(function)
        edges = {block: self._successors(block) for block in self.instructions}
        self.trapping_blocks = self._sure_to_trap(edges, trapping)
        for block, targets in edges.items():
            edges[block] = [target for target in targets if target not in self.trapping_blocks]
        self.live_registers = _live_registers(self.instructions, edges)
        """At the start of each block, the names of the registers that may be read before they are set again."""
        self.order: tuple[BlockId | NaturalLoop, ...] = ()
        """Each block comes after all that lead to it. A loop is one item."""
        if ENTRY_BLOCK not in self.trapping_blocks:
            self.order = tuple(self._in_topological_order(edges, ENTRY_BLOCK))

    def following(self, block: BlockId) -> BlockId:
        """Where a thread goes if it does not jump."""
        end = block + len(self.instructions[block])
        return end if end < len(self._function.instructions) else FUNCTION_END

    def _successors(self, block: BlockId) -> list[BlockId]:
        length = len(self.instructions[block])
        return control_flow.successors(self._function, block + length - 1) if length else []

    def _may_leave_function(self, block: BlockId) -> bool:
        if self.following(block) == FUNCTION_END:
            return True
        return isinstance(self.instructions[block][-1].effect, (effects.FunctionReturn, effects.ThreadExit))

    def _sure_to_trap(self, edges: _Edges, trapping: Set[str]) -> set[BlockId]:
        """The blocks that trap, and those that lead only to such blocks."""
        doomed = set()
        candidates = set()
        for block, instructions in self.instructions.items():
            if any(_traps(instruction, trapping) for instruction in instructions):
                doomed.add(block)
            elif edges[block] and not self._may_leave_function(block):
                candidates.add(block)
        while newly_doomed := {block for block in candidates if doomed.issuperset(edges[block])}:
            doomed |= newly_doomed
            candidates -= newly_doomed
        return doomed

    def _in_topological_order(self, edges: _Edges, entry: BlockId) -> Iterator[BlockId | NaturalLoop]:
        components = list(control_flow.strongly_connected_components(edges, entry))
        reachable = {block for component in components for block in component}
        for component in components:
            header = component[0]
            if len(component) == 1 and header not in edges[header]:
                yield header
            else:
                yield self._loop(edges, component, reachable)

    def _loop(self, edges: _Edges, component: Sequence[BlockId], reachable: Set[BlockId]) -> NaturalLoop:
        header = component[0]
        blocks = frozenset(component)
        after_header = blocks - {header}
        if any(not after_header.isdisjoint(edges[block]) for block in reachable - blocks):
            raise UnmodelledError(IrreducibleLoop(self._function.name))
        forward_edges = {}
        for block in component:
            forward_edges[block] = [target for target in edges[block] if target in after_header]
        return NaturalLoop(header, tuple(self._in_topological_order(forward_edges, header)), blocks)


def _split_into_blocks(function: PtxFunction) -> dict[BlockId, list[Instruction]]:
    instructions = function.instructions
    leaders = {ENTRY_BLOCK, *function.labels.values()}
    for index, instruction in enumerate(instructions):
        if isinstance(instruction.effect, effects.ControlTransfer):
            leaders.add(index + 1)
    starts = sorted(leaders)
    ends = [*starts[1:], len(instructions)]
    return {start: instructions[start:end] for start, end in zip(starts, ends, strict=True)}


def _live_registers(blocks: Mapping[BlockId, Sequence[Instruction]], edges: _Edges) -> dict[BlockId, set[str]]:
    live: dict[BlockId, set[str]] = {}
    overwritten: dict[BlockId, set[str]] = {}
    for block, instructions in blocks.items():
        live[block], overwritten[block] = _uses_and_definitions(instructions)
    has_changed = True
    while has_changed:
        has_changed = False
        for block in reversed(list(blocks)):
            count_before = len(live[block])
            for successor in edges[block]:
                live[block] |= live[successor] - overwritten[block]
            has_changed |= len(live[block]) > count_before
    return live


def _uses_and_definitions(instructions: Sequence[Instruction]) -> tuple[set[str], set[str]]:
    """The registers that a block may read before it sets them, and those that it always sets."""
    used: set[str] = set()
    defined: set[str] = set()
    for instruction in reversed(instructions):
        written = {register.name for register in instruction.registers_written}
        if instruction.guard is None:
            defined |= written
            used -= written
        else:  # where the guard is false, the old value stays
            used |= written
        used.update(register.name for register in instruction.registers_read)
    return used, defined
