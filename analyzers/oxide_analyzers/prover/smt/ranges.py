"""Interval arithmetic, which decides many comparisons without the solver."""

from typing import NamedTuple


class IntRange(NamedTuple):
    """The integers from `low` to `high`, both included."""

    low: int
    high: int

    def is_within(self, other: "IntRange") -> bool:
        return other.low <= self.low and self.high <= other.high

    def nearest_to(self, value: int) -> int:
        return min(max(value, self.low), self.high)

    def hull(self, other: "IntRange") -> "IntRange":
        """The smallest range that has both."""
        return IntRange(min(self.low, other.low), max(self.high, other.high))

    def minimum(self, other: "IntRange") -> "IntRange":
        """The range of the smaller of two numbers."""
        return IntRange(min(self.low, other.low), min(self.high, other.high))

    def floor_divided(self, divisor: int) -> "IntRange":
        return IntRange(self.low // divisor, self.high // divisor)


ZERO_OR_ONE = IntRange(0, 1)
