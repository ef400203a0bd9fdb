"""What every back end does. `policy` says which one is asked, and `compilers` has one of each."""

from enum import Enum, auto
from typing import Protocol

from oxide_lsp.compile.result import Compilation, Request


class Backend(Protocol):
    async def compile(self, request: Request) -> Compilation:
        """The PTX of the request's kernels, and for each of them that has none, the reason.

        A preview always answers. A project's own build raises a `ToolError` for a fault of its set-up.
        """

    async def close(self) -> None:
        """Stops its processes."""


class BackendKind(Enum):
    EMBEDDED = auto()
    """The preview of Rust: a stock rustc, our lowering, and LLVM."""
    CUDA_CPP = auto()
    """The preview of CUDA C++: nvcc or NVRTC."""
    CARGO_OXIDE = auto()
    """The project's own cuda-oxide, on the files as they are saved."""
    RUST_CUDA_OUTPUT = auto()
    """The PTX that the last build of a Rust-CUDA project has left."""

    @property
    def starts_a_build(self) -> bool:
        """Such a back end is slow, so an editor runs it on save and not after each edit."""
        return self is BackendKind.CARGO_OXIDE
