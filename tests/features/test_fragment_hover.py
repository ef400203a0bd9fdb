"""The expected lanes are those of the figures in the PTX manual."""

import re
from dataclasses import replace

from oxide_lsp.engine.tools import Tools
from oxide_lsp.features import batch, hover
from tests.conftest import EXAMPLES


def tables_in(markdown):
    """Each as its cells, by the labels of their row and their column."""
    tables = []
    for text in re.findall(r"```text\n(.*?)\n```", markdown, re.DOTALL):
        (_, *columns), *rows = (re.split(r" {2,}", line) for line in text.splitlines())
        tables.append({(row[0], column): cell for row in rows for column, cell in zip(columns, row[1:], strict=True)})
    return tables


async def hovers_in(example):
    file = EXAMPLES / "tensor_cores" / example
    snapshot = batch.snapshot_of(file)
    async with Tools() as tools:
        snapshot = replace(snapshot, compilation=await tools.compile(snapshot))
    return lambda text: tables_in(hover.hover(snapshot, file.as_posix(), file.read_bytes().index(text)).markdown)


async def test_calls_of_mma_and_ldmatrix_in_a_helper():
    tables_at = await hovers_in("mma_matmul.rs")
    a, b, c = tables_at(b"mma_m16n8k16_f32_f16(sums")
    assert (a["9", "2-3"], a["1", "8-9"], a["15", "14-15"]) == ("T5 a[1]", "T4 a[2]", "T31 a[3]")
    assert (b["2-3", "1"], b["8-9", "7"]) == ("T5 b[0]", "T28 b[1]")
    assert (c["1", "3"], c["8", "0"]) == ("T5 c[1]", "T0 c[2]")

    (plain,) = tables_at(b"ldmatrix_x4(left")
    (transposed,) = tables_at(b"ldmatrix_x4_trans(right")
    assert plain["1", "4-5"] == transposed["4-5", "1"] == "T6"
    assert tables_at(b"left_chunk(stage, warp") == []


async def test_a_call_of_wgmma():
    tables_at = await hovers_in("wgmma_matmul.rs")
    (d,) = tables_at(b"wgmma_mma_m64n64k16_f32_bf16(&mut")
    assert (d["0", "8"], d["9", "11"]) == ("T0 d[4]", "T5 d[7]")
    assert tables_at(b"wgmma_fence();") == []


def test_a_line_of_ptx():
    line = "\tmma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%r1, %r2}, {%r3}, {%r4}, {%r5, %r6};"
    a, b, _ = tables_in(hover.in_ptx(line, 2).markdown)
    assert a["2", "4-7"] == "T9 a[0]" and b["12-15", "0"] == "T3 b[0]"
