"""How large a launch is: its geometry, its integer arguments and the lengths of its buffers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.flow import terms
from oxide_analyzers.flow.evaluation import Evaluation, Trial
from oxide_analyzers.flow.terms import Op, Term
from oxide_lsp.launch.assumptions import GeometrySource

MAX_DEFAULT_ELEMENTS = 2**26
"""No buffer is made longer than this unless the user asks for it."""
USUAL_PATTERN = "cycle"


@dataclass(frozen=True, slots=True)
class LaunchSizes:
    grid: Dim3
    block: Dim3
    shared_bytes: int | None
    """Of dynamic shared memory, if a launch in the source gives that."""
    numbers: Mapping[str, int]
    """The values of integers, and the lengths of buffers, by name."""
    side: int
    """The value of any other integer: the extent of the problem along one axis."""
    length: int
    """The length of any other buffer."""
    source: GeometrySource
    integer_pattern: str = USUAL_PATTERN
    """What fills the input buffers that hold integers, as an argument spells it."""

    @property
    def threads(self) -> int:
        return math.prod(self.grid) * math.prod(self.block)

    def with_numbers(self, numbers: Mapping[str, int]) -> "LaunchSizes":
        return replace(self, numbers={**self.numbers, **numbers})

    def value_of(self, symbol: Term) -> int:
        if name_of(symbol) in self.numbers:
            return self.numbers[name_of(symbol)]
        if symbol.op is Op.LENGTH:
            return self.length
        return 1 if symbol.op is Op.FLAG else self.side

    def evaluate(self, term: Term) -> int | None:
        """The value of a term of the kernel under these sizes. None if it differs between threads, or is unknown."""
        known = tuple((symbol, self.value_of(symbol)) for symbol in argument_symbols(term))
        per_thread = Evaluation(Trial(self.grid, self.block, known)).array(term)
        is_uniform = (per_thread == per_thread[0]).all()
        return int(per_thread[0]) if is_uniform else None


def argument_symbols(*roots: Term) -> list[Term]:
    """The symbols in some terms that stand for an integer argument, a `bool`, or the length of a buffer."""
    return [term for term in terms.subterms(*roots) if term.op in terms.SYMBOLS and term.op is not Op.GENERIC]


def name_of(symbol: Term) -> str:
    """That of its argument."""
    name: str = symbol.args[0]
    return name
