"""Read the XML report that compute-sanitizer saves."""

from xml.etree import ElementTree

from oxide_analyzers.diagnostics import Dim3, Thread
from oxide_lsp.executors.findings import (
    ExecutorFinding,
    SanitizerRecord,
    SanitizerTool,
    SanitizerTrap,
    SharedMemoryHazard,
)


def parse(tool: SanitizerTool, report: bytes) -> list[ExecutorFinding]:
    """A finding for each record that names a thread. The others are about the host, or are summaries."""
    findings = []
    for record in ElementTree.fromstring(report).iter("record"):
        block = _indices(record.find(".//blockIdx"))
        threads = tuple(Thread(block, _indices(element)) for element in record.iter("threadIdx"))
        if threads:
            findings.append(_finding(tool, record, threads))
    return findings


def _finding(tool: SanitizerTool, record: ElementTree.Element, threads: tuple[Thread, ...]) -> ExecutorFinding:
    lines = tuple(int(line.text or 0) - 1 for line in record.iterfind(".//where/line"))
    if record.findtext("kind") == "Hazard":
        return _hazard(record, lines, threads)

    exception = record.findtext("what/exception")
    if exception is not None:
        return SanitizerTrap(exception=exception, lines=lines[:1], threads=threads)

    text = record.findtext("what/text") or ""
    kind = record.findtext("what/type") or ""
    if kind not in text:
        text = f"{text}: {kind}" if text else kind
    return SanitizerRecord(tool=tool, text=text, lines=lines[:1], threads=threads)


def _hazard(record: ElementTree.Element, lines: tuple[int, ...], threads: tuple[Thread, ...]) -> SharedMemoryHazard:
    """The record has the earlier access first. A finding leads with the later one."""
    earlier, later = ((access.text or "").lower() for access in record.iter("access"))
    is_same_value = earlier == later and record.findtext(".//current") == record.findtext(".//incoming")
    return SharedMemoryHazard(
        later_access=later,
        earlier_access=earlier,
        is_same_value=is_same_value,
        lines=lines[::-1],
        threads=threads[::-1],
    )


def _indices(element: ElementTree.Element | None) -> Dim3:
    if element is None:
        return 0, 0, 0
    x, y, z = (int(element.findtext(axis) or 0) for axis in "xyz")
    return x, y, z
