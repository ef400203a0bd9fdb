"""Machine code against the interpreter: the same bits, the same findings, and the same number of jumps."""

import copy
import dataclasses
import math
import random
import sys

import numpy as np
import pytest

from oxide_analyzers import emulator
from oxide_analyzers.emulator import scheduler, warming
from oxide_analyzers.ptx.datatypes import DataType
from tests.analyzers.emulator import random_kernels
from tests.analyzers.emulator.against_interpreter import outcome
from tests.analyzers.emulator.kernels import kernel, launch, output, run
from tests.gpu import instructions

LOOP = kernel(
    """
    mov.u32 %r9, TILE; mad.lo.u32 %r9, %thread, 4, %r9;
    again:
        ld.global.u32 %r1, [%cell]; st.shared.u32 [%r9], %r1; bar.sync 0;
        xor.b32 %r8, %r9, 4; ld.shared.u32 %r3, [%r8]; bar.sync 0;
        shfl.sync.down.b32 %r3, %r3, 1, 31, -1;
        and.b32 %r4, %r3, 1; setp.eq.u32 %p2, %r4, 0; @%p2 bra even; mad.lo.u32 %r3, %r3, 3, %index;
    even:
        add.u32 %r2, %r2, 1; add.u32 %r3, %r3, %r2; st.global.u32 [%cell], %r3;
        setp.lt.u32 %p1, %r2, 50; @%p1 bra again;
    """,
    ".shared .b32 TILE[64];",
)


@pytest.fixture
def hot_after(monkeypatch):
    """Sets how much work the launches that follow do in the interpreter."""
    return lambda work: monkeypatch.setattr(warming, "HOT_WORK", work)


@pytest.fixture
def interpreted(monkeypatch):
    """The names of the instructions that the interpreter runs."""
    names = []
    step = scheduler.BatchScheduler.step

    def noting_step(self):
        names.append(self.next_step.instruction.mnemonic.opcode)
        step(self)

    monkeypatch.setattr(scheduler.BatchScheduler, "step", noting_step)
    return names


@pytest.mark.parametrize(
    ("generate", "faults"),
    [(random_kernels.random_loops, {"bounds-exceeded"}), (random_kernels.random_phases, {"sync-divergent-barrier"})],
)
def test_random_kernels_give_what_they_give_in_the_interpreter(generate, faults, hot_after):
    chance = random.Random(0)
    codes = set()
    for _ in range(150):
        random_launch = generate(chance)
        random_launch = dataclasses.replace(random_launch, max_jumps=chance.choice([10**6, chance.randrange(60)]))
        hot_after(math.inf)
        expected = outcome(emulator.CheckedRun(random_launch))
        hot_after(chance.choice([0, chance.randrange(10**5)]))
        assert outcome(emulator.CheckedRun(random_launch)) == expected
        codes.update([finding.code for finding in expected["findings"]] or ["clean"])
    assert {"clean", "race-observed", "race-unwritten-shared", *faults} <= codes


def test_every_form_of_instruction_gives_the_bits_that_a_gpu_gave(hot_after, interpreted):
    recorded = instructions.recorded()
    forms = [form for form in instructions.candidates() if form.name in recorded and not form.is_approximate]
    hot_after(0)
    for batch in instructions.batches([form for form in forms if not form.name.startswith(("atom", "red."))]):
        for form, bits in zip(batch, instructions.on_emulator(batch), strict=True):
            assert instructions.digest(form, bits) == recorded[form.name], form.name
    assert not {"mov", "ld", "st", "selp", "setp", "min", "shl", "rem", "popc", "shfl"} & set(interpreted)


def test_approximate_forms_give_the_interpreters_bits(hot_after):
    recorded = instructions.recorded()
    forms = [form for form in instructions.candidates() if form.name in recorded and form.is_approximate]
    hot_after(math.inf)
    expected = instructions.on_emulator(forms)
    hot_after(0)
    for form, compiled, bits in zip(forms, instructions.on_emulator(forms), expected, strict=True):
        assert np.array_equal(instructions.normalised(form, compiled), instructions.normalised(form, bits)), form.name


def test_a_checked_loop_with_no_fault_never_comes_back_to_the_interpreter(hot_after, interpreted):
    hot_after(0)
    result = emulator.run(launch(LOOP, threads=64, blocks=3))
    assert result.is_complete and not result.findings
    assert interpreted == ["ret"]


@pytest.mark.parametrize("method", ["on_line", "on_branch", "on_access", "on_arrival", "on_barrier"])
def test_another_observer_misses_no_event(method, hot_after):
    def events():
        seen = []
        listener = {method: lambda self, event: seen.append((event.instruction.start, event.lanes.tolist()))}
        emulator.run(launch(LOOP, threads=32), [type("Listener", (emulator.Observer,), listener)()])
        return seen

    hot_after(math.inf)
    expected = events()
    hot_after(0)
    assert events() == expected != []


def test_a_copy_of_a_compiled_run_goes_on_by_itself(hot_after):
    hot_after(0)
    chance = random.Random(0)
    for _ in range(20):
        original = emulator.CheckedRun(random_kernels.random_loops(chance))
        for _ in range(chance.randrange(8)):
            chance.choice([original.emulation.advance, original.emulation.step])()
        checkpoint = copy.deepcopy(original)
        assert outcome(original) == outcome(checkpoint)


def test_what_was_read_of_a_register_does_not_change_with_it(hot_after):
    hot_after(0)
    emulation = emulator.Emulation(launch(kernel("membar.gl; add.u64 %cell, %cell, 4; membar.gl;")))
    emulation.run(until=lambda step: "wide" in step.instruction.mnemonic.flags)
    cell = emulation.next_step.instruction.effect.results[0]
    emulation.advance()
    step = emulation.next_step
    before = step.frame.read(cell, DataType.U64, step.lanes)
    emulation.advance()
    assert (step.frame.read(cell, DataType.U64, step.lanes) - before).tolist() == [4] * 4


def test_without_llvm_the_interpreter_goes_on(hot_after, monkeypatch):
    expected = outcome(emulator.CheckedRun(launch(LOOP, threads=32)))
    monkeypatch.setitem(sys.modules, "oxide_analyzers.emulator.native.runner", None)
    hot_after(0)
    assert outcome(emulator.CheckedRun(launch(LOOP, threads=32))) == expected


@pytest.mark.parametrize("work", [0, math.inf])
def test_threads_meet_again_after_a_loop_whose_exit_has_no_label(work, hot_after):
    hot_after(work)
    loop = "again: add.u32 %r1, %r1, 1; setp.le.u32 %p1, %r1, %thread; @%p1 bra again;"
    assert output(run(kernel(f"{loop} activemask.b32 %r2; st.u32 [%cell], %r2;"))) == [0b1111] * 4


@pytest.mark.parametrize("work", [0, math.inf])
def test_a_fused_sum_of_doubles_makes_a_signalling_nan_quiet(work, hot_after):
    hot_after(work)
    body = "fma.rn.f64 %rd1, 0d4000000000000000, 0d4000000000000000, 0d7FF0000000000001; st.u64 [%out], %rd1;"
    assert output(run(kernel(body), threads=1, out=[0, 0])) == [1, 0x7FF80000]


def test_a_read_is_remembered_for_a_write_in_a_function_that_is_called_before_the_barrier(hot_after):
    hot_after(0)
    body = f"""
        mov.u64 %rd6, CELLS; cvta.shared.u64 %rd7, %rd6; mad.wide.u32 %rd2, %thread, 4, %rd7;
        st.u32 [%rd2], 0; bar.sync 0; ld.u32 %r2, [%rd7]; mov.u32 %r1, 1; {random_kernels.STORING_CALL} bar.sync 0;
    """
    (finding,) = run(kernel(body, random_kernels.PHASE_DECLARATIONS)).findings
    assert finding.code == "race-observed" and finding.writes and not finding.other_writes
