"""A function's basic blocks, in an order with each loop as one nested item."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass

from oxide_analyzers.prover.task import UnmodelledError
from oxide_analyzers.ptx import control_flow, effects
from oxide_analyzers.ptx.syntax import Instruction, PtxFunction, PtxModule


@dataclass(frozen=True, slots=True)
class Loop:
    head: int
    body: tuple["int | Loop", ...]
    blocks: frozenset[int]


def failing(module: PtxModule) -> set[str]:
    """The functions that do nothing but trap."""
    names = {"__assertfail"}
    for name, function in module.functions.items():
        first = next(iter(function.instructions), None)
        if first is not None and first.guard is None and isinstance(first.effect, effects.Trap):
            names.add(name)
    return names


class Shape:
    """A block is known by the index of its first instruction."""

    def __init__(self, function: PtxFunction, failing_: Set[str]) -> None:
        def fails(instruction: Instruction) -> bool:
            effect = instruction.effect
            calls_failing = isinstance(effect, effects.FunctionCall) and str(effect.callee) in failing_
            return instruction.guard is None and (calls_failing or isinstance(effect, effects.Trap))

        every = function.instructions
        jumps = (
            index for index, instruction in enumerate(every) if isinstance(instruction.effect, effects.ControlTransfer)
        )
        starts = sorted({0, *function.labels.values(), *(index + 1 for index in jumps)})
        self.blocks = {a: every[a:b] for a, b in zip(starts, [*starts[1:], len(every)], strict=True)}
        self.ends = {start: start + len(block) for start, block in self.blocks.items()}
        edges = {
            start: control_flow.successors(function, self.ends[start] - 1) if block else []
            for start, block in self.blocks.items()
        }
        self.doomed = {start for start, block in self.blocks.items() if any(map(fails, block))}
        """A thread that gets to one of these is sure to trap."""
        leaves = {
            s
            for s, block in self.blocks.items()
            if self.ends[s] == len(every) or isinstance(block[-1].effect, (effects.FunctionReturn, effects.ThreadExit))
        }
        while (
            more := {s for s, out in edges.items() if out and s not in leaves and self.doomed.issuperset(out)}
            - self.doomed
        ):
            self.doomed |= more
        alive = {start: [to for to in out if to not in self.doomed] for start, out in edges.items()}
        self.live = _live(self.blocks, alive)
        """The names that may be read before they are set again, from each block on."""
        self.order = tuple(_ordered(alive, 0, function.name)) if 0 not in self.doomed else ()


def _live(blocks: Mapping[int, Sequence[Instruction]], edges: Mapping[int, Sequence[int]]) -> dict[int, set[str]]:
    live, set_in = {start: set[str]() for start in blocks}, {start: set[str]() for start in blocks}
    for start, block in blocks.items():
        for instruction in reversed(block):
            written = {register.name for register in instruction.registers_written}
            if instruction.guard is None:
                set_in[start] |= written
                live[start] -= written
            else:  # where the guard is false, the old value stays
                live[start] |= written
            live[start].update(register.name for register in instruction.registers_read)
    size = -1
    while size < (size := sum(map(len, live.values()))):
        for start in sorted(blocks, reverse=True):
            live[start].update(*(live[to] - set_in[start] for to in edges[start] if to in live))
    return live


def _ordered(edges: Mapping[int, Sequence[int]], first: int, name: str) -> Iterator[int | Loop]:
    found = list(control_flow.strongly_connected_components(edges, first))
    live = {start for component in found for start in component}
    for component in found:
        inside, head = frozenset(component), component[0]
        if not component[1:] and head not in edges[head]:
            yield head
            continue
        if any(to in inside and to != head for start in live - inside for to in edges[start]):
            raise UnmodelledError(f"a loop of `{name}` has several entrances")
        body = {start: [to for to in edges[start] if to in inside and to != head] for start in component}
        yield Loop(head, tuple(_ordered(body, head, name)), inside)
