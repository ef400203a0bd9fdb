"""From what the source says of a kernel, its contract and its launches, to the sets of launches that are proved."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.flow import scenarios, terms
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.trace import Launch, Trace
from oxide_analyzers.prover.preconditions import (
    FactOperation,
    FactOperator,
    GridExtent,
    HostUnknown,
    InputValue,
    Precondition,
    StatedPrecondition,
    equals,
    integer,
)
from oxide_analyzers.prover.problem import Extents, LaunchSet
from oxide_lsp.launch import default_sizes
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.proving import special_registers
from oxide_lsp.proving.kernel_inputs import length_name

NO_THREAD_LIMIT = 2**63
"""For default sizes. A proof does not run the launch, so none is too large."""
_FALLBACK_BLOCK = (256, 1, 1)
_OPERATORS = {
    Op.PRODUCT: FactOperator.MULTIPLY,
    Op.DIV: FactOperator.DIVIDE,
    Op.REM: FactOperator.REMAINDER,
    Op.MIN: FactOperator.MIN,
    Op.MAX: FactOperator.MAX,
    Op.LESS: FactOperator.LESS,
    Op.EQUAL: FactOperator.EQUAL,
    Op.NOT: FactOperator.NOT,
    Op.ALL: FactOperator.AND,
}


class LaunchSetBuilder:
    """For one kernel under one scenario, which is a launch in the source or else what the contract implies."""

    def __init__(
        self,
        trace: Trace,
        scenario: Scenario,
        ptx: str,
        input_names: Collection[str],
        options: LaunchOptions,
        assumed: Sequence[StatedPrecondition],
    ) -> None:
        self._trace = trace
        self._scenario = scenario
        self._input_names = input_names
        self._options = options
        self._special_registers = special_registers.read_by(ptx)
        # The kernel and the host may use one name for different things, so they must not share an unknown.
        unknown_indices = itertools.count()
        of_kernel = _TermConverter(input_names, unknown_indices)
        self._of_host = _TermConverter((), unknown_indices)
        clauses = trace.contract.requires
        required = [StatedPrecondition(clause.text, of_kernel.convert(clause.holds)) for clause in clauses]
        self.stated = (*required, *assumed)
        """The contract's `requires` clauses, and then the user's assumptions."""

    def with_any_sizes(self) -> LaunchSet:
        """The scenario's block, with any arguments and any grid that the stated preconditions allow."""
        options = self._options
        launches = [self._scenario.launch] if self._scenario.launch else []
        constraints = default_sizes.SizeConstraints(options.grid, options.block, {}, NO_THREAD_LIMIT)
        likely = default_sizes.candidates(self._trace, launches, constraints)[0]
        return LaunchSet(
            grid=options.grid or self._any_grid(likely.grid),
            block=self._block(likely.block),
            shared_bytes=options.shared_bytes or self._shared_bytes(),
            preconditions=tuple(precondition.condition for precondition in self.stated),
        )

    def as_launched(self, general: LaunchSet, launch: Launch) -> LaunchSet:
        """That part of the general set which the scenario's launch can make."""
        x, y, z = (launched or usual for launched, usual in zip(self._scenario.grid, general.grid, strict=True))
        preconditions = (*general.preconditions, *self._argument_facts(), *self._grid_facts(launch))
        return replace(general, grid=(x, y, z), preconditions=preconditions)

    def _any_grid(self, likely_grid: Dim3) -> Extents:
        """Any extent along the axes that the kernel reads, or is launched on."""
        by_code = special_registers.any_grid(self._special_registers)
        x, y, z = (extent if likely == 1 else None for extent, likely in zip(by_code, likely_grid, strict=True))
        return x, y, z

    def _block(self, likely_block: Dim3) -> Dim3:
        """One thread would prove anything. It is no good guess if the PTX reads a thread's id that the trace missed."""
        is_guess = None in self._scenario.block and not self._options.block
        if is_guess and likely_block == (1, 1, 1) and 0 in special_registers.thread_axes(self._special_registers):
            return _FALLBACK_BLOCK
        return likely_block

    def _shared_bytes(self) -> int | None:
        if self._scenario.launch:
            return self._scenario.launch.config.shared.value
        if self._trace.contract.shared:
            least_bytes, _ = self._trace.contract.shared
            return least_bytes
        return None

    def _argument_facts(self) -> Iterator[Precondition]:
        for symbol, argument in self._scenario.given:
            name = _input_name(symbol)
            if symbol.op is not Op.GENERIC and name in self._input_names:
                yield equals(InputValue(name), self._of_host.convert(argument))

    def _grid_facts(self, launch: Launch) -> Iterator[Precondition]:
        """For the extents that are computed from the same unknowns as an argument, such as `n.div_ceil(256)`."""
        in_arguments = set(scenarios.leaves(*[argument for _, argument in self._scenario.given]))
        for axis, extent in enumerate(launch.config.grid):
            if self._scenario.grid[axis] is None and not in_arguments.isdisjoint(scenarios.leaves(extent)):
                yield equals(GridExtent(axis), self._of_host.convert(extent))


class _TermConverter:
    """Makes preconditions of the terms of the source's dataflow."""

    def __init__(self, input_names: Collection[str], unknown_indices: Iterator[int]) -> None:
        """A term that is neither arithmetic nor one of these inputs becomes an unknown number."""
        self._input_names = input_names
        self._unknown_indices = unknown_indices
        self._unknowns: dict[Term, HostUnknown] = {}

    def convert(self, term: Term) -> Precondition:
        if term.value is not None:
            return integer(term.value)
        if term.op in terms.SYMBOLS and _input_name(term) in self._input_names:
            return InputValue(_input_name(term))
        if term.op is Op.SUM:
            return self._convert_sum(term)
        if term.op in _OPERATORS:
            return FactOperation(_OPERATORS[term.op], tuple(map(self.convert, term.inputs)))
        if term not in self._unknowns:
            self._unknowns[term] = HostUnknown(next(self._unknown_indices))
        return self._unknowns[term]

    def _convert_sum(self, term: Term) -> Precondition:
        total = integer(0)
        for factors, coefficient in terms.monomials(term):
            product = integer(coefficient)
            for factor in factors:
                product = FactOperation(FactOperator.MULTIPLY, (product, self.convert(factor)))
            total = FactOperation(FactOperator.ADD, (total, product))
        return total


def _input_name(symbol: Term) -> str:
    name = str(symbol.args[0])
    return length_name(name) if symbol.op is Op.LENGTH else name
