"""The terms for where a thread is in its warp, its block and the grid."""

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.terms import BLOCK, BLOCK_SIZE, GRID_SIZE, THREAD, Op, Term

WARP_SIZE = 32

GLOBAL_ID = tuple(BLOCK[axis] * BLOCK_SIZE[axis] + THREAD[axis] for axis in range(3))
COLUMN = GLOBAL_ID[0]
ROW = GLOBAL_ID[1]

_RANK_IN_BLOCK = (THREAD[2] * BLOCK_SIZE[1] + THREAD[1]) * BLOCK_SIZE[0] + THREAD[0]
_RANK_OF_BLOCK = (BLOCK[2] * GRID_SIZE[1] + BLOCK[1]) * GRID_SIZE[0] + BLOCK[0]
RANK_IN_GRID = _RANK_OF_BLOCK * BLOCK_SIZE[0] * BLOCK_SIZE[1] * BLOCK_SIZE[2] + _RANK_IN_BLOCK

LANE_ID = terms.binary(Op.REM, _RANK_IN_BLOCK, terms.const(WARP_SIZE))
WARP_ID = terms.binary(Op.DIV, THREAD[0], terms.const(WARP_SIZE))
"""As cuda-oxide has it: along x only."""


def axis_of(term: Term) -> int | None:
    """The axis along which a term is a thread's position in the grid, if it is one.

    The block's extent in it may be `blockDim` or a literal.
    """
    for axis in range(3):
        if term is GLOBAL_ID[axis]:
            return axis
        start_of_block = terms.monomials(term - THREAD[axis])
        if [factors for factors, _ in start_of_block] == [(BLOCK[axis],)]:
            return axis
    return None
