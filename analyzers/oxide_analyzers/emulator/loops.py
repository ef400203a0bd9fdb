"""Tell which threads of a paused emulation are in a loop."""

from oxide_analyzers.emulator.events import ExecutionStep
from oxide_analyzers.ptx import control_flow, effects
from oxide_analyzers.ptx.datatypes import Array, DataType


def lanes_that_go_round(step: ExecutionStep) -> Array:
    """Those that are about to branch back within a loop."""
    instruction = step.instruction
    function = step.frame.function
    if not isinstance(instruction.effect, effects.DirectBranch):
        return step.lanes[:0]
    target = function.labels[instruction.effect.label]
    is_backward = target < len(function.instructions) and function.instructions[target].start <= instruction.start
    if not is_backward or target not in control_flow.in_loops(function):
        return step.lanes[:0]
    if instruction.guard is None:
        return step.lanes
    return step.lanes[step.frame.read_each(instruction.guard, DataType.PRED, step.lanes)]
