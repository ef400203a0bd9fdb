"""Run a prepared launch on the emulator."""

import asyncio
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oxide_analyzers import emulator
from oxide_analyzers.diagnostics import Thread
from oxide_analyzers.emulator import loops
from oxide_analyzers.emulator.progress import LaunchProgress
from oxide_analyzers.rules.wording import file_and_line
from oxide_lsp.errors import ToolError
from oxide_lsp.executors import progress
from oxide_lsp.executors.devices import Device, DeviceKind
from oxide_lsp.executors.findings import EmulatorTimeout, KernelStopped, RunFinding
from oxide_lsp.executors.outcome import RunOutcome
from oxide_lsp.executors.protocol import LaunchRequirements
from oxide_lsp.executors.stopping import RunStoppedError, unless_stopped
from oxide_lsp.launch import constants, packing
from oxide_lsp.launch.prepared import PreparedLaunch
from oxide_lsp.workers import interruption
from oxide_lsp.workers.pool import WorkerPool
from oxide_lsp.workers.process import TimedOutError

CPU = Device(kind=DeviceKind.CPU, name="CPU (emulator)")
_SECONDS_TO_STOP = 3.0
"""Once its time is up or it is stopped, a run has this long to say where it was, before its process is killed."""
_MAX_STEPS_TO_A_LOOP = 2000


@dataclass(frozen=True)
class CpuExecutor:
    workers: WorkerPool
    """The processes that emulate. One is killed if it does not stop in time."""

    name = "emulator"
    requirements = LaunchRequirements(needs_line_info=True, checks_accesses=True, max_default_threads=2**16)

    async def run(self, launch: PreparedLaunch, timeout: float, stop: asyncio.Event | None = None) -> RunOutcome:
        async def emulate() -> RunOutcome:
            async with self.workers.borrow() as worker:
                return await worker.call_until(stop, timeout + _SECONDS_TO_STOP, run_in_process, launch, timeout)

        try:
            return await unless_stopped(emulate(), stop, patience=_SECONDS_TO_STOP)
        except RunStoppedError:
            return RunOutcome(CPU, findings=(KernelStopped(),), is_complete=False)
        except TimedOutError:
            return RunOutcome(CPU, findings=(EmulatorTimeout(seconds=timeout),), is_complete=False)


def run_in_process(launch: PreparedLaunch, timeout: float = math.inf) -> RunOutcome:
    """Emulates a launch in this process."""
    with _explained_errors(launch):
        checked = emulator.CheckedRun(emulated_launch(launch))
        reached = progress.run_for(checked.emulation, timeout)
        early_ends = _early_ends(checked.emulation, timeout, reached)
        result = checked.result()
    outputs = {}
    unwritten = {}
    if result.is_complete:
        for buffer in launch.description.buffers:
            name = buffer.name
            if buffer.is_output or name in result.written:
                given = launch.values[name]
                outputs[name] = result.buffers[name].view(given.dtype).reshape(given.shape)
                unwritten[name] = ~result.written.get(name, np.zeros(given.size, bool))
    findings: tuple[RunFinding, ...] = (*result.findings, *early_ends)
    return RunOutcome(CPU, outputs, unwritten, result.printed, findings, is_complete=result.is_complete)


def _early_ends(emulation: emulator.Emulation, timeout: float, reached: LaunchProgress | None) -> list[RunFinding]:
    """Why the emulation was paused, and in which loop. Nothing, if the launch has ended after all."""
    lines, threads, count = _next_loop(emulation)
    if emulation.next_step is None:
        return []
    if interruption.requested.is_set():
        return [KernelStopped(lines=lines, threads=threads, looping_threads=count)]
    return [EmulatorTimeout(seconds=timeout, lines=lines, threads=threads, looping_threads=count, progress=reached)]


class _Loop(NamedTuple):
    lines: tuple[int, ...] = ()
    threads: tuple[Thread, ...] = ()
    """As a finding has them: the line that closes it and its first thread, or nothing if there is no loop."""
    thread_count: int = 0


def _next_loop(emulation: emulator.Emulation) -> _Loop:
    """Goes on to where threads close a loop."""
    for _ in range(_MAX_STEPS_TO_A_LOOP):
        step = emulation.next_step
        if step is None:
            break
        looping = loops.lanes_that_go_round(step)
        if len(looping):
            return _Loop((step.instruction.line,), (step.thread(looping[0]),), len(looping))
        emulation.step()
    return _Loop()


@contextmanager
def _explained_errors(launch: PreparedLaunch) -> Iterator[None]:
    try:
        yield
    except emulator.CannotEmulateError as error:
        reason = str(error)
        if error.line is not None and (line := launch.description.source_of(error.line)):
            reason += f", at {file_and_line(*line)}"
        raise ToolError(f"{reason}; run it on a GPU") from None
    except MemoryError:
        raise ToolError("this machine has too little memory to emulate that; pass smaller buffers") from None


def emulated_launch(launch: PreparedLaunch, max_jumps: float = math.inf) -> emulator.EmulatedLaunch:
    """A launch in the emulator's terms, to run with any observers."""
    description = launch.description
    return emulator.EmulatedLaunch(
        module=packing.module_of(launch.ptx),
        entry=description.entry_name,
        grid=description.grid,
        block=description.block,
        arguments=packing.with_tensor_maps(launch),
        shared_bytes=description.shared_bytes,
        max_jumps=max_jumps,
        shared_lengths=description.shared_lengths,
        static_writes=constants.writes(launch),
    )
