"""Run a prepared launch on the emulator. This runs in a worker, which is killed if the kernel never ends."""

import math

import numpy as np

from oxide_analyzers import emulator
from oxide_analyzers.rules.wording import place
from oxide_lsp.errors import ToolError
from oxide_lsp.run import packing
from oxide_lsp.run.outcome import CPU, Outcome
from oxide_lsp.run.prepared import Prepared


def emulate(prepared: Prepared, steps: float = math.inf) -> emulator.Result:
    about, module, arguments = prepared.description, packing.module_of(prepared.ptx), packing.arguments(prepared)
    return emulator.run(
        module,
        about.signature.entry,
        about.grid,
        about.block,
        about.shared_bytes,
        arguments,
        steps,
        lengths=about.shared_lengths,
    )


def launch(prepared: Prepared) -> Outcome:
    about = prepared.description
    try:
        result = emulate(prepared)
    except emulator.CannotEmulateError as error:
        line = None if error.line is None else about.source_of(error.line)
        raise ToolError(f"{error}{f', at {place(*line)}' if line else ''}; run it on a GPU") from None
    except MemoryError:
        raise ToolError("this machine has too little memory to emulate that; pass smaller buffers") from None
    parts = [part for part in about.parts if part.is_buffer and (part.is_output or part.name in result.written)]
    before = {part.name: prepared.values[part.name] for part in parts if result.is_complete}
    outputs = {name: result.buffers[name].view(value.dtype).reshape(value.shape) for name, value in before.items()}
    unwritten = {name: ~result.written.get(name, np.zeros(value.size, bool)) for name, value in before.items()}
    return Outcome(CPU, outputs, unwritten, result.printed, tuple(result.reports), is_complete=result.is_complete)
