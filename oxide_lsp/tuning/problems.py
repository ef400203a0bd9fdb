"""The arguments that all variants of a sweep get, and a smaller problem of the same shape for the emulator."""

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from oxide_analyzers.ptx.datatypes import Array
from oxide_lsp.compile.result import Kind, Part
from oxide_lsp.errors import ToolError
from oxide_lsp.launch import arguments
from oxide_lsp.launch.plan import holds_integers
from oxide_lsp.launch.prepared import PreparedLaunch
from oxide_lsp.proving.kernel_inputs import length_name, row_width_name
from oxide_lsp.tuning.formulas import ceiling_division

# The least side of a smaller problem, by how many sides its largest buffer has.
_LEAST_SIDES = {1: 2**14, 2: 128, 3: 32}
_BLOCKS_ALONG_A_SIDE = 2


@dataclass(frozen=True, slots=True)
class Problem:
    parts: tuple[Part, ...]
    integers: Mapping[str, int]
    """With the row widths, named as `x.row_width()`."""
    values: Mapping[str, Array]
    """All the other arguments."""
    texts: Mapping[str, str] = field(default_factory=dict)
    """As the user would write them. Only the problem that a launch was made into has these."""

    @staticmethod
    def of(launch: PreparedLaunch) -> "Problem":
        description = launch.description
        integers = {}
        values = {}
        for part in description.parts:
            value = launch.values[part.name]
            if _is_integer(part):
                integers[part.name] = int(value)
            else:
                values[part.name] = value
            if part.kind is Kind.MATRIX:
                integers[row_width_name(part.name)] = description.row_widths[part.name]
        return Problem(tuple(description.parts), integers, values, description.arguments)

    @property
    def buffers(self) -> dict[str, Array]:
        return {part.name: self.values[part.name] for part in self.parts if part.is_buffer}

    @property
    def numbers(self) -> dict[str, int]:
        """The integers, and the lengths as `x.len()`."""
        return {**self.integers, **{length_name(name): buffer.size for name, buffer in self.buffers.items()}}

    @property
    def sizes(self) -> dict[str, Array]:
        """As default sizes take them."""
        return {name: np.array(number) for name, number in self.integers.items()} | self.buffers

    def for_parts(self, parts: Sequence[Part]) -> "Problem":
        """The same arguments, under the names that another kernel has for them."""
        integers = {}
        values = {}
        sources = counterparts(parts, self.parts)
        kept = [part for part in parts if part.name in sources]
        for part in kept:
            source = sources[part.name]
            if source in self.integers:
                integers[part.name] = self.integers[source]
            else:
                values[part.name] = self.values[source]
            if part.kind is Kind.MATRIX and row_width_name(source) in self.integers:
                integers[row_width_name(part.name)] = self.integers[row_width_name(source)]
        return Problem(tuple(kept), integers, values)

    def with_patterns(self, launch: PreparedLaunch) -> PreparedLaunch:
        """A launch of this problem for the cost model, which is far quicker with `cycle:N` than with its elements."""
        description = launch.description
        sources = counterparts(description.parts, self.parts)
        texts = dict(description.arguments)
        values = dict(launch.values)
        for part in description.buffers:
            text = self.texts[sources[part.name]]
            if arguments.file_named_by(text, Path()) is None:
                texts[part.name] = text
                values[part.name] = arguments.parse_unfilled(part, text, Path())
        return replace(launch, description=replace(description, arguments=texts), values=values)

    def smaller(self, tiles: Collection[int]) -> "Problem":
        """One that takes a few blocks along each side, where a block takes any of these numbers of elements.

        Each size keeps its remainder, so a kernel that needs whole tiles gets them, and one that has a partial tile
        at the real size has one here too.
        """
        lengths = [buffer.size for buffer in self.buffers.values()]
        rank = max((len(self._sides_of(length)) for length in lengths), default=0)
        least = max(_LEAST_SIDES[max(rank, 1)], _BLOCKS_ALONG_A_SIDE * max(tiles, default=1))
        unit = math.lcm(*tiles, min(_LEAST_SIDES.values()))
        side = ceiling_division(least, unit) * unit

        def shrunk(size: int) -> int:
            return min(size, side + size % side)

        values = dict(self.values)
        for name, buffer in self.buffers.items():
            sides = self._sides_of(buffer.size)
            length = buffer.size // math.prod(sides) * math.prod(map(shrunk, sides)) if rank else shrunk(buffer.size)
            if length < buffer.size:
                values[name] = buffer.reshape(-1)[:length].copy()
        integers = {name: shrunk(number) for name, number in self.integers.items()}
        return Problem(self.parts, integers, values)

    def _sides_of(self, length: int) -> tuple[int, ...]:
        """The integer arguments that a length is a multiple of, as `rows * columns`. Of several such, the largest."""
        sizes = sorted({number for number in self.integers.values() if number >= min(_LEAST_SIDES.values())})
        best: tuple[int, ...] = ()
        for rank in _LEAST_SIDES:
            for sides in itertools.combinations_with_replacement(sizes, rank):
                if length and length % math.prod(sides) == 0 and math.prod(sides) > math.prod(best):
                    best = sides
        return best


def counterparts(parts: Sequence[Part], first_parts: Sequence[Part]) -> dict[str, str]:
    """For each of a kernel's parts, the name of the first kernel's part whose argument it gets.

    They go by name, or else by position. The fields of an enum's other variants get none.
    """
    by_name = {part.name: part for part in first_parts}
    needed = [part for part in parts if part.name in by_name or not part.within]
    if all(part.name in by_name for part in needed):
        pairs = [(part, by_name[part.name]) for part in needed]
    elif len(needed) == len(first_parts):
        pairs = list(zip(needed, first_parts, strict=True))
    else:
        own_names = ", ".join(part.name for part in needed)
        raise ToolError(f"its parameters ({own_names}) match the first kernel's neither by name nor by position")
    for part, first in pairs:
        if not _takes_same_argument(part, first):
            raise ToolError(f"its `{part.name}` has another type than the first kernel's `{first.name}`")
    return {part.name: first.name for part, first in pairs}


def _takes_same_argument(part: Part, other: Part) -> bool:
    if part.is_buffer != other.is_buffer:
        return False
    return part.element == other.element or (_is_integer(part) and _is_integer(other))


def _is_integer(part: Part) -> bool:
    return part.kind is Kind.SCALAR and not part.variants and holds_integers(part)
