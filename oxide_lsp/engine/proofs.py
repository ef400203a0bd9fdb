"""A kernel's verdicts, in words and as diagnostics."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from oxide_analyzers.diagnostics import Diagnostic, Related, Severity, Witness
from oxide_analyzers.flow.trace import Launch
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.prover.task import Counterexample, Setting, Status, Verdict
from oxide_analyzers.rules import PROOFS, wording
from oxide_analyzers.text import Span
from oxide_lsp.compile.result import Entry, Kind, Line
from oxide_lsp.run import values
from oxide_lsp.workspace import cache

if TYPE_CHECKING:
    from oxide_lsp.engine.snapshot import Snapshot

CONDITION = "with other sizes it can fail:"
CODES = {rule.check(): name for name, rule in PROOFS.items()}
_FAULTS = {"races": "a race", "bounds": "out of bounds", "barriers": "a missed barrier"}
_ORDER = (Status.VIOLATED, Status.UNKNOWN, Status.PROVED)
# The source rules that report the same faults, and the warnings of theirs that a proof can answer.
_RELATIVES = {
    "races": ("disjoint-", "stride-", "launch-"),
    "bounds": ("disjoint-unbounded", "stride-", "launch-"),
    "barriers": ("sync-",),
}
_ANSWERED = {"races": ("disjoint-shared-index", "disjoint-neighbour-read"), "barriers": ("sync-divergent-barrier",)}


@dataclass(frozen=True, slots=True)
class Proof:
    entry: Entry
    verdicts: dict[str, Verdict]
    is_launched: bool
    """Whether the blocks that it was judged for are known to be the kernel's."""

    @property
    def status(self) -> Status:
        return min((one.status for one in self.verdicts.values()), key=_ORDER.index)

    def lines(self, verdict: Verdict) -> list[Line]:
        numbers = verdict.counterexample.report.lines if verdict.counterexample else verdict.lines
        return [origin[0] for number in numbers if (origin := self.entry.origins[number])]


def of(entry: Entry, verdicts: dict[str, Verdict], is_launched: bool) -> Proof:
    """A proof about races counts the barriers that each thread has passed, so it stands only if they all agree."""
    if verdicts["races"].status is Status.PROVED and verdicts["barriers"].status is not Status.PROVED:
        verdicts = verdicts | {"races": Verdict(Status.UNKNOWN, "it has none only if all threads reach its barriers")}
    return Proof(entry, verdicts, is_launched)


def worst(verdicts: Sequence[Verdict]) -> Verdict:
    """Of one property under several launches."""
    found = min(verdicts, key=lambda one: _ORDER.index(one.status))
    assumptions, remarks = (
        tuple(dict.fromkeys(t for one in verdicts for t in getattr(one, kind))) for kind in ("assumptions", "remarks")
    )
    return replace(found, assumptions=assumptions, remarks=remarks) if found.status is Status.PROVED else found


def geometry(setting: Setting) -> list[str]:
    grid = wording.shape(setting.grid).replace("?", "any")
    return [f"its block is {wording.shape(setting.block).replace('?', 'any')}, and its grid is {grid}"]


def place(snapshot: "Snapshot", launch: Launch) -> str:
    program = snapshot.project.program
    return wording.place(*program.line(program.span(launch.site)))


def is_constant(condition: str) -> bool:
    return re.fullmatch(r"\S+ == -?\d+", condition) is not None


def described(verdict: Verdict) -> str:
    if (found := verdict.counterexample) is None:
        return verdict.reason or ""
    given = [f"`{name}` = {value}" for name, value in list((found.sizes | found.data).items())[:8]]
    launch = ", ".join([f"grid {wording.shape(found.grid)}", f"block {wording.shape(found.block)}", *given])
    return f"{found.report.message} ({launch})"


def is_conditional(verdict: Verdict) -> bool:
    return any(one.startswith(CONDITION) for one in verdict.assumptions)


def title(proofs: Sequence[Proof]) -> str:
    pairs = [pair for proof in proofs for pair in proof.verdicts.items()]
    faults, doubts = ([*dict.fromkeys(name for name, one in pairs if one.status is status)] for status in _ORDER[:2])
    if faults:
        return f"✗ violated: {', '.join(_FAULTS[name] for name in faults)}"
    if doubts:
        return f"? unknown: {', '.join(doubts)}"
    return "✓ proved for some sizes" if any(is_conditional(one) for _, one in pairs) else "✓ proved"


def summary(proof: Proof) -> list[str]:
    """A line for each property, and then what the proofs assume."""
    lines = []
    for name, verdict in proof.verdicts.items():
        places = " and ".join(dict.fromkeys(wording.place(*line) for line in proof.lines(verdict)))
        detail = "; ".join(filter(None, (described(verdict), *verdict.remarks)))
        lines.append(f"{name}: {verdict.status}" + f", at {places}" * bool(places) + f": {detail}" * bool(detail))
    assumed = dict.fromkeys(text for one in proof.verdicts.values() for text in one.assumptions)
    return lines + [text if text.startswith(CONDITION) else f"assuming {text}" for text in assumed]


def as_json(proof: Proof) -> dict[str, Any]:
    def one(verdict: Verdict) -> dict[str, Any]:
        found = verdict.counterexample
        threads = [{"block": t.block, "thread": t.thread} for t in found.report.threads] if found else []
        return {
            "verdict": verdict.status,
            "message": described(verdict) or None,
            "places": [{"file": path, "line": line + 1} for path, line in proof.lines(verdict)],
            "assumptions": verdict.assumptions,
            "remarks": verdict.remarks,
            "witness": found
            and {"grid": found.grid, "block": found.block, "args": found.sizes, "data": found.data, "threads": threads},
        }

    verdicts = {name: one(verdict) for name, verdict in proof.verdicts.items()}
    return {"name": proof.entry.signature.entry, "verdict": proof.status, "compiler": proof.entry.compiler, **verdicts}


def _arguments(entry: Entry, found: Counterexample) -> Iterator[tuple[str, str]]:
    """The very buffers of the replay are kept in the cache."""
    for part in (part for parameter in entry.signature.parameters for part in parameter.parts or ()):
        kind = values.dtype(part.element)
        if part.name in found.buffers:
            file = (
                cache.entry("runs", hashlib.sha256(found.buffers[part.name] + repr(kind).encode()).hexdigest()[:16])
                / "case.npy"
            )
            np.save(file, values.packed(np.frombuffer(found.buffers[part.name], kind)))
            yield part.name, f"@{file}"
        elif part.kind is Kind.SCALAR and part.name in found.numbers:
            bits = np.array(found.numbers[part.name] % 256**kind.itemsize, f"u{kind.itemsize}")
            yield part.name, str(bits.view(kind).item()).lower()
    yield from ((name, str(value)) for name, value in found.numbers.items() if name.endswith(".row_width()"))


def findings(snapshot: "Snapshot", kernel: Kernel, proof: Proof) -> Iterator[Diagnostic]:
    """A race is shown on both of its lines."""
    sources, label = (
        snapshot.project.program.sources,
        proof.entry.signature.entry if kernel.is_generic else snapshot.label(kernel),
    )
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


def assuming(verdicts: dict[str, Verdict], said: Sequence[str]) -> dict[str, Verdict]:
    return {
        name: replace(one, assumptions=(*said, *one.assumptions)) if one.status is Status.PROVED else one
        for name, one in verdicts.items()
    }
