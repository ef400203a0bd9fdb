"""A kernel's verdicts as a lens, as lines of text and as JSON."""

from collections.abc import Iterable, Sequence
from typing import Any, assert_never

from oxide_analyzers.prover import verdicts
from oxide_analyzers.prover.problem import Extents, SafetyProperty
from oxide_analyzers.prover.verdicts import (
    Assumption,
    Counterexample,
    ModelAssumption,
    ProofCaveat,
    ProofObstacle,
    ProofRemark,
    Proved,
    Undecided,
    UnknownReason,
    Verdict,
    Violated,
)
from oxide_analyzers.rules.wording import file_and_line, shape
from oxide_lsp.proving.proofs import Proof, ViolationDoubt
from oxide_lsp.render.run_findings import describe_finding

OTHER_ACCESS = "the other access"
_MAX_LISTED_VALUES = 8
_SHORT_FAULTS = {
    SafetyProperty.RACES: "a data race",
    SafetyProperty.BOUNDS: "out of bounds",
    SafetyProperty.BARRIERS: "a missed barrier",
}
_FAULTS = {
    SafetyProperty.RACES: "a data race",
    SafetyProperty.BOUNDS: "an out-of-bounds access",
    SafetyProperty.BARRIERS: "a barrier that some threads miss",
}
_ASSUMPTIONS = {
    ModelAssumption.NO_INDEX_OVERFLOW: "sizes are small enough that no index calculation overflows",
    ModelAssumption.DISJOINT_BUFFERS: "its buffers do not overlap",
    ModelAssumption.RACE_FREE_BARRIER_CONDITIONS: "it has no data race on the values that decide its barriers",
    ModelAssumption.PURE_EXTERNALS: "functions whose code is not here use no memory and no barrier",
}
_CAVEATS = {
    ProofCaveat.SAME_VALUE_WRITES: "some threads may write one address, but all with the same value",
    ProofCaveat.LOCAL_ARRAYS_UNCHECKED: "local arrays are not checked",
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
_DOUBTS = {
    ViolationDoubt.NEEDS_PARTICULAR_DATA: "the data rules that out",
    ViolationDoubt.BLOCK_IS_A_GUESS: "it is launched otherwise",
}


# Whole proofs


def title(proofs: Sequence[Proof]) -> str:
    """The lens of a kernel, for all its instances."""
    violated = []
    undecided = []
    is_conditional = False
    for proof in proofs:
        for safety_property, verdict in proof.verdicts.items():
            if isinstance(verdict, Violated):
                violated.append(_SHORT_FAULTS[safety_property])
            elif isinstance(verdict, Undecided):
                undecided.append(safety_property.value)
            else:
                is_conditional |= verdict.is_conditional
    if violated:
        return f"✗ violated: {', '.join(_unique(violated))}"
    if undecided:
        return f"? unknown: {', '.join(_unique(undecided))}"
    return "✓ proved for some sizes" if is_conditional else "✓ proved"


def summary(proof: Proof) -> list[str]:
    """A line for each property, and then a line for each thing that the proofs assume."""
    lines = [_line_of_property(proof, safety_property) for safety_property in proof.verdicts]
    for verdict in proof.verdicts.values():
        for assumption in _assumptions_of(verdict):
            lines.append(f"assuming {_describe_assumption(assumption)}")
            lines += _failure_without(assumption)
    return _unique(lines)


def _line_of_property(proof: Proof, safety_property: SafetyProperty) -> str:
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
    assumptions = []
    for assumption in _assumptions_of(verdict):
        assumptions += [_describe_assumption(assumption), *_failure_without(assumption)]
    return {
        "verdict": verdict.status,
        "message": message(verdict),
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
        return _describe_counterexample(verdict.counterexample)
    if isinstance(verdict, Undecided):
        return _describe_reason(verdict.reason)
    return None


def violation_message(counterexample: Counterexample, doubt: ViolationDoubt | None) -> str:
    """For a diagnostic."""
    text = _describe_counterexample(counterexample)
    if doubt is not None:
        text += f"; it is right only if {_DOUBTS[doubt]}"
    return text


def _describe_counterexample(counterexample: Counterexample) -> str:
    launch = [f"grid {shape(counterexample.grid)}", f"block {shape(counterexample.block)}"]
    values = counterexample.relevant_scalars | _data_by_name(counterexample)
    for name, value in list(values.items())[:_MAX_LISTED_VALUES]:
        launch.append(f"`{name}` = {value}")
    fault = describe_finding(counterexample.finding, counterexample.grid, counterexample.block)
    return f"{fault} ({', '.join(launch)})"


def _data_by_name(counterexample: Counterexample) -> dict[str, int]:
    return {f"{buffer}[{index}]": value for (buffer, index), value in counterexample.relevant_data.items()}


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
    return verdict.assumptions if isinstance(verdict, Proved) else ()


def _describe_assumption(assumption: Assumption) -> str:
    """A clause that can follow "assuming"."""
    match assumption:
        case ModelAssumption():
            return _ASSUMPTIONS[assumption]
        case verdicts.HasExtents():
            return f"its block is {_extents(assumption.block)}, and its grid is {_extents(assumption.grid)}"
        case verdicts.LaunchedAt():
            return f"it is launched as at {file_and_line(assumption.path, assumption.line)}"
        case verdicts.MeetsPrecondition():
            return f"`{assumption.text}`"
        case verdicts.HasDefaultSizes():
            sizes = [f"grid {shape(assumption.grid)}", f"block {shape(assumption.block)}"]
            sizes += [f"`{name} == {value}`" for name, value in assumption.scalars]
            return f"it runs with {', '.join(sizes)}"
    assert_never(assumption)


def _failure_without(assumption: Assumption) -> list[str]:
    """The fault that is known to happen where the assumption does not hold, if there is one."""
    if isinstance(assumption, verdicts.HasDefaultSizes):
        return [_describe_other_sizes(assumption.counterexample)]
    return []


def _describe_other_sizes(counterexample: Counterexample) -> str:
    return f"with other sizes it can fail: {_describe_counterexample(counterexample)}"


def _remarks(verdict: Verdict) -> list[str]:
    return [_describe_remark(remark) for remark in verdict.remarks] if isinstance(verdict, Proved) else []


def _describe_remark(remark: ProofRemark) -> str:
    if isinstance(remark, ProofCaveat):
        return _CAVEATS[remark]
    names = sorted(name or "dynamic shared memory" for name in remark.names)
    quoted_names = ", ".join(f"`{name}`" for name in names)
    return f"{quoted_names}: no length, so not checked"


def _extents(extents: Extents) -> str:
    """`256`, or `any×4`. Trailing ones are left out."""
    kept = list(extents)
    while len(kept) > 1 and kept[-1] == 1:
        kept.pop()
    return "×".join("any" if extent is None else str(extent) for extent in kept)


def _unique(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(texts))
