"""The result of a run, as JSON and as text."""

import math
from typing import Any

import numpy as np

from oxide_analyzers.rules.wording import shape
from oxide_lsp.run.gpu import Outcome
from oxide_lsp.run.prepared import Array, Description

_SHOWN = 8


def as_json(about: Description, outcome: Outcome, most: int | None = None) -> dict[str, Any]:
    """`most` cuts each output to its first elements; `lengths` still has the whole length."""
    return {
        "kernel": about.signature.entry,
        "device": outcome.device.name,
        "compiler": about.compiler,
        "grid": list(about.grid),
        "block": list(about.block),
        "shared_bytes": about.shared_bytes,
        "time_ms": outcome.milliseconds,
        "assumed": list(about.assumed),
        "outputs": {name: _listed(value.ravel()[:most]) for name, value in outcome.outputs.items()},
        "lengths": {name: value.size for name, value in outcome.outputs.items()},
    }


def _listed(values: Array) -> list[Any]:
    """JSON has no NaN or infinity, so those are strings."""
    listed: list[Any] = values.tolist()
    return listed if np.isfinite(values).all() else [v if math.isfinite(v) else str(v) for v in listed]


def headline(about: Description, outcome: Outcome) -> str:
    time = f"{outcome.milliseconds * 1000:.1f} µs" if outcome.milliseconds < 1 else f"{outcome.milliseconds:.2f} ms"
    geometry = f"grid {shape(about.grid)}, block {shape(about.block)}"
    return f"{about.signature.entry} ran in {time} on {outcome.device.name} ({geometry})"


def outputs(outcome: Outcome) -> list[str]:
    lines = []
    for name, value in outcome.outputs.items():
        first = ", ".join(str(element) for element in value.ravel()[:_SHOWN])
        lines.append(f"{name} = [{first}{', ...' if value.size > _SHOWN else ''}] ({value.size} elements)")
    return lines or ["it has no outputs"]


def as_text(about: Description, outcome: Outcome) -> str:
    assumed = [f"assumed: {line}" for line in about.assumed]
    details = (*outputs(outcome), *assumed, f"compiler: {about.compiler}")
    return "\n".join([headline(about, outcome), *(f"  {line}" for line in details)])
