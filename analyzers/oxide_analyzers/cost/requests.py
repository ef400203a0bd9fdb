"""Add up the requests of one instruction to one region of memory."""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from oxide_analyzers.cost import transactions
from oxide_analyzers.cost.counters import CACHE_LINE_BYTES
from oxide_analyzers.cost.transactions import INACTIVE
from oxide_analyzers.emulator.geometry import Batch
from oxide_analyzers.ptx.architecture import WARP
from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.ptx.modifiers import StateSpace

_HASH_FACTORS = np.cumprod(np.full(WARP, 0x9E3779B97F4A7C15, np.uint64)).view(np.int64) ^ np.arange(WARP) ** 5
_KEPT_EXECUTIONS = 2


@dataclass(frozen=True, slots=True)
class Region:
    space: StateSpace
    address: int
    name: str | None
    size: int
    element_size: int | None


class RequestKind(NamedTuple):
    space: StateSpace
    size: int
    writes: bool
    is_atomic: bool
    is_matrix: bool
    """Each lane names a row of a matrix, which other lanes get."""


class RequestCounts(NamedTuple):
    """As `AccessPattern` has them."""

    requests: float
    transactions: float
    ideal_transactions: float
    cache_lines: float
    cache_wavefronts: float
    atomic_passes: float
    contended_lanes: float


def _count(kind: RequestKind, offsets: Array) -> Array:
    """A row of `RequestCounts` for each request."""
    if kind.space is StateSpace.LOCAL:
        offsets = transactions.interleaved(offsets, kind.size)
    is_shared = kind.space is StateSpace.SHARED
    may_pair = not (kind.writes or kind.is_matrix)
    wavefronts, ideal_wavefronts = transactions.wavefronts(offsets, kind.size, may_pair, kind.is_atomic and is_shared)
    none = np.zeros(len(offsets))
    passes, contended = none, none
    if kind.is_atomic:
        passes = transactions.atomic_passes(offsets)
        contended = transactions.active_lanes(offsets) - transactions.distinct(offsets, 1)
    if is_shared:
        traffic = (wavefronts, ideal_wavefronts, none, none)
    else:
        ideal_sectors = transactions.ideal_sectors(offsets, kind.size)
        lines = transactions.distinct(offsets, CACHE_LINE_BYTES)
        traffic = (transactions.sectors(offsets), ideal_sectors, lines, wavefronts)
    return np.column_stack([none + 1, *traffic, passes, contended])


@lru_cache(maxsize=4096)
def _count_of_few(kind: RequestKind, offsets: bytes) -> Array:
    return _count(kind, np.frombuffer(offsets, np.int64).reshape(-1, WARP))


class WarpLayout:
    """Arranges the lanes that make an access as a matrix, with a row for each warp that has one of them."""

    def __init__(self, batch: Batch, lanes: Array, weights: Array) -> None:
        """`weights` has one for each lane of the batch. Lanes whose weight is zero are left out."""
        self.lanes = lanes[weights[lanes] > 0]
        warps = batch.warps[self.lanes]
        starts = np.diff(warps, prepend=-1) > 0
        self.warps = warps[starts]
        self.weights = weights[self.lanes[starts]]
        self.lane_weight = float(weights[self.lanes].sum())
        self._first_positions = np.flatnonzero(starts)
        self._rows = np.cumsum(starts) - 1
        self._cells = self._rows * WARP + batch.lane_ids[self.lanes]

    def matrix(self, offsets: Array) -> Array:
        if len(offsets) == len(self.warps) * WARP:
            return offsets.reshape(-1, WARP)
        cells = np.full(len(self.warps) * WARP, INACTIVE)
        cells[self._cells] = offsets
        return cells.reshape(-1, WARP)

    def within_lines(self, offsets: Array) -> Array:
        """Each warp's offsets, counted from the cache line of its first lane. That changes none of its counts."""
        line_starts = offsets[self._first_positions] & -CACHE_LINE_BYTES
        return self.matrix(offsets - line_starts[self._rows])


class Execution(NamedTuple):
    """What the threads of one block did at an instruction, once."""

    threads: Array
    offsets: Array
    iteration: int
    """Of the innermost loop."""


class RequestTally:
    def __init__(self, kind: RequestKind, region: Region) -> None:
        self.kind = kind
        self.region = region
        self.lowest = 0
        self.reach = 0
        self.executions: list[Execution] = []
        """The first few, in the block that stands for most others."""
        self._sums = np.zeros(len(RequestCounts._fields))
        self._examples: dict[int, Array] = {}
        self._transactions_like: dict[int, float] = defaultdict(float)
        """These two are by the transactions of one request."""

    @property
    def counts(self) -> RequestCounts:
        return RequestCounts(*self._sums.tolist())

    @property
    def typical_request(self) -> tuple[int | None, ...]:
        """One of the kind that makes the most transactions in all."""
        example = self._examples[max(self._transactions_like, key=self._transactions_like.__getitem__)]
        return tuple(None if offset == INACTIVE else offset for offset in example.tolist())

    def add(self, layout: WarpLayout, offsets: Array) -> None:
        self.lowest = min(self.lowest, int(offsets.min()))
        self.reach = max(self.reach, int(offsets.max()) + self.kind.size)
        requests = layout.within_lines(offsets)
        _, firsts, kinds = np.unique(requests @ _HASH_FACTORS, return_index=True, return_inverse=True)
        if len(firsts) <= WARP:
            counts = _count_of_few(self.kind, requests[firsts].tobytes())
        else:
            counts = _count(self.kind, requests[firsts])
        weights = np.bincount(kinds, layout.weights)
        self._sums += weights @ counts

        transactions_each = counts[:, RequestCounts._fields.index("transactions")]
        heaviest = int((weights * transactions_each).argmax())
        key = int(transactions_each[heaviest])
        self._transactions_like[key] += float(weights[transactions_each == key].sum()) * key
        if key not in self._examples:
            self._examples[key] = layout.matrix(offsets)[firsts[heaviest]].copy()

    def note_execution(self, batch: Batch, lanes: Array, offsets: Array, weights: Array, iteration: int) -> None:
        if len(self.executions) < _KEPT_EXECUTIONS:
            blocks = batch.geometry.block_of(lanes)
            is_chosen = blocks == blocks[weights[lanes].argmax()]
            self.executions.append(Execution(batch.index_in_block[lanes[is_chosen]], offsets[is_chosen], iteration))
