import copy
import random

import numpy as np
import pytest

from oxide_analyzers import emulator
from oxide_analyzers.ptx.datatypes import DataType
from oxide_analyzers.ptx.effects import FunctionCall, MemoryStore
from tests.analyzers.emulator import random_kernels
from tests.analyzers.emulator.kernels import kernel, launch


class Trace(emulator.Observer):
    def __init__(self):
        self.events = []

    def on_line(self, event):
        self.events.append((type(event).__name__, event.instruction.start, event.thread_numbers.tolist()))

    on_branch = on_access = on_arrival = on_barrier = on_fence = on_line


def comparable(result):
    written = {name: marks.tolist() for name, marks in result.written.items()}
    return result.buffers["out"].tobytes(), written, result.reach, result.findings, result.is_complete


@pytest.mark.parametrize("seed", range(4))
def test_pauses_change_neither_the_result_nor_the_events(seed):
    chance = random.Random(seed)
    codes = set()
    for _ in range(12):
        random_launch = random_kernels.random_launch(chance)
        straight = Trace()
        interrupted = Trace()
        expected = emulator.run(random_launch, [straight])
        paused = emulator.CheckedRun(random_launch, [interrupted])
        while paused.emulation.next_step:
            assert not paused.result().is_complete
            paused.emulation.run(until=lambda step: chance.random() < 0.3)
        assert comparable(paused.result()) == comparable(expected)
        assert interrupted.events == straight.events
        codes.update(finding.code for finding in expected.findings)
    assert {"race-observed", "bounds-exceeded"} <= codes


@pytest.mark.parametrize("seed", range(4))
def test_a_copy_of_a_paused_run_goes_on_like_the_original(seed):
    chance = random.Random(seed)
    for _ in range(4):
        original = emulator.CheckedRun(random_kernels.random_launch(chance))
        for _ in range(chance.randrange(60)):
            original.emulation.step()
        checkpoint = copy.deepcopy(original)
        original.emulation.run()
        checkpoint.emulation.run()
        assert comparable(checkpoint.result()) == comparable(original.result())


@pytest.mark.parametrize("seed", range(4))
def test_the_checks_do_not_change_what_is_computed(seed):
    chance = random.Random(seed)
    for _ in range(8):
        random_launch = random_kernels.random_launch(chance)
        bare = emulator.Emulation(random_launch)
        bare.run()
        assert np.array_equal(bare.buffers["out"].data, emulator.run(random_launch).buffers["out"])


def test_a_pause_is_before_its_instruction_and_shows_the_registers():
    emulation = emulator.Emulation(launch(kernel("add.u32 %r1, %thread, 10; st.global.u32 [%cell], %r1;")))
    out = emulation.buffers["out"].data.view(np.uint32)
    emulation.run(until=lambda step: isinstance(step.instruction.effect, MemoryStore))
    step = emulation.next_step
    assert step.frame.read(step.instruction.effect.sources[0], DataType.U32, step.lanes).tolist() == [10, 11, 12, 13]
    assert not out.any()
    emulation.step()
    assert out.tolist() == [10, 11, 12, 13]


def test_a_pause_in_a_callee_shows_its_caller():
    emulation = emulator.Emulation(launch(kernel(random_kernels.CALL, random_kernels.DECLARATIONS)))
    emulation.run(until=lambda step: step.frame.function.name == "tripled")
    caller = emulation.next_step.frame.caller
    assert isinstance(caller.instruction.effect, FunctionCall) and caller.frame.function.name == "kernel"


def test_a_run_can_stop_at_its_first_finding():
    checked = emulator.CheckedRun(launch(kernel("st.global.u32 [%out], %thread; mov.u32 %r1, 0; trap;")))
    checked.emulation.run(until=lambda step: bool(checked.log.findings))
    assert str(checked.emulation.next_step.instruction.mnemonic) == "mov.u32"
    assert [finding.code for finding in checked.result().findings] == ["race-observed"]
