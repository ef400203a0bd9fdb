"""`python -m tests.gpu.agreement FOLDER [WORKERS]` runs each prepared launch there on the emulator and any GPU."""

import argparse
import asyncio
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np

from oxide_analyzers.emulator import warming
from oxide_lsp.errors import ToolError
from oxide_lsp.executors import cpu
from oxide_lsp.executors.outcome import RunOutcome
from oxide_lsp.executors.pool import ExecutorPool
from oxide_lsp.launch import arrays, storage
from oxide_lsp.render import run_text

SECONDS = 10
# ptxas may fuse a multiplication and an addition that name no rounding.
INEXACT = re.compile(r"\.approx|\.full|\bmul\.f(?:16|32|64)|\b(?:atom|red)\S*\.f(?:16|32|64)")


class TriedLaunch(NamedTuple):
    status: str
    """`runs`, `faults` or `refused`."""
    outcome: RunOutcome | None
    reason: str = ""


class MachineCode:
    """The emulator, which compiles even the shortest launch."""

    async def run(self, launch, timeout):
        with mock.patch.object(warming, "HOT_WORK", 0):
            return cpu.run_in_process(launch, timeout)


def verdict(launch, on_gpu, on_cpu):
    """`equal`, `near` or `differs`."""
    if on_gpu.outputs.keys() != on_cpu.outputs.keys():
        return "differs"
    if sorted(on_gpu.printed.splitlines()) != sorted(on_cpu.printed.splitlines()):
        return "differs"
    if any(not np.array_equal(mask, on_cpu.unwritten[name]) for name, mask in on_gpu.unwritten.items()):
        return "differs"
    pairs = []
    for name, output in on_gpu.outputs.items():
        pairs += zip(arrays.field_views(output), arrays.field_views(on_cpu.outputs[name]), strict=True)
    if all(first.tobytes() == second.tobytes() for first, second in pairs):
        return "equal"
    is_near = all(are_near(first, second) for first, second in pairs)
    return "near" if is_near and INEXACT.search(launch.ptx) else "differs"


def are_near(first, second):
    if first.dtype.kind == "f":
        return np.allclose(first, second, rtol=1e-5, atol=1e-6, equal_nan=True)
    return np.array_equal(first, second)


def first_differences(on_gpu, on_cpu):
    for name in on_gpu.outputs.keys() & on_cpu.outputs.keys():
        first = arrays.packed(on_gpu.outputs[name]).ravel()
        second = arrays.packed(on_cpu.outputs[name]).ravel()
        (indices,) = np.nonzero(first != second)
        if len(indices):
            text = f"{name}[{indices[0]}] is {first[indices[0]]} and {second[indices[0]]}"
            if np.array_equal(np.sort(first), np.sort(second)):
                text += ", the same values in another order"
            yield text


async def try_launch(executor, launch):
    try:
        outcome = await executor.run(launch, SECONDS)
    except ToolError as error:
        return TriedLaunch("refused", None, str(error))
    errors = run_text.finding_lines(launch.description, [finding for finding in outcome.findings if finding.is_error])
    return TriedLaunch("faults", outcome, errors[0]) if errors else TriedLaunch("runs", outcome)


async def compare(executors, folder):
    """The launch's line in the tally. Anything but agreement is printed too."""
    launch = storage.load(folder)
    tries = [await try_launch(executor, launch) for executor in executors]
    statuses = [tried.status for tried in tries]
    outcomes = [tried.outcome for tried in tries if tried.outcome]
    if statuses == ["runs", "runs"]:
        statuses.append(verdict(launch, *outcomes))
    summary = ", ".join(statuses)
    if summary not in ("runs", "runs, runs, equal"):
        details = [tried.reason for tried in tries if tried.reason]
        if len(outcomes) == 2:
            details += first_differences(*outcomes)
        print(f"{folder.name}: {summary}", *details, sep=" | ", flush=True)
    return summary


async def main(folder, workers, compiles):
    tally = Counter()
    waiting = iter(sorted(folder.iterdir()))

    async def work():
        async with ExecutorPool() as pool:
            best = await pool.choose("auto", 0)
            emulator = MachineCode() if compiles else pool.cpu
            executors = [emulator] if best is pool.cpu else [best, emulator]
            for launch_folder in waiting:
                summary = await compare(executors, launch_folder)
                tally[summary] += 1

    await asyncio.gather(*(work() for _ in range(workers)))
    print("on the GPU, on the emulator:", dict(tally))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("workers", type=int, nargs="?", default=1)
    parser.add_argument("--machine-code", action="store_true", help=MachineCode.__doc__)
    arguments = parser.parse_args()
    asyncio.run(main(arguments.folder, arguments.workers, arguments.machine_code))
