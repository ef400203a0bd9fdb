"""Find a file's kernels in its PTX, and have the compiler show the text of those that macros make."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from oxide_analyzers.ptx import listing
from oxide_analyzers.syntax import cpp, cpp_sketch
from oxide_analyzers.text import Source
from oxide_lsp.compile.cuda_cpp import symbols
from oxide_lsp.compile.cuda_cpp.staging import CudaJob
from oxide_lsp.compile.result import Line
from oxide_lsp.workspace.questions import CompiledEntry

_ENTRY = re.compile(r"^(?:\.\w+\s+)?\.entry\s+([\w$]+)\s*(\([^)]*\))?([^{;]*)\{", re.MULTILINE)
_FIRST_LINE = re.compile(r"\.loc\s+(\d+)\s+(\d+)|\n\}")
_MAX_THREADS = re.compile(r"\.maxntid\s+([\d, ]+)")

# NVRTC cannot print preprocessed text, but both compilers turn it into a string. A header may be included twice, so
# each string's name has a count. NVRTC has no such counter, and then fails.
_TEXT_MACROS = b"""
#define OXIDE_LSP_QUOTE(...) #__VA_ARGS__
#define OXIDE_LSP_EXPANDED(...) OXIDE_LSP_QUOTE(__VA_ARGS__)
#define OXIDE_LSP_PASTE(name, count) name##count
#define OXIDE_LSP_NUMBERED(name, count) OXIDE_LSP_PASTE(name, count)
"""
_TEXT_VARIABLE = b" __device__ __attribute__((used)) char OXIDE_LSP_NUMBERED(oxide_lsp_text_%d_, __COUNTER__)[] = "
_TEXT_IN_PTX = re.compile(r"oxide_lsp_text_(\d+)_[\w$]+\[\d+\]\s*=\s*\{([^}]*)\}")
_EXPANDED_KEYWORD = re.compile(rb"__attribute__\s*\(\(\s*global\s*\)\)|__declspec\(__global__\)")


def entries_in(ptx: str, sources: Mapping[str, Source]) -> list[CompiledEntry]:
    """The first `.loc` of an entry is the line of its name, or of the macro call that makes it."""
    paths = listing.files(ptx)
    entries = []
    for head in _ENTRY.finditer(ptx):
        symbol, parameters, directives = head.groups("")
        first = _FIRST_LINE.search(ptx, head.end())
        line = _own_line(paths.get(int(first[1]), ""), int(first[2]) - 1, sources) if first and first[1] else None
        bounds = _MAX_THREADS.search(directives)
        max_threads = math.prod(map(int, bounds[1].split(","))) if bounds else None
        full_name = symbols.full_name(symbol)
        name = symbols.function_name(full_name)
        entries.append(CompiledEntry(symbol, name, full_name, line, parameters.count(".param"), max_threads))
    return entries


def _own_line(path: str, line: int, sources: Mapping[str, Source]) -> Line | None:
    return (path, line) if path in sources and 0 <= line < len(sources[path].line_starts) else None


def macro_lines(entries: Sequence[CompiledEntry], sources: Mapping[str, Source]) -> list[Line]:
    """The lines that make kernels whose name or parameters the text does not show."""
    lines = set()
    for entry in entries:
        if entry.line is not None and not _is_written_out(entry, sources[entry.line[0]], entry.line[1]):
            lines.add(entry.line)
    return sorted(lines)


def _is_written_out(entry: CompiledEntry, source: Source, line: int) -> bool:
    for text in cpp.definitions_of(source, entry.name):
        if source.line_of(text.name_start) == line:
            written = cpp_sketch.parameters(text)
            has_pack = b"..." in source.data[text.parameters_start : text.end].partition(b"{")[0]
            return has_pack or (written is not None and len(written) == entry.parameter_count)
    return False


def job_for_expansions(job: CudaJob, lines: Sequence[Line]) -> CudaJob:
    """The same file with a string after the declaration on each of these lines, which holds what it expands to."""
    source, *headers = (_with_strings(source, lines) for source in (job.source, *job.headers))
    return replace(job, source=Source(source.path, _TEXT_MACROS + source.data), headers=tuple(headers))


def _with_strings(source: Source, lines: Sequence[Line]) -> Source:
    data = source.data
    for index, (path, line) in reversed(list(enumerate(lines))):
        if path != source.path:
            continue
        declaration = cpp.declaration_on(source, line)
        if (text := cpp.one_line(source, declaration)) is not None:
            variable = _TEXT_VARIABLE % index + b"OXIDE_LSP_EXPANDED(" + text + b"); "
            data = data[: declaration.end] + b";" + variable + data[declaration.end :]
    return Source(source.path, data)


def with_expansions(entries: Sequence[CompiledEntry], lines: Sequence[Line], ptx: str) -> list[CompiledEntry]:
    """`ptx` is that of `job_for_expansions`, or empty if that has failed."""
    texts = dict.fromkeys(lines, b"")
    for index, values in _TEXT_IN_PTX.findall(ptx):
        text = bytes(int(value) % 256 for value in values.split(",")).rstrip(b"\0")
        texts[lines[int(index)]] += _EXPANDED_KEYWORD.sub(b"__global__", text) + b";\n"
    expansions = {line: Source("", text.decode(errors="replace").encode()) for line, text in texts.items()}
    return [replace(entry, expansion=expansions.get(entry.line)) if entry.line else entry for entry in entries]
