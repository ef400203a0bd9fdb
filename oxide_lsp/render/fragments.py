"""Draw which lane of a warp holds which element, for `mma`, `wgmma` and the moves that feed them, in Markdown."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from oxide_analyzers.ptx import async_effects, fragments
from oxide_analyzers.ptx.effects import Effect
from oxide_analyzers.ptx.fragments import FragmentLayout

_MAX_WGMMA_COLUMNS = 16
_PACKING = "Where a register holds several elements, the first is in its lowest bits."


def drawing(effect: Effect) -> str | None:
    """None for an instruction that has no fragments."""
    match effect:
        case async_effects.MatrixProduct():
            return "\n\n".join(_product(effect.form))
        case async_effects.WarpgroupProduct():
            return "\n\n".join(_warpgroup_product(effect))
        case async_effects.MatrixAccess():
            return "\n\n".join(_move(effect))
        case async_effects.MatrixTranspose():
            return "\n\n".join(_transposition())
    return None


def _product(form: fragments.ProductForm) -> Iterator[str]:
    yield f"**D = A × B + C** in one warp. `T5 a[2]` is register 2 of `a` in lane 5. {_PACKING}"
    stored = ", of which these are the halves of the rows that are stored" if form.is_sparse else ""
    yield f"**A**: {form.m}×{form.k} `{form.a_type}`{stored}"
    yield _table(_cells(form.a_layout, "a"))
    yield f"**B**: {form.k}×{form.n} `{form.b_type}`"
    yield _table(_cells(form.b_layout, "b"))
    if form.c_type is form.d_type:
        yield f"**C** and **D**: {form.m}×{form.n} `{form.c_type}`"
        yield _table(_cells(form.c_layout, "c"))
        return
    yield f"**C**: {form.m}×{form.n} `{form.c_type}`"
    yield _table(_cells(form.c_layout, "c"))
    yield f"**D**: {form.m}×{form.n} `{form.d_type}`"
    yield _table(_cells(form.d_layout, "d"))


def _warpgroup_product(product: async_effects.WarpgroupProduct) -> Iterator[str]:
    form = product.form
    yield (
        "**D += A × B** in four warps. Warp `w` holds 16 rows from row `16 * w`, "
        f"and `T5 d[2]` is register 2 of `d` in its lane 5. {_PACKING}"
    )
    if product.a:
        yield f"**A**: {form.m}×{form.k} `{form.a_type}`"
        yield _table(_cells(form.a_layout, "a"))
    heading = f"**D**: {form.m}×{form.n} `{form.d_type}`"
    if form.n > _MAX_WGMMA_COLUMNS:
        registers = form.d_layout.register_count * _MAX_WGMMA_COLUMNS // form.n
        heading += f". Each further {_MAX_WGMMA_COLUMNS} columns are in the next {registers} registers."
    yield heading
    yield _table([row[:_MAX_WGMMA_COLUMNS] for row in _cells(form.d_layout, "d")])


def _move(move: async_effects.MatrixAccess) -> Iterator[str]:
    verb = "Loads" if move.access.reads else "Stores"
    how = ", transposed" if move.is_transposed else ""
    if move.matrix_count == 1:
        yield f"**{verb} an 8×8 matrix** of 16 bits{how}. Lane `r` gives the address of row `r`."
    else:
        yield (
            f"**{verb} {move.matrix_count} 8×8 matrices** of 16 bits{how}. Matrix `j` is in register `j`, "
            "and lane `8 * j + r` gives the address of its row `r`."
        )
    yield f"As it lies in shared memory, with `T5` for lane 5. {_PACKING}"
    yield _table(_cells(fragments.moved_matrix(move.is_transposed), None))


def _transposition() -> Iterator[str]:
    yield f"**Transposes an 8×8 matrix** of 16 bits. `T5` is lane 5. {_PACKING} Before:"
    yield _table(_cells(fragments.moved_matrix(False), None))
    yield "The same elements after:"
    yield _table(_cells(fragments.moved_matrix(True), None))


def _cells(layout: FragmentLayout, operand: str | None) -> list[list[str]]:
    """For each element of the matrix, its lane, and its register if the operand has a name."""
    row_count, column_count = layout.shape
    cells = [[""] * column_count for _ in range(row_count)]
    for (lane, element), row in np.ndenumerate(layout.rows):
        register = f" {operand}[{element // layout.per_register}]" if operand else ""
        cells[row][layout.columns[lane, element]] = f"T{lane}{register}"
    return cells


def _table(cells: Sequence[Sequence[str]]) -> str:
    """Neighbouring rows or columns that are in the same registers are drawn as one."""
    row_runs = _runs(cells)
    column_runs = _runs(list(zip(*cells, strict=True)))
    lines = [["row╲column", *map(_label, column_runs)]]
    for rows in row_runs:
        lines.append([_label(rows), *[cells[rows[0]][columns[0]] for columns in column_runs]])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    padded = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    return "\n".join(["```text", *padded, "```"])


def _runs(lines: Sequence[Sequence[str]]) -> list[list[int]]:
    return [list(run) for _, run in groupby(range(len(lines)), key=lines.__getitem__)]


def _label(run: Sequence[int]) -> str:
    return f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0])
