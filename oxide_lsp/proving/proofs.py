"""The verdicts of one compiled kernel, and how verdicts combine."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from oxide_analyzers.diagnostics import Diagnostic, Fix
from oxide_analyzers.prover.problem import SafetyProperty
from oxide_analyzers.prover.verdicts import (
    HoldsIf,
    ProofObstacle,
    Proved,
    Suspected,
    Undecided,
    UnknownReason,
    Verdict,
    Verdicts,
    VerdictStatus,
    Violated,
)
from oxide_lsp.compile.result import Entry, Line

_WORST_FIRST = list(VerdictStatus)


@dataclass(frozen=True, slots=True)
class Proof:
    """A verdict for each property of one kernel, or of one instance of a generic kernel."""

    entry: Entry
    verdicts: Verdicts
    is_block_known: bool
    """Whether it was judged for the launches of the source, or for those that the user chose."""

    @property
    def status(self) -> VerdictStatus:
        return _worst(self.verdicts.values()).status

    def source_lines(self, verdict: Verdict) -> list[Line]:
        """The lines of a fault, or of what could not be decided."""
        if isinstance(verdict, Proved):
            return []
        ptx_lines = verdict.counterexample.finding.lines if isinstance(verdict, Violated) else verdict.lines
        origins = [self.entry.origins[line] for line in ptx_lines]
        return [inlining_stack[0] for inlining_stack in origins if inlining_stack]


@dataclass(frozen=True, slots=True)
class KernelProofs:
    """All that the prover has found for one kernel of the source."""

    instances: list[Proof]
    violations: list[Diagnostic]
    missing_barrier: Fix | None = None
    """With it, the kernel is proved free of the race that it has."""


def resting_on_barriers(verdicts: Verdicts) -> Verdicts:
    """A proof about races compares the numbers of barriers that threads have passed, so it needs one about barriers."""
    races = verdicts[SafetyProperty.RACES]
    barriers = verdicts[SafetyProperty.BARRIERS]
    if isinstance(barriers, Proved) or conditional_proof(races) is None:
        return verdicts
    if (condition := holds_if(barriers)) is None:
        return verdicts | {SafetyProperty.RACES: Undecided(ProofObstacle.BARRIERS_NOT_PROVED)}
    only_condition = Undecided(replace(condition, proof=Proved()))
    return verdicts | {SafetyProperty.RACES: combined([races, only_condition])}


def undecided_proof(entry: Entry, reason: UnknownReason) -> Proof:
    """For a kernel that the prover was not asked about."""
    return Proof(entry, dict.fromkeys(SafetyProperty, Undecided(reason)), is_block_known=False)


def holds_if(verdict: Verdict) -> HoldsIf | None:
    return verdict.reason if isinstance(verdict, Undecided) and isinstance(verdict.reason, HoldsIf) else None


def fault_of(verdict: Verdict) -> Violated | None:
    """The violation that it is, or the one that is suspected."""
    if isinstance(verdict, Undecided) and isinstance(verdict.reason, Suspected):
        return verdict.reason.violation
    return verdict if isinstance(verdict, Violated) else None


def conditional_proof(verdict: Verdict) -> Proved | None:
    """The proof that it is, or the one that it has under a condition."""
    if condition := holds_if(verdict):
        return condition.proof
    return verdict if isinstance(verdict, Proved) else None


def is_contradiction(verdict: Verdict) -> bool:
    """Whether it says that its set of launches is empty."""
    return isinstance(verdict, Undecided) and verdict.reason is ProofObstacle.CONTRADICTORY_PRECONDITIONS


def combined(verdicts: Sequence[Verdict]) -> Verdict:
    """One verdict for a property under several launches: the worst, or a proof with the conditions of all."""
    failures = [verdict for verdict in verdicts if conditional_proof(verdict) is None]
    if failures:
        return _worst(failures)
    proof = _joined([proof for verdict in verdicts if (proof := conditional_proof(verdict))])
    conditions = [condition for verdict in verdicts if (condition := holds_if(verdict))]
    if not conditions:
        return proof
    guesses = dict.fromkeys(guess for condition in conditions for guess in condition.guesses)
    counterexample = next((condition.counterexample for condition in conditions if condition.counterexample), None)
    return Undecided(HoldsIf(tuple(guesses), proof, counterexample))


def _joined(proofs: Sequence[Proved]) -> Proved:
    assumptions = dict.fromkeys(assumption for proof in proofs for assumption in proof.assumptions)
    remarks = dict.fromkeys(remark for proof in proofs for remark in proof.remarks)
    covered_lines = frozenset().union(*[proof.covered_lines for proof in proofs])
    return replace(proofs[0], assumptions=tuple(assumptions), remarks=tuple(remarks), covered_lines=covered_lines)


def _worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Of several violations, one that nothing puts in doubt. Of several unknowns, one with a suspected fault."""

    def rank(verdict: Verdict) -> tuple[int, bool, bool]:
        is_doubted = isinstance(verdict, Violated) and bool(verdict.doubt or verdict.counterexample.relevant_data)
        return _WORST_FIRST.index(verdict.status), fault_of(verdict) is None, is_doubted

    return min(verdicts, key=rank)
