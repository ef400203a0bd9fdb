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


@pytest.mark.parametrize(
    ("size", "elements", "measured"),
    [
        (8, "0 0 16 16 2 2 18 18 3 3 19 19 5 5 21 21 16 16 32 32 18 18 34 34 19 19 35 35 21 21 37 37", 4),
        (8, "2 2 24 24 2 2 10 10 23 23 27 27 1 1 25 25 12 12 30 30 25 25 28 28 26 26 10 10 18 18 14 14", 3),
        (8, "0 . 0 . 4 . 4 . 16 . 16 . 20 . 20 . 1 . 1 . 5 . 5 . 17 . 17 . 21 . 21 .", 4),
        (16, "13 11 13 11 13 9 13 9 5 14 5 14 15 8 15 8 12 4 12 4 5 15 5 15 2 15 2 15 2 11 2 11", 5),
        (16, "1 1 0 0 0 0 1 1 1 1 1 1 0 0 0 0 1 1 0 0 1 1 1 1 0 0 1 0 1 0 1 0", 3),
        (16, "0 4 0 4 8 12 8 12 0 4 0 4 8 12 8 12 16 20 16 20 24 28 24 28 16 20 16 20 24 28 24 28", 8),
        (16, "0 0 0 0 16 16 16 16 0 0 0 0 16 16 16 16 . . . . . . . . . . . . . . . .", 4),
    ],
)
def test_wide_loads_take_the_wavefronts_that_an_h100_took(size, elements, measured):
    offsets = [INACTIVE if element == "." else size * int(element) for element in elements.split()]
    actual, _ = transactions.wavefronts(np.array([offsets]), size, may_pair=True)
    assert actual == [measured]


def test_atomics_take_a_pass_for_each_lane_at_one_address():
    assert transactions.atomic_passes(request(0 * LANES)) == [32]
    assert transactions.atomic_passes(request(4 * LANES)) == [4]
    assert transactions.atomic_passes(request(LANES // 4 * 4, LANES < 10)) == [4]


def test_one_local_word_of_each_thread_lies_side_by_side():
    assert transactions.sectors(transactions.interleaved(request(0 * LANES + 40), 4)) == [4]
    assert transactions.sectors(transactions.interleaved(request(4 * LANES), 4)) == [32]
