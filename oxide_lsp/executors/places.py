"""Where in the source a finding of a run is."""

from dataclasses import dataclass

from oxide_analyzers.emulator.findings import KernelTrap
from oxide_lsp.compile.result import Line
from oxide_lsp.executors.findings import RunFinding
from oxide_lsp.launch.prepared import LaunchDescription


@dataclass(frozen=True, slots=True)
class FindingPlaces:
    main: Line | None
    other_accesses: tuple[Line, ...] = ()
    callers: tuple[Line, ...] = ()
    """The calls that lead to a panic, innermost first."""


def places_of(description: LaunchDescription, finding: RunFinding) -> FindingPlaces:
    if isinstance(finding, KernelTrap):
        return _places_of_trap(description, finding)
    main, *others = [description.source_of(line) for line in finding.lines] or [None]
    return FindingPlaces(main, tuple(line for line in others if line is not None))


def _places_of_trap(description: LaunchDescription, finding: KernelTrap) -> FindingPlaces:
    """A trap has the line of its panic, unless several were merged. Then the branch to it is the nearest."""

    def stack_of(ptx_line: int) -> tuple[Line, ...]:
        return description.origins[ptx_line] if ptx_line < len(description.origins) else ()

    stack = [*(stack_of(finding.trap.line) or stack_of(finding.lines[0]))]
    for call in finding.callers:
        stack += stack_of(call.line)
    main, *callers = dict.fromkeys(stack) or [None]
    return FindingPlaces(main, callers=tuple(line for line in callers if line is not None))
