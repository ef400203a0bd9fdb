import pytest

from tests.gpu.asynchronous import case, copies, matrices, record


@pytest.mark.parametrize("family", [matrices, copies], ids=["matrices", "copies"])
def test_each_form_gives_the_bits_that_an_h100_gave(family):
    recorded = record.recorded()
    differing = [each.name for each in family.cases() if case.digest(case.on_emulator(each)) != recorded[each.name]]
    assert not differing
