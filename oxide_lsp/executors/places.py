"""Where in the source a finding of a run is."""

from dataclasses import dataclass

from oxide_analyzers.emulator.async_findings import AsyncFinding
from oxide_analyzers.emulator.findings import KernelTrap, RuntimeFinding
from oxide_lsp.compile.result import Line
from oxide_lsp.executors.findings import RunFinding
from oxide_lsp.launch.prepared import LaunchDescription


@dataclass(frozen=True, slots=True)
class FindingPlaces:
    main: Line | None
    other_accesses: tuple[Line, ...] = ()
    callers: tuple[Line, ...] = ()
    """The calls that lead to a panic or to a wait, innermost first."""


def places_of(description: LaunchDescription, finding: RunFinding) -> FindingPlaces:
    if isinstance(finding, KernelTrap):
        return _places_of_trap(description, finding)
    if isinstance(finding, AsyncFinding):
        return _places_of_async(description, finding)
    main, *others = [stack[0] if stack else None for stack in _stacks_of(description, finding)] or [None]
    return FindingPlaces(main, tuple(line for line in others if line is not None))


def _stacks_of(description: LaunchDescription, finding: RunFinding) -> list[tuple[Line, ...]]:
    """For each place of a finding, the user's lines that lead there, innermost first."""
    if not isinstance(finding, RuntimeFinding):
        return [_stack_of(description, line) for line in finding.lines]
    stacks = []
    for instruction in finding.instructions:
        lines = [line for each in (instruction, *instruction.calls) for line in _stack_of(description, each.line)]
        stacks.append(tuple(dict.fromkeys(lines)))
    return stacks


def _stack_of(description: LaunchDescription, ptx_line: int) -> tuple[Line, ...]:
    return description.origins[ptx_line] if 0 <= ptx_line < len(description.origins) else ()


def _places_of_async(description: LaunchDescription, finding: AsyncFinding) -> FindingPlaces:
    """Waits and copies are often wrapped in a function. Where two are in the same one, its calls tell them apart."""
    stacks = _stacks_of(description, finding)
    places: list[Line] = []
    for stack in stacks[1:]:
        places += [line for line in stack if line not in stacks[0] and line not in places][:1]
    main = stacks[0][0] if stacks[0] else None
    return FindingPlaces(main, tuple(places), stacks[0][1:])


def _places_of_trap(description: LaunchDescription, finding: KernelTrap) -> FindingPlaces:
    """A trap has the line of its panic, unless several were merged. Then the branch to it is the nearest."""
    stack = [*(_stack_of(description, finding.trap.line) or _stack_of(description, finding.lines[0]))]
    for call in finding.callers:
        stack += _stack_of(description, call.line)
    main, *callers = dict.fromkeys(stack) or [None]
    return FindingPlaces(main, callers=tuple(line for line in callers if line is not None))
