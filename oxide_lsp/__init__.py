"""A language server and command line for the GPU kernels of Rust programs, and a way to launch them from Python.

    kernels = oxide_lsp.load("src/lib.rs")
    kernels.softmax[rows, 256](columns, x, out)

The names below are those of `oxide_lsp.api`. It is imported when one is first used, since every command and every
worker imports this package.
"""

from typing import TYPE_CHECKING

__version__ = "0.1.0"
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

if TYPE_CHECKING:
    from oxide_lsp.api import (
        CompileError,
        Finding,
        Kernel,
        KernelError,
        Kernels,
        KernelWarning,
        LaunchReport,
        TensorMap,
        ToolError,
        assert_close,
        load,
    )
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from oxide_lsp import api

        return getattr(api, name)

    def __dir__() -> list[str]:
        return sorted([*globals(), *__all__])
