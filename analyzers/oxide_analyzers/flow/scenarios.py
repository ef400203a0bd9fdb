"""The launches that a kernel is judged under, and concrete trials that stand for each."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.trace import Contract, Launch, LaunchStyle, Trace
from oxide_analyzers.flow.values import Pointer, Record, Value
from oxide_analyzers.model.dialect import Meaning

MAX_BLOCK_THREADS = 1024
Extents = tuple[int | None, int | None, int | None]

_TYPICAL_BLOCKS = {1: (256,), 2: (16, 16), 3: (8, 8, 4)}
_PRIMES = (1009, 1013, 1019, 1021, 1031, 1033, 1039, 1049, 1051, 1061, 1063, 1069)
_LEAVES = (*terms.SYMBOLS, Op.OPAQUE, Op.FOREIGN, Op.LOAD, Op.CARRIED)


class Sample(Enum):
    """Values for the sizes that nothing fixes: for an integer, and for a buffer's length.

    What goes wrong for all of them does not depend on the sizes.
    """

    UNEVEN = (1000, 2**30)
    HUGE = (2**30, 2**31)
    ROUND = (4096, 2**24)
    SMALL = (37, 37)
    DISTINCT = (0, 2**30)
    NARROW = (37, 2**30)

    def of(self, leaf: Term, rank: int) -> int:
        if leaf.op is Op.FLAG:
            return 1
        return self.value[leaf.op is Op.LENGTH] or _PRIMES[rank % len(_PRIMES)]


_SAMPLES = (Sample.UNEVEN, Sample.HUGE, Sample.ROUND, Sample.SMALL, Sample.DISTINCT)


@dataclass(frozen=True, slots=True)
class Scenario:
    """A launch as far as it is known. None is an extent that the source does not fix."""

    grid: Extents
    block: Extents
    given: tuple[tuple[Term, Term], ...] = ()
    """The host's expression for each of the kernel's symbols."""
    launch: Launch | None = field(default=None, compare=False)
    """None for the launches that a kernel's contract and indexing imply."""

    @property
    def is_exact(self) -> bool:
        return None not in self.grid and None not in self.block

    def value_of(self, symbol: Term) -> int | None:
        return next((host.value for known, host in self.given if known is symbol), None)

    def knows(self, *roots: Term) -> bool:
        """Whether the launch says something of every symbol in the terms."""
        known = {symbol for symbol, _ in self.given}
        return all(term in known for term in terms.subterms(*roots) if term.op in terms.SYMBOLS)

    def flattened(self, axes: Iterable[int]) -> "Scenario":
        """The same launch with an extent of one on these axes."""
        gone = set(axes)
        gx, gy, gz = (1 if axis in gone else extent for axis, extent in enumerate(self.grid))
        bx, by, bz = (1 if axis in gone else extent for axis, extent in enumerate(self.block))
        return replace(self, grid=(gx, gy, gz), block=(bx, by, bz))


def leaves(*roots: Term) -> list[Term]:
    """The unknowns that terms are arithmetic on."""
    found: dict[Term, None] = {}
    seen: set[Term] = set()
    stack = list(roots)
    while stack:
        term = stack.pop()
        if term.op in _LEAVES:
            found[term] = None
        elif term not in seen:
            seen.add(term)
            stack += term.inputs
    return list(found)


def bindings(trace: Trace, launch: Launch) -> dict[Term, Term]:
    """What a launch passes for each of the kernel's symbols."""
    found: dict[Term, Term] = {}
    for symbol, value in zip(trace.generics, launch.generics, strict=False):
        if symbol is not None and isinstance(value, Term) and value.value is not None:
            found[symbol] = value
    arguments = launch.arguments or ()
    if len(arguments) == len(trace.parameters):
        for parameter, argument in zip(trace.parameters, arguments, strict=True):
            found.update(_bind(parameter, argument.value))
    return found


def _bind(parameter: Value | None, argument: Value | None) -> Iterator[tuple[Term, Term]]:
    if isinstance(parameter, Term) and isinstance(argument, Term) and parameter.op in terms.SYMBOLS:
        yield parameter, argument
    elif isinstance(parameter, Pointer) and isinstance(argument, Pointer):
        yield from _bind(parameter.length, argument.length)
    elif isinstance(parameter, Pointer) and isinstance(argument, Record) and argument.type is Meaning.ROW_WIDTH:
        yield from _bind(parameter, argument.fields["buffer"])
        yield from _bind(parameter.buffer.width, argument.fields["width"])
    elif isinstance(parameter, Record) and isinstance(argument, Record):
        for name, value in parameter.fields.items():
            yield from _bind(value, argument.fields.get(name))


def of_launch(trace: Trace, launch: Launch) -> Scenario:
    config, contract = launch.config, trace.contract
    found = bindings(trace, launch)
    # An unknown that nothing else mentions says no more than the kernel's own symbol does.
    mentions = [leaf for host in (*found.values(), *config.grid) for leaf in leaves(host)]
    given = [(s, host) for s, host in found.items() if host.op not in _LEAVES or mentions.count(host) > 1]
    promised = implied(contract)
    gx, gy, gz = (_first(term.value, other) for term, other in zip(config.grid, promised.grid, strict=True))
    bx, by, bz = (_first(term.value, other) for term, other in zip(config.block, promised.block, strict=True))
    return Scenario((gx, gy, gz), (bx, by, bz), tuple(given), launch)


def _first(known: int | None, fallback: int | None) -> int | None:
    return fallback if known is None else known


def implied(contract: Contract) -> Scenario:
    free = Scenario((None, None, None), contract.block or (None, None, None))
    return free.flattened(range(contract.domain or 3, 3))


def scenarios_of(trace: Trace, launches: Sequence[Launch], assume: bool) -> list[Scenario]:
    """One for each distinct launch that can run; with none known, what the kernel implies."""
    real = [launch for launch in launches if launch.style is not LaunchStyle.PREPARE]
    if not real:
        return [implied(trace.contract)] if assume else []
    found = (of_launch(trace, launch) for launch in real if not launch.result.may_be_meant_to_fail)
    return [scenario for scenario in dict.fromkeys(found) if _can_run(scenario)]


def _can_run(scenario: Scenario) -> bool:
    known = [extent for extent in scenario.grid + scenario.block if extent is not None]
    threads = math.prod(extent or 1 for extent in scenario.block)
    return all(0 < extent < 2**31 for extent in known) and threads <= MAX_BLOCK_THREADS
