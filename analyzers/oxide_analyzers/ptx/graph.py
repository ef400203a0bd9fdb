"""The flow of control in a PTX function."""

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


def _postorder(edges: list[list[int]]) -> list[int]:
    finished, seen, stack = [], {0}, [(0, iter(edges[0]))] if edges else []
    while stack:
        following = next((target for target in stack[-1][1] if target not in seen), None)
        if following is None:
            finished.append(stack.pop()[0])
        else:
            seen.add(following)
            stack.append((following, iter(edges[following])))
    return finished


def ranks(function: Function) -> list[int]:
    """An order of the instructions and the end, with a branch's arms before their join, and loops before exits."""
    looping, count = in_loops(function), len(function.instructions)
    order = _postorder([sorted(successors(function, index), key=looping.__contains__) for index in range(count)])
    found = {index: rank for rank, index in enumerate(reversed(order))}
    return [found.get(index, count + index) for index in range(count + 1)]


def in_loops(function: Function) -> set[int]:
    """The instructions that a thread can come back to: those in a strongly connected component, by Kosaraju."""
    edges = [successors(function, index) for index in range(len(function.instructions))]
    reverse: list[list[int]] = [[] for _ in edges]
    for index, targets in enumerate(edges):
        for target in targets:
            reverse[target].append(index)
    finished = _postorder(edges)
    seen = set(finished)
    found: set[int] = set()
    for root in (root for root in reversed(finished) if root in seen):
        component = [root]
        seen.remove(root)
        for index in component:
            fresh = [source for source in dict.fromkeys(reverse[index]) if source in seen]
            seen.difference_update(fresh)
            component += fresh
        found.update(component if component[1:] or root in edges[root] else ())
    return found


def traps(function: Function, index: int) -> bool:
    """Whether a thread that gets here traps without doing anything else."""
    for _ in range(4 if index < len(function.instructions) else 0):
        one = function.instructions[index]
        if one.guard is not None or one.opcode != "bra" or not (following := successors(function, index)):
            return one.opcode == "trap" and one.guard is None
        index = following[0]
    return False
