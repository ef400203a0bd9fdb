import pytest

from oxide_analyzers.prover.problem import PointerInput, SafetyProperty
from tests.analyzers.emulator.short_pointers import KERNELS
from tests.analyzers.prover.kernels import BOUNDS, SECONDS, verifier


def status(name, safety_property, threads):
    inputs = (PointerInput("out", 0, 0),)
    return verifier(KERNELS[name], inputs, threads, blocks=1, shared_bytes=0).decide(safety_property, SECONDS).status


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_with_32_bit_addresses_is_proved(name):
    assert {status(name, safety_property, 4) for safety_property in SafetyProperty} == {"proved"}


@pytest.mark.parametrize("name", [name for name in KERNELS if "constant" in name or "shared" in name])
def test_an_overrun_through_a_32_bit_address_is_violated(name):
    assert status(name, BOUNDS, 5) == "violated"
