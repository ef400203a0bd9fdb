"""Decide which of a C++ compiler's errors are surely the user's, and put them on their lines."""

import os
import re
from dataclasses import dataclass

from oxide_analyzers.diagnostics import Diagnostic, Severity
from oxide_analyzers.syntax import cpp_tree
from oxide_lsp.compile.cuda_cpp import compilers
from oxide_lsp.compile.cuda_cpp.compilers import CudaRejectedError
from oxide_lsp.workspace.questions import CudaQuestion

CODE = "cuda"

_ERROR = re.compile(r"^(.*)\((\d+)\): error(?: #[\w-]+)?: (.*)", re.MULTILINE)
_MISSING_HEADER = "cannot open source file"
# What NVRTC may say only for want of the host's code and headers.
_LIMIT_OF_NVRTC = re.compile(
    r'"(?:[A-Z_\d]+|\w+_t|cu\w+|__\w+|half\w*|std)"|\bhost\b|namespace|must be a class|<<<|cuda(?:Launch|Get)'
)


@dataclass(frozen=True, slots=True)
class _PrintedError:
    path: str
    line: int
    """From 0."""
    message: str


def diagnostics(printed: str, question: CudaQuestion, compiler: str) -> list[Diagnostic]:
    """There are none if a flag may be missing. One error that may be NVRTC's own puts the rest in doubt too."""
    if not question.build.is_exact:
        return []
    errors = [
        _PrintedError(os.path.normpath(path), int(line) - 1, text) for path, line, text in _ERROR.findall(printed)
    ]
    if compiler == compilers.NVRTC and _may_be_due_to_nvrtc(errors, question):
        return []
    sources = question.sources
    placed = []
    for error in errors:
        source = sources.get(error.path)
        if source is not None and 0 <= error.line < len(source.line_starts):
            placed.append(Diagnostic(source.code_on(error.line), Severity.ERROR, CODE, error.message, origin=compiler))
    return list(dict.fromkeys(placed))


def with_cure(error: CudaRejectedError, question: CudaQuestion, compiler: str) -> CudaRejectedError:
    """For a failure that need not be the fault of the text."""
    cures = []
    if not question.build.is_exact:
        cures.append("if it needs more flags, set `cuda.flags`")
    if compiler == compilers.NVRTC and (_LIMIT_OF_NVRTC.search(str(error)) or _MISSING_HEADER in str(error)):
        cures.append("if it needs host code or the C++ library, install nvcc")
    return CudaRejectedError("; ".join([str(error), *cures]), error.printed)


def _may_be_due_to_nvrtc(errors: list[_PrintedError], question: CudaQuestion) -> bool:
    if any(error.path != question.source.path or _LIMIT_OF_NVRTC.search(error.message) for error in errors):
        return True
    quoted = {name for error in errors for name in re.findall(r'"(\w+)"', error.message)}
    return any(quoted & cpp_tree.host_function_names(source.data) for source in question.sources.values())
