from oxide_lsp.render import warp_picture
from tests.analyzers.cost.launches import TILE, accesses, workload


def picture(body):
    (access,) = accesses(workload(body, TILE))
    return "\n".join(warp_picture.draw(access))


def test_neighbours_fill_their_sectors_and_idle_lanes_are_blank():
    assert picture("setp.lt.u32 %p1, %thread, 20; @%p1 st.global.u32 [%cell], 1;") == (
        "lane      0       8       16      24    31\n"
        "sector 0  ████████············              32 of 32 bytes\n"
        "sector 1  ········████████····              32 of 32 bytes\n"
        "sector 2  ················████              16 of 32 bytes"
    )


def test_a_sector_for_each_lane_is_cut_short():
    drawn = picture("mad.wide.u32 %rd1, %thread, 4096, %out; st.global.u32 [%rd1], 1;")
    assert "sector 128  ·█······························  4 of 32 bytes" in drawn
    assert drawn.endswith("… and 26 more sectors")


def test_a_column_is_in_one_bank_and_a_broadcast_is_one_word():
    access = "mov.u64 %rd1, tile; mad.wide.u32 %rd1, %thread, {}, %rd1; st.shared.u32 [%rd1], 1;"
    assert picture(access.format(128)).endswith(f"bank 0  {'█' * 32}  32 words")
    assert picture(access.format(0)).endswith(f"bank 0  {'█' * 32}  1 word")
