"""Run a prepared launch on the emulator. This runs in a worker, which is killed if the kernel never ends."""

import math

import numpy as np

from oxide_analyzers import emulator
from oxide_analyzers.emulator.findings import RuntimeFinding
from oxide_analyzers.rules.wording import place
from oxide_lsp.errors import ToolError
from oxide_lsp.executors.outcome import CPU, RunOutcome, RunReport
from oxide_lsp.launch import packing
from oxide_lsp.launch.prepared import LaunchDescription, PreparedLaunch
from oxide_lsp.render import run_findings


def emulate(prepared: PreparedLaunch, max_jumps: float = math.inf) -> emulator.EmulationResult:
    about = prepared.description
    emulated = emulator.EmulatedLaunch(
        packing.module_of(prepared.ptx),
        about.signature.entry,
        about.grid,
        about.block,
        packing.arguments(prepared),
        about.shared_bytes,
        max_jumps=max_jumps,
        shared_lengths=about.shared_lengths or {},
    )
    return emulator.run(emulated)


def launch(prepared: PreparedLaunch) -> RunOutcome:
    about = prepared.description
    try:
        result = emulate(prepared)
    except emulator.CannotEmulateError as error:
        line = None if error.line is None else about.source_of(error.line)
        where = f", at {place(*line)}" if line else ""
        raise ToolError(f"{error}{where}; run it on a GPU") from None
    except MemoryError:
        raise ToolError("this machine has too little memory to emulate that; pass smaller buffers") from None
    outputs = {}
    unwritten = {}
    for part in about.parts if result.is_complete else ():
        if part.is_buffer and (part.is_output or part.name in result.written):
            given = prepared.values[part.name]
            outputs[part.name] = result.buffers[part.name].view(given.dtype).reshape(given.shape)
            unwritten[part.name] = ~result.written.get(part.name, np.zeros(given.size, bool))
    reports = tuple(_report(finding, about) for finding in result.findings)
    return RunOutcome(CPU, outputs, unwritten, result.printed, reports, is_complete=result.is_complete)


def _report(finding: RuntimeFinding, about: LaunchDescription) -> RunReport:
    message = run_findings.describe_finding(finding, about.grid, about.block)
    return RunReport(finding.code, message, finding.lines, finding.threads, finding.is_error)
