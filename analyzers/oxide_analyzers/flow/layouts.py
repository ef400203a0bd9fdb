"""See an address as `row * stride + column`, whether the API made it or the user did."""

from dataclasses import dataclass

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.terms import Term
from oxide_analyzers.flow.trace import Access, Trace
from oxide_analyzers.model.program import Site


@dataclass(frozen=True, eq=False, slots=True)
class Layout:
    access: Access
    row: Term
    stride: Term
    column: Term
    site: Site
    """Where the stride is written, or else the index."""

    @property
    def is_hand_made(self) -> bool:
        return self.access.pointer.index is None

    def is_plain(self, row_axis: int | None = None) -> bool:
        """Whether row and column are each a thread's position in the grid, and nothing more."""
        row, column = axis_of(self.row), axis_of(self.column)
        return row is not None and column is not None and row_axis in (None, row)


def axis_of(term: Term) -> int | None:
    """The axis along which a term is a thread's position in the grid, with the block's size read or literal."""
    for axis in range(3):
        rest = terms.monomials(term - terms.THREAD[axis])
        if term is terms.global_id(axis) or (len(rest) == 1 and rest[0][0] == (terms.BLOCK[axis],)):
            return axis
    return None


def _axes(term: Term) -> set[int]:
    return {inner.args[0] for inner in terms.subterms(term) if inner.op in terms.IDS}


def layout_of(trace: Trace, access: Access) -> Layout | None:
    index, offset = access.pointer.index, access.pointer.offset
    if index is not None:
        if index.stride is None:
            return None
        return Layout(access, terms.global_id(1), index.stride, terms.global_id(0), index.stride_site or index.site)
    if not _axes(offset):
        return None
    for product in reversed(trace.products):
        column = offset - product.result
        sides = ((product.left, product.right, product.right_site), (product.right, product.left, product.left_site))
        for row, stride, site in sides:
            axis = axis_of(row)
            if (
                axis is not None
                and (axis in _axes(offset) or stride is terms.ZERO)
                and _axes(column)
                and axis not in _axes(column)
            ):
                return Layout(access, row, stride, column, site)
    return None
