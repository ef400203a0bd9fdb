"""Launch kernels from Python, with Numba's syntax. docs/python.md is its manual, and `oxide_lsp` has all its names.

It is a front end like the command line: it turns Python's values into a launch, and a result into arrays and
exceptions. It does not know how a kernel is compiled, run or checked.
"""

from oxide_lsp.api.assertions import assert_close
from oxide_lsp.api.kernels import Kernel, Kernels, load
from oxide_lsp.api.reports import CompileError, Finding, KernelError, KernelWarning, LaunchReport
from oxide_lsp.api.tensor_maps import TensorMap
from oxide_lsp.errors import ToolError

__all__ = [
    "CompileError",
    "Finding",
    "Kernel",
    "KernelError",
    "KernelWarning",
    "Kernels",
    "LaunchReport",
    "TensorMap",
    "ToolError",
    "assert_close",
    "load",
]
