"""The prover's violations as diagnostics, among those of the source rules."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from oxide_analyzers.diagnostics import Diagnostic, Related, Severity, Witness
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.prover.task import Counterexample, Status
from oxide_analyzers.text import Span
from oxide_lsp.compile.result import Entry, Kind, Line
from oxide_lsp.engine.proofs import CODES, Proof, described, is_conditional
from oxide_lsp.launch import arrays
from oxide_lsp.workspace import cache

if TYPE_CHECKING:
    from oxide_lsp.engine.snapshot import Snapshot

# The source rules that report the same faults, and the warnings of theirs that a proof can answer.
_RELATIVES = {
    "races": ("disjoint-", "stride-", "launch-"),
    "bounds": ("disjoint-unbounded", "stride-", "launch-"),
    "barriers": ("sync-",),
}
_ANSWERED = {"races": ("disjoint-shared-index", "disjoint-neighbour-read"), "barriers": ("sync-divergent-barrier",)}


def _arguments(entry: Entry, found: Counterexample) -> Iterator[tuple[str, str]]:
    """The very buffers of the replay are kept in the cache."""
    for part in (part for parameter in entry.signature.parameters for part in parameter.parts or ()):
        kind = arrays.dtype(part.element)
        if part.name in found.buffers:
            file = (
                cache.entry("runs", hashlib.sha256(found.buffers[part.name] + repr(kind).encode()).hexdigest()[:16])
                / "case.npy"
            )
            np.save(file, arrays.packed(np.frombuffer(found.buffers[part.name], kind)))
            yield part.name, f"@{file}"
        elif part.kind is Kind.SCALAR and part.name in found.numbers:
            bits = np.array(found.numbers[part.name] % 256**kind.itemsize, f"u{kind.itemsize}")
            yield part.name, str(bits.view(kind).item()).lower()
    yield from ((name, str(value)) for name, value in found.numbers.items() if name.endswith(".row_width()"))


def findings(snapshot: "Snapshot", kernel: Kernel, proof: Proof) -> Iterator[Diagnostic]:
    """A race is shown on both of its lines."""
    sources = snapshot.project.program.sources
    label = proof.entry.signature.entry if kernel.is_generic else snapshot.label(kernel)
    for name, verdict in proof.verdicts.items():
        if found := verdict.counterexample:
            spans = list(dict.fromkeys(sources[path].code_on(line) for path, line in proof.lines(verdict))) or [
                kernel.name_span
            ]
            doubt = (
                "the data rules that out" if found.data else None if proof.is_launched else "it is launched otherwise"
            )
            severity = Severity.ERROR if found.report.is_error and not doubt else Severity.WARNING
            message = described(verdict) + f"; it is right only if {doubt}" * bool(doubt)
            witness = Witness(
                label,
                found.grid,
                found.block,
                found.report.threads,
                tuple(_arguments(proof.entry, found)),
                found.shared_bytes,
            )
            for span in spans:
                related = tuple(Related(other, "the other access") for other in spans if other != span)
                yield Diagnostic(span, severity, CODES[name], message, related, "prover", witness=witness)


def merged(snapshot: "Snapshot", source: Sequence[Diagnostic]) -> list[Diagnostic]:
    """One diagnostic for each fault, and no warning that a proof under the known launches has answered."""
    line_of, kept = snapshot.project.program.line, list(source)

    def lines(one: Diagnostic) -> set[Line]:
        spans: tuple[Span, ...] = (one.span, *(other.span for other in one.related))
        return {line_of(span) for span in spans}

    for kernel in (kernel for kernel in snapshot.analysis.kernels if kernel.key in snapshot.proofs):
        proofs, found = snapshot.proofs[kernel.key]
        for name, code in CODES.items():
            own = [one for one in found if one.code == code and not snapshot.analysis.allowed.covers(one)]
            same = [
                one
                for one in kept
                if one.code.startswith(_RELATIVES[name])
                and one.origin != "prover"
                and any(lines(one) & lines(other) for other in own)
            ]
            same = [one for one in same if one.severity in (Severity.ERROR, Severity.WARNING)]
            if own and (
                not same
                or (own[0].severity is Severity.ERROR and all(one.severity is not Severity.ERROR for one in same))
            ):
                kept = [one for one in kept if one not in same] + own
            verdicts = [(proof, proof.verdicts[name]) for proof in proofs]
            if verdicts and all(
                p.is_launched and v.status is Status.PROVED and not is_conditional(v) for p, v in verdicts
            ):
                covered = set.intersection(
                    *({line for at in v.covered for line in p.entry.origins[at]} for p, v in verdicts)
                )
                is_own = (
                    one for one in kept if kernel.item.span(kernel.item.node).holds(one.span.path, one.span.start)
                )
                answered = [
                    one
                    for one in is_own
                    if one.code in _ANSWERED.get(name, ())
                    and one.severity is Severity.WARNING
                    and line_of(one.span) in covered
                ]
                kept = [one for one in kept if one not in answered]
    return kept
