"""Does the emulator's debugger cope with any kernel? `python scripts/debugged_kernels.py FOLDER...`

Each kernel that runs on the emulator is debugged with its default launch. The script steps into it and reads every
local at each stop, steps back over the last stops, which must show the same, and goes on to the end. There the outputs
must be those of the optimised run, and the debugger must have stopped at a fault only if that run has one.
"""

import asyncio
import sys
import threading
from collections import Counter
from pathlib import Path

import numpy as np

from oxide_analyzers.debugger import stops
from oxide_analyzers.debugger.session import EmulatorSession
from oxide_analyzers.debugger.stepping import StepKind
from oxide_lsp.debug.emulator_job import EmulatorDebugJob
from oxide_lsp.debug.emulator_session import OpenedJob
from oxide_lsp.engine.service import Service
from oxide_lsp.errors import ToolError
from oxide_lsp.executors.result import RunResult
from oxide_lsp.features import batch
from oxide_lsp.features.actions import Actions
from oxide_lsp.launch import arrays
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.render import debug_stops, debug_values

STEPS = 12
SECONDS = 10.0


def shown(session: EmulatorSession) -> list[str]:
    view = session.view()
    variables = [f"{name} = {debug_values.describe(value)}" for name, value in (*view.locals(), *view.statics())]
    return [*map(debug_stops.describe_frame, view.stack), *variables]


def judge(job: EmulatorDebugJob, run: RunResult, counts: Counter[str]) -> tuple[str, str]:
    """The row that a kernel is counted in, and what went wrong."""
    opened = OpenedJob(job)
    session = opened.session
    stop = opened.start()
    seen = []
    while len(seen) < STEPS and isinstance(stop, stops.ReachedStart | stops.Stepped):
        seen.append((session.now.tick, shown(session)))
        if len(seen) < STEPS:
            stop = session.step(StepKind.INTO)
    values = [line for _, lines in seen for line in lines if " = " in line]
    unreadable = sorted({line for line in values if " = <" in line})
    counts["values read"] += len(values)
    counts["values that could not be read"] += sum(" = <" in line for line in values)
    if len(seen) == STEPS:
        for expected in reversed(seen[-4:-1]):
            session.step_back(StepKind.INTO)
            if (session.now.tick, shown(session)) != expected:
                return "differs on the way back", f"{shown(session)} for {expected}"
    if not isinstance(stop, stops.FaultFound | stops.Unsupported | stops.Ended):
        timer = threading.Timer(SECONDS, session.interruption.set)
        timer.start()
        stop = session.resume()
        timer.cancel()
    reason = "; ".join(debug_stops.reason_lines(stop, session, opened.description))
    if isinstance(stop, stops.Interrupted):
        return f"takes over {SECONDS:g} s", ""
    if isinstance(stop, stops.Unsupported):
        return "stops at an instruction that is not emulated", reason
    has_fault = any(finding.is_error for finding in run.outcome.findings)
    if isinstance(stop, stops.FaultFound) != has_fault:
        return "disagrees with the run on a fault", reason
    if has_fault:
        return "stops at the run's fault", ""
    for name, run_output in run.outcome.outputs.items():
        output = session.now.checked.result().buffers[name].view(run_output.dtype).reshape(run_output.shape)
        output = arrays.unstructured(output)
        expected_output = arrays.unstructured(run_output)
        is_close = output.dtype.kind == "f" and np.allclose(output, expected_output, rtol=1e-3, equal_nan=True)
        if not (is_close or np.array_equal(output, expected_output)):
            return "has other outputs than the run", name
    return "agrees", "; ".join(unreadable)


async def main(folders: list[Path]) -> None:
    files = [file for folder in folders for file in batch.rust_files(folder)]
    counts: Counter[str] = Counter()
    async with Service() as service:
        async for analysed, covered in batch.projects_of(service, files, {"compile": {"arch": "sm_90a"}}):
            snapshot = await service.compiled(analysed)
            for kernel in snapshot.analysis.kernels:
                path = kernel.name_span.path
                if path not in covered:
                    continue
                actions = Actions(service.tools, snapshot, path, snapshot.label(kernel))
                try:
                    run = await actions.run(LaunchOptions(), lambda diagnostic: None, on="cpu")
                except ToolError:
                    counts["cannot be run"] += 1
                    continue
                try:
                    job = await actions.debug(LaunchOptions(), on="cpu")
                    assert isinstance(job, EmulatorDebugJob)
                    row, detail = judge(job, run, counts)
                except Exception as error:
                    row, detail = "fails", repr(error)
                counts[row] += 1
                print(f"{path}: {snapshot.label(kernel)}: {row} {detail}", flush=True)
    for row, number in counts.most_common():
        print(f"{number:6} {row}")


if __name__ == "__main__":
    asyncio.run(main([batch.absolute(Path(folder)) for folder in sys.argv[1:]]))
