"""Place a build's errors in the user's files."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from oxide_analyzers.diagnostics import Diagnostic, Related, Severity
from oxide_analyzers.model.program import Crate
from oxide_analyzers.syntax import nodes
from oxide_analyzers.text import Source, Span
from oxide_lsp.compile import messages
from oxide_lsp.compile.macro_names import written_name
from oxide_lsp.compile.messages import Finder, Label
from oxide_lsp.compile.result import Request

ORIGIN = "cargo-oxide"
CODEGEN = "codegen"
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
    """The first error. Cargo starts one with `error`, and cargo-oxide with `Error`."""
    return next((line.strip()[:300] for line in printed.splitlines() if line.startswith(("error", "Error"))), "")


def diagnostics(request: Request, printed: Iterable[Mapping[str, Any]]) -> list[Diagnostic]:
    """The errors among Cargo's JSON messages."""
    find = finder(request)
    placed = []
    for message in printed:
        if message["reason"] != "compiler-message":
            continue
        error = messages.error(message["message"], find)
        if error is None:
            continue
        if error.place is not None:
            span = _span(request, error.place)
            related = tuple(Related(_span(request, label), label.text) for label in error.others)
            placed.append(Diagnostic(span, Severity.ERROR, error.code or "rustc", error.text, related, ORIGIN))
        elif "[rustc_codegen_cuda]" in error.message:
            root = find(message["target"]["src_path"])
            place = next(_places(request, error.message, root, find), None)
            placed += _of_code_generator(place, _DUMP.split(error.message)[0])
    return list(dict.fromkeys(placed))


def crash(request: Request, printed: str) -> list[Diagnostic]:
    """Older back ends refuse some code by panicking."""
    panic = _PANIC.search(printed)
    if panic is None:
        return []
    place = next(_places(request, panic[1], None, finder(request)), None)
    return _of_code_generator(place, panic[1])


def _of_code_generator(place: Span | None, message: str) -> list[Diagnostic]:
    if place is None:
        return []
    text = textwrap.shorten(_BANNER.sub(" ", message), _MAX_MESSAGE, placeholder=" ...")
    return [Diagnostic(place, Severity.ERROR, CODEGEN, text, origin=ORIGIN)]


def _offset(source: Source, line: int, column: int) -> int:
    return min(source.line_starts[line] + column, len(source.data))


def _span(request: Request, label: Label) -> Span:
    source = request.analysis.program.sources[label.path]
    return Span(label.path, _offset(source, *label.start), _offset(source, *label.end))


def _places(request: Request, text: str, root: Source | None, find: Finder) -> Iterator[Span]:
    """The code generator's errors have no span. These are the places that their text points to, the best first."""
    for file_name, line, _ in _POSITION.findall(text):
        source = find(file_name)
        if source and 0 < int(line) <= len(source.line_starts):
            yield source.code_on(int(line) - 1)
    analysis = request.analysis
    failed_crates = [crate for crate in analysis.program.crates if root and crate.spec.root == root.path]
    if function := _FUNCTION.search(text):
        yield from _device_functions(request, function[1], [*failed_crates, *analysis.program.crates])
    yield from (kernel.name_span for kernel in analysis.kernels if kernel.crate in failed_crates)
    yield from (kernel.name_span for kernel in analysis.kernels)


def _device_functions(request: Request, path: str, crates: list[Crate]) -> Iterator[Span]:
    """The names of the functions that kernels reach and that a path, as the back end prints it, may mean."""
    without_generics_and_closures = re.sub(r"(?:::)?<.*>$|(?:::\{closure#\d+\})+", "", path)
    name = written_name(without_generics_and_closures)
    on_device = {key for trace in request.analysis.traces.values() for key in trace.bodies}
    for crate in crates:
        for item in crate.functions:
            if item.name == name and item.key in on_device:
                yield item.span(nodes.field(item.node, "name"))
