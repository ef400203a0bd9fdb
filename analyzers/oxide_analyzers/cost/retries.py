"""Loops that wait for another thread, or that retry an atomic update. Timing decides how often they go round."""

from oxide_analyzers.cost.outline import Outline
from oxide_analyzers.ptx import control_flow, effects
from oxide_analyzers.ptx.operands import Immediate
from oxide_analyzers.ptx.syntax import Instruction


def ways_out(outline: Outline) -> dict[int, int]:
    """By the index of each branch that can end such a loop, the instruction that it leaves to."""
    exits = {}
    for index, loop in outline.innermost_loop.items():
        instruction = outline.instructions[index]
        if not isinstance(instruction.effect, effects.DirectBranch) or instruction.guard is None:
            continue
        outside = [each for each in control_flow.successors(outline.function, index) if each not in loop.body]
        if len(outside) != 1 or outline.is_doomed(outside[0]):
            continue
        deciding = outline.computing(outline.reads[index], loop.body)
        if any(outline.innermost_loop[each] is loop and _polls(outline.instructions[each]) for each in deciding):
            exits[index] = outside[0]
    return exits


def _polls(instruction: Instruction) -> bool:
    """An atomic sum that hands out work is no poll, but one that adds nothing is."""
    match effect := instruction.effect:
        case effects.MemoryLoad():
            return effect.access.is_strong
        case effects.AtomicUpdate():
            return effect.operator in ("cas", "exch") or effect.sources[0] == Immediate(0)
    return False
