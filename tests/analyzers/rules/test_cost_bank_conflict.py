import pytest

from oxide_analyzers.rules.compiled import PadRows
from tests.analyzers.rules.counted_kernels import in_tile, only, shown

WARP = (32, 1, 1)
MANY_STORES = "st.volatile.shared.u32 [%rd1], %thread;" * 64


def test_a_column_of_a_tile():
    hint = only(in_tile(128) + MANY_STORES, block=WARP)
    assert hint.message.startswith("32 wavefronts per request, where 1 would do: neighbouring threads are 32 elements")
    assert hint.rewrite == PadRows("tile", 32)


def test_a_short_stride_is_no_row_to_pad():
    hint = only(in_tile(32) + MANY_STORES, block=WARP)
    assert hint.message.startswith("8 wavefronts") and hint.rewrite is None and "Pad" not in hint.advice


@pytest.mark.parametrize("stride", [0, 4, 132], ids=["one word", "a row", "a padded column"])
def test_no_conflict(stride):
    assert shown(in_tile(stride) + MANY_STORES, block=WARP) == []
