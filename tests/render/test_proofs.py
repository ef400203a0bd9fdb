import json
import typing

from oxide_analyzers.prover import verdicts
from oxide_analyzers.prover.guesses import GuessedGrid, GuessedInput
from oxide_analyzers.prover.problem import SafetyProperty
from oxide_analyzers.prover.verdicts import ModelAssumption, ProofCaveat, ProofObstacle, Proved, Undecided
from oxide_analyzers.ptx.modifiers import parse_mnemonic
from oxide_lsp.compile.result import Entry, Signature
from oxide_lsp.proving.proofs import Proof
from oxide_lsp.render.proofs import as_json, message, summary, title
from tests.analyzers.prover.kernels import BOUNDS, RACES, decide, load_data

ENTRY = Entry(Signature("gather", ()), "", tuple((("src/main.rs", 6),) for _ in range(100)), "a compiler", "sm_80")


def proof(**by_property):
    return Proof(ENTRY, {key: by_property.get(key, Proved()) for key in SafetyProperty}, is_block_known=True)


def overrun():
    """`data[data[0]]`, where the slice has one element and that is 1."""
    body = load_data("%r1", 0) + "setp.eq.u32 %p1, %r1, 1; @!%p1 ret;" + load_data("%r2", "%r1")
    return decide(BOUNDS, body, threads=1, blocks=1, assume=["data.len() == 1", "n == 2"])


def test_a_violation():
    violated = proof(bounds=overrun())
    fault = "out of bounds: thread 0 of block 0 reads `data[1]`, which has 1 element (grid 1, block 1, `data[0]` = 1)"
    fault += "; that happens if there is such a value in `data`, so check it before it is used"
    assert title([proof(), violated, violated]) == "✗ violated: out of bounds"
    assert summary(violated) == ["races: proved", f"bounds: violated, at main.rs:7: {fault}", "barriers: proved"]
    result = json.loads(json.dumps(as_json(violated)))
    assert list(result) == ["name", "verdict", "compiler", "races", "bounds", "barriers"]
    assert result["bounds"] == {
        "verdict": "violated",
        "message": fault,
        "holds_if": None,
        "places": [{"file": "src/main.rs", "line": 7}],
        "assumptions": [],
        "remarks": [],
        "witness": {
            "grid": [1, 1, 1],
            "block": [1, 1, 1],
            "args": {},
            "data": {"data[0]": 1},
            "threads": [{"block": [0, 0, 0], "thread": [0, 0, 0]}],
        },
    }


def test_an_assumption_that_two_properties_share_is_listed_once():
    assumptions = (verdicts.HasExtents((None, 4, 1), (16, 16, 1)), verdicts.MeetsPrecondition("n > 0"))
    remarks = (verdicts.UnsizedBuffers(frozenset(["out", None])),)
    launched = (verdicts.LaunchedAt("src/main.rs", 20), *assumptions)
    assert summary(proof(races=Proved(assumptions), bounds=Proved(launched, remarks))) == [
        "races: proved",
        "bounds: proved: `dynamic shared memory`, `out`: no length, so not checked",
        "barriers: proved",
        "assuming its block is 16×16, and its grid is any×4",
        "assuming `n > 0`",
        "assuming it is launched as at main.rs:21",
    ]


def test_what_holds_under_a_guess_is_unknown_and_has_no_tick():
    violation = overrun()
    guesses = (GuessedGrid((4, 1, 1)), GuessedInput("n", 1024))
    premise = verdicts.MeetsPrecondition("n > 0")
    conditional = proof(bounds=Undecided(verdicts.HoldsIf(guesses, Proved((premise,)), violation.counterexample)))
    condition = "its grid is 4 and `n == 1024`"
    failure, _, _ = message(violation).partition("; ")
    assert title([conditional]) == "holds if its grid is 4 and n == 1024"
    assert summary(conditional)[1] == f"bounds: unknown: it holds if {condition}; otherwise it can fail: {failure}"
    result = as_json(conditional)
    assert (result["verdict"], result["bounds"]["verdict"]) == ("unknown", "unknown")
    assert (result["bounds"]["holds_if"], result["bounds"]["assumptions"]) == (condition, ["`n > 0`"])


def test_the_lens_shows_the_block_that_a_proof_is_for():
    assert title([proof(races=Proved((verdicts.ImpliedBlock((16, 16, 1)),)))]) == "✓ proved for a block of 16×16"


def test_each_reason_has_a_sentence_of_its_own():
    reasons = [
        *ProofObstacle,
        *map(verdicts.Inconclusive, SafetyProperty),
        verdicts.UnmodelledInstruction(parse_mnemonic("discard.global.L2")),
        verdicts.IrreducibleLoop("f"),
        verdicts.ExternalCall("f"),
        verdicts.RecursiveCall("f"),
        verdicts.OutOfTime(1.5),
        verdicts.FailsAtOtherSizes(overrun().counterexample),
        verdicts.HoldsIf((GuessedInput("n", 4),), Proved()),
        verdicts.OverlappingArguments("input", "out"),
        verdicts.Suspected(overrun()),
        verdicts.TooManyLaunches(16),
        verdicts.NotCompiled("it has an error"),
        verdicts.ProverStopped("the prover stopped"),
    ]
    assert set(map(type, reasons)) == set(typing.get_args(verdicts.UnknownReason))
    assert len({message(Undecided(reason)) for reason in reasons}) == len(reasons)
    timed_out = proof(races=Undecided(verdicts.OutOfTime(1.5), lines=(3, 4)))
    assert title([timed_out]) == "? unknown: races"
    assert summary(timed_out)[0] == "races: unknown, at main.rs:7: it was not decided in 1.5 s"


def test_so_has_each_assumption_and_remark():
    result = as_json(proof(races=Proved(tuple(ModelAssumption), tuple(ProofCaveat))))[RACES]
    assert len(set(result["assumptions"])) == len(ModelAssumption)
    assert len(set(result["remarks"])) == len(ProofCaveat)
