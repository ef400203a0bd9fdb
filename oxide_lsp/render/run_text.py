"""The result of a run, as text."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from oxide_analyzers.diagnostics import Severity
from oxide_analyzers.rules.wording import count, file_and_line, shape
from oxide_lsp.executors.findings import RunFinding
from oxide_lsp.executors.outcome import RunOutcome
from oxide_lsp.executors.places import places_of
from oxide_lsp.executors.result import ChangedFile, ChangedInput, ChangedSavedRun, ChangedSettings, RunResult
from oxide_lsp.launch.assumptions import (
    AssumedArgument,
    AssumedGeometry,
    AssumedInstance,
    AssumedSharedMemory,
    GeometrySource,
    LaunchAssumption,
)
from oxide_lsp.launch.expectations import OutputMismatch
from oxide_lsp.launch.history import OutputChanged, OutputIncomparable, OutputUnchanged, RunChange, TimeChanged
from oxide_lsp.launch.prepared import LaunchDescription, LaunchDiagnostic
from oxide_lsp.render.run_findings import describe_in_launch
from oxide_lsp.render.run_mismatches import clauses, describe_mismatch
from oxide_lsp.render.run_summary import OutputSummary, RunTiming, exact_text, summarize_output, summarize_timing

_SHOWN_ELEMENTS = 8
_SHOWN_RANGES = 4
_SHOWN_PRINTED_LINES = 40
_PRINTED_LINES_IN_ONE_LINE = 3
_SHOWN_GUESSES = 6
_EXPECTATIONS_SKIPPED = "the launch is not the saved one, so the outputs are not compared with those that it expects"


# Whole results


def full_text(result: RunResult) -> str:
    """What `oxide-lsp run` prints: a headline, and the details indented under it."""
    description, outcome = result.launch.description, result.outcome
    details = caveats(result)
    details += _expectation_lines(result.mismatches)
    details += finding_lines(description, outcome.findings)
    details += output_lines(description, outcome)
    if any(name not in outcome.unwritten for name in outcome.outputs):
        details.append("which elements were written is not known")
    details += _printed_lines(outcome.printed)
    if timing := summarize_timing(result.launch, outcome):
        details += _timing_lines(timing)
    details += [f"since the last run: {describe_change(change)}" for change in result.changes]
    details += _assumption_lines(description)
    details.append(f"compiler: {description.compiler}")
    return "\n  ".join([headline(description, outcome), *details])


def one_line(result: RunResult) -> str:
    """For an editor that has no view for a run, and shows a message."""
    description, outcome = result.launch.description, result.outcome
    parts = [headline(description, outcome), *caveats(result)]
    parts += [describe_mismatch(mismatch) for mismatch in result.mismatches or ()]
    parts += finding_lines(description, outcome.findings)
    parts += output_lines(description, outcome)
    parts += outcome.printed.splitlines()[:_PRINTED_LINES_IN_ONE_LINE]
    return "; ".join(parts)


def sanitizer_lines(result: RunResult) -> list[str]:
    """A headline, the findings, and what was assumed."""
    description = result.launch.description
    findings = finding_lines(description, result.outcome.findings)
    verdict = count(len(findings), "fault") if findings else "nothing"
    first = f"compute-sanitizer found {verdict} in this launch of {description.title} ({_geometry(description)})"
    return [first, *caveats(result), *findings, *_assumption_lines(description)]


def caveats(result: RunResult) -> list[str]:
    """What a reader must know before the findings and the outputs."""
    sentences = []
    if result.blames_a_guess:
        guessed = _first_few([_guessed_part(guess) for guess in result.launch.description.guesses], _SHOWN_GUESSES)
        sentences.append(
            f"this launch was guessed ({guessed}), so the fault may be the guess's: give your own values to be sure"
        )
    if result.skips_expectations:
        sentences.append(_EXPECTATIONS_SKIPPED)
    return sentences


def _guessed_part(guess: LaunchAssumption) -> str:
    if isinstance(guess, AssumedArgument):
        return f"`{guess.name}`"
    return "the shared memory" if isinstance(guess, AssumedSharedMemory) else "the geometry"


def under_any_guess(message: str, description: LaunchDescription) -> str:
    """For a finding that is shown apart from its run."""
    return f"under a guessed launch, {message}" if description.guesses else message


def describe_changed_input(changed: ChangedInput) -> str:
    match changed:
        case ChangedFile():
            return f"{PurePosixPath(changed.path).name} has changed since this run began"
        case ChangedSettings():
            return "the settings have changed since this run began"
        case ChangedSavedRun():
            return f"the saved run `{changed.name}` has changed since this run began"


def first_error(result: RunResult) -> str:
    """Of a run that has errors. What the run found goes before what the rules said."""
    description = result.launch.description
    errors = finding_lines(description, [finding for finding in result.outcome.findings if finding.is_error])
    for diagnostic in description.diagnostics:
        if diagnostic.severity is Severity.ERROR:
            errors.append(diagnostic_line(diagnostic))
    return errors[0]


def headline(description: LaunchDescription, outcome: RunOutcome) -> str:
    if outcome.was_stopped:
        verb = "was stopped"
    elif not outcome.is_complete:
        verb = "failed"
    elif outcome.median_ms:
        verb = f"ran in {_duration(outcome.median_ms)}"
    else:
        verb = "ran"
    device = outcome.device.name
    if outcome.device.count > 1:
        device += f", GPU {outcome.device.index} of {outcome.device.count}"
    return f"{description.title} {verb} on {device} ({_geometry(description)})"


def _geometry(description: LaunchDescription) -> str:
    return f"grid {shape(description.grid)}, block {shape(description.block)}"


# Diagnostics and findings


def diagnostic_line(diagnostic: LaunchDiagnostic) -> str:
    return f"{diagnostic.severity}[{diagnostic.code}]: {file_and_line(*diagnostic.line)}: {diagnostic.message}"


def severity_of(finding: RunFinding) -> Severity:
    return Severity.ERROR if finding.is_error else Severity.WARNING


def finding_lines(description: LaunchDescription, findings: Sequence[RunFinding]) -> list[str]:
    """Findings that read the same, as those in the copies of an unrolled loop do, share a line."""
    lines = [_finding_line(description, finding) for finding in findings]
    return list(dict.fromkeys(lines))


def _finding_line(description: LaunchDescription, finding: RunFinding) -> str:
    places = places_of(description, finding)
    source_lines = dict.fromkeys(file_and_line(*line) for line in (places.main, *places.other_accesses) if line)
    line = f"{severity_of(finding)}[{finding.code}]: "
    if source_lines:
        line += f"{' and '.join(source_lines)}: "
    line += describe_in_launch(finding, description)
    if places.callers:
        line += f" (called from {', from '.join(file_and_line(*caller) for caller in places.callers)})"
    return line


# Outputs


def output_lines(description: LaunchDescription, outcome: RunOutcome) -> list[str]:
    """The start of each output with its summary, and the elements that were left unwritten."""
    if outcome.is_complete and not outcome.outputs:
        return ["it has no outputs"]
    lines = []
    for name, output in outcome.outputs.items():
        summary = summarize_output(description, outcome, name)
        elements = [str(element) for element in output.ravel()[: _SHOWN_ELEMENTS + 1]]
        lines.append(f"{name} = [{_first_few(elements, _SHOWN_ELEMENTS)}] ({_describe_summary(summary)})")
        if summary.unwritten_count:
            ranges = _first_few([_range(indices) for indices in summary.unwritten_ranges], _SHOWN_RANGES)
            lines.append(f"no thread wrote {count(summary.unwritten_count, 'element')} of {name}: {ranges}")
    return lines


def _describe_summary(summary: OutputSummary) -> str:
    text = f"{'×'.join(map(str, summary.shape))} elements"
    if summary.minimum is not None and summary.maximum is not None:
        text += f", from {exact_text(summary.minimum)} to {exact_text(summary.maximum)}"
    if summary.nan_count:
        text += f", {summary.nan_count} NaN"
    if summary.infinite_count:
        text += f", {summary.infinite_count} infinite"
    return text


def _first_few(items: Sequence[str], limit: int) -> str:
    text = ", ".join(items[:limit])
    return f"{text}, ..." if len(items) > limit else text


def _range(indices: range) -> str:
    return str(indices.start) if len(indices) == 1 else f"{indices.start}..{indices.stop}"


def _printed_lines(printed: str) -> list[str]:
    all_lines = printed.splitlines()
    shown = all_lines[:_SHOWN_PRINTED_LINES]
    if len(all_lines) > len(shown):
        shown.append(f"and {count(len(all_lines) - len(shown), 'more line')}")
    return [f"printed: {line}" for line in shown]


# Times


def _timing_lines(timing: RunTiming) -> list[str]:
    launches = count(timing.launches, "launch", "launches")
    time = f"time: {_duration(timing.min_ms)} to {_duration(timing.max_ms)} in {launches}"
    bandwidth = f"bandwidth: {timing.gigabytes_per_second:.1f} GB/s, if each buffer passes once"
    if timing.peak_gigabytes_per_second:
        bandwidth += f": {timing.gigabytes_per_second / timing.peak_gigabytes_per_second:.0%} of the peak"
    return [time, bandwidth]


def _duration(milliseconds: float) -> str:
    if milliseconds < 1:
        return f"{milliseconds * 1000:.1f} µs"
    return f"{milliseconds:.2f} ms"


# Assumptions and comparisons


def _assumption_lines(description: LaunchDescription) -> list[str]:
    return [f"assumed: {describe_assumption(assumption)}" for assumption in description.assumptions]


def describe_assumption(assumption: LaunchAssumption) -> str:
    match assumption:
        case AssumedInstance():
            return f"the instance is `{assumption.chosen}`, of: {', '.join(assumption.instances)}"
        case AssumedGeometry():
            if assumption.source is GeometrySource.HOST_LAUNCH:
                return "the geometry is that of a launch in the source"
            return "the geometry is the one that its indexing implies"
        case AssumedSharedMemory():
            return f"{assumption.size} bytes of dynamic shared memory"
        case AssumedArgument():
            return f"{assumption.name} = {assumption.text}"


def describe_change(change: RunChange) -> str:
    match change:
        case TimeChanged():
            growth = change.after_ms / change.before_ms - 1
            return f"time {_duration(change.before_ms)} → {_duration(change.after_ms)} ({growth:+.0%})"
        case OutputUnchanged():
            return f"{change.name} is the same"
        case OutputIncomparable():
            return f"{change.name} has another type or length"
        case OutputChanged():
            elements = count(change.elements, "element")
            return f"{elements} of {change.name} changed, by up to {change.largest_difference:.3g}"


def _expectation_lines(mismatches: Sequence[OutputMismatch] | None) -> list[str]:
    if mismatches is None:
        return []
    if not mismatches:
        return ["as expected"]
    lines = []
    for mismatch in mismatches:
        sentences = clauses(mismatch)
        lines.append(f"unexpected: {'; '.join(sentences[:2])}")
        lines += [f"  {sentence}" for sentence in sentences[2:]]
    return lines
