"""One request of a warp, drawn in characters: its 32 lanes across, and the sectors or the banks that they use down."""

from collections import defaultdict
from dataclasses import dataclass, field

from oxide_analyzers.cost.counters import BANK_BYTES, BANKS, SECTOR_BYTES, AccessPattern
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.rules.wording import count

_MOST_ROWS = 6
_RULER = "0       8       16      24    31"
_USES, _DOES_NOT_USE, _INACTIVE = "█", "·", " "


@dataclass(slots=True)
class _Row:
    """One sector, or one bank."""

    lanes: set[int] = field(default_factory=set)
    offsets: set[int] = field(default_factory=set)
    """Of the bytes in it that are accessed."""

    @property
    def words(self) -> int:
        return len({offset // BANK_BYTES for offset in self.offsets})


def draw(pattern: AccessPattern) -> list[str]:
    """The lines of the picture, for a font of fixed width."""
    is_shared = pattern.space is StateSpace.SHARED
    unit = "bank" if is_shared else "sector"
    rows = _banks(pattern) if is_shared else _sectors(pattern)
    shown = list(rows)[:_MOST_ROWS]
    margin = max((len(f"{unit} {number}") for number in shown), default=0)

    lines = [f"{'lane':{margin}}  {_RULER}"]
    for number in shown:
        row = rows[number]
        note = count(row.words, "word") if is_shared else f"{len(row.offsets)} of {SECTOR_BYTES} bytes"
        lines.append(f"{f'{unit} {number}':{margin}}  {_cells(pattern, row)}  {note}")
    if len(rows) > len(shown):
        lines.append(f"… and {count(len(rows) - len(shown), f'more {unit}')}")
    return lines


def _sectors(pattern: AccessPattern) -> dict[int, _Row]:
    """In the order of the lanes, and counted from the lowest one."""
    rows = _grouped(pattern, SECTOR_BYTES, None)
    lowest = min(rows, default=0)
    return {number - lowest: row for number, row in rows.items()}


def _banks(pattern: AccessPattern) -> dict[int, _Row]:
    """The busiest first."""
    rows = _grouped(pattern, BANK_BYTES, BANKS)
    return dict(sorted(rows.items(), key=lambda numbered: -numbered[1].words))


def _grouped(pattern: AccessPattern, unit_bytes: int, period: int | None) -> dict[int, _Row]:
    """The accessed bytes by their unit of memory. With a `period`, the units' numbers wrap around."""
    rows: dict[int, _Row] = defaultdict(_Row)
    for lane, start in enumerate(pattern.warp_offsets):
        if start is None:
            continue
        for offset in range(start, start + pattern.size):
            number = offset // unit_bytes
            row = rows[number % period if period else number]
            row.lanes.add(lane)
            row.offsets.add(offset)
    return rows


def _cells(pattern: AccessPattern, row: _Row) -> str:
    cells = [_INACTIVE if offset is None else _DOES_NOT_USE for offset in pattern.warp_offsets]
    for lane in row.lanes:
        cells[lane] = _USES
    return "".join(cells)
