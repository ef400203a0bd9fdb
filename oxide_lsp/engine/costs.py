"""Run the rules that read compiled code."""

import logging
from functools import lru_cache

from oxide_analyzers.analysis import Analysis
from oxide_analyzers.diagnostics import Diagnostic, Severity
from oxide_analyzers.model.dialect import SourceDetail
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
    by_kernel = {}
    for kernel in analysis.kernels:
        entries = [entry for entry in compilation.entries.get(kernel.key, ()) if entry.has_lines]
        if not entries or kernel.source_detail is not SourceDetail.WHOLE_BODY:  # the advice is about Rust
            continue
        types = _parameter_types(preview.entries.get(kernel.key))
        remarks: dict[tuple[Line, str], Remark] = {}
        for entry in entries:
            remarks |= {(remark.lines[0], remark.code): remark for remark in _remarks(project, entry, types)}
        diagnostics = (remark.diagnostic(project) for remark in remarks.values())
        by_kernel[kernel.key] = [diagnostic for diagnostic in diagnostics if not analysis.allowed.covers(diagnostic)]
    return by_kernel


def _parameter_types(previews: list[Entry] | None) -> tuple[str | None, ...]:
    """None stands for a type that is not known."""
    if previews is None:
        return (None,)
    parameters = (parameter for entry in previews for parameter in entry.signature.parameters)
    return tuple(parameter.element for parameter in parameters if parameter.kind is not Kind.EMPTY)


def _remarks(project: Project, entry: Entry, types: tuple[str | None, ...]) -> list[Remark]:
    sources = project.program.sources
    own_lines = {chain[0] for chain in set(entry.origins) if chain}
    texts = frozenset((line, sources[line[0]].line(line[1])) for line in own_lines if line[0] in sources)
    stack_bytes = entry.resources.stack_bytes if entry.resources else 0
    return _remarks_on(entry.ptx, entry.origins, texts, types, stack_bytes)


@lru_cache(maxsize=512)  # an edit leaves most kernels as they were
def _remarks_on(
    ptx: str,
    origins: tuple[tuple[Line, ...], ...],
    texts: frozenset[tuple[Line, str]],
    types: tuple[str | None, ...],
    stack_bytes: int,
) -> list[Remark]:
    try:
        module = _parsed(ptx)
    except parser.PtxError as error:  # inline PTX can be anything
        log.info("some PTX does not parse: %s", error)
        return []
    compiled = CompiledKernel(module, origins, dict(texts).__getitem__, types, stack_bytes)
    remarks = []
    for rule in COSTS.values():
        for instruction, message in rule.check(compiled):
            remarks.append(Remark(Severity.HINT, rule.name, message, origins[instruction.line]))
    return remarks
