"""Go back from a data race to the access that came first."""

import numpy as np

from oxide_analyzers.debugger.run_state import RunState, thread_number
from oxide_analyzers.debugger.timeline import Timeline
from oxide_analyzers.emulator.findings import DataRace


def state_at_other_access(race: DataRace, timeline: Timeline) -> RunState | None:
    """The run as it was when the race's other thread last ran its instruction on that address."""
    other_number = thread_number(timeline.now.launch, race.threads[1])
    own_instruction, other_instruction = race.instructions
    own_size = max((access.type.size for access in own_instruction.effect.accesses), default=1)
    location = race.location

    def is_other_access(state: RunState) -> bool | None:
        if not state.is_after_step or state.step.instruction.start != other_instruction.start:
            return None
        other_lane = other_number - state.step.batch.first_thread
        for event in state.tracker.last_accesses:
            for part in event.in_bounds:
                is_same_region = (part.region.name, part.region.space) == (location.buffer, location.space)
                offsets = part.offsets[part.lanes == other_lane]
                overlaps = (offsets < location.offset + own_size) & (offsets + part.size > location.offset)
                if is_same_region and np.any(overlaps):
                    return True
        return None

    for tick, _ in timeline.backwards(is_other_access, before=timeline.now.tick + 1):
        return timeline.state_at(tick)
    return None
