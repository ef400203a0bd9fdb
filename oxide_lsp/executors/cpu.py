"""Run a prepared launch on the emulator."""

import math
from dataclasses import dataclass

import numpy as np

from oxide_analyzers import emulator
from oxide_analyzers.rules.wording import file_and_line
from oxide_lsp.errors import ToolError
from oxide_lsp.executors.devices import Device, DeviceKind
from oxide_lsp.executors.findings import EmulatorTimeout
from oxide_lsp.executors.outcome import RunOutcome
from oxide_lsp.executors.protocol import LaunchRequirements
from oxide_lsp.launch import packing
from oxide_lsp.launch.prepared import PreparedLaunch
from oxide_lsp.workers.process import TimedOutError
from oxide_lsp.workers.worker import Worker

CPU = Device(kind=DeviceKind.CPU, name="CPU (emulator)")


@dataclass(frozen=True)
class CpuExecutor:
    worker: Worker
    """The process that emulates. It is killed if the kernel never ends."""

    name = "emulator"
    requirements = LaunchRequirements(needs_line_info=True, max_default_threads=2**16)

    async def run(self, launch: PreparedLaunch, timeout: float) -> RunOutcome:
        try:
            return await self.worker.call(timeout, run_in_process, launch)
        except TimedOutError:
            return RunOutcome(CPU, findings=(EmulatorTimeout(seconds=timeout),), is_complete=False)


def run_in_process(launch: PreparedLaunch) -> RunOutcome:
    """Emulates a launch in this process, with no time limit."""
    result = _emulate_or_explain(launch)
    outputs = {}
    unwritten = {}
    if result.is_complete:
        for buffer in launch.description.buffers:
            name = buffer.name
            if buffer.is_output or name in result.written:
                given = launch.values[name]
                outputs[name] = result.buffers[name].view(given.dtype).reshape(given.shape)
                unwritten[name] = ~result.written.get(name, np.zeros(given.size, bool))
    return RunOutcome(CPU, outputs, unwritten, result.printed, tuple(result.findings), is_complete=result.is_complete)


def _emulate_or_explain(launch: PreparedLaunch) -> emulator.EmulationResult:
    try:
        return emulator.run(emulated_launch(launch))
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
        arguments=packing.pack(launch),
        shared_bytes=description.shared_bytes,
        max_jumps=max_jumps,
        shared_lengths=description.shared_lengths,
    )
