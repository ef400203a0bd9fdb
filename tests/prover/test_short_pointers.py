import pytest

from oxide_analyzers.prover.deciding import Decider
from oxide_analyzers.prover.task import PROPERTIES, Input, Setting, Status
from oxide_analyzers.ptx import parser
from tests.analyzers.emulator.short_pointers import KERNELS


def verdict(name, what, threads):
    setting = Setting((1, 1, 1), (threads, 1, 1), 0)
    return Decider(parser.parse(KERNELS[name]), "kernel", [Input("out", 0, 0, "pointer")], setting).decide(what, 20)


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_with_32_bit_addresses_is_proved(name):
    assert [verdict(name, what, 4).status for what in PROPERTIES] == [Status.PROVED] * len(PROPERTIES)


@pytest.mark.parametrize("name", [name for name in KERNELS if "constant" in name or "shared" in name])
def test_an_overrun_through_a_32_bit_address_is_violated(name):
    assert verdict(name, "bounds", 5).status is Status.VIOLATED
