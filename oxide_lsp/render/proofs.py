"""A kernel's verdicts as a lens, as lines of text and as JSON."""

from collections.abc import Iterable, Sequence
from typing import Any, assert_never

from oxide_analyzers.prover import verdicts
from oxide_analyzers.prover.guesses import GuessedBlock, LaunchGuess
from oxide_analyzers.prover.problem import SafetyProperty
from oxide_analyzers.prover.verdicts import (
    Assumption,
    Counterexample,
    ImpliedBlock,
    ModelAssumption,
    ProofCaveat,
    ProofObstacle,
    ProofRemark,
    Undecided,
    UnknownReason,
    Verdict,
    Violated,
)
from oxide_analyzers.rules.wording import file_and_line, shape
from oxide_lsp.proving.proofs import Proof, conditional_proof, holds_if
from oxide_lsp.render import conditions
from oxide_lsp.render.overflow import describe_limit, limits_in_lens
from oxide_lsp.render.proved_faults import describe_fault, fault_name

OTHER_ACCESS = "the other access"
THE_LAUNCH = "the launch"
_MAX_LISTED_VALUES = 8
_MAX_CONDITIONS_IN_LENS = 3
_FAULTS = {
    SafetyProperty.RACES: "a data race",
    SafetyProperty.BOUNDS: "an out-of-bounds access",
    SafetyProperty.BARRIERS: "a barrier that some threads miss",
}
_ASSUMPTIONS = {
    ModelAssumption.DISJOINT_BUFFERS: "its buffers do not overlap",
    ModelAssumption.RACE_FREE_BARRIER_CONDITIONS: "it has no data race on the values that decide its barriers",
    ModelAssumption.PURE_EXTERNALS: "functions whose code is not here use no memory and no barrier",
    ModelAssumption.NO_HOST_OVERFLOW: "the host's own arithmetic and casts keep the values of its sizes",
}
_CAVEATS = {
    ProofCaveat.SAME_VALUE_WRITES: "some threads may write one address, but all with the same value",
    ProofCaveat.MATH_LIBRARY_UNCHECKED: "the stack frame and the table of NVIDIA's sine and cosine are not checked",
    ProofCaveat.MBARRIER_WAITS_MAY_HANG: "it is not proved that each wait at an mbarrier ends; a run checks that",
}
_OBSTACLES = {
    ProofObstacle.INDIRECT_CALL: "it calls through a function pointer",
    ProofObstacle.STORE_TO_PARAMETER: "a store to a kernel's parameter is not modelled",
    ProofObstacle.UNKNOWN_POINTER: "it uses a pointer whose buffer is not known",
    ProofObstacle.CONTRADICTORY_PRECONDITIONS: "its preconditions contradict each other",
    ProofObstacle.OVERLAPPING_COPIES: (
        "threads may copy the same data to the same address, which is harmless if the overlap is meant"
    ),
    ProofObstacle.BARRIERS_NOT_PROVED: "it has no data race only if all threads reach its barriers",
    ProofObstacle.TOO_LARGE: "it is too large for the prover",
    ProofObstacle.INTERNAL_ERROR: "the prover hit an internal error",
}


# Whole proofs


def title(proofs: Sequence[Proof]) -> str:
    """The lens of a kernel, for all its instances."""
    violated = []
    undecided = []
    guesses: list[LaunchGuess] = []
    implied_blocks = []
    limits = []
    for proof in proofs:
        for safety_property, verdict in proof.verdicts.items():
            if isinstance(verdict, Violated):
                violated.append(fault_name(verdict.counterexample))
            elif condition := holds_if(verdict):
                guesses += condition.guesses
            elif isinstance(verdict, Undecided):
                undecided.append(safety_property.value)
            else:
                limits += verdict.limits
            implied_blocks += [each.block for each in _assumptions_of(verdict) if isinstance(each, ImpliedBlock)]
    if violated:
        return f"✗ violated: {', '.join(_unique(violated))}"
    if undecided:
        return f"? unknown: {', '.join(_unique(undecided))}"
    if guesses:
        guesses += map(GuessedBlock, implied_blocks)
        return f"holds if {conditions.describe_guesses(guesses, _MAX_CONDITIONS_IN_LENS)}".replace("`", "")
    text = "✓ proved"
    if implied_blocks:
        text += f" for a block of {' or '.join(_unique(map(shape, implied_blocks)))}"
    return text + limits_in_lens(limits)


def summary(proof: Proof) -> list[str]:
    """A line for each property, and then a line for each thing that the proofs assume."""
    lines = [line_of_property(proof, safety_property) for safety_property in proof.verdicts]
    for verdict in proof.verdicts.values():
        for assumption in _assumptions_of(verdict):
            opening = "while" if isinstance(assumption, verdicts.OverflowLimit) else "assuming"
            lines.append(f"{opening} {_describe_assumption(assumption)}")
    return _unique(lines)


def line_of_property(proof: Proof, safety_property: SafetyProperty) -> str:
    verdict = proof.verdicts[safety_property]
    line = f"{safety_property}: {verdict.status}"
    if places := _unique(file_and_line(path, number) for path, number in proof.source_lines(verdict)):
        line += f", at {' and '.join(places)}"
    if details := message(verdict) or "; ".join(_remarks(verdict)):
        line += f": {details}"
    return line


def as_json(proof: Proof) -> dict[str, Any]:
    result: dict[str, Any] = {
        "name": proof.entry.signature.entry,
        "verdict": proof.status,
        "compiler": proof.entry.compiler,
    }
    for safety_property, verdict in proof.verdicts.items():
        result[safety_property.value] = _verdict_as_json(proof, verdict)
    return result


def _verdict_as_json(proof: Proof, verdict: Verdict) -> dict[str, Any]:
    assumptions = map(_describe_assumption, _assumptions_of(verdict))
    condition = holds_if(verdict)
    return {
        "verdict": verdict.status,
        "message": message(verdict),
        "holds_if": conditions.describe_guesses(condition.guesses) if condition else None,
        "places": [{"file": path, "line": line + 1} for path, line in proof.source_lines(verdict)],
        "assumptions": _unique(assumptions),
        "remarks": _remarks(verdict),
        "witness": _witness_as_json(verdict.counterexample) if isinstance(verdict, Violated) else None,
    }


def _witness_as_json(counterexample: Counterexample) -> dict[str, Any]:
    return {
        "grid": counterexample.grid,
        "block": counterexample.block,
        "args": counterexample.relevant_scalars,
        "data": _data_by_name(counterexample),
        "threads": [{"block": thread.block, "thread": thread.thread} for thread in counterexample.finding.threads],
    }


# Single verdicts


def message(verdict: Verdict) -> str | None:
    """The fault, or why the verdict is unknown. A proof has no message."""
    if isinstance(verdict, Violated):
        needs_data = bool(verdict.counterexample.relevant_data)
        return violation_message(verdict) if needs_data else _describe_counterexample(verdict.counterexample)
    if isinstance(verdict, Undecided):
        return _describe_reason(verdict.reason)
    return None


def violation_message(violation: Violated) -> str:
    """For a diagnostic."""
    text = _describe_counterexample(violation.counterexample)
    if violation.counterexample.relevant_data:
        return f"{text}; {conditions.describe_data_condition(violation.counterexample)}"
    if violation.doubt is not None:
        return f"{text}; it is right only if {conditions.DOUBTS[violation.doubt]}"
    return text


def _describe_counterexample(counterexample: Counterexample) -> str:
    launch = [f"grid {shape(counterexample.grid)}", f"block {shape(counterexample.block)}"]
    scalars = list(counterexample.relevant_scalars.items())[:_MAX_LISTED_VALUES]
    for name, value in (*scalars, *_data_by_name(counterexample).items()):
        launch.append(f"`{name}` = {value}")
    fault = describe_fault(counterexample)
    return f"{fault} ({', '.join(launch)})"


def _data_by_name(counterexample: Counterexample) -> dict[str, int]:
    return {f"{buffer}[{index}]": value for (buffer, index), value in sorted(counterexample.relevant_data.items())}


def _describe_reason(reason: UnknownReason) -> str:
    match reason:
        case ProofObstacle():
            return _OBSTACLES[reason]
        case verdicts.UnmodelledInstruction():
            return f"`{reason.mnemonic}` is not modelled"
        case verdicts.IrreducibleLoop():
            return f"a loop of `{reason.function}` can be entered at several points (irreducible control flow)"
        case verdicts.ExternalCall():
            return f"it calls `{reason.function}`, whose code is not here"
        case verdicts.RecursiveCall():
            return f"`{reason.function}` is called recursively"
        case verdicts.Inconclusive():
            return f"{_FAULTS[reason.safety_property]} could be neither ruled out nor shown"
        case verdicts.OutOfTime():
            return f"it was not decided in {reason.seconds:.3g} s"
        case verdicts.HoldsIf():
            text = f"it holds if {conditions.describe_guesses(reason.guesses)}"
            if reason.counterexample is not None:
                text += f"; otherwise it can fail: {_describe_counterexample(reason.counterexample)}"
            return text
        case verdicts.Suspected():
            return violation_message(reason.violation)
        case verdicts.OverlappingArguments():
            return f"a launch passes parts of one buffer as `{reason.first}` and `{reason.second}`"
        case verdicts.FailsAtOtherSizes():
            return _describe_other_sizes(reason.counterexample)
        case verdicts.TooManyLaunches():
            return f"it has over {reason.limit} different launches"
        case verdicts.NotCompiled():
            return f"it has no PTX: {reason.compiler_message}"
        case verdicts.ProverStopped():
            return reason.worker_message
    assert_never(reason)


def _assumptions_of(verdict: Verdict) -> Sequence[Assumption]:
    proof = conditional_proof(verdict)
    return proof.assumptions if proof else ()


def _describe_assumption(assumption: Assumption) -> str:
    """A clause that can follow "assuming"."""
    if isinstance(assumption, verdicts.OverflowLimit):
        return describe_limit(assumption)
    match assumption:
        case ModelAssumption():
            return _ASSUMPTIONS[assumption]
        case verdicts.HasExtents():
            block, grid = map(conditions.describe_extents, (assumption.block, assumption.grid))
            return f"its block is {block}, and its grid is {grid}"
        case verdicts.LaunchedAt():
            return f"it is launched as at {file_and_line(assumption.path, assumption.line)}"
        case verdicts.MeetsPrecondition():
            return f"`{assumption.text}`"
        case ImpliedBlock():
            return f"its block is {shape(assumption.block)}, as its body implies"
    assert_never(assumption)


def _describe_other_sizes(counterexample: Counterexample) -> str:
    return f"it can fail, with sizes that the program may never have: {_describe_counterexample(counterexample)}"


def _remarks(verdict: Verdict) -> list[str]:
    proof = conditional_proof(verdict)
    return [_describe_remark(remark) for remark in proof.remarks] if proof else []


def _describe_remark(remark: ProofRemark) -> str:
    if isinstance(remark, ProofCaveat):
        return _CAVEATS[remark]
    names = sorted(name or "dynamic shared memory" for name in remark.names)
    quoted_names = ", ".join(f"`{name}`" for name in names)
    return f"{quoted_names}: no length, so not checked"


def _unique(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(texts))
