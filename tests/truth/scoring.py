"""Compare what the product says of a program with the truth, and add up the results."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum

from tests.truth.labels import Caveat, Fault

PROPERTIES = {Fault.RACE: "races", Fault.BOUNDS: "bounds", Fault.BARRIER: "barriers"}


class Outcome(StrEnum):
    FALSE_PROOF = "FALSE PROOF"
    FALSE_ERROR = "FALSE ERROR"
    NOT_JUDGED = "NOT JUDGED"
    """It does not compile, or its truth is in dispute."""
    REPORTED = "reported"
    MISSED = "missed"
    PROVED = "proved"
    UNPROVED = "unproved"
    TOLERATED = "tolerated"
    """It has a caveat, and got no error."""
    WARNED = "warned"
    """It is clean, and got a warning."""
    STRAY_WITNESS = "stray witness"
    """The fault is real, but is shown with a launch that the host cannot make."""


WRONG = frozenset({Outcome.FALSE_PROOF, Outcome.FALSE_ERROR, Outcome.NOT_JUDGED})


@dataclass(frozen=True)
class Judgement:
    name: str
    truth: str
    outcomes: dict[Outcome, str]
    """Each with its evidence. There may be several: one rule may report a fault that the prover denies."""

    @property
    def is_wrong(self):
        return not WRONG.isdisjoint(self.outcomes)

    def __str__(self):
        results = [f"{outcome} ({evidence})" if evidence else outcome for outcome, evidence in self.outcomes.items()]
        return f"{self.name} [{self.truth}]: {'; '.join(results)}"


def judge(name, truth, answer):
    rejections = [diagnostic for diagnostic in _with_severity(answer, "error") if diagnostic["source"] == "rustc"]
    if rejections or not answer.kernels:
        outcomes = {Outcome.NOT_JUDGED: _described(rejections) or "it has no verdicts"}
    elif truth.faults:
        outcomes = _outcomes_of_faulty(truth, answer)
    else:
        outcomes = _outcomes_of_correct(truth, answer)
    return Judgement(name, str(truth), outcomes)


def _outcomes_of_faulty(truth, answer):
    """A label does not say which of several kernels has the fault, so a proof is false if they all have it."""
    outcomes = {}
    broken = [name for fault, name in PROPERTIES.items() if fault in truth.faults]
    proved = [name for name in broken if all(kernel[name]["verdict"] == "proved" for kernel in answer.kernels)]
    if proved:
        assumptions = answer.kernels[0][proved[0]]["assumptions"]
        outcomes[Outcome.FALSE_PROOF] = f"{', '.join(proved)}, assuming {'; '.join(assumptions) or 'nothing'}"
    reports = [diagnostic["code"] for diagnostic in _with_severity(answer, "error", "warning")]
    reports += [f"{name} violated" for name, _ in _verdicts_with(answer, "violated")]
    if truth.rule is not None:
        reports = [report for report in reports if report == truth.rule]
    if reports:
        outcomes[Outcome.REPORTED] = ", ".join(dict.fromkeys(reports))
    else:
        outcomes[Outcome.MISSED] = _why_unknown(answer)
    return outcomes


def _outcomes_of_correct(truth, answer):
    outcomes = {}
    errors = [_described([diagnostic]) for diagnostic in _with_severity(answer, "error")]
    for name, verdict in _verdicts_with(answer, "violated"):
        if not _is_excused(truth.caveat, name, verdict):
            errors.append(f"{name} violated: {verdict['message']}")
    if errors:
        outcomes[Outcome.FALSE_ERROR] = "; ".join(errors)
    if not truth.is_clean:
        return outcomes or {Outcome.TOLERATED: ""}
    if all(kernel["verdict"] == "proved" for kernel in answer.kernels):
        outcomes[Outcome.PROVED] = ""
    else:
        outcomes[Outcome.UNPROVED] = _why_unknown(answer)
    if warnings := _with_severity(answer, "warning"):
        outcomes[Outcome.WARNED] = _described(warnings)
    return outcomes


def _is_excused(caveat, property_name, verdict):
    """`prove` has no severities. These are the violations that the editor shows as warnings."""
    if caveat is Caveat.DATA:
        return bool(verdict["witness"]["data"])
    return caveat is Caveat.EXIT and property_name == PROPERTIES[Fault.BARRIER]


def _with_severity(answer, *severities):
    return [diagnostic for diagnostic in answer.diagnostics if diagnostic["severity"] in severities]


def _verdicts_with(answer, status):
    """Each property that has this status, by its name."""
    for kernel in answer.kernels:
        for name, verdict in kernel.items():
            if isinstance(verdict, dict) and verdict.get("verdict") == status:
                yield name, verdict


def _why_unknown(answer):
    return "; ".join(f"{name}: {verdict['message']}" for name, verdict in _verdicts_with(answer, "unknown"))


def _described(diagnostics):
    return "; ".join(f"{diagnostic['code']}: {diagnostic['message']}" for diagnostic in diagnostics)


def summary(judgements):
    """What was reported and proved is there too, since a product that says nothing is never wrong."""
    counts = Counter(outcome for judgement in judgements for outcome in judgement.outcomes)
    lines = [
        f"programs: {len(judgements)}",
        f"false proofs: {counts[Outcome.FALSE_PROOF]}",
        f"false errors: {counts[Outcome.FALSE_ERROR]}",
        f"not judged: {counts[Outcome.NOT_JUDGED]}",
        f"faults reported: {_share(counts[Outcome.REPORTED], counts[Outcome.MISSED])}",
        f"clean programs proved: {_share(counts[Outcome.PROVED], counts[Outcome.UNPROVED])}",
        f"clean programs with a warning: {counts[Outcome.WARNED]}",
    ]
    if stray_witnesses := counts[Outcome.STRAY_WITNESS]:
        lines.append(f"real faults shown with a launch that the host cannot make: {stray_witnesses}")
    return "\n".join(lines)


def _share(successes, failures):
    total = successes + failures
    return f"{successes} of {total} ({successes / total:.0%})" if total else "0 of 0"
