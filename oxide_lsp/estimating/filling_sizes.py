"""Sizes at which a kernel fills a GPU, for when neither the user nor the host code gives any. They are guesses."""

import math
from collections.abc import Sequence
from dataclasses import replace

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.flow import terms
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.trace import Launch, Trace
from oxide_analyzers.ptx.architecture import MAX_GRID
from oxide_lsp.launch import default_sizes, row_indexing
from oxide_lsp.launch.assumptions import GeometrySource
from oxide_lsp.launch.default_sizes import SizeConstraints
from oxide_lsp.launch.sizes import LaunchSizes

_MAX_RANK = 3
_USUAL_TILE = 32
# The extent of a problem along each axis, by how many axes it has.
_SIDES = ({1: 2**24, 2: 4096, 3: 256}, {1: 2**16, 2: 1024, 3: 64}, {1: 256, 2: 64, 3: 32}, {1: 4, 2: 4, 3: 4})


def proposals(trace: Trace, launches: Sequence[Launch], given: SizeConstraints) -> list[LaunchSizes]:
    """The largest first. The others are for a kernel whose work would be absurd, or whose integers are no sizes."""
    rank = _rank_of_data(trace)
    proposed = []
    for sides in _SIDES:
        at_most = {axes: min(side, sides[rank]) for axes, side in sides.items()}
        candidates = default_sizes.candidates(trace, launches, replace(given, usual_sides=at_most))
        sizes = next(each for each in candidates if each.source is GeometrySource.INDEXING)
        proposed.append(fitted_to_data(trace, sizes, given))
    return proposed


def for_geometry(block: Dim3, grid_axes: Sequence[int], constant_tile: Dim3) -> list[LaunchSizes]:
    """Where only the ids that a kernel reads are known: a thread for each element, or a block for each tile.

    `constant_tile` has the constants that the block's index is multiplied by, or at most 1 where there is none.
    """
    rank = max(len(grid_axes), 1)
    has_flat_block = rank > 1 and block[1] == 1
    usual_tile = (_USUAL_TILE,) * 3 if has_flat_block else block
    tile = [max(sides) for sides in zip(usual_tile, constant_tile, strict=True)] if rank > 1 else usual_tile
    proposed = []
    for side in (sides[rank] for sides in _SIDES):
        x, y, z = (math.ceil(side / tile[axis]) if axis in grid_axes else 1 for axis in range(3))
        proposed.append(LaunchSizes((x, y, z), block, None, {}, side, side**rank, GeometrySource.INDEXING))
    return proposed


def fitted_to_data(trace: Trace, sizes: LaunchSizes, given: SizeConstraints) -> LaunchSizes:
    """One axis of threads may go through a matrix, by rows or by elements. Buffers and the grid must reach that far."""
    has_one_axis = sizes.length == sizes.side
    if not has_one_axis or any(value.ndim for value in given.values.values()):
        return sizes
    sizes = replace(sizes, length=min(sizes.side ** _rank_of_data(trace), given.max_elements))
    if given.grid or terms.BLOCK[0] not in trace.origins:
        return sizes
    blocks = sizes.grid[0] * min(sizes.side ** _axes_in_thread_index(trace), sizes.length) // sizes.side
    if indexings := row_indexing.of_trace(trace, sizes.block):
        blocks = max(blocks, sizes.side // max(indexing.rows_per_block for indexing in indexings))
    return replace(sizes, grid=(min(blocks, MAX_GRID[0]), *sizes.grid[1:]))


def _products(*roots: Term) -> list[tuple[Term, ...]]:
    """The factors of each product in some terms."""
    return [factors for term in terms.subterms(*roots) for factors, _ in terms.monomials(term)]


def _is_parameter(term: Term) -> bool:
    return term.op is Op.PARAMETER


def _rank_of_data(trace: Trace) -> int:
    """Two for `x[row * n + column]`: each size that an index is multiplied by stands for another axis."""
    products = _products(*(access.pointer.offset for access in trace.accesses))
    strides = max((sum(map(_is_parameter, factors)) for factors in products if len(factors) > 1), default=0)
    return min(max(strides + 1, _axes_in_thread_index(trace)), _MAX_RANK)


def _axes_in_thread_index(trace: Trace) -> int:
    """Two for `if i < rows * columns`, and for `let row = i / columns`."""
    guards = [access.reach.guard for access in trace.accesses]
    bounds = [factors for factors in _products(*guards) if all(map(_is_parameter, factors))]
    axes = max([1, *map(len, bounds)])
    for term in terms.subterms(*(access.pointer.offset for access in trace.accesses)):
        if term.op is Op.DIV and _is_parameter(term.inputs[1]):
            splits_index = any(each.op is Op.BLOCK for each in terms.subterms(term.inputs[0]))
            axes = max(axes, 2 if splits_index else 1)
    return min(axes, _MAX_RANK)
