"""How rows are added to the table, and found in it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from oxide_analyzers.ptx.symbols import Name


@dataclass(frozen=True, slots=True)
class Stub:
    """A function to give a body. In the body its parameters are `%a0`, `%a1`, ..."""

    name: Name
    result: str
    parameters: list[str]
    returns_in_memory: bool
    """The result goes to the address `%out`, which comes before the parameters."""
    constants: tuple[int | bytes | None, ...]
    """For a row that reads them: the value of each argument that is a constant in this call."""
    sizes: Mapping[Name, int]
    """The size of each type that shared arrays hold."""
    domain: int


Lowering = Callable[..., str | None]
"""It is given the stub, and then the groups of the row's pattern."""

_ROWS: list[tuple[re.Pattern[str], Lowering, bool]] = []


def row(pattern: str, *, constants: bool = False) -> Callable[[Lowering], Lowering]:
    """The pattern is for a function's name without leading `__`, or for `Type::method`.

    With `constants`, each call gets a body of its own.
    """

    def register(lowering: Lowering) -> Lowering:
        _ROWS.append((re.compile(pattern), lowering, constants))
        return lowering

    return register


def _find(name: Name) -> tuple[re.Match[str], Lowering, bool] | None:
    # Revisions move functions between modules, so the modules are not part of the key.
    *_, owner, last = ("", *name.path.split("::"))
    key = f"{owner}::{last}" if owner[:1].isupper() else last.removeprefix("__")
    for pattern, lowering, constants in _ROWS:
        if match := pattern.fullmatch(key):
            return match, lowering, constants
    return None


def reads_constants(name: Name) -> bool:
    found = _find(name)
    return found is not None and found[2]


def lower(stub: Stub) -> str | None:
    """The body of a stub, or None if the table has no row for it."""
    found = _find(stub.name)
    try:
        return None if found is None else found[1](stub, *found[0].groups(""))
    except (LookupError, ValueError):  # a name that we know, with parameters that we do not
        return None
