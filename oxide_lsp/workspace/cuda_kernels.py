"""The kernels of a CUDA C++ file: those that its text shows, and those that a compiler has found in it.

The compiler's answer may be for an earlier text. Its kernels are then looked for where the edit has moved them, so
that they stay in view until the next answer comes.
"""

import difflib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from oxide_analyzers.syntax import cpp, cpp_sketch
from oxide_analyzers.syntax.cpp import KernelText
from oxide_analyzers.syntax.cpp_sketch import CppKernel
from oxide_analyzers.text import Source, Span
from oxide_lsp.workspace.questions import CompiledEntry, CudaAnswer, CudaQuestion

_MAX_COMPARED_LINES = 50


@dataclass(frozen=True, slots=True)
class KernelOutline:
    """How a kernel belongs to the file that is compiled for it."""

    place: Span
    """In that file: its name, the macro that makes it, a use of it, or the `#include` that brings it in."""
    entries: Mapping[str, str]
    """The full C++ name of each of its entries, by their symbols. Empty until a compiler has answered."""
    is_wanted: bool = False
    """That file is compiled now. It may have been closed since the compiler answered."""


def kernels_of(question: CudaQuestion, answer: CudaAnswer | None) -> list[tuple[CppKernel, KernelOutline]]:
    """Those that are written in the file itself come first."""
    kernels = {}
    for text in cpp.written_kernels(question.source):
        kernels[text.name_span, text.name] = (cpp_sketch.as_written(text), KernelOutline(text.name_span, {}))
    if answer is None:
        return list(kernels.values())
    for entries in _by_definition(answer.entries):
        kernel = _located(entries, question, answer.question)
        if kernel is None:
            continue
        if entries[0].expansion is not None:
            _drop_placeholder(kernels, kernel, question.source)
        names = {entry.symbol: entry.full_name for entry in entries}
        earlier = kernels.get((kernel.name_span, kernel.name))
        names = {**earlier[1].entries, **names} if earlier else names
        kernels[kernel.name_span, kernel.name] = (kernel, KernelOutline(_place(kernel, question), names))
    return list(kernels.values())


def may_hide_kernels(question: CudaQuestion) -> bool:
    """Whether a compiler may find kernels that are not written in the file itself."""
    if not cpp.written_kernels(question.source) or cpp.makes_kernels_by_macro(question.source):
        return True
    is_library_used = any(line.is_quoted or "/" in line.name for line in question.headers.unresolved)
    return is_library_used or any(b"__global__" in header.data for header in question.headers.sources)


def _by_definition(entries: Sequence[CompiledEntry]) -> Iterator[list[CompiledEntry]]:
    """The instances of a template are one kernel, and so are the namesakes that one line makes."""
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.line or ("", 0), entry.name].append(entry)
    return (groups[definition] for definition in sorted(groups))


def _drop_placeholder(
    kernels: dict[tuple[Span, str], tuple[CppKernel, KernelOutline]], made: CppKernel, source: Source
) -> None:
    """In `__global__ void NAME(...)`, the text shows a kernel whose name is really a macro."""
    if made.name_span.path != source.path:
        return
    line = source.line_of(made.name_span.start)
    for (span, name), (_, outline) in list(kernels.items()):
        if not outline.entries and name != made.name and source.line_of(span.start) == line:
            del kernels[span, name]


def _located(entries: Sequence[CompiledEntry], now: CudaQuestion, asked: CudaQuestion) -> CppKernel | None:
    """The kernel of some entries in the present text. None if an edit has removed it."""
    entry = entries[0]
    is_current = now == asked
    bounds = {each.max_threads for each in entries}
    max_threads = bounds.pop() if is_current and len(bounds) == 1 else None
    is_template = len(entries) > 1 or "<" in entry.full_name
    if entry.line is None:
        return CppKernel(entry.name, _library_place(entry, now), None, is_template, max_threads)
    path, earlier_line = entry.line
    source = now.sources.get(path)
    if source is None:
        return None
    line = _moved_line(asked.sources[path], source, earlier_line)
    if entry.expansion is None and (text := _nearest_definition(source, entry.name, line, earlier_line)):
        kernel = cpp_sketch.as_written(text)
        if is_current:
            kernel = replace(kernel, is_template=is_template, max_threads=max_threads)
            kernel = replace(kernel, text=_if_complete(text, entry))
        return kernel
    if line is None:
        return None
    if entry.expansion is None and not is_current and cpp.definitions_of(asked.sources[path], entry.name):
        return _renamed(source, line)
    made = cpp.definitions_of(entry.expansion, entry.name) if entry.expansion and is_current else []
    text = _if_complete(made[0], entry) if len(made) == 1 else None
    return CppKernel(entry.name, _macro_place(source, line, entry.name), text, is_template, max_threads)


def _if_complete(text: KernelText, entry: CompiledEntry) -> KernelText | None:
    """The text, if it shows the parameters that the compiler has seen."""
    written = cpp_sketch.parameters(text)
    return text if written is not None and len(written) == entry.parameter_count else None


def _nearest_definition(source: Source, name: str, line: int | None, earlier_line: int) -> KernelText | None:
    """Of namesakes, only one on the line will do. A kernel with a name of its own may have moved anywhere."""
    definitions = cpp.definitions_of(source, name)
    if len(definitions) == 1:
        return definitions[0]
    wanted = earlier_line if line is None else line
    return next((text for text in definitions if source.line_of(text.name_start) == wanted), None)


def _renamed(source: Source, line: int) -> CppKernel | None:
    on_line = (text for text in cpp.written_kernels(source) if source.line_of(text.name_start) == line)
    return next(map(cpp_sketch.as_written, on_line), None)


def _macro_place(source: Source, line: int, name: str) -> Span:
    """The kernel's name, if the macro is given that. Else the line."""
    mention = cpp.first_mention(source, name, within=cpp.declaration_on(source, line))
    return mention or source.code_on(line)


def _library_place(entry: CompiledEntry, question: CudaQuestion) -> Span:
    """Where the file names the library's namespace, as in `cub::`, or else its first line."""
    namespace = entry.full_name.partition("::")[0]
    return cpp.first_mention(question.source, namespace) or question.source.code_on(0)


def _place(kernel: CppKernel, question: CudaQuestion) -> Span:
    path = kernel.name_span.path
    if path == question.source.path:
        return kernel.name_span
    return cpp.first_mention(question.source, kernel.name) or question.headers.entrances[path]


def _moved_line(before: Source, after: Source, line: int) -> int | None:
    """Where a line is after some edits. None if they have deleted it."""
    if before == after:
        return line
    for change, start, end, new_start, new_end in _changes(before, after):
        if start <= line < end and change == "equal":
            return new_start + line - start
        if start <= line < end and change == "replace":
            if end - start == new_end - new_start:
                return new_start + line - start
            return _most_similar(before.line(line), after, range(new_start, new_end)[:_MAX_COMPARED_LINES])
    return None


def _most_similar(text: str, source: Source, lines: range) -> int:
    return max(lines, key=lambda line: difflib.SequenceMatcher(None, text, source.line(line)).quick_ratio())


@lru_cache(maxsize=8)
def _changes(before: Source, after: Source) -> Sequence[tuple[str, int, int, int, int]]:
    return difflib.SequenceMatcher(None, before.data.splitlines(), after.data.splitlines()).get_opcodes()
