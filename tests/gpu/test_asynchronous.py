import pytest

from tests.gpu.asynchronous import case, record

pytestmark = pytest.mark.gpu


async def test_each_tensor_core_and_asynchronous_form_is_the_emulators(gpu):
    if gpu.device.compute_capability != 90:
        pytest.skip("the emulator adds as Hopper's tensor cores do, and only Hopper has `wgmma`")
    outcomes = record.gpu_outcomes(record.cases())
    assert not [each.name for each, outcome in outcomes if outcome != case.on_emulator(each)]
