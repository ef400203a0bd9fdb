"""The result of a sweep, as a table in text and as JSON."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from oxide_analyzers.rules.wording import count, shape
from oxide_lsp.render import costs
from oxide_lsp.tuning.results import OutputCheck, Rejection, Safety, TuningResult, VariantResult, fastest

_REJECTIONS = {
    Rejection.DOES_NOT_COMPILE: "does not compile",
    Rejection.CANNOT_LAUNCH: "cannot be launched",
    Rejection.RACES: "races",
    Rejection.FAULTS: "has a fault",
    Rejection.DIFFERS: "output differs",
}
_SAFETIES = {
    Safety.PROVED: "proved",
    Safety.EMULATED: "not proved, no race on the emulator",
    Safety.UNKNOWN: "not proved",
}
_OUTPUT_CHECKS = {
    OutputCheck.REFERENCE: "the reference",
    OutputCheck.SAME: "same output",
    OutputCheck.SAME_WHEN_SMALLER: "same output at a smaller size",
    OutputCheck.UNCHECKED: "output not checked",
}
_BAR_COLUMNS = 16
_FEWEST_THREADS_TO_FILL_A_GPU = 2**15


def label(variant: VariantResult, result: TuningResult) -> str:
    """What tells a variant from the others."""
    words = [f"{name}={value}" for name, value in variant.values.items()]
    if not words or variant.kernel != result.kernel:
        words.insert(0, variant.kernel)
    if variant.is_last_save:
        words.append("(last save)")
    elif variant.is_as_written:
        words.append("(as written)")
    return " ".join(words)


def status(variant: VariantResult) -> str:
    if variant.rejection is not None:
        return f"rejected: {_REJECTIONS[variant.rejection]}"
    return f"{_SAFETIES[variant.safety]}; {_OUTPUT_CHECKS[variant.output]}"


def time(variant: VariantResult, result: TuningResult) -> str:
    microseconds = variant.microseconds
    if microseconds is None:
        return ""
    return measured_duration(microseconds) if result.is_measured else f"≈ {costs.duration(microseconds)}"


def measured_duration(microseconds: float) -> str:
    return f"{microseconds:.1f} µs" if microseconds < 1000 else f"{microseconds / 1000:,.3f} ms"


def progress(result: TuningResult) -> str:
    done = f"{len(result.variants)} of {result.planned}"
    if not result.variants:
        return done
    latest = result.variants[-1]
    return f"{done}: {label(latest, result)}: {time(latest, result) or status(latest)}"


def headline(result: TuningResult) -> str:
    tried = count(len(result.variants), "variant")
    if result.combinations > result.planned:
        tried += f", searched among {result.combinations:,}"
    if result.is_measured:
        return f"{result.kernel}: {tried}, timed with CUDA events on {result.device}"
    return f"{result.kernel}: {tried}, with times estimated for the {result.device}"


def conclusions(result: TuningResult) -> list[str]:
    """The winner, and then what a reader must know to believe it."""
    return [_verdict(result), *_caveats(result)]


def _verdict(result: TuningResult) -> str:
    winner = result.winner
    if winner is None:
        return "no winner: no variant was timed, examined for races, and checked"
    kind = "winner" if result.is_measured else "winner by estimate"
    text = f"{kind}: {label(winner, result)}, {time(winner, result)}"
    first = result.variants[0]
    if first is not winner and first.microseconds and winner.microseconds:
        text += f", {first.microseconds / winner.microseconds:.2f} times as fast as {label(first, result)}"
    return text


def _caveats(result: TuningResult) -> Iterator[str]:
    winner = result.winner
    if result.was_stopped:
        yield f"it was stopped after {len(result.variants)} of {result.planned} variants"
    if winner is not None and winner.safety is not Safety.PROVED:
        yield "the winner was not proved free of races; one run on the emulator showed none"
        if proved := fastest(each for each in result.variants if each.may_win and each.safety is Safety.PROVED):
            yield f"the fastest that was proved is {label(proved, result)}, {time(proved, result)}"
    quickest = fastest(result.variants)
    if quickest is not None and not quickest.may_win:
        yield f"{label(quickest, result)} is the fastest, but cannot win: {status(quickest)}"
    reference = result.reference
    if reference is not None and reference is not result.variants[0]:
        yield f"the first variant was rejected, so outputs are compared with those of {label(reference, result)}"
    if result.is_geometry_guessed:
        yield "no launch was found, so the grids and the blocks are guesses; if they are wrong, give them as formulas"
    launched = [math.prod((*each.grid, *each.block)) for each in result.variants if each.grid and each.block]
    if launched and max(launched) < _FEWEST_THREADS_TO_FILL_A_GPU:
        yield f"a launch has at most {max(launched):,} threads, too few to fill a GPU; is this the real size?"
    rejections = Counter(variant.rejection for variant in result.variants if variant.rejection is not None)
    if rejections:
        yield "rejected: " + ", ".join(f"{_REJECTIONS[reason]} ({number})" for reason, number in rejections.items())


def arguments(result: TuningResult) -> str:
    return " ".join(f"{name}={text}" for name, text in result.arguments.items())


# Text


def as_text(result: TuningResult) -> str:
    lines = [headline(result), f"  {arguments(result)}", "", *table(result), "", *conclusions(result)]
    return "\n".join(lines)


def as_text_so_far(result: TuningResult) -> str:
    return "\n".join([headline(result), f"  {arguments(result)}", "", *table(result)])


def table(result: TuningResult) -> list[str]:
    """A note that several variants have is printed once, under the table, and each of them refers to it."""
    notes = list(dict.fromkeys(note for variant in result.ranked for note in variant.notes))
    slowest = max((variant.microseconds or 0 for variant in result.variants), default=0)
    rows = [["", "variant", "time", "", "grid", "block", "registers", ""]]
    for variant in result.ranked:
        references = "".join(f" [{notes.index(note) + 1}]" for note in variant.notes)
        rows.append([*_cells(variant, result, slowest), status(variant) + references])
    footnotes = [f"  [{number}] {note}" for number, note in enumerate(notes, start=1)]
    return [*_aligned(rows), *([""] if notes else []), *footnotes]


def _cells(variant: VariantResult, result: TuningResult, slowest: float) -> list[str]:
    mark = "*" if variant is result.winner else ""
    bar_columns = math.ceil(_BAR_COLUMNS * variant.microseconds / slowest) if variant.microseconds else 0
    geometry = [shape(extents) if extents else "" for extents in (variant.grid, variant.block)]
    return [mark, label(variant, result), time(variant, result), "█" * bar_columns, *geometry, _registers(variant)]


def _registers(variant: VariantResult) -> str:
    if variant.resources is None:
        return ""
    return (
        f"{variant.resources.registers}, spills"
        if variant.resources.spill_store_bytes
        else str(variant.resources.registers)
    )


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]


# JSON


def as_json(result: TuningResult) -> dict[str, Any]:
    winner = result.winner
    return {
        "kernel": result.kernel,
        "arguments": result.arguments,
        "device": result.device,
        "measured": result.is_measured,
        "planned": result.planned,
        "combinations": result.combinations,
        "stopped": result.was_stopped,
        "headline": headline(result),
        "conclusions": conclusions(result),
        "winner": winner and _variant_as_json(winner, result, winner),
        "variants": [_variant_as_json(variant, result, winner) for variant in result.ranked],
    }


def _variant_as_json(variant: VariantResult, result: TuningResult, winner: VariantResult | None) -> dict[str, Any]:
    return {
        "label": label(variant, result),
        "kernel": variant.kernel,
        "values": variant.values,
        "as_written": variant.is_as_written,
        "last_save": variant.is_last_save,
        "winner": variant is winner,
        "microseconds": variant.microseconds,
        "time": time(variant, result),
        "limiter": variant.limiter,
        "grid": variant.grid,
        "block": variant.block,
        "resources": variant.resources and asdict(variant.resources),
        "rejection": variant.rejection,
        "safety": None if variant.rejection else variant.safety,
        "output": None if variant.rejection else variant.output,
        "status": status(variant),
        "notes": variant.notes,
    }
