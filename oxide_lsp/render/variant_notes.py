"""Why a variant of a sweep was rejected, or could not be proved, checked or timed."""

from oxide_analyzers.prover.problem import SafetyProperty
from oxide_analyzers.rules.wording import count
from oxide_lsp.errors import ToolError
from oxide_lsp.executors.findings import RunFinding
from oxide_lsp.proving.proofs import Proof
from oxide_lsp.render import proofs, run_mismatches, run_text
from oxide_lsp.tuning.outputs import FinishedRun, OutputDifference, UnwrittenElements
from oxide_lsp.tuning.problems import Problem

NO_EFFECT = "not checked: on these arguments the first variant writes no new, finite number; give other arguments"
SHARED_THE_GPU = "not timed: another run was using the GPU"
_MISMATCH_CLAUSES = 3


def of_verdict(proof: Proof, safety_property: SafetyProperty) -> str:
    return proofs.line_of_property(proof, safety_property)


def not_proved(error: ToolError) -> str:
    return f"not proved: {error}"


def not_checked(error: ToolError) -> str:
    return f"not checked: {error}"


def not_emulated(error: ToolError) -> str:
    return f"not run on the emulator: {error}"


def no_reference(error: ToolError) -> str:
    return f"not checked, as the first variant has no output to compare with: {error}"


def emulator_too_slow(seconds: float) -> str:
    return f"it takes over {seconds:g} s; raise `run.timeout`"


def does_not_fit(limiters: tuple[str, ...]) -> str:
    return f"one block needs more than a multiprocessor has: {' and '.join(limiters)}"


def of_finding(finding: RunFinding, run: FinishedRun, is_smaller: bool) -> str:
    (line,) = run_text.finding_lines(run.launch.description, [finding])
    return _at_size(line, run, is_smaller)


def of_difference(difference: OutputDifference, run: FinishedRun, is_smaller: bool) -> str:
    if isinstance(difference, UnwrittenElements):
        elements = count(difference.count, "element")
        first = f"{difference.name}[{difference.first_index}]"
        text = f"it leaves out {elements} that the first variant writes, from `{first}` on"
    else:
        text = "; ".join(run_mismatches.clauses(difference)[:_MISMATCH_CLAUSES])
    return _at_size(text, run, is_smaller)


def of_unwritten(run: FinishedRun, is_smaller: bool) -> list[str]:
    """A grid that is too small would make every variant seem fast, and agree."""
    notes = []
    for name, mask in run.outcome.unwritten.items():
        if mask.any() and not mask.all():  # one that it leaves alone is an input
            written = f"{(~mask).sum():,} of the {mask.size:,} elements of `{name}`"
            notes.append(_at_size(f"it writes {written}; if it should write more, give the grid", run, is_smaller))
    return notes


def _at_size(text: str, run: FinishedRun, is_smaller: bool) -> str:
    if not is_smaller:
        return text
    problem = Problem.of(run.launch)
    sizes = ", ".join(f"{name} = {number}" for name, number in (problem.integers or problem.numbers).items())
    return f"at {sizes}, {text}"
