"""Which lane of a warp holds which element of a matrix, for the instructions of tensor cores.

One rule gives every layout. A matrix is cut into tiles of 8 rows, which are taken down and then across. In each
tile a row belongs to four neighbouring lanes, and each of them holds a *run* of neighbouring elements.
"""

from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cache

import numpy as np

from oxide_analyzers.ptx.architecture import WARP
from oxide_analyzers.ptx.datatypes import Array

TILE_ROWS = 8
LANES_PER_ROW = 4
ROW_BYTES = 16
"""Of one of the 8 x 8 matrices that `ldmatrix` and `stmatrix` move."""
WARPGROUP = 4 * WARP
WARPGROUP_ROWS = 64
_REGISTER_BITS = 32
_ACCUMULATOR_RUN = 2


class ElementType(StrEnum):
    """What a tensor core multiplies or adds."""

    F64 = auto()
    F32 = auto()
    TF32 = auto()
    F16 = auto()
    BF16 = auto()
    E4M3 = auto()
    E5M2 = auto()
    E3M2 = auto()
    E2M3 = auto()
    E2M1 = auto()
    S32 = auto()
    S8 = auto()
    U8 = auto()
    S4 = auto()
    U4 = auto()
    B1 = auto()

    @property
    def bits(self) -> int:
        """That it takes in a register. The floats of under 8 bits are padded to a byte."""
        return 8 if self.startswith("e") else int(self.lstrip("fbtsu"))

    @property
    def is_float(self) -> bool:
        return not self.startswith(("s", "u")) and self is not ElementType.B1

    @property
    def per_register(self) -> int:
        return max(1, _REGISTER_BITS // self.bits)


@dataclass(frozen=True, eq=False)
class FragmentLayout:
    """`rows[lane, i]` and `columns[lane, i]` say where in the matrix a lane's element `i` is."""

    shape: tuple[int, int]
    rows: Array
    columns: Array
    per_register: int
    """Element `i` is in register `i // per_register`, with the first in the lowest bits."""

    @property
    def register_count(self) -> int:
        return int(self.rows.shape[1]) // self.per_register

    def transposed(self) -> "FragmentLayout":
        return FragmentLayout(self.shape[::-1], self.columns, self.rows, self.per_register)

    def holder(self, row: int, column: int) -> tuple[int, int]:
        """The lane that holds an element, and which of its elements that is."""
        lane, element = np.argwhere((self.rows == row) & (self.columns == column))[0]
        return int(lane), int(element)


@cache
def _tiled(row_count: int, column_count: int, run: int, per_register: int) -> FragmentLayout:
    lanes = np.arange(WARP)[:, None]
    tiles, in_run = np.divmod(np.arange(row_count * column_count // WARP), run)
    tiles_across, tiles_down = np.divmod(tiles, row_count // TILE_ROWS)
    rows = tiles_down * TILE_ROWS + lanes // LANES_PER_ROW
    columns = (tiles_across * LANES_PER_ROW + lanes % LANES_PER_ROW) * run + in_run
    return FragmentLayout((row_count, column_count), rows, columns, per_register)


def moved_matrix(is_transposed: bool) -> FragmentLayout:
    """One 8 x 8 matrix of `ldmatrix` or `stmatrix`, as it lies in memory. Register `j` holds matrix `j`, and the
    address of its row `r` comes from lane `8 * j + r`."""
    layout = _tiled(TILE_ROWS, TILE_ROWS, run=2, per_register=2)
    return layout.transposed() if is_transposed else layout


@dataclass(frozen=True)
class ProductForm:
    """D = A x B + C, where A is m x k and B is k x n. The layouts are those of one warp.

    A `wgmma` has 64 rows, of which each warp of the warpgroup holds 16.
    """

    m: int
    n: int
    k: int
    a_type: ElementType
    b_type: ElementType
    c_type: ElementType
    d_type: ElementType
    is_sparse: bool = False
    """If so, the registers hold only half of each row of A, and metadata says which half."""
    saturates: bool = False
    bit_operator: str | None = None
    """`and` or `xor`, which takes the place of the multiplication for single bits."""
    passes: int = 1
    """Into how many products, one after another along k, the hardware splits it. Each is rounded."""

    @property
    def is_for_warpgroup(self) -> bool:
        return self.m == WARPGROUP_ROWS

    @property
    def rows_per_warp(self) -> int:
        return self.m * WARP // WARPGROUP if self.is_for_warpgroup else self.m

    @property
    def a_layout(self) -> FragmentLayout:
        run = self.a_type.per_register
        stored_columns = self.k // 2 if self.is_sparse else self.k
        return _tiled(self.rows_per_warp, stored_columns, run, run)

    @property
    def b_layout(self) -> FragmentLayout:
        run = self.b_type.per_register
        return _tiled(self.n, self.k, run, run).transposed()

    @property
    def c_layout(self) -> FragmentLayout:
        return _tiled(self.rows_per_warp, self.n, _ACCUMULATOR_RUN, self.c_type.per_register)

    @property
    def d_layout(self) -> FragmentLayout:
        return _tiled(self.rows_per_warp, self.n, _ACCUMULATOR_RUN, self.d_type.per_register)
