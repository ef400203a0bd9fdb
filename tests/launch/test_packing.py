import pytest

from oxide_lsp.compile.result import Kind
from oxide_lsp.launch import packing
from tests.launch.launches import entry, part, prepare


@pytest.mark.parametrize(("variant", "data"), [("Seven", b"\7\0"), ("Negative", b"\xfe\xff"), ("Untagged", b"\0\0")])
def test_an_enum_is_passed_as_its_tag(variant, data):
    mode = part("mode", Kind.SCALAR, "u16", variants=(("Seven", 7), ("Negative", -2), ("Untagged", None)))
    (packed,) = packing.pack(prepare(entry(mode), arguments={"mode": variant}))
    assert packed.data == data + bytes(6)


def test_a_matrix_is_an_address_a_length_and_a_row_width():
    ptx = ".entry kernel(.param .u64 address, .param .u64 length, .param .u32 width) { ret; }"
    address, length, width = packing.pack(prepare(entry(part("x", Kind.MATRIX), ptx=ptx), arguments={"x": "ones:2x3"}))
    assert address.with_addresses({"x": 0x100}) == b"\0\1" + bytes(6)
    assert (length.data, width.data) == (b"\6" + bytes(7), b"\3" + bytes(3))
