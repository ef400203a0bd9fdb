"""Add to a run's findings the lines that made the NaNs and infinities in its outputs.

The emulator repeats the launch for that, wherever it first ran. A run whose outputs are finite is left as it is.
"""

import asyncio
import contextlib
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from oxide_analyzers import emulator
from oxide_analyzers.emulator.origins.search import BadValues, NonFiniteOutput, OriginSearch, OutOfTimeError
from oxide_analyzers.emulator.origins.tracer import GivenValues
from oxide_analyzers.ptx.datatypes import Array
from oxide_lsp.errors import ToolError
from oxide_lsp.executors.cpu import CpuExecutor, emulated_launch
from oxide_lsp.executors.devices import DeviceKind
from oxide_lsp.executors.findings import UntracedNonFinite
from oxide_lsp.executors.result import RunResult
from oxide_lsp.launch import arrays
from oxide_lsp.launch.prepared import PreparedLaunch
from oxide_lsp.workers import interruption

_SECONDS_AFTER_GPU = 5.0
"""A GPU's launch may be far too large for the emulator, and its user is not used to waiting."""
_SECONDS_TO_STOP = 3.0


async def with_origins(
    result: RunResult, cpu: CpuExecutor, timeout: float, stop: asyncio.Event | None = None
) -> RunResult:
    """After an error the outputs mean nothing, so only that is reported."""
    outcome = result.outcome
    if not outcome.is_complete or any(finding.is_error for finding in outcome.findings):
        return result
    outputs = await asyncio.to_thread(new_bad_values, result)
    if not outputs:
        return result
    if outcome.device.kind is DeviceKind.GPU:
        timeout = min(timeout, _SECONDS_AFTER_GPU)
    traced = None
    with contextlib.suppress(ToolError):
        async with cpu.workers.borrow() as worker:
            traced = await worker.call_until(stop, timeout + _SECONDS_TO_STOP, origins, result.launch, outputs, timeout)
    if traced is None:
        first = outputs[0]
        index = int(first.offsets[0]) // first.element_size
        findings = (
            *outcome.findings,
            UntracedNonFinite(buffer=first.buffer, index=index, value=float(first.values[0])),
        )
    else:
        findings = (*outcome.findings, *traced)
    return replace(result, outcome=replace(outcome, findings=findings))


def origins(launch: PreparedLaunch, outputs: list[BadValues], timeout: float) -> list[NonFiniteOutput] | None:
    """This runs in a worker. None if the emulator could not tell."""
    deadline = time.monotonic() + timeout

    def must_stop() -> bool:
        return time.monotonic() > deadline or interruption.requested.is_set()

    given = _kinds_in(launch.values.values())
    source_lines = {number: stack[0] for number, stack in enumerate(launch.description.origins) if stack}
    traced = []
    try:
        search = OriginSearch(emulated_launch(launch), source_lines, given, must_stop)
        for finding in search.findings(outputs):
            traced.append(finding)
    except (OutOfTimeError, emulator.CannotEmulateError, MemoryError):
        return traced or None
    # A buffer that the kernel updates in place may have had the value from the start.
    return traced if traced or given != GivenValues() else None


def _float_fields(array: Array) -> list[Array]:
    return [field for field in arrays.field_views(array.ravel()) if field.dtype.kind == "f"]


def _kinds_in(values: Iterable[Array]) -> GivenValues:
    fields = [field for value in values for field in _float_fields(value)]
    return GivenValues(any(np.isnan(field).any() for field in fields), any(np.isinf(field).any() for field in fields))


def new_bad_values(result: RunResult) -> list[BadValues]:
    """Of the kinds that the inputs lack. What an output held before does not count: it may be junk, or a marker."""
    outcome, launch = result.outcome, result.launch
    bad = [each for name in outcome.outputs for each in _bad_values(name, result)]
    if not bad:
        return []
    given = _kinds_in(value for name, value in launch.values.items() if name not in outcome.outputs)
    return [each for each in bad if not (given.has_nan if np.isnan(each.values[0]) else given.has_infinity)]


def _bad_values(name: str, result: RunResult) -> Iterator[BadValues]:
    output = result.outcome.outputs[name]
    is_unwritten = result.outcome.unwritten.get(name)
    field_offsets = [layout[1] for layout in (output.dtype.fields or {}).values()] or [0]
    for field, field_offset in zip(arrays.field_views(output.ravel()), field_offsets, strict=True):
        if field.dtype.kind != "f" or np.isfinite(field).all():
            continue
        for is_bad in (np.isnan(field), np.isinf(field)):
            (indices,) = np.nonzero(is_bad if is_unwritten is None else is_bad & ~is_unwritten)
            if len(indices):
                yield BadValues(name, indices * output.itemsize + field_offset, field[indices], output.itemsize)
