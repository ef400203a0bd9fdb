"""The lenses of a file, laid out so that each line of them fits in 100 columns."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.text import Span
from oxide_lsp.compile import policy
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.features import insight, speed, whole_program
from oxide_lsp.render import feature_summary, figures, proofs
from oxide_lsp.server import names

_COLUMNS = 100
_SEPARATOR = " | "
_SHORTEST_TITLE = 12
_FEWEST_FIGURES = 3
_MOST_INSTANCES = 4
_ALWAYS = (("Run", names.RUN), ("Debug", names.DEBUG), ("Sanitize", names.SANITIZE), ("PTX", names.SHOW_PTX))


@dataclass(frozen=True, slots=True)
class Lens:
    span: Span
    title: str
    command: str
    target: dict[str, str] = field(default_factory=dict)
    is_optional: bool = False
    """It is left out where there is no room, since there is another way to its command."""


def lenses_of(snapshot: Snapshot, path: str) -> list[Lens]:
    program = snapshot.project.program
    by_line = defaultdict(list)
    for lens in _all_lenses(snapshot, path):
        by_line[program.line(lens.span)].append(lens)
    lenses = []
    for (file, line), row in by_line.items():
        text = program.sources[file].line(line).expandtabs(4)
        indentation = len(text) - len(text.lstrip())
        lenses += _fitted(row, _COLUMNS - indentation)
    return lenses


def _fitted(row: Sequence[Lens], columns: int) -> list[Lens]:
    """Optional lenses go first, the earliest of them first. Then the longest titles are cut; hover has them whole."""
    kept = list(row)
    for lens in row:
        if lens.is_optional and _width(kept) > columns:
            kept.remove(lens)
    longest = max((len(lens.title) for lens in kept), default=0)
    while _width(kept) > columns and longest > _SHORTEST_TITLE:
        longest -= 1
        kept = [_shortened(lens, longest) for lens in kept]
    return kept


def _width(row: Sequence[Lens]) -> int:
    return len(_SEPARATOR.join(lens.title for lens in row))


def _shortened(lens: Lens, length: int) -> Lens:
    """Figures lose their middle first, since their ends say how fresh they are and which compiler made them."""
    parts = lens.title.split(figures.SEPARATOR)
    while len(figures.SEPARATOR.join(parts)) > length and len(parts) > _FEWEST_FIGURES:
        parts.pop(-2)
    title = figures.SEPARATOR.join(parts)
    return replace(lens, title=title if len(title) <= length else f"{title[: length - 1]}…")


def _all_lenses(snapshot: Snapshot, path: str) -> Iterator[Lens]:
    kernels = snapshot.kernels_in(path)
    kernels_at = Counter(snapshot.place_in(path, kernel) for kernel in kernels)
    for kernel in kernels:
        place = snapshot.place_in(path, kernel)
        target = {"kernel": snapshot.label(kernel)}
        if kernels_at[place] > 1:  # one macro call or `#include` stands for them, and there is little room
            yield Lens(place, f"Run {snapshot.title(kernel)}", names.RUN, target)
            yield Lens(place, f"PTX of {snapshot.title(kernel)}", names.SHOW_PTX, target)
            continue
        yield from _actions(snapshot, kernel, place, target)
        yield from _speed(snapshot, kernel, speed.lens_place(kernel) if place == kernel.name_span else place, target)
        yield from _results(snapshot, kernel, insight.heading(kernel) if place == kernel.name_span else place, target)
    if snapshot.compilation is not None and (missing := snapshot.missing_kernels(path)):
        yield Lens(missing.span, missing.message, names.SHOW_PTX)
    if kernels and feature_summary.is_worth_showing(snapshot.project):
        yield Lens(Span(path, 0, 0), feature_summary.title(snapshot.project.features), names.CHOOSE_FEATURES)
    if main := whole_program.main_in(snapshot, path):
        yield Lens(main.span, "Run with cargo oxide", names.RUN_PROGRAM)
        yield Lens(main.span, "Debug with cuda-gdb", names.DEBUG_PROGRAM)


def _actions(snapshot: Snapshot, kernel: Kernel, place: Span, target: dict[str, str]) -> Iterator[Lens]:
    for title, command in _ALWAYS:
        yield Lens(place, title, command, target)
    if insight.has_sass():
        yield Lens(place, "SASS", names.SHOW_SASS, target)
    yield Lens(place, insight.launches_title(snapshot, kernel), names.SHOW_LAUNCHES, target)
    if policy.takes_instances(snapshot.project, kernel):
        yield Lens(place, "Instance…", names.PICK_INSTANCE, target)
    for index, entry in enumerate(entry.signature.entry for entry in snapshot.latest_entries(kernel)):
        if 0 < index < _MOST_INSTANCES or snapshot.asked_generics(kernel, entry) is not None:
            title = f"Run {snapshot.full_names(kernel).get(entry, entry)}"
            yield Lens(place, title, names.RUN, {"kernel": snapshot.instance_label(kernel, entry)}, is_optional=True)
    for run in snapshot.runs_of(kernel):
        yield Lens(place, f"Run “{run.name}”", names.RUN, {"run": run.name}, is_optional=True)


def _results(snapshot: Snapshot, kernel: Kernel, place: Span, target: dict[str, str]) -> Iterator[Lens]:
    """These come late, so they have a line of their own, where they move no action from under the pointer."""
    if kernel.key in snapshot.proofs:
        yield Lens(place, proofs.title(snapshot.proofs[kernel.key].instances), names.PROVE, target)
    if summary := insight.summary(snapshot, kernel):
        yield Lens(place, summary, names.SHOW_PTX, target)
    if snapshot.compilation is not None and kernel.key in snapshot.compilation.awaiting_fetch:
        yield Lens(place, "Run cargo fetch", names.FETCH)


def _speed(snapshot: Snapshot, kernel: Kernel, place: Span, target: dict[str, str]) -> Iterator[Lens]:
    yield Lens(place, "Profile", names.PROFILE, target)
    yield Lens(place, "Tune", names.TUNE, target)
    if summary := speed.summary(snapshot, kernel):
        yield Lens(place, summary, names.SHOW_COST, target)
