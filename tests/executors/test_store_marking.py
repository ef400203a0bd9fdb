"""The marked copy of a kernel is run on the emulator, so this needs no GPU."""

import numpy as np

from oxide_analyzers.ptx import parser
from oxide_lsp.executors import store_marking
from tests.analyzers.emulator.kernels import kernel, run

ELEMENTS = 16


def marked(ptx):
    return store_marking.with_marks(ptx, parser.parse(ptx))


def marks_of(body, declarations=""):
    """For each grain of `out`, whether four threads mark it. The marks go after its elements."""
    copy = marked(kernel(f"// settings\n{body}", declarations))
    size = 4 * ELEMENTS
    settings = f"""st.const.u64 [{store_marking.SETTINGS}], %out; st.const.u64 [{store_marking.SETTINGS}+8], {size};
        add.u64 %rd19, %out, {size}; st.const.u64 [{store_marking.SETTINGS}+16], %rd19;"""
    result = run(copy.ptx.replace("// settings", settings), out=np.zeros(2 * ELEMENTS))
    assert result.is_complete
    return copy.grain, np.nonzero(result.buffers["out"][size:])[0].tolist()


def test_a_store_of_zero_is_marked_where_its_guard_holds():
    body = "setp.eq.u32 %p1, %thread, 2; /* größe; st.u8 [%out], 1; */ skip: @!%p1 st.global.u32 [%cell + 16], 0;"
    assert marks_of(body) == (4, [4, 5, 7])


def test_vectors_atomics_and_registers_of_inner_blocks_are_marked():
    body = """{ .reg .b64 at; add.u64 at, %out, 56; st.v2.u32 [at+-8], {0, 0}; }
        red.global.add.u32 [%out], 0;"""
    assert marks_of(body) == (4, [0, 12, 13])


def test_stores_to_other_memory_are_left_alone():
    body = ".shared .b8 tile[4]; mov.u32 %r1, tile; st.shared.u8 [%r1], 1; st.global.u8 [flag], 1;"
    assert marks_of(body, ".global .b8 flag;") == (16, [])


def test_a_write_that_cannot_be_marked_gives_no_copy():
    assert marked(kernel("cp.async.bulk.global.shared::cta.bulk_group [%out], [%r1], 64;")) is None
    assert marked(kernel("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r2}, [%r1];")) is not None
