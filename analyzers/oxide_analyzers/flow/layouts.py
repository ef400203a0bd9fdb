"""See an address as `row * stride + column`, whether the API made it or the user did."""

from dataclasses import dataclass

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


def layout_of(trace: Trace, access: MemoryAccess) -> Layout | None:
    index = access.pointer.thread_index
    if index is None:
        return _hand_made_layout(trace, access)
    if index.stride is None:
        return None
    return Layout(access, ROW, index.stride, COLUMN, index.stride_site or index.site)


def _hand_made_layout(trace: Trace, access: MemoryAccess) -> Layout | None:
    """Tries each product in the kernel as `row * stride`, the latest first, with its factors either way round."""
    offset = access.pointer.offset
    if not terms.reads_ids(offset):
        return None
    for product in reversed(trace.products):
        column = offset - product.result
        if _is_row_major(offset, product.left, product.right, column):
            return Layout(access, product.left, product.right, column, product.right_site)
        if _is_row_major(offset, product.right, product.left, column):
            return Layout(access, product.right, product.left, column, product.left_site)
    return None


def _is_row_major(offset: Term, row: Term, stride: Term, column: Term) -> bool:
    """Whether the row is a position along one axis, and the column varies only along others."""
    row_axis = axis_of(row)
    if row_axis is None:
        return False
    if row_axis not in _axes_read_by(offset) and stride is not terms.ZERO:
        return False
    column_axes = _axes_read_by(column)
    return bool(column_axes) and row_axis not in column_axes


def _axes_read_by(root: Term) -> set[int]:
    return {term.axis for term in terms.subterms(root) if term.op in terms.IDS}
