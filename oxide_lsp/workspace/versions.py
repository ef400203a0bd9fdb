"""Cargo's version requirements."""

import operator
import re

_COMPARATOR = re.compile(r"\s*(\^|~|=|>=|<=|>|<)?\s*((?:\d+\.?){0,3})")
_ORDERINGS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt, "=": operator.eq}


def matches(requirement: str, version: str) -> bool:
    """Whether a version such as `1.4.2` meets a requirement such as `>=1.2, <2`. Pre-release labels are ignored."""
    numbers = _numbers(re.split(r"[-+]", version)[0])
    return all(_meets(comparator, numbers) for comparator in requirement.split(","))


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(int(part) for part in text.split(".") if part.isdecimal())


def _meets(comparator: str, version: tuple[int, ...]) -> bool:
    match = _COMPARATOR.match(comparator)
    assert match is not None
    wanted = _numbers(match[2])
    relation = match[1] or ("=" if "*" in comparator else "^")
    if relation in _ORDERINGS:
        return bool(_ORDERINGS[relation](version[: len(wanted)], wanted))
    if relation == "~":
        fixed = min(2, len(wanted))
    else:
        fixed = next((index + 1 for index, number in enumerate(wanted) if number), len(wanted))
    return version[:fixed] == wanted[:fixed] and version >= wanted
