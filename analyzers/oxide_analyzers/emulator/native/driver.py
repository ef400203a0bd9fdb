"""The loop that runs one instruction after another, until one needs Python."""

from typing import Any

from oxide_analyzers.emulator.native import accesses, groups, operands, shuffles
from oxide_analyzers.emulator.native.routines import Code, Record, routine
from oxide_analyzers.emulator.native.state import NO_RANK, Group, Kind, Machine, Status, Step

_WORK_OF_A_STEP = 16
"""An instruction costs about as much as this many chunks do, before its first chunk."""


def _require(code: Code, status: Any) -> None:
    """Passes on any status but `DONE`."""
    code.finish_if(status != Status.DONE.value, status)


@routine(Machine)
def _go_on(code: Code, machine: Record) -> Status:
    """To the next instruction. At a label, the running group lets others catch up."""
    following = machine.position + 1
    with code.when((machine.lowest_rank != NO_RANK) & (machine.function.steps[following].is_join != 0)):
        code.finish(code.call(groups.jump, machine, following))
    machine.position = following
    return Status.DONE


@routine(Machine, Step, Group)
def _compute(code: Code, machine: Record, step: Record, group: Record) -> Any:
    varies = code.call(operands.locate_sources, machine, step)
    code.call(step.routine, machine, code.call(operands.locate_results, machine, step, group, varies))
    return code.call(_go_on, machine)


@routine(Machine, Step, Group)
def _access(code: Code, machine: Record, step: Record, group: Record) -> Any:
    varies = code.call(operands.locate_sources, machine, step)
    _require(code, code.call(accesses.resolve, machine, step, group))
    with code.when(machine.checks):
        _require(code, code.call(machine.check_access, machine, machine.checks))
    varies |= machine.access.region.stride
    code.call(step.routine, machine, code.call(operands.locate_results, machine, step, group, varies))
    return code.call(_go_on, machine)


@routine(Machine, Step, Group)
def _branch(code: Code, machine: Record, step: Record, taken: Record) -> Any:
    following, target = machine.position + 1, step.target
    code.finish_if(machine.function.steps[target].leads_to_trap, Status.NEEDS_INTERPRETER)
    with code.when(taken.lane_count == machine.running.lane_count):
        code.finish(code.call(groups.jump, machine, target))
    code.finish_if(machine.function.steps[following].leads_to_trap, Status.NEEDS_INTERPRETER)
    code.call(groups.toggle_parked, machine, machine.running, following)
    code.call(groups.toggle_parked, machine, taken, following)
    code.call(groups.toggle_parked, machine, taken, target)
    machine.jumps_left -= 1
    return code.call(groups.pick_group, machine)


@routine(Machine, Step, Group)
def _pass_barrier(code: Code, machine: Record, step: Record, group: Record) -> Any:
    """If the whole batch comes at once, nobody waits."""
    code.finish_if(group.lane_count != machine.lane_count, Status.NEEDS_INTERPRETER)
    with code.when(machine.checks):
        _require(code, code.call(machine.pass_barrier, machine, machine.checks))
    return code.call(groups.jump, machine, machine.position + 1)


@routine(Machine, Step, Group)
def _shuffle(code: Code, machine: Record, step: Record, group: Record) -> Any:
    code.call(operands.locate_sources, machine, step)
    is_simple = (machine.may_shuffle != 0) & (group.lane_count == machine.running.lane_count)
    code.finish_if(~is_simple | (code.call(shuffles.has_whole_warps, machine, group) == 0), Status.NEEDS_INTERPRETER)
    code.call(step.routine, machine, code.call(operands.locate_results, machine, step, group, True))
    return code.call(groups.jump, machine, machine.position + 1)


_HANDLERS = {
    Kind.ARITHMETIC: _compute,
    Kind.ACCESS: _access,
    Kind.BRANCH: _branch,
    Kind.BARRIER: _pass_barrier,
    Kind.SHUFFLE: _shuffle,
}


@routine(Machine, Step)
def _run_step(code: Code, machine: Record, step: Record) -> Any:
    kind = step.kind
    code.finish_if(kind == Kind.INTERPRETED.value, Status.NEEDS_INTERPRETER)
    group = Record(Group, code.call(groups.lanes_to_run, machine, step))
    with code.when(group.lane_count):
        for handled, handler in _HANDLERS.items():
            with code.when(kind == handled.value):
                code.finish(code.call(handler, machine, step, group))
    falls_into_trap = (kind == Kind.BRANCH.value) & (machine.function.steps[machine.position + 1].leads_to_trap != 0)
    code.finish_if(falls_into_trap, Status.NEEDS_INTERPRETER)
    return code.call(_go_on, machine)


@routine(Machine, int)
def run(code: Code, machine: Record, new_masks: Any) -> None:
    """`new_masks` is the address of a mask for each chunk, or 0 to keep the running group. It gives a `Status`."""
    with code.when(new_masks):
        code.call(groups.take_masks, machine, new_masks)
    with code.loop():
        code.finish_if((machine.work_left <= 0) | (machine.jumps_left <= 0), Status.PAUSED)
        machine.work_left -= machine.running.chunk_count + _WORK_OF_A_STEP
        _require(code, code.call(_run_step, machine, machine.function.steps[machine.position]))
