"""The verdicts of one compiled kernel, and how verdicts combine."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from oxide_analyzers.diagnostics import Diagnostic
from oxide_analyzers.prover.problem import SafetyProperty
from oxide_analyzers.prover.verdicts import (
    Assumption,
    ProofObstacle,
    Proved,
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
    """Whether the blocks that it was judged for come from a launch or from the user, and not from a guess."""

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


class ViolationDoubt(Enum):
    """Why a counterexample may be a launch that the program never makes. Its diagnostic is then only a warning."""

    NEEDS_PARTICULAR_DATA = auto()
    BLOCK_IS_A_GUESS = auto()


def proof_of(entry: Entry, verdicts: Verdicts, is_block_known: bool) -> Proof:
    """A proof about races compares the numbers of barriers that threads have passed, so it needs one about barriers."""
    are_barriers_proved = isinstance(verdicts[SafetyProperty.BARRIERS], Proved)
    if isinstance(verdicts[SafetyProperty.RACES], Proved) and not are_barriers_proved:
        verdicts = verdicts | {SafetyProperty.RACES: Undecided(ProofObstacle.BARRIERS_NOT_PROVED)}
    return Proof(entry, verdicts, is_block_known)


def undecided_proof(entry: Entry, reason: UnknownReason) -> Proof:
    """For a kernel that the prover was not asked about."""
    return Proof(entry, dict.fromkeys(SafetyProperty, Undecided(reason)), is_block_known=False)


def combined(verdicts: Sequence[Verdict]) -> Verdict:
    """One verdict for a property under several launches: the worst, or a proof with the assumptions of all."""
    proofs = [verdict for verdict in verdicts if isinstance(verdict, Proved)]
    if len(proofs) < len(verdicts):
        return _worst(verdicts)
    assumptions = dict.fromkeys(assumption for proof in proofs for assumption in proof.assumptions)
    remarks = dict.fromkeys(remark for proof in proofs for remark in proof.remarks)
    return replace(proofs[0], assumptions=tuple(assumptions), remarks=tuple(remarks))


def assuming(verdicts: Verdicts, assumptions: Sequence[Assumption]) -> Verdicts:
    """The same verdicts, with these before the assumptions of each that is a proof."""
    extended = dict(verdicts)
    for safety_property, verdict in verdicts.items():
        if isinstance(verdict, Proved):
            extended[safety_property] = replace(verdict, assumptions=(*assumptions, *verdict.assumptions))
    return extended


def _worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=lambda verdict: _WORST_FIRST.index(verdict.status))
