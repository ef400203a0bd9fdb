"""The one table from a `cuda-device` stub's name to its body in LLVM IR.

A row is a pattern of names, and a form (see `assembly`) or a function that makes the body. Rows use
an NVVM intrinsic where LLVM gains from knowing what the call does, and inline PTX elsewhere: its
spelling does not change between LLVM versions, and ptxas says where a target lacks it.
"""

# Importing these registers their rows.
from oxide_lsp.compile.embedded.intrinsics import arithmetic, asynchronous, atomics, inline, tensor  # noqa: F401
from oxide_lsp.compile.embedded.intrinsics.table import Stub, is_convergent, lower, reads_constants
from oxide_lsp.compile.embedded.intrinsics.threads import DECLARATIONS, DYNAMIC_SHARED

__all__ = ["DECLARATIONS", "DYNAMIC_SHARED", "Stub", "is_convergent", "lower", "reads_constants"]
