"""Run PTX on the CPU, with a NumPy lane for each thread, and watch it for faults.

It knows PTX lines and bytes, and nothing of Rust. Threads run in one of the orders that a GPU may
choose, so it finds the faults of this launch with this data, and does not prove that there are none.
"""

from oxide_analyzers.emulator.errors import CannotEmulateError
from oxide_analyzers.emulator.launch import Buffer, Bytes, Result, run
from oxide_analyzers.emulator.reports import Report

__all__ = ["Buffer", "Bytes", "CannotEmulateError", "Report", "Result", "run"]
