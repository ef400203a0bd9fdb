"""The flow of control in a PTX function."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from oxide_analyzers.ptx.parser import Function

_ENDS = ("ret", "exit", "trap")


def successors(function: Function, index: int) -> list[int]:
    one = function.instructions[index]
    target = function.labels.get(one.operands[0]) if one.opcode == "bra" and one.operands else None
    listed = function.tables.get(one.operands[-1], []) if one.opcode == "brx" and one.operands else []
    falls = one.guard is not None or one.opcode not in (*_ENDS, "bra", "brx")
    found = [index + 1] * falls + ([] if target is None else [target])
    found += [function.labels[label] for label in listed if label in function.labels]
    return [successor for successor in found if successor < len(function.instructions)]


def _postorder(edges: Mapping[int, Sequence[int]], first: int = 0) -> list[int]:
    finished, seen, stack = [], {first}, [(first, iter(edges[first]))] if edges else []
    while stack:
        following = next((target for target in stack[-1][1] if target not in seen), None)
        if following is None:
            finished.append(stack.pop()[0])
        else:
            seen.add(following)
            stack.append((following, iter(edges[following])))
    return finished


def components(edges: Mapping[int, Sequence[int]], first: int = 0) -> Iterator[list[int]]:
    """The strongly connected ones that `first` leads to, in the order of flow and each from its entrance (Kosaraju)."""
    finished, reverse = _postorder(edges, first), defaultdict[int, list[int]](list)
    for index in finished:
        for target in edges[index]:
            reverse[target].append(index)
    seen = set(finished)
    for root in (root for root in reversed(finished) if root in seen):
        component = [root]
        seen.remove(root)
        for index in component:
            fresh = [source for source in dict.fromkeys(reverse[index]) if source in seen]
            seen.difference_update(fresh)
            component += fresh
        yield component


def ranks(function: Function) -> list[int]:
    """An order of the instructions and the end, with a branch's arms before their join, and loops before exits."""
    looping, count = in_loops(function), len(function.instructions)
    order = _postorder({index: sorted(successors(function, index), key=looping.__contains__) for index in range(count)})
    found = {index: rank for rank, index in enumerate(reversed(order))}
    return [found.get(index, count + index) for index in range(count + 1)]


def in_loops(function: Function) -> set[int]:
    """The instructions that a thread can come back to."""
    edges = {index: successors(function, index) for index in range(len(function.instructions))}
    return {index for some in components(edges) if some[1:] or some[0] in edges[some[0]] for index in some}


def traps(function: Function, index: int) -> bool:
    """Whether a thread that gets here traps without doing anything else."""
    for _ in range(4 if index < len(function.instructions) else 0):
        one = function.instructions[index]
        if one.guard is not None or one.opcode != "bra" or not (following := successors(function, index)):
            return one.opcode == "trap" and one.guard is None
        index = following[0]
    return False
