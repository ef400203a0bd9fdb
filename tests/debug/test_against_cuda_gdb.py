"""A few of the kernels that `python -m tests.debug.against_cuda_gdb` compares."""

from tests.debug.against_cuda_gdb import compare
from tests.debug.conftest import debug_jobs
from tests.gpu.locals import STOPS

KERNELS = ("softmax", "lighting", "hashes", "filters", "shadows")


def test_locals_are_those_that_cuda_gdb_showed_on_a_gpu():
    for name, job in debug_jobs({name: STOPS[name].case for name in KERNELS}).items():
        comparison = compare(name, job)
        assert comparison.variables >= 5 and comparison.differences == {}, name
