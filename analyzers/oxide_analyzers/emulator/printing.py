"""`vprintf`."""

import re
from collections.abc import Callable
from typing import Any

_CONVERSION = re.compile(r"%([-+ #0]*)(\*|\d*)(?:\.(\*|\d*))?(hh|h|ll|l|z)?([a-zA-Z%])")


def formatted(template: str, take: Callable[[str], Any], text: Callable[[int], str]) -> str:
    """`take` gives the next argument as a NumPy type, and `text` the string at an address."""

    def converted(match: re.Match[str]) -> str:
        flags, width, precision, length, letter = match.groups()
        width, precision = (str(take("i4")) if part == "*" else part for part in (width, precision))
        head = f"%{flags}{width}{'' if precision is None else f'.{precision}'}"
        size = 8 if length in ("l", "ll", "z") else 4
        if letter in "diuoxXc":
            value = take(f"{'i' if letter in 'di' else 'u'}{size}")
            return str(f"{head}{letter}" % (value & 255 if letter == "c" else value)).replace("0o", "0")
        if letter in "eEfFgG":
            return f"{head}{letter}" % float(take("f8"))
        if letter in "sp":
            return f"{head}s" % (text if letter == "s" else hex)(take("u8"))
        return float(take("f8")).hex() if letter in "aA" else "%" if letter == "%" else match[0]

    return _CONVERSION.sub(converted, template)


def count(template: str) -> int:
    """Of its arguments, which is what a GPU returns."""
    return sum(match[0].count("*") + (match[5] != "%") for match in _CONVERSION.finditer(template))
