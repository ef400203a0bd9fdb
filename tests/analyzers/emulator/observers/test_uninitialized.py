from oxide_analyzers.emulator.findings import UninitializedRead
from tests.analyzers.emulator.kernels import findings, threads

TILE = ".shared .align 8 .b32 TILE[4]; mov.u32 %r1, TILE; mad.lo.u32 %r1, %thread, 4, %r1;"


def test_only_the_thread_whose_element_was_never_written_is_reported():
    (finding,) = findings(
        f"{TILE} setp.ne.u32 %p1, %index, 6; @%p1 st.shared.u32 [%r1], 0; ld.shared.u32 %r2, [%r1];", blocks=2
    )
    assert isinstance(finding, UninitializedRead) and threads(finding) == [(1, 2)] and finding.location.offset == 8


def test_a_read_that_is_wider_than_the_write_is_reported():
    assert len(findings(f"{TILE} st.shared.u16 [%r1], 1; ld.shared.u32 %r2, [%r1];")) == 1
    assert not findings(f"{TILE} st.shared.u32 [%r1], 1; ld.shared.u16 %h1, [%r1+2];")


def test_an_atomic_update_reads():
    (finding,) = findings(f"{TILE} red.shared.add.u32 [%r1], 1;")
    assert isinstance(finding, UninitializedRead)


def test_a_later_batch_does_not_inherit_writes():
    body = f"{TILE} setp.eq.u32 %p1, %block, 0; @%p1 st.shared.u32 [%r1], 1; ld.shared.u32 %r2, [%r1];"
    (finding,) = findings(body, blocks=2, only_blocks=[0, 1])
    assert threads(finding) == [(1, 0)]


def test_dynamic_shared_memory_has_no_name():
    (finding,) = findings("ld.shared.u32 %r1, [dynamic+4];", ".extern .shared .b32 dynamic[];", shared_bytes=8)
    assert (finding.location.buffer, finding.location.buffer_size, finding.location.index) == (None, 8, None)
