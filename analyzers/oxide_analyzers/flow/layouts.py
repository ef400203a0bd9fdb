"""See an address as `row * stride + column`, whether the API made it or the user did."""

from dataclasses import dataclass
from typing import NamedTuple

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.terms import Term
from oxide_analyzers.flow.thread_ids import COLUMN, ROW, axis_of
from oxide_analyzers.flow.trace import MemoryAccess, Trace
from oxide_analyzers.model.program import Site


@dataclass(frozen=True, eq=False, slots=True)
class Layout:
    access: MemoryAccess
    row: Term
    """A thread's position in the grid along one axis."""
    stride: Term
    column: Term
    """All the rest of the index."""
    site: Site
    """Where the stride is written, or else the index."""

    @property
    def is_hand_made(self) -> bool:
        """Whether the user's own arithmetic made it, and no index function."""
        return self.access.pointer.thread_index is None

    @property
    def row_axis(self) -> int | None:
        return axis_of(self.row)

    @property
    def column_axis(self) -> int | None:
        """None unless the column is a thread's position in the grid, and nothing more."""
        return axis_of(self.column)

    @property
    def has_uniform_stride(self) -> bool:
        return not terms.reads_ids(self.stride)


class _RowStart(NamedTuple):
    """A product in the kernel, read as `row * stride`."""

    position: int
    product: Term
    row: Term
    stride: Term
    stride_site: Site


_Monomials = frozenset[terms.Monomial]


class LayoutFinder:
    """Finds the layouts of one kernel's accesses, in a time that does not grow with the number of its products."""

    def __init__(self, trace: Trace) -> None:
        self._row_starts: dict[tuple[int, _Monomials], _RowStart] = {}
        """By their axis, and by their part that varies along it. The latest product wins, and then its left factor."""
        for position, product in enumerate(trace.products):
            self._add(position, product.result, product.right, product.left, product.left_site)
            self._add(position, product.result, product.left, product.right, product.right_site)

    def _add(self, position: int, product: Term, row: Term, stride: Term, stride_site: Site) -> None:
        axis = axis_of(row)
        if axis is not None:
            self._row_starts[axis, _part_along(product, axis)] = _RowStart(position, product, row, stride, stride_site)

    def layout_of(self, access: MemoryAccess) -> Layout | None:
        index = access.pointer.thread_index
        if index is None:
            return self._hand_made_layout(access)
        if index.stride is None:
            return None
        return Layout(access, ROW, index.stride, COLUMN, index.stride_site or index.site)

    def _hand_made_layout(self, access: MemoryAccess) -> Layout | None:
        """A row's start is all of the offset that varies along its axis, and the column varies along another."""
        offset = access.pointer.offset
        starts = filter(None, (self._row_starts.get((axis, _part_along(offset, axis))) for axis in range(3)))
        for start in sorted(starts, key=lambda start: -start.position):
            column = offset - start.product
            if _axes_read_by(column):
                return Layout(access, start.row, start.stride, column, start.stride_site)
        return None


def _part_along(term: Term, axis: int) -> _Monomials:
    return frozenset(monomial for monomial in terms.monomials(term) if axis in _axes_read_by(*monomial[0]))


def _axes_read_by(*roots: Term) -> set[int]:
    return {term.axis for term in terms.subterms(*roots) if term.op in terms.IDS}
