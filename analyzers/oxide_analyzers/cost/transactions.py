"""What one warp's request takes: sectors of global memory, and wavefronts of shared memory.

Each function gets a matrix of addresses with a row for each request and a column for each lane, and gives a
number for each row. A lane that takes no part has the address `INACTIVE`.
"""

import numpy as np

from oxide_analyzers.cost.counters import BANK_BYTES, BANKS, SECTOR_BYTES
from oxide_analyzers.ptx.architecture import WARP
from oxide_analyzers.ptx.datatypes import Array

INACTIVE = -(2**62)
_WAVEFRONT_BYTES = BANKS * BANK_BYTES
_LANE_IDS = np.arange(WARP)


def _sorted_with_firsts(addresses: Array, unit: int) -> tuple[Array, Array]:
    """Each row's units in rising order, and a mask of the first active lane in each unit."""
    units = np.sort(addresses // unit, axis=1)
    is_first = units != INACTIVE // unit
    is_first[:, 1:] &= units[:, 1:] != units[:, :-1]
    return units, is_first


def distinct(addresses: Array, unit: int) -> Array:
    """How many aligned pieces of `unit` bytes a request touches."""
    _, is_first = _sorted_with_firsts(addresses, unit)
    return np.asarray(is_first.sum(axis=1))


def active_lanes(addresses: Array) -> Array:
    return np.asarray((addresses != INACTIVE).sum(axis=1))


def sectors(addresses: Array) -> Array:
    return distinct(addresses, SECTOR_BYTES)


def ideal_sectors(addresses: Array, size: int) -> Array:
    return np.asarray(np.ceil(distinct(addresses, size) * size / SECTOR_BYTES))


def _busiest_bank(addresses: Array, unit: int, broadcasts: bool) -> Array:
    """With `broadcasts`, the lanes that have the same word are served together."""
    units, is_first = _sorted_with_firsts(addresses, unit)
    is_counted = is_first if broadcasts else units != INACTIVE // unit
    bank_count = _WAVEFRONT_BYTES // unit
    cells = np.arange(len(units))[:, None] * bank_count + units % bank_count
    loads = np.bincount(cells[is_counted], minlength=len(units) * bank_count)
    return np.asarray(loads.reshape(-1, bank_count).max(axis=1))


def _is_paired(addresses: Array) -> Array:
    """Whether each lane has the address of its neighbour, or each that of the lane after next."""
    is_paired = np.zeros(len(addresses), bool)
    for distance in (1, 2):
        partners = addresses[:, np.arange(addresses.shape[1]) ^ distance]
        agrees = (addresses == partners) | (addresses == INACTIVE) | (partners == INACTIVE)
        is_paired |= agrees.all(axis=1)
    return is_paired


def wavefronts(addresses: Array, size: int, may_pair: bool, is_atomic: bool = False) -> tuple[Array, Array]:
    """How many a request takes, and how many it would with no bank conflict.

    A wavefront serves 128 bytes, so a warp is served in turns: halves for 64 bits, and quarters for 128. Two turns of
    a load become one if its lanes come in pairs and have no conflict.
    """
    unit = max(size, BANK_BYTES)
    turns = unit // BANK_BYTES
    actual = _busiest_bank(addresses.reshape(-1, WARP // turns), unit, not is_atomic)
    ideal = np.minimum(actual, 1)
    if turns > 1 and may_pair:
        two_turns = addresses.reshape(-1, 2 * WARP // turns)
        is_paired = _is_paired(two_turns)
        together = _busiest_bank(two_turns, unit, broadcasts=True)
        actual = np.where(is_paired & (together == 1), 1, actual.reshape(-1, 2).sum(axis=1))
        ideal = np.where(is_paired, np.minimum(together, 1), ideal.reshape(-1, 2).sum(axis=1))
    return actual.reshape(len(addresses), -1).sum(axis=1), ideal.reshape(len(addresses), -1).sum(axis=1)


def atomic_passes(addresses: Array) -> Array:
    """For each sector of a request, the most lanes that update one address of it; summed over the sectors."""
    ordered, is_first = _sorted_with_firsts(addresses, 1)
    first_lane = np.maximum.accumulate(np.where(is_first, _LANE_IDS, 0), axis=1)
    turn = _LANE_IDS - first_lane
    passes = np.where(ordered == INACTIVE, INACTIVE, ordered // SECTOR_BYTES * WARP + turn)
    return distinct(passes, 1)


def interleaved(offsets: Array, size: int) -> Array:
    """Where offsets in each thread's local memory lie: the warp's copies of each word are side by side."""
    unit = max(size, BANK_BYTES)
    return np.where(offsets == INACTIVE, INACTIVE, (offsets // unit * WARP + _LANE_IDS) * unit)
