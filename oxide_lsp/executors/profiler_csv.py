"""Read the two pages that `ncu --import REPORT --csv` prints: `raw` for the kernel, and `source` for its lines."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from oxide_analyzers.cost.counters import Counters
from oxide_lsp.executors.profiles import KernelMetrics, MeasuredCode

_DURATION = "gpu__time_duration.sum"
_REGISTERS = "launch__registers_per_thread"
_OCCUPANCY = "sm__warps_active.avg.pct_of_peak_sustained_active"
_COMPUTE = "sm__throughput.avg.pct_of_peak_sustained_elapsed"
_MEMORY = "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed"

# The source page does not escape the quotes in a line of code, so such a row is not read as CSV.
_SOURCE_LINE_ROW = re.compile(r'"(\d+)",')
_INSTRUCTION_ROW = '"","","0x'
_STALL_COLUMN = re.compile(r"stall_(\w+)")

Row = Mapping[str, str]
"""Cells, by the headings of their columns."""


def kernel_metrics(raw_page: str) -> KernelMetrics:
    """The page must be in base units. Raises `ValueError` if it has no kernel."""
    table = [line for line in raw_page.splitlines() if line.startswith('"')]
    rows = list(csv.DictReader(table))[1:]  # the first has the units
    if not rows or _number(rows[0], _DURATION) is None:
        raise ValueError("it has no duration of a kernel")
    kernel = rows[0]
    return KernelMetrics(
        microseconds=_count(kernel, _DURATION) / 1000,
        registers=_count(kernel, _REGISTERS),
        occupancy=_share(kernel, _OCCUPANCY),
        compute_throughput=_share(kernel, _COMPUTE),
        memory_throughput=_share(kernel, _MEMORY),
    )


def source_lines(source_page: str) -> dict[tuple[str, int], MeasuredCode]:
    """From the view `cuda,sass`. The keys are paths as the page has them, and lines from 0."""
    by_line = defaultdict(list)
    seen_addresses = set()
    for place, row in _instructions(source_page):
        if row["Address"] not in seen_addresses:
            seen_addresses.add(row["Address"])
            by_line[place].append(_measured(row))
    return {place: MeasuredCode.total(instructions) for place, instructions in by_line.items()}


def _instructions(source_page: str) -> Iterator[tuple[tuple[str, int], Row]]:
    """Each file has a heading. Under each of its lines stand the instructions that came from that."""
    path = ""
    line_number = 0
    headings: list[str] = []
    for text in source_page.split("\n"):
        if text.startswith(('"File Path"', '"File Name"')):
            path = _cells(text)[1]
        elif text.startswith('"Line No"'):
            headings = _cells(text)
        elif source_line := _SOURCE_LINE_ROW.match(text):
            line_number = int(source_line[1]) - 1
        elif text.startswith(_INSTRUCTION_ROW):
            yield (path, line_number), dict(zip(headings, _cells(text), strict=True))


def _cells(text: str) -> list[str]:
    return next(csv.reader([text]))


def _measured(instruction: Row) -> MeasuredCode:
    """A column is left out where no instruction of the kernel has a figure for it."""
    operation = instruction.get("Access Operation", "")
    is_load = "Load" in operation
    is_store = "Store" in operation and not is_load  # an asynchronous copy stores to shared memory
    sectors = _count(instruction, "L2 Theoretical Sectors Global")
    ideal_sectors = _count(instruction, "L2 Theoretical Sectors Global Ideal")
    if not (is_load or is_store):  # atomics are counted apart
        ideal_sectors = 0
    counters = Counters(
        global_load_sectors=sectors if is_load else 0,
        global_store_sectors=sectors if is_store else 0,
        ideal_global_sectors=ideal_sectors,
        shared_wavefronts=_count(instruction, "L1 Wavefronts Shared"),
        ideal_shared_wavefronts=_count(instruction, "L1 Wavefronts Shared Ideal"),
        local_sectors=_count(instruction, "L2 Theoretical Sectors Local"),
    )
    stalls = {}
    for heading in instruction:
        if (reason := _STALL_COLUMN.fullmatch(heading)) and (samples := _count(instruction, heading)):
            stalls[reason[1]] = samples
    return MeasuredCode(counters, _count(instruction, "Instructions Executed"), stalls)


def _number(row: Row, heading: str) -> float | None:
    try:
        return float(row[heading].replace(",", ""))
    except (KeyError, ValueError, AttributeError):
        return None


def _count(row: Row, heading: str) -> int:
    return round(_number(row, heading) or 0)


def _share(row: Row, heading: str) -> float | None:
    percentage = _number(row, heading)
    return None if percentage is None else percentage / 100
