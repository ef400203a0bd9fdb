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
    occupancy = architecture.occupancy(arch, threads, registers, shared)
    assert (occupancy.blocks, occupancy.limiters) == (blocks, limiters)


@pytest.mark.parametrize(
    ("arch", "version", "cuda"),
    [("sm_80", "8.0", (12, 0)), ("sm_88", "9.0", (13, 0)), ("sm_100f", "8.8", (12, 9)), ("sm_107f", "9.4", (13, 4))],
)
def test_the_oldest_ptx_and_cuda_of_an_architecture(arch, version, cuda):
    assert architecture.oldest_ptx(arch) == version
    assert architecture.cuda_for(version) == cuda
    assert architecture.newest_ptx(cuda) == version


def test_an_unknown_architecture_has_no_occupancy_and_an_old_one_reserves_no_shared_memory():
    assert architecture.occupancy("sm_999", 32, 16, 0) is None
    assert architecture.occupancy("sm_75", 32, 16, 32 * 1024).blocks == 2
    assert architecture.occupancy("sm_75", 2048, 16, 0).blocks == 0


@pytest.mark.parametrize(
    ("arch", "capabilities"), [("sm_100", [100, 107, 120]), ("sm_100f", [100, 107]), ("sm_100a", [100])]
)
def test_which_gpus_run_an_architectures_ptx(arch, capabilities):
    assert [gpu for gpu in (90, 100, 107, 120) if architecture.runs_on(arch, gpu)] == capabilities


def test_llvm_is_asked_for_a_relative_of_what_it_may_not_know():
    targets = [architecture.llvm_target(arch) for arch in ("sm_90a", "sm_88", "sm_107f")]
    assert targets == [("sm_90a", "+ptx80"), ("sm_86", "+ptx80"), ("sm_100f", "+ptx88")]
    assert architecture.is_recent("sm_88") and not architecture.is_recent("sm_89")
