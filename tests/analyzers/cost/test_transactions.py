import numpy as np
import pytest

from oxide_analyzers.cost import transactions
from oxide_analyzers.cost.transactions import INACTIVE

LANES = np.arange(32)


def request(offsets, active=True):
    return np.where(active, offsets, INACTIVE)[None, :]


@pytest.mark.parametrize(
    ("offsets", "sectors", "ideal"),
    [
        (4 * LANES, 4, 4),
        (4 * LANES + 4, 5, 4),
        (0 * LANES, 1, 1),
        (8 * LANES, 8, 4),
        (4096 * LANES, 32, 4),
        (-4 * LANES - 4, 4, 4),
    ],
)
def test_sectors(offsets, sectors, ideal):
    assert transactions.sectors(request(offsets)) == [sectors]
    assert transactions.ideal_sectors(request(offsets), 4) == [ideal]


def test_words_take_a_wavefront_for_each_that_shares_a_bank():
    generator = np.random.default_rng(0)
    for _ in range(200):
        words = generator.integers(0, generator.choice([4, 64, 2048]), 32)
        active = (generator.random(32) < generator.random()) | (LANES == 0)
        in_each_bank = [{word for word in words[active] if word % 32 == bank} for bank in range(32)]
        actual, ideal = transactions.wavefronts(request(4 * words, active), 4, may_pair=True)
        assert (actual, ideal) == (max(map(len, in_each_bank)), 1)


def test_atomics_take_a_pass_for_each_lane_at_one_address():
    assert transactions.atomic_passes(request(0 * LANES)) == [32]
    assert transactions.atomic_passes(request(4 * LANES)) == [4]
    assert transactions.atomic_passes(request(LANES // 4 * 4, LANES < 10)) == [4]


def test_one_local_word_of_each_thread_lies_side_by_side():
    assert transactions.sectors(transactions.interleaved(request(0 * LANES + 40), 4)) == [4]
    assert transactions.sectors(transactions.interleaved(request(4 * LANES), 4)) == [32]
