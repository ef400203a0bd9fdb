"""What an editor says of a kernel's cost: in a hint, in a lens and in a hover."""

from collections.abc import Sequence

from oxide_analyzers.cost.counters import AccessPattern
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.rules.cost_ranking import LineHint
from oxide_analyzers.rules.thread_strides import region_name
from oxide_analyzers.rules.wording import count, shape
from oxide_lsp.estimating.launch_cost import LaunchCost, LineCost
from oxide_lsp.render.costs import LIMITERS, caveats, duration, gpu_title

_MOST_ARGUMENTS = 4
_AT_ASSUMED_SIZE = " at an assumed size"


def hint_message(hint: LineHint) -> str:
    sentences = [hint.hint.message]
    if hint.share is not None:
        size = _AT_ASSUMED_SIZE if hint.is_size_assumed else ""
        sentences.append(f"About {_rough(hint.share)} of this kernel's time could be saved{size}, by estimate")
    if hint.hint.advice:
        sentences.append(hint.hint.advice)
    ended = [sentence if sentence.endswith("?") else f"{sentence}." for sentence in sentences[:-1]]
    return " ".join([*ended, sentences[-1]])


def _rough(share: float) -> str:
    """In steps of 5%, and never as nothing or all."""
    percent = 5 * round(share * 20)
    return f"{min(max(percent, 5), 95)}%"


def lens_title(cost: LaunchCost, microseconds_before: float | None = None) -> str:
    """Such as "≈ 87 µs, bank conflicts"."""
    time = duration(cost.estimate.microseconds)
    if microseconds_before is not None and duration(microseconds_before) != time:
        time = f"{duration(microseconds_before)} → {time}"
    title = f"≈ {time}, {LIMITERS[cost.estimate.limiter]}"
    return f"{title} (assumed size)" if cost.is_size_assumed else title


def headline(cost: LaunchCost) -> str:
    estimate = cost.estimate
    return f"≈ {duration(estimate.microseconds)} on the {gpu_title(cost.gpu)}, limited by {LIMITERS[estimate.limiter]}"


def basis(cost: LaunchCost) -> str:
    """The launch that an estimate is for, and what else it rests on."""
    description = cost.description
    numbers = [
        f"`{part.name}` = {description.arguments[part.name]}" for part in description.parts if not part.is_buffer
    ]
    launch = [f"grid {shape(description.grid)}", f"block {shape(description.block)}", *numbers[:_MOST_ARGUMENTS]]
    return "; ".join([f"Estimated for {', '.join(launch)}", *caveats(cost)]) + "."


def at_full_size(cost: LaunchCost) -> str:
    """For a kernel whose own launch is too small to tell what limits it."""
    grid = shape(cost.description.grid)
    return f"That is too small to tell, so its hints are for an assumed grid of {grid}: {headline(cost)}."


def line_share(cost: LaunchCost, line: LineCost) -> str:
    time = duration(cost.estimate.microseconds)
    size = _AT_ASSUMED_SIZE if cost.is_size_assumed else ""
    return f"This line takes about {line.share:.0%} of the estimated {time} of `{cost.description.title}`{size}."


def access_summary(alike: Sequence[AccessPattern]) -> str:
    """Of the loads, the stores or the atomic updates of one buffer on one line."""
    first = alike[0]
    requests = sum(pattern.requests for pattern in alike)
    actual = sum(pattern.transactions for pattern in alike) / requests
    ideal = sum(pattern.ideal_transactions for pattern in alike) / requests
    kind = "Atomic update of" if first.is_atomic else "Store to" if first.writes else "Load from"
    unit = "wavefront" if first.space is StateSpace.SHARED else "sector"

    summary = f"{kind} {region_name(first)}: {_amount(actual, unit)} per request"
    if round(actual, 1) > round(ideal, 1):
        summary += f", where {round(ideal, 1):g} would do"
    else:
        summary += ", the fewest possible"
    if any(pattern.depends_on_data for pattern in alike):
        summary += ". The data decide the addresses, and these data are made up"
    return f"{summary}."


def _amount(average: float, unit: str) -> str:
    rounded = round(average, 1)
    return count(int(rounded), unit) if rounded.is_integer() else f"{rounded} {unit}s"
