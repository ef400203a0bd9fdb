"""A kernel's verdicts, in words and as JSON."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from oxide_analyzers.flow.trace import Launch
from oxide_analyzers.prover.task import Setting, Status, Verdict
from oxide_analyzers.rules import PROOFS, wording
from oxide_lsp.compile.result import Entry, Line
from oxide_lsp.render.run_findings import describe_finding

if TYPE_CHECKING:
    from oxide_lsp.engine.snapshot import Snapshot

CONDITION = "with other sizes it can fail:"
CODES = {rule.check(): name for name, rule in PROOFS.items()}
_FAULTS = {"races": "a race", "bounds": "out of bounds", "barriers": "a missed barrier"}
_ORDER = (Status.VIOLATED, Status.UNKNOWN, Status.PROVED)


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


def geometry(setting: Setting) -> str:
    grid = wording.shape(setting.grid).replace("?", "any")
    return f"its block is {wording.shape(setting.block).replace('?', 'any')}, and its grid is {grid}"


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
    return f"{describe_finding(found.report, found.grid, found.block)} ({launch})"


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


def assuming(verdicts: dict[str, Verdict], said: Sequence[str]) -> dict[str, Verdict]:
    return {
        name: replace(one, assumptions=(*said, *one.assumptions)) if one.status is Status.PROVED else one
        for name, one in verdicts.items()
    }
