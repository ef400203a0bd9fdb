"""Addresses in the shared memory of a cluster's other blocks."""

import numpy as np

from oxide_analyzers.emulator.address_space import RANK_SHIFT
from oxide_analyzers.emulator.geometry import Batch, LaunchGeometry
from oxide_analyzers.ptx.datatypes import Array

_RANK_FIELD = np.uint64(0xFF << RANK_SHIFT)
_BLOCK_SHIFT = 32


def in_block(batch: Batch, addresses: Array, ranks: Array | int) -> Array:
    """The same places, in the blocks with those ranks. An address may be a generic or a shared one."""
    if batch.geometry.blocks_per_cluster == 1:
        return addresses
    return np.asarray(addresses & ~_RANK_FIELD | np.asarray(ranks + 1).astype(np.uint64) << RANK_SHIFT)


def owners(geometry: LaunchGeometry, threads: Array, addresses: Array) -> Array:
    """The block whose shared memory each thread's address is in."""
    if geometry.blocks_per_cluster == 1:
        return geometry.block_of(threads)
    fields = ((addresses & _RANK_FIELD) >> RANK_SHIFT).astype(np.int64)
    return np.where(fields == 0, geometry.block_of(threads), geometry.block_with_rank(threads, fields - 1))


def places(geometry: LaunchGeometry, threads: Array, addresses: Array) -> Array:
    """A number for each byte of each block's shared memory, whichever thread names it and however."""
    own_bits = RANK_SHIFT if geometry.blocks_per_cluster > 1 else _BLOCK_SHIFT
    return np.asarray(owners(geometry, threads, addresses) << _BLOCK_SHIFT | (addresses % 2**own_bits).astype(np.int64))
