import numpy as np

from oxide_analyzers import emulator
from oxide_analyzers.emulator.findings import OutOfBounds
from tests.analyzers.emulator.kernels import findings, kernel, launch, names, threads

OVERRUN = "st.global.u32 [%cell+8], 7;"


def test_an_overrun_names_its_first_thread_and_element():
    (finding,) = findings(OVERRUN, blocks=2)
    assert isinstance(finding, OutOfBounds) and finding.writes and finding.is_error
    assert (finding.location.buffer, finding.location.index, finding.location.buffer_size) == ("out", 8, 32)
    assert threads(finding) == [(1, 2)] and names(finding) == ["st.global.u32"]


def test_a_read_before_the_start_has_a_negative_index():
    (finding,) = findings("ld.global.u32 %r1, [%cell+-4];")
    assert (finding.location.index, finding.writes) == (-1, False)


def test_a_vector_that_only_ends_outside_is_found():
    (finding,) = findings("ld.global.v4.u32 {%r1, %r2, %r3, %r4}, [%out];", threads=1, out=[0, 0, 0])
    assert finding.location.index == 3


def test_a_block_cannot_reach_the_shared_memory_of_the_next():
    body = ".shared .b32 TILE[4]; st.shared.u32 [TILE+16], 1;"
    (finding,) = findings(body, blocks=2, shared_lengths={"TILE": 4})
    assert (finding.location.buffer, finding.location.index) == ("TILE", 4)


def test_a_line_is_reported_once_and_the_findings_are_limited():
    assert len(findings(f"again: {OVERRUN} add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, 3; @%p1 bra again;")) == 1
    assert len(findings("ld.global.u32 %r1, [%cell+8];\n" * 30)) == 20


def test_without_the_observer_the_core_only_drops_the_store():
    emulation = emulator.Emulation(launch(kernel(OVERRUN)))
    emulation.run()
    assert emulation.fault is None and emulation.buffers["out"].data.view(np.uint32).tolist() == [0, 0, 7, 7]
