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
    """The rank that the kernel's launch contract promises, or 0."""


Lowering = Callable[..., str | None]
"""It is given the stub, and then the groups of the row's pattern."""


@dataclass(frozen=True, slots=True)
class _TableRow:
    pattern: re.Pattern[str]
    lowering: Lowering
    reads_constants: bool


_ROWS: list[_TableRow] = []
_CONVERGENT = re.compile(r"\bconvergent\b|@llvm\.nvvm\.(?:bar|shfl|vote)")


def row(pattern: str, *, constants: bool = False) -> Callable[[Lowering], Lowering]:
    """The pattern is for a function's name without leading `__`, or for `Type::method`.

    With `constants`, each call gets a body of its own.
    """

    def register(lowering: Lowering) -> Lowering:
        _ROWS.append(_TableRow(re.compile(pattern), lowering, constants))
        return lowering

    return register


def _key(name: Name) -> str:
    """Revisions move functions between modules, so the modules are not part of the key."""
    owner = name.path.rpartition("::")[0].rpartition("::")[2]
    is_method = owner[:1].isupper()
    return f"{owner}::{name.last}" if is_method else name.last.removeprefix("__")


def _find(name: Name) -> tuple[_TableRow, re.Match[str]] | None:
    key = _key(name)
    for table_row in _ROWS:
        if match := table_row.pattern.fullmatch(key):
            return table_row, match
    return None


def reads_constants(name: Name) -> bool:
    """Whether a stub's instruction depends on the constant arguments of each call."""
    hit = _find(name)
    return hit is not None and hit[0].reads_constants


def is_convergent(body: str) -> bool:
    """Whether LLVM must assume that threads run a stub's body together, as they do a barrier or a shuffle."""
    return _CONVERGENT.search(body) is not None


def lower(stub: Stub) -> str | None:
    """The body of a stub, or None if the table has no row for it."""
    hit = _find(stub.name)
    if hit is None:
        return None
    table_row, match = hit
    try:
        return table_row.lowering(stub, *match.groups(""))
    except (LookupError, ValueError):  # a name that we know, with parameters that we do not
        return None
