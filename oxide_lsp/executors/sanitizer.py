"""Run a prepared launch under NVIDIA's compute-sanitizer."""

import asyncio
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from oxide_analyzers.diagnostics import Dim3, Thread
from oxide_analyzers.ptx import listing
from oxide_lsp.compile import nvidia
from oxide_lsp.errors import ToolError
from oxide_lsp.executors import launcher, runner
from oxide_lsp.executors.outcome import Device, RunOutcome, RunReport
from oxide_lsp.launch.prepared import PreparedLaunch
from oxide_lsp.workers import process

TOOLS = {
    "memcheck": ("--padding", "4096", "--destroy-on-device-error", "kernel"),
    "racecheck": ("--racecheck-report", "hazard"),
    "synccheck": (),
    "initcheck": (),
}
_COMMON = ("--xml", "--report-api-errors", "no", "--show-backtrace", "no", "--print-limit", "2000")
_ENDLESS = (
    "the kernel did not finish in {:g} s; look for an endless loop or a barrier that some threads miss, "
    "or raise `run.sanitize_timeout`"
)
_UNFILLED = "; that is right only if the host fills the buffer first"


def find() -> Path:
    found = nvidia.program("compute-sanitizer")
    if found is None:
        raise ToolError(
            "compute-sanitizer was not found. It comes with the CUDA toolkit "
            "(https://developer.nvidia.com/cuda-downloads); a run on the CPU finds many of the same faults"
        )
    return found


async def sanitize(prepared: PreparedLaunch, device: Device, tools: Sequence[str], timeout: float) -> RunOutcome:
    about, program = prepared.description, find()
    cubin = await runner.assembled(listing.self_located(prepared.ptx, about.origins), device, ["-lineinfo"], timeout)
    # Every buffer is filled for a run. Outputs that the user did not give are not, where that is the question.
    unfilled = [p.name for p in about.parts if p.is_output and f"{p.name} = {about.arguments[p.name]}" in about.assumed]
    with tempfile.TemporaryDirectory(prefix="oxide-lsp-") as scratch:
        replace(prepared, cubin=cubin).save(Path(scratch))

        async def run(tool: str) -> tuple[list[RunReport], process.Finished]:
            launch = launcher.command(Path(scratch), device.index, *unfilled * (tool == "initcheck"))
            command = [str(program), "--tool", tool, *TOOLS[tool], *_COMMON, "--save", f"{tool}.xml", *launch]
            try:
                done = await process.run(command, timeout=timeout, cwd=Path(scratch))
                return list(reports(tool, Path(scratch, f"{tool}.xml").read_bytes())), done
            except process.TimedOutError:
                return [RunReport("timeout", _ENDLESS.format(timeout))], process.Finished(1, "", "")
            except (OSError, ElementTree.ParseError):
                raise ToolError(f"compute-sanitizer's {tool} failed ({done.last_words})") from None

        jobs = [asyncio.ensure_future(run(tool)) for tool in tools]
        try:
            results = await asyncio.gather(*jobs)
        finally:
            for job in jobs:
                job.cancel()
            await asyncio.wait(jobs)
    first = {
        (one.code, *map(about.source_of, one.lines)): one for some, _ in reversed(results) for one in reversed(some)
    }
    failed = next((done for _, done in results if done.status != 0), None)
    if failed and not any(one.is_error for one in first.values()):
        raise ToolError(f"the kernel did not run to its end under compute-sanitizer ({failed.last_words})")
    return RunOutcome(device, reports=tuple(reversed(first.values())), is_complete=failed is None)


def reports(tool: str, saved: bytes) -> Iterator[RunReport]:
    for record in ElementTree.fromstring(saved).iter("record"):
        lines = tuple(int(line.text or 0) - 1 for line in record.iterfind(".//where/line"))
        block = _ids(record.find(".//blockIdx"))
        threads = tuple(Thread(block, _ids(ids)) for ids in record.iter("threadIdx"))
        if not threads:
            continue
        if record.findtext("kind") == "Hazard":
            first, second = (f"{(verb.text or '').lower()}s" for verb in record.iter("access"))
            accesses = f"{threads[1]} {second} shared memory that {threads[0]} {first}"
            message = f"data race: {accesses}, with nothing to order them"
            old, new = record.findtext(".//current"), record.findtext(".//incoming")
            is_harmless = first == second and old == new
            yield RunReport(
                tool, message + "; the value is the same" * is_harmless, lines[::-1], threads[::-1], not is_harmless
            )
        elif (trap := record.findtext("what/exception")) is not None:
            yield RunReport("trap", f"{threads[0]} trapped: {trap}", lines[:1], threads)
        else:
            what = ": ".join(filter(None, (record.findtext("what/text"), record.findtext("what/type"))))
            what = f"{threads[0]}: {what[:1].lower()}{what[1:].replace('__', '')}"
            is_unfilled = tool == "initcheck"
            yield RunReport(tool, what + _UNFILLED * is_unfilled, lines[:1], threads, is_error=not is_unfilled)


def _ids(element: ElementTree.Element | None) -> Dim3:
    x, y, z = (0 if element is None else int(element.findtext(axis) or 0) for axis in "xyz")
    return x, y, z
