"""Run the rules that read compiled code."""

import logging
from collections.abc import Iterator
from functools import lru_cache

from oxide_analyzers.analysis import Analysis
from oxide_analyzers.diagnostics import Diagnostic, Severity
from oxide_analyzers.model.dialect import Toolchain
from oxide_analyzers.ptx import parser
from oxide_analyzers.rules import COSTS
from oxide_analyzers.rules.compiled import CompiledKernel
from oxide_lsp.compile.result import Compilation, Entry, Kind, Line, Remark
from oxide_lsp.workspace.project import Project

log = logging.getLogger(__name__)

_parsed = lru_cache(maxsize=256)(parser.parse)


def hints(
    project: Project, analysis: Analysis, compilation: Compilation, preview: Compilation
) -> dict[str, list[Diagnostic]]:
    """Only the preview knows the types of a kernel's parameters."""
    found = {}
    rust = {kernel.key for kernel in analysis.kernels if kernel.toolchain is not Toolchain.CUDA_CPP}
    for key, entries in (pair for pair in compilation.entries.items() if pair[0] in rust):
        typed = [p for entry in preview.entries.get(key, ()) for p in entry.signature.parameters]
        types = tuple(p.element for p in typed if p.kind is not Kind.EMPTY) if key in preview.entries else (None,)
        if mapped := [entry for entry in entries if entry.has_lines]:
            remarks = {(one.lines[0], one.code): one for entry in mapped for one in _remarks(project, entry, types)}
            made = (remark.diagnostic(project) for remark in remarks.values())
            found[key] = [one for one in made if not analysis.allowed.covers(one)]
    return found


def _remarks(project: Project, entry: Entry, types: tuple[str | None, ...]) -> Iterator[Remark]:
    def text_of(line: Line) -> str:
        return project.program.sources[line[0]].line(line[1])

    try:
        compiled = CompiledKernel(
            _parsed(entry.ptx), entry.origins, text_of, types, entry.resources.stack_bytes if entry.resources else 0
        )
    except parser.PtxError:  # inline PTX can be anything
        log.info("the PTX of %s does not parse", entry.signature.entry)
        return
    for rule in COSTS.values():
        for instruction, message in rule.check(compiled):
            yield Remark(Severity.HINT, rule.name, message, entry.origins[instruction.line])
