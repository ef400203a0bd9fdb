"""Compare an output with a reference, and say how they differ."""

import numpy as np

from oxide_lsp.api import buffers
from oxide_lsp.launch import expectations
from oxide_lsp.render import run_mismatches


def assert_close(
    actual: object, expected: object, *, rtol: float = 1e-5, atol: float = 1e-8, name: str = "out"
) -> None:
    """Raises an `AssertionError` with the largest errors, their rows and columns, and any pattern among them.

    It judges as `oxide-lsp test` does: a float may be off by `atol + rtol * abs(expected)`, an integer must be equal,
    and a NaN equals a NaN. `name` is what the message calls `actual`.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line, and not ours
    actual_array = buffers.as_numbers(actual)
    expected_array = buffers.as_numbers(expected)
    if expected_array.ndim == 0:
        expected_array = np.broadcast_to(expected_array, actual_array.shape)
    if actual_array.shape != expected_array.shape:
        raise AssertionError(f"`{name}` has the shape {actual_array.shape}, not {expected_array.shape}")
    if actual_array.dtype.names != expected_array.dtype.names:
        raise AssertionError(f"`{name}` has the dtype {actual_array.dtype}, not {expected_array.dtype}")
    mismatch = expectations.compare(name, np.atleast_1d(actual_array), expected_array, rtol, atol)
    if mismatch is not None:
        raise AssertionError("\n  ".join(run_mismatches.clauses(mismatch)))
