import pytest

SHUFFLING = """
use cuda_device::*;
#[kernel] pub unsafe fn swap(to: *mut u32) { *to = warp::shuffle_xor(*to, 1); }
"""


@pytest.mark.parametrize(("arch", "version"), [("sm_88", "9.0"), ("sm_107", "9.4"), ("sm_107a", "9.4")])
async def test_an_architecture_that_is_newer_than_the_tools_still_gets_ptx(compile_, arch, version):
    result = await compile_(SHUFFLING, arch=arch)
    assert not (result.failures or result.errors)
    entry = result.entries["swap"]
    assert f".version {version}\n.target {arch}\n" in entry.ptx and "shfl.sync.bfly" in entry.ptx
    assert entry.resources is not None or "it needs a newer ptxas" in entry.remark
