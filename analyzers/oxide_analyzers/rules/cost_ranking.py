"""Choose the few hints that matter: those whose cures would save a good part of a kernel's time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from oxide_analyzers.ptx import control_flow
from oxide_analyzers.rules.compiled import CompiledKernel, CostHint, SourceLine
from oxide_analyzers.rules.cures import Cure, Savings

_MOST_HINTS = 3
_LEAST_SHARE = 0.2
"""A smaller saving is within the error of the estimates."""


@dataclass(frozen=True, slots=True)
class LineHint:
    """All that one rule has to say of one line of the source."""

    rule: str
    lines: tuple[SourceLine, ...]
    """Its own, and then the calls that lead there. There are none for a hint about the whole kernel."""
    hint: CostHint
    share: float | None = None
    """Of the kernel's time, that its cure would save. None if that is not known."""
    is_size_assumed: bool = False
    """The share is for a size that the source does not give."""


def by_line(kernel: CompiledKernel, hints: Iterable[tuple[str, CostHint]]) -> list[LineHint]:
    """From the hints on instructions, each with its rule. The instruction that runs most speaks for its line."""
    grouped: dict[tuple[str, tuple[SourceLine, ...]], list[CostHint]] = defaultdict(list)
    for rule, hint in hints:
        grouped[rule, _lines_of(kernel, hint)[:1]].append(hint)
    merged = []
    for (rule, _), alike in grouped.items():
        busiest = max(alike, key=lambda hint: _runs(kernel, hint))
        cure = Cure.together(hint.cure for hint in alike)
        merged.append(LineHint(rule, _lines_of(kernel, busiest), busiest._replace(cure=cure)))
    return merged


def _lines_of(kernel: CompiledKernel, hint: CostHint) -> tuple[SourceLine, ...]:
    return kernel.origins[hint.instruction.line] if hint.instruction else ()


def _runs(kernel: CompiledKernel, hint: CostHint) -> tuple[float, float]:
    """Of two that run as often, a store costs more."""
    counted = kernel.launch.by_ptx_line.get(hint.instruction.line) if hint.instruction else None
    return (counted.counters.instructions, counted.counters.global_store_sectors) if counted else (0, 0)


def worthwhile(hints: Sequence[LineHint], savings: Savings) -> list[LineHint]:
    """With their shares, the greatest first. A cause that is spread thinly over many lines gets a hint on the worst."""
    chosen = []
    for rule in dict.fromkeys(hint.rule for hint in hints):
        of_rule = [hint for hint in hints if hint.rule == rule]
        if _share(of_rule, hints, savings) < _LEAST_SHARE:
            continue
        weighed = [replace(hint, share=_share([hint], hints, savings)) for hint in of_rule]
        worst, *others = sorted(weighed, key=_greatest_first)
        if worst.hint.cure.shares_rows:  # that one change cures all the accesses along the rows
            others = [hint for hint in others if not hint.hint.cure.shares_rows]
        chosen += [worst, *(hint for hint in others if (hint.share or 0) >= _LEAST_SHARE)]
    return sorted(chosen, key=_greatest_first)


def _greatest_first(hint: LineHint) -> float:
    return -(hint.share or 0)


def _share(some: Sequence[LineHint], all_hints: Sequence[LineHint], savings: Savings) -> float:
    """What their cures save, if they are made first or if they are made last: one cost may hide behind another."""
    cure = Cure.together(hint.hint.cure for hint in some)
    other_cures = Cure.together(hint.hint.cure for hint in all_hints if hint not in some)
    return max(savings.share(cure, after=Cure()), savings.share(cure, after=other_cures))


def likely_worthwhile(kernel: CompiledKernel, hints: Sequence[LineHint]) -> list[LineHint]:
    """For when estimates are off: the hints about all of it, and those in loops."""
    looping = set()
    for function in kernel.functions:
        looping |= {function.instructions[index].line for index in control_flow.in_loops(function)}
    return [hint for hint in hints if hint.hint.instruction is None or hint.hint.cure.lines & looping]


def distinct(hints: Iterable[LineHint]) -> list[LineHint]:
    """The first of each rule on each line, since several instances of a kernel may have the same."""
    firsts: dict[tuple[str, tuple[SourceLine, ...]], LineHint] = {}
    for hint in hints:
        firsts.setdefault((hint.rule, hint.lines[:1]), hint)
    return list(firsts.values())


def best_few(hints: Iterable[LineHint]) -> list[LineHint]:
    return distinct(sorted(hints, key=_greatest_first))[:_MOST_HINTS]
