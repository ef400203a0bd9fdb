"""Compare what a variant has written with what the first one wrote."""

from dataclasses import dataclass

import numpy as np

from oxide_analyzers.ptx.datatypes import Array
from oxide_lsp.executors.outcome import RunOutcome
from oxide_lsp.launch import arrays, expectations
from oxide_lsp.launch.expectations import ValueMismatch
from oxide_lsp.launch.prepared import PreparedLaunch
from oxide_lsp.tuning.problems import counterparts
from oxide_lsp.tuning.sweep import Tolerance

_MAGNITUDES_SAMPLED = 2**16


@dataclass(frozen=True, slots=True)
class UnwrittenElements:
    """A variant leaves out elements that the first writes. They would keep whatever the buffer held before."""

    name: str
    count: int
    first_index: int


OutputDifference = ValueMismatch | UnwrittenElements


@dataclass(frozen=True, slots=True)
class FinishedRun:
    launch: PreparedLaunch
    outcome: RunOutcome

    def after(self, name: str) -> Array:
        """A buffer, flat. One that the kernel left alone still has its input."""
        return self.outcome.outputs.get(name, self.launch.values[name]).ravel()

    @property
    def has_effect(self) -> bool:
        """Whether it put a new, finite number in a buffer. If not, agreeing with it shows nothing."""
        for name, output in self.outcome.outputs.items():
            changed = output.ravel()[arrays.differing(output, self.launch.values[name])]
            if any(np.isfinite(field).any() for field in arrays.field_views(changed)):
                return True
        return False


def first_difference(run: FinishedRun, reference: FinishedRun, tolerance: Tolerance) -> OutputDifference | None:
    """The two had the same arguments. A buffer that only the reference has must be one that it leaves alone."""
    sources = counterparts(run.launch.description.parts, reference.launch.description.parts)
    own_names = {source: name for name, source in sources.items()}
    for buffer in reference.launch.description.buffers:
        name = own_names.get(buffer.name)
        expected = reference.after(buffer.name)
        actual = reference.launch.values[buffer.name].ravel() if name is None else run.after(name)
        if buffer.name in reference.outcome.outputs or name in run.outcome.outputs:
            shape = reference.launch.description.shape_of(buffer.name, reference.launch.values[buffer.name])
            difference = _mismatch(name or buffer.name, actual.reshape(shape), expected, tolerance)
            if difference is not None:
                return difference
        if name in run.outcome.unwritten and buffer.name in reference.outcome.unwritten:
            left_out = run.outcome.unwritten[name] & ~reference.outcome.unwritten[buffer.name]
            if left_out.any():
                return UnwrittenElements(name, int(left_out.sum()), int(left_out.argmax()))
    return None


def _mismatch(name: str, actual: Array, expected: Array, tolerance: Tolerance) -> ValueMismatch | None:
    absolute = tolerance.absolute
    if absolute is None:
        absolute = tolerance.relative * _median_magnitude(expected)
    return expectations.compare(name, actual, expected, tolerance.relative, absolute)


def _median_magnitude(buffer: Array) -> float:
    """A sum that cancels to nearly 0 has the rounding error of its terms. Of a struct, the smallest field counts."""
    sample = buffer[:: max(1, buffer.size // _MAGNITUDES_SAMPLED)]
    medians = []
    for field in arrays.field_views(sample):
        if field.dtype.kind == "f" and np.isfinite(field).any():
            medians.append(float(np.median(np.abs(field[np.isfinite(field)]))))
    return min(medians, default=0.0)
