"""The cost of a launch, in all and on each line of its source."""

from collections import defaultdict
from dataclasses import dataclass

from oxide_analyzers.cost import timing
from oxide_analyzers.cost.counters import AccessPattern, Counters, InstructionCost, Workload
from oxide_analyzers.cost.estimate import Estimate
from oxide_analyzers.cost.gpus import Gpu
from oxide_lsp.compile.result import Line
from oxide_lsp.launch.prepared import LaunchDescription


@dataclass(frozen=True, slots=True)
class LineCost:
    line: Line
    instructions: tuple[InstructionCost, ...]
    share: float
    """Of the estimated time."""

    @property
    def counters(self) -> Counters:
        return Counters.total(instruction.counters for instruction in self.instructions)

    @property
    def accesses(self) -> list[AccessPattern]:
        return [access for instruction in self.instructions for access in instruction.accesses]


@dataclass(frozen=True, slots=True)
class LaunchCost:
    description: LaunchDescription
    ptx: str
    gpu: Gpu
    workload: Workload
    estimate: Estimate
    lines: tuple[LineCost, ...]
    """In the order of the source. An instruction counts on the innermost line that it comes from."""
    is_size_assumed: bool = False
    """Neither the user nor the host code gave a size, so it has one that fills the GPU."""


def launch_cost(description: LaunchDescription, ptx: str, workload: Workload, gpu: Gpu) -> LaunchCost:
    estimate = timing.estimate(workload, gpu)
    by_line = defaultdict(list)
    for instruction in workload.instructions:
        if line := description.source_of(instruction.line):
            by_line[line].append(instruction)
    lines = []
    for line, instructions in sorted(by_line.items(), key=lambda item: item[0]):
        share = sum(estimate.shares.get(ptx_line, 0) for ptx_line in {each.line for each in instructions})
        lines.append(LineCost(line, tuple(instructions), share))
    return LaunchCost(description, ptx, gpu, workload, estimate, tuple(lines))
