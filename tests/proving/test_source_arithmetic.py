import pytest

from oxide_lsp.compile.result import Entry, Signature
from oxide_lsp.features import batch
from oxide_lsp.proving.source_arithmetic import arithmetic_of

CASES = {
    "let at = (row * cols + c) as usize;": ("row * cols + c",),
    "sum += a[(i * n + k) as usize] * b[(k * n + j) as usize];": ("i * n + k", "k * n + j"),
    "out[first + (y * w) as usize] = 1;": ("y * w",),
    "at += stride;": ("at += stride",),
    "let at = row.wrapping_mul(cols) + c;": None,
    "let slot = (head + i) % 65536;": None,
    "let slot = (head + i) as u16;": None,
}


@pytest.mark.parametrize(("statement", "expected"), CASES.items())
def test_a_line_is_named_by_its_plain_sums_and_products(tmp_path, statement, expected):
    file = tmp_path / "main.rs"
    file.write_text(
        f"#[cuda_device::kernel] fn kernel() {{ // größe\r\n\t{statement}\r\n}}\r\n", encoding="utf-8", newline=""
    )
    entry = Entry(Signature("kernel", ()), "", ((), ((file.as_posix(), 1),)), "", "")
    assert dict(arithmetic_of(batch.snapshot_of(file).project.program, entry)).get(1) == expected
