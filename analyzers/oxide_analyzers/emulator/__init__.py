"""Run PTX on the CPU, with a NumPy lane for each thread, and watch it for faults.

`Emulation` is the core. It only executes, can be paused at any instruction, and tells its observers of the
`events`. The checks are in `observers`, which the core does not import, and `run` puts the two together.

It knows PTX lines and bytes, and nothing of Rust or of how a finding is worded. Threads run in one of the orders
that a GPU may choose, so it finds the faults of this launch with this data, and does not prove that there are none.
"""

from oxide_analyzers.emulator.checked_run import CheckedRun, EmulationResult, run
from oxide_analyzers.emulator.emulation import Emulation
from oxide_analyzers.emulator.errors import CannotEmulateError, OutOfStepsError
from oxide_analyzers.emulator.events import Observer
from oxide_analyzers.emulator.launch import EmulatedLaunch, GlobalBuffer, ParameterBytes, TensorMapArgument
from oxide_analyzers.emulator.tensor_maps import TensorMap

__all__ = [
    "CannotEmulateError",
    "CheckedRun",
    "EmulatedLaunch",
    "Emulation",
    "EmulationResult",
    "GlobalBuffer",
    "Observer",
    "OutOfStepsError",
    "ParameterBytes",
    "TensorMap",
    "TensorMapArgument",
    "run",
]
