"""The judge itself: wrong answers must be called wrong."""

import pytest

from tests.truth import scoring
from tests.truth.labels import Caveat, Fault, LabelError, Truth, parse_label
from tests.truth.product import Answer
from tests.truth.scoring import Outcome


def answer(races="proved", bounds="proved", severity=None, code="some-rule", source="oxide-lsp", data=None):
    statuses = {"races": races, "bounds": bounds, "barriers": "proved"}
    worst = next(status for status in ("violated", "unknown", "proved") if status in statuses.values())
    kernel = {"name": "kernel", "verdict": worst}
    for name, status in statuses.items():
        kernel[name] = {"verdict": status, "message": None, "assumptions": [], "witness": {"data": data or {}}}
    diagnostic = {"severity": severity, "code": code, "message": "text", "source": source}
    return Answer([kernel], [diagnostic] if severity else [])


@pytest.mark.parametrize(
    ("label", "said", "expected"),
    [
        ("race", answer(), {Outcome.FALSE_PROOF, Outcome.MISSED}),
        ("race", answer(severity="error"), {Outcome.FALSE_PROOF, Outcome.REPORTED}),
        ("race", answer(races="unknown", severity="hint"), {Outcome.MISSED}),
        ("race", answer(races="violated"), {Outcome.REPORTED}),
        ("race, bounds", answer(races="violated"), {Outcome.FALSE_PROOF, Outcome.REPORTED}),
        ("fault", answer(severity="warning"), {Outcome.REPORTED}),
        ("fault\n// rule: other-rule", answer(severity="error"), {Outcome.MISSED}),
        ("fault", answer(severity="error", source="rustc"), {Outcome.NOT_JUDGED}),
        ("clean", Answer(), {Outcome.NOT_JUDGED}),
        ("clean", answer(), {Outcome.PROVED}),
        ("clean", answer(bounds="unknown", severity="warning"), {Outcome.UNPROVED, Outcome.WARNED}),
        ("clean", answer(severity="error"), {Outcome.FALSE_ERROR, Outcome.PROVED}),
        ("clean", answer(races="violated"), {Outcome.FALSE_ERROR, Outcome.UNPROVED}),
        ("data", answer(races="violated", data={"offsets[0]": 1}, severity="warning"), {Outcome.TOLERATED}),
        ("data", answer(races="violated"), {Outcome.FALSE_ERROR}),
        ("exit", answer(races="violated"), {Outcome.FALSE_ERROR}),
    ],
)
def test_outcomes(label, said, expected):
    judgement = scoring.judge("case", parse_label(f"// truth: {label}"), said)
    assert set(judgement.outcomes) == expected


def test_knowing_nothing_shows_in_the_summary():
    unknown = answer(races="unknown", bounds="unknown")
    truths = [Truth(), Truth(frozenset({Fault.RACE}))]
    lines = scoring.summary([scoring.judge("case", truth, unknown) for truth in truths]).splitlines()
    assert "faults reported: 0 of 1 (0%)" in lines
    assert "clean programs proved: 0 of 1 (0%)" in lines


def test_labels():
    assert parse_label("//! A kernel.\r\n// truth: data | offsets ascend\r\n") == Truth(caveat=Caveat.DATA)
    with pytest.raises(LabelError, match="`racy` is not clean"):
        parse_label("// truth: racy | why")
    with pytest.raises(LabelError, match="it has no line"):
        parse_label("fn main() {}")
