import pytest

from oxide_analyzers.ptx import architecture


@pytest.mark.parametrize(
    ("arch", "threads", "registers", "shared", "blocks", "limiters"),
    [
        ("sm_80", 256, 32, 0, 8, ()),
        ("sm_80", 256, 33, 0, 6, ("registers",)),
        ("sm_86", 1024, 16, 0, 1, ("block size",)),
        ("sm_88", 256, 16, 0, 6, ()),
        ("sm_90a", 128, 16, 48 * 1024, 4, ("shared memory",)),
        ("sm_90", 1024, 65, 0, 0, ("registers",)),
        ("sm_107a", 256, 16, 0, 4, ()),
        ("sm_107", 32, 16, 0, 16, ("block size",)),
    ],
)
def test_occupancy(arch, threads, registers, shared, blocks, limiters):
    found = architecture.occupancy(arch, threads, registers, shared)
    assert (found.blocks, found.limiters) == (blocks, limiters)


@pytest.mark.parametrize(
    ("arch", "version", "cuda"),
    [("sm_80", "8.0", (12, 0)), ("sm_88", "9.0", (13, 0)), ("sm_100f", "8.8", (12, 9)), ("sm_107f", "9.4", (13, 4))],
)
def test_the_oldest_ptx_and_cuda_of_an_architecture(arch, version, cuda):
    assert architecture.oldest_ptx(arch) == version
    assert architecture.cuda_for(version) == cuda
    assert architecture.newest_ptx(cuda) == version
