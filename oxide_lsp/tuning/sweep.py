"""What a user asks to be tried, from the text of the command line or of an editor's form."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.rules.wording import shape
from oxide_lsp.errors import ToolError
from oxide_lsp.launch import literals

BLOCK = "block"
"""The parameter that stands for the launch's block, and for nothing in the source."""

_MAX_COMBINATIONS = 100_000
# A value is pasted into the source, so it may be no more than a number or a name.
_VALUE = re.compile(r"-?\w+(?:\.\w+)?")

Choice = Mapping[str, str]
"""One value for each parameter."""


@dataclass(frozen=True, slots=True)
class Tolerance:
    """How far a float may be from the first variant's. Another tiling sums, and so rounds, in another order."""

    relative: float = 1e-4
    absolute: float | None = None
    """By default the relative one, of the buffer's median magnitude."""


@dataclass(frozen=True, slots=True)
class SweepRequest:
    vary: tuple[str, ...] = ()
    """Each as `TILE=8,16,32`."""
    fixed: tuple[str, ...] = ()
    """Each as `SIDE=4096`. They hold for all variants, the first too."""
    where: tuple[str, ...] = ()
    """Conditions that a combination must meet."""
    grid: str | None = None
    block: str | None = None
    shared: str | None = None
    """Each of these three is the first variant's, as numbers, or every variant's, as a formula."""
    against: tuple[str, ...] = ()
    """Other kernels to put in the same table."""
    against_saved: bool = False
    max_variants: int = 64
    tolerance: Tolerance = Tolerance()

    @property
    def is_empty(self) -> bool:
        return not (self.vary or self.against or self.against_saved)


@dataclass(frozen=True, slots=True)
class SweepParameter:
    name: str
    values: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.name}={','.join(self.values)}"


def parse_parameters(texts: Sequence[str]) -> list[SweepParameter]:
    parameters = [_parse_parameter(text) for text in texts]
    names = [parameter.name for parameter in parameters]
    for name in names:
        if names.count(name) > 1:
            raise ToolError(f"`{name}` is given twice; list all its values at once, as `{name}=8,16,32`")
    return parameters


def _parse_parameter(text: str) -> SweepParameter:
    name, _, listed = (part.strip() for part in text.partition("="))
    values = [value.strip() for value in listed.removesuffix(",").split(",")]
    if not name.isidentifier() or not all(_VALUE.fullmatch(value) for value in values):
        raise ToolError(f"{text!r} is not NAME=VALUE,VALUE,...; write it as `TILE=8,16,32` or `block=256,16x16`")
    if name == BLOCK:
        values = [block_text(block_of(value)) for value in values]
    return SweepParameter(name, tuple(dict.fromkeys(values)))


def parse_fixed(texts: Sequence[str]) -> Choice:
    fixed = {}
    for parameter in parse_parameters(texts):
        value, *others = parameter.values
        if others or parameter.name == BLOCK:
            raise ToolError(f"`{parameter}` does not set a constant; give one a single value, as `SIDE=4096`")
        fixed[parameter.name] = value
    return fixed


def block_of(value: str) -> Dim3:
    try:
        return literals.extents(value)
    except ValueError:
        raise ToolError(f"a block cannot be {value!r}; write it as `256` or `16x16`") from None


def block_text(block: Dim3) -> str:
    return shape(block).replace("×", "x")


def combinations(parameters: Sequence[SweepParameter]) -> list[Choice]:
    if not parameters:
        return []
    total = math.prod(len(parameter.values) for parameter in parameters)
    if total > _MAX_COMBINATIONS:
        raise ToolError(f"these values make {total:,} combinations; list fewer, for {_MAX_COMBINATIONS:,} at most")
    names = [parameter.name for parameter in parameters]
    rows = itertools.product(*(parameter.values for parameter in parameters))
    return [dict(zip(names, row, strict=True)) for row in rows]
