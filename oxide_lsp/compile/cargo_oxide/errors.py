"""Place a build's errors in the user's files."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from oxide_analyzers.diagnostics import Diagnostic, Related, Severity
from oxide_analyzers.syntax import nodes
from oxide_analyzers.text import Source, Span
from oxide_lsp.compile import messages
from oxide_lsp.compile.messages import Finder, Label
from oxide_lsp.compile.result import Request

ORIGIN, CODEGEN = "cargo-oxide", "codegen"
_BANNER = re.compile(
    r"\[rustc_codegen_cuda\] |(?:Device codegen|PTX generation) failed: |Compilation error: invalid input program\."
    r"|[\u2500-\u257f]"
)
# `file:3:9` in a debug-printed span, or `"file": line: 3, column: 9`.
_POSITION = re.compile(r'([^\s"\[(][^"\n\[(]*?\.rs)"?:\s*(?:line: )?(\d+)(?::|, column: )(\d+)')
_FUNCTION = re.compile(r"(?:Translation failed: |failed for '|Function ')(.*?)(?:: |')")
_DUMP = re.compile(r"Failed operation|Error backtrace|\n\s*\n")
_PANIC = re.compile(
    r"thread 'rustc'[^\n]* panicked at [^\n]*\n(.*?)(?:stack backtrace:|\nnote: |\nerror: |\Z)", re.DOTALL
)
_MAX_MESSAGE = 400


def finder(request: Request) -> Finder:
    """rustc names files from the workspace's root, and may have resolved links."""
    package = request.project.package
    assert package is not None
    real = {Path(path).resolve(): source for path, source in request.analysis.program.sources.items()}
    return cache(lambda name: real.get((package.workspace / name).resolve()))


def first_line(printed: str) -> str:
    return next((line.strip()[:300] for line in printed.splitlines() if line.startswith("error")), "")


def diagnostics(request: Request, printed: Iterable[Mapping[str, Any]]) -> list[Diagnostic]:
    find, found = finder(request), []
    for line in (line for line in printed if line["reason"] == "compiler-message"):
        error = messages.error(line["message"], find)
        if error is not None and error.place is not None:
            related = tuple(Related(_span(request, label), label.text) for label in error.others)
            found.append(
                Diagnostic(
                    _span(request, error.place), Severity.ERROR, error.code or "rustc", error.text, related, ORIGIN
                )
            )
        elif error is not None and "[rustc_codegen_cuda]" in error.message:
            where = next(_places(request, error.message, find(line["target"]["src_path"]), find), None)
            found += _of_code_generator(where, _DUMP.split(error.message)[0])
    return list(dict.fromkeys(found))


def crash(request: Request, printed: str) -> list[Diagnostic]:
    """Older back ends refuse some code by panicking."""
    panic = _PANIC.search(printed)
    said = panic[1] if panic else ""
    return _of_code_generator(next(_places(request, said, None, finder(request)), None), said) if panic else []


def _of_code_generator(where: Span | None, said: str) -> list[Diagnostic]:
    text = textwrap.shorten(_BANNER.sub(" ", said), _MAX_MESSAGE, placeholder=" ...")
    return [Diagnostic(where, Severity.ERROR, CODEGEN, text, origin=ORIGIN)] if where else []


def _offset(source: Source, line: int, column: int) -> int:
    return min(source.line_starts[line] + column, len(source.data))


def _span(request: Request, label: Label) -> Span:
    source = request.analysis.program.sources[label.path]
    return Span(label.path, _offset(source, *label.start), _offset(source, *label.end))


def _places(request: Request, text: str, root: Source | None, find: Finder) -> Iterator[Span]:
    """The code generator's errors have no span. These are the places that their text points to, the best first."""
    for name, line, _ in _POSITION.findall(text):
        if (source := find(name)) and 0 < int(line) <= len(source.line_starts):
            yield source.code_on(int(line) - 1)
    analysis = request.analysis
    crates = [crate for crate in analysis.program.crates if root and crate.spec.root == root.path]
    named = _FUNCTION.search(text)
    last = re.sub(r"(?:::)?<.*>$|(?:::\{closure#\d+\})+", "", named[1]).rpartition("::")[2] if named else ""
    # The macros put a prefix that ends in a hash before a function's name.
    last = re.sub(r"^cuda_oxide_\w*?_[0-9a-f]{8}_", "", last)
    device = {key for trace in analysis.traces.values() for key in trace.bodies}
    for item in (item for crate in (*crates, *analysis.program.crates) for item in crate.functions()):
        if item.name == last and item.key in device:
            yield item.span(nodes.field(item.node, "name"))
    yield from (kernel.name_span for kernel in analysis.kernels if kernel.crate in crates)
    yield from (kernel.name_span for kernel in analysis.kernels)
