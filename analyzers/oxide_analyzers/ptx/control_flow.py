"""The control-flow graph of a PTX function. Its nodes are the indices of instructions."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from oxide_analyzers.ptx import effects
from oxide_analyzers.ptx.syntax import PtxFunction

Edges = Mapping[int, Sequence[int]]
_MAX_JUMPS_TO_TRAP = 4


def successors(function: PtxFunction, index: int) -> list[int]:
    """The instructions that may run next: first the following one, and then the targets of a branch."""
    instruction = function.instructions[index]
    effect = instruction.effect
    targets = []
    if instruction.guard is not None or not isinstance(effect, effects.ControlTransfer):
        targets.append(index + 1)
    labels = []
    if isinstance(effect, effects.DirectBranch):
        labels = [effect.label]
    elif isinstance(effect, effects.IndirectBranch):
        labels = function.branch_tables.get(effect.table, [])
    targets += [function.labels[label] for label in labels if label in function.labels]
    return [target for target in targets if target < len(function.instructions)]


def _edges(function: PtxFunction) -> Edges:
    return {index: successors(function, index) for index in range(len(function.instructions))}


def _postorder(edges: Edges, entry: int = 0) -> list[int]:
    if not edges:
        return []
    finished = []
    seen = {entry}
    stack = [(entry, iter(edges[entry]))]
    while stack:
        node, remaining = stack[-1]
        target = next((target for target in remaining if target not in seen), None)
        if target is None:
            finished.append(node)
            stack.pop()
        else:
            seen.add(target)
            stack.append((target, iter(edges[target])))
    return finished


def strongly_connected_components(edges: Edges, entry: int = 0) -> Iterator[list[int]]:
    """Those that `entry` leads to, in the order of flow. Each starts with its entrance (Kosaraju's algorithm)."""
    postorder = _postorder(edges, entry)
    predecessors = defaultdict[int, list[int]](list)
    for node in postorder:
        for target in edges[node]:
            predecessors[target].append(node)
    unassigned = set(postorder)
    for root in reversed(postorder):
        if root not in unassigned:
            continue
        unassigned.remove(root)
        component = [root]
        for node in component:
            for predecessor in predecessors[node]:
                if predecessor in unassigned:
                    unassigned.remove(predecessor)
                    component.append(predecessor)
        yield component


@dataclass(frozen=True, eq=False, slots=True)
class Loop:
    header: int
    """Where each iteration starts."""
    body: frozenset[int]
    """With the header, and with the loops inside it."""
    parent: "Loop | None"


def loops(function: PtxFunction) -> list[Loop]:
    """Each comes before the loops inside it."""
    outer_first = []
    regions: list[tuple[Edges, Loop | None]] = [(_edges(function), None)]
    for edges, parent in regions:
        for component in strongly_connected_components(edges, parent.header if parent else 0):
            header = component[0]
            if len(component) == 1 and header not in edges[header]:
                continue
            loop = Loop(header, frozenset(component), parent)
            inside = loop.body - {header}
            outer_first.append(loop)
            regions.append(({node: [target for target in edges[node] if target in inside] for node in component}, loop))
    return outer_first


def in_loops(function: PtxFunction) -> set[int]:
    """The instructions that a thread can come back to."""
    edges = _edges(function)
    looping = set()
    for component in strongly_connected_components(edges):
        if len(component) > 1 or component[0] in edges[component[0]]:
            looping.update(component)
    return looping


def reconvergence_ranks(function: PtxFunction) -> list[int]:
    """A rank for each instruction, and one for the function's end.

    A branch's arms come before their join, and a loop before its exits. So threads that have diverged
    meet again if those at the lowest rank always run first.
    """
    depths = Counter(index for loop in loops(function) for index in loop.body)
    exits_first = {node: sorted(targets, key=depths.__getitem__) for node, targets in _edges(function).items()}
    count = len(function.instructions)
    ranks = [count + index for index in range(count + 1)]
    for rank, index in enumerate(reversed(_postorder(exits_first))):
        ranks[index] = rank
    return ranks


def trap_ahead(function: PtxFunction, index: int) -> int | None:
    """The trap that a thread which gets here comes to without doing anything else, if there is one."""
    for _ in range(_MAX_JUMPS_TO_TRAP):
        if index >= len(function.instructions) or function.instructions[index].guard is not None:
            return None
        effect = function.instructions[index].effect
        if not isinstance(effect, effects.DirectBranch) or effect.label not in function.labels:
            return index if isinstance(effect, effects.Trap) else None
        index = function.labels[effect.label]
    return None


def leads_to_trap(function: PtxFunction, index: int) -> bool:
    return trap_ahead(function, index) is not None
