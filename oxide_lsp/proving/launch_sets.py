"""The set of launches that one case of a launch in the source can make. Nothing here is a guess.

The set may be too large, since an unknown of the host stands for any number. So it comes with a record of which of its
parts the source really lets vary: only a fault in those is the program's.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto

from oxide_analyzers.flow import host_path, scenarios, terms
from oxide_analyzers.flow.terms import Op, OpaqueKind, Term
from oxide_analyzers.flow.trace import Launch, Trace
from oxide_analyzers.prover.preconditions import (
    BlockExtent,
    FactOperation,
    FactOperator,
    GridExtent,
    InputValue,
    LaunchVariable,
    Precondition,
    StatedPrecondition,
    equals,
    integer,
)
from oxide_analyzers.prover.problem import KernelInterface, LaunchSet, ScalarInput, ScalarKind
from oxide_analyzers.prover.verdicts import Assumption, HasExtents, MeetsPrecondition, ModelAssumption
from oxide_lsp.proving import host_buffers, host_facts
from oxide_lsp.proving.host_facts import TermConverter, unknowns_in
from oxide_lsp.proving.kernel_inputs import length_name

_MAX_SHARED_BYTES = 227 * 1024
"""The most that any GPU gives a block."""


class Reach(IntEnum):
    """Whether the program can give a variable of a launch every value that it has in the set. The surest is first."""

    CERTAIN = auto()
    """It is constant, or comes from the program's input or a loop's counter by way of what we understand."""
    UP_TO_CALLER = auto()
    """It comes from a parameter of a function that the program does not call."""
    UNKNOWN = auto()


@dataclass(frozen=True, slots=True)
class KnownLaunches:
    """All that is known of some launches of a kernel."""

    interface: KernelInterface
    launches: LaunchSet
    premises: tuple[Assumption, ...]
    """What a proof for these launches tells the user that it rests on."""
    reach: Mapping[LaunchVariable, Reach] = field(default_factory=dict)
    """A variable that is left out is constant."""
    dependent: frozenset[LaunchVariable] = frozenset()
    """Those that follow from the others, so that a guess must leave them alone."""

    def reach_of(self, *variables: LaunchVariable) -> Reach:
        """That of the least sure."""
        return max((self.reach.get(variable, Reach.CERTAIN) for variable in variables), default=Reach.CERTAIN)


GRID: tuple[LaunchVariable, ...] = tuple(map(GridExtent, range(3)))
BLOCK: tuple[LaunchVariable, ...] = tuple(map(BlockExtent, range(3)))


def integer_inputs(interface: KernelInterface) -> dict[str, ScalarInput]:
    """With flags and the lengths of slices, by name."""
    scalars = [kernel_input for kernel_input in interface.inputs or () if isinstance(kernel_input, ScalarInput)]
    return {scalar.name: scalar for scalar in scalars if scalar.kind is not ScalarKind.FLOAT}


def stated_by_contract(trace: Trace, interface: KernelInterface, indices: Iterator[int]) -> list[StatedPrecondition]:
    """The `requires` clauses. `indices` numbers their unknowns, which are none of the host's."""
    clauses = trace.contract.requires
    inputs = integer_inputs(interface)
    names: dict[Term, Precondition] = {}
    for symbol in unknowns_in(*[clause.holds for clause in clauses]):
        if symbol.op in terms.SYMBOLS and _input_name(symbol) in inputs:
            names[symbol] = InputValue(_input_name(symbol))
    converter = TermConverter(names, {}, indices)
    return [StatedPrecondition(clause.text, converter.convert(clause.holds)) for clause in clauses]


def without_launch(
    interface: KernelInterface, launches: LaunchSet, stated: Sequence[StatedPrecondition]
) -> KnownLaunches:
    """Any arguments that the preconditions allow, with extents that a contract or the user may have fixed."""
    open_variables: list[LaunchVariable] = list(map(InputValue, integer_inputs(interface)))
    for variable, extent in zip((*GRID, *BLOCK), launches.grid + launches.block, strict=True):
        if extent is None:
            open_variables.append(variable)
    return KnownLaunches(
        interface,
        replace(launches, preconditions=(*launches.preconditions, *(each.condition for each in stated))),
        premises=(HasExtents(launches.grid, launches.block), *(MeetsPrecondition(each.text) for each in stated)),
        reach=dict.fromkeys(open_variables, Reach.UNKNOWN),
    )


def block_limit(trace: Trace, launches: LaunchSet) -> tuple[Precondition, ...]:
    """That of `#[launch_bounds]`, beyond which the driver refuses a launch."""
    if trace.contract.max_threads is None or None not in launches.block:
        return ()
    x, y, z = BLOCK
    threads = FactOperation(FactOperator.MULTIPLY, (x, FactOperation(FactOperator.MULTIPLY, (y, z))))
    return (_at_most(threads, trace.contract.max_threads),)


class LaunchCaseReader:
    """For one case of a launch, as `flow.launch_cases` gives them."""

    def __init__(self, trace: Trace, interface: KernelInterface, case: Launch, has_unseen_callers: bool) -> None:
        """`has_unseen_callers` is about the function that the launch was found from."""
        self._trace = trace
        self._case = case
        self._path = case.path
        self._has_unseen_callers = has_unseen_callers
        self._scenario = scenarios.of_launch(trace, case)
        self._indices = itertools.count()

        lengths = host_buffers.lengths_behind_pointers(trace, interface, case)
        self._values = self._passed_values(interface)
        self._names = self._names_of_unknowns()
        # A length that we only take to be any number would make every access through the pointer seem an overrun.
        known_lengths = {name: length for name, length in lengths.items() if self._reach_of(length) < Reach.UNKNOWN}
        self._interface = host_buffers.with_buffers(interface, known_lengths, host_buffers.aliases(trace, case))
        self._values |= {InputValue(length_name(name)): length for name, length in known_lengths.items()}
        self._converter = TermConverter(self._names, self._path.types, self._indices)

    def known_launches(self, place: Assumption, assumed: Sequence[StatedPrecondition]) -> KnownLaunches:
        stated = [*stated_by_contract(self._trace, self._interface, self._indices), *assumed]
        shared_bytes = self._shared_bytes()
        facts = [*self._facts(), *(each.condition for each in stated)]
        if shared_bytes is not None and not isinstance(shared_bytes, int):
            facts.append(_at_most(shared_bytes, _MAX_SHARED_BYTES))
        launches = LaunchSet(self._scenario.grid, self._scenario.block, shared_bytes, tuple(facts))
        launches = replace(launches, preconditions=(*facts, *block_limit(self._trace, launches)))

        premises = [place, *(MeetsPrecondition(each.text) for each in stated)]
        if any(value.value is None for value in self._related_values().values()):
            premises.append(ModelAssumption.NO_HOST_OVERFLOW)
        reach: dict[LaunchVariable, Reach] = {}
        for name in integer_inputs(self._interface):
            reach[InputValue(name)] = Reach.UNKNOWN
        for variable, value in self._values.items():
            reach[variable] = self._reach_of(value)
        return KnownLaunches(self._interface, launches, tuple(premises), reach, self._dependent())

    # What is passed

    def _passed_values(self, interface: KernelInterface) -> dict[LaunchVariable, Term]:
        """The host's term for each integer input and for each extent that is not constant."""
        inputs = integer_inputs(interface)
        passed = {
            _input_name(symbol): value
            for symbol, value in scenarios.bindings(self._trace, self._case).items()
            if symbol.op is not Op.GENERIC
        }
        values: dict[LaunchVariable, Term] = {}
        # Sizes come before lengths, so that an unknown which is both gets the name that the kernel computes with.
        for name, scalar in sorted(inputs.items(), key=lambda item: item[1].kind is ScalarKind.SLICE_LENGTH):
            if name not in passed:
                continue
            is_bitwise_not = passed[name].is_boolean and scalar.kind is not ScalarKind.BOOL
            if not is_bitwise_not:  # the dataflow takes `!x` for a boolean if it lacks the type
                values[InputValue(name)] = _as_passed(passed[name], scalar)
        config, scenario = self._case.config, self._scenario
        extents = zip((*BLOCK, *GRID), config.block + config.grid, scenario.block + scenario.grid, strict=True)
        for variable, term, constant in extents:
            if constant is None:
                values[variable] = term
        return values

    def _names_of_unknowns(self) -> dict[Term, Precondition]:
        """An unknown that is passed as it is becomes that variable, so the solver sees `rows * cols` as one product."""
        names: dict[Term, Precondition] = {}
        for variable, value in self._values.items():
            if unknowns_in(value) == [value]:
                names.setdefault(value, variable)
        return names

    def _related_values(self) -> dict[LaunchVariable, Term]:
        """Those that say more than that a variable is itself."""
        return {variable: value for variable, value in self._values.items() if self._names.get(value) != variable}

    def _facts(self) -> Iterator[Precondition]:
        for variable, value in self._related_values().items():
            yield equals(variable, self._converter.convert(value))
        for unknown, name in self._names.items():
            stated_range = host_facts.range_of(self._path.types.get(unknown))
            if stated_range is not None and stated_range[1] < 2**16:  # a cast to a wider type keeps these limits
                yield FactOperation(FactOperator.AT_LEAST, (name, integer(stated_range[0])))
                yield _at_most(name, stated_range[1])
        for condition in self._path.conditions_on(*self._values.values(), self._case.config.shared):
            yield self._converter.convert(condition)

    def _shared_bytes(self) -> int | Precondition | None:
        shared = self._case.config.shared
        if shared.value is not None:
            return shared.value
        if self._reach_of(shared) < Reach.UNKNOWN:
            return self._converter.convert(shared)
        return self._trace.contract.shared[0] if self._trace.contract.shared else None

    def _dependent(self) -> frozenset[LaunchVariable]:
        """Those whose unknowns all occur in others, where the ones that are a bare unknown come first."""
        covered = set(self._names)
        dependent = set()
        for variable, value in self._related_values().items():
            unknowns = set(unknowns_in(value))
            if unknowns <= covered:
                dependent.add(variable)
            covered |= unknowns
        return frozenset(dependent)

    # How far the source determines it

    def _reach_of(self, value: Term) -> Reach:
        unknowns = unknowns_in(value, *self._path.conditions_about(value))
        return max(map(self._reach_of_unknown, unknowns), default=Reach.CERTAIN)

    def _reach_of_unknown(self, unknown: Term) -> Reach:
        if unknown in self._path.may_be_checked:
            return Reach.UNKNOWN
        if unknown.label is OpaqueKind.ITERATION:
            return Reach.CERTAIN
        has_known_type = unknown in self._names or host_facts.range_of(self._path.types.get(unknown)) is not None
        if host_path.is_input(unknown) and has_known_type:
            return Reach.CERTAIN
        if host_path.is_given(unknown) and not self._has_unseen_callers:
            return Reach.UP_TO_CALLER
        return Reach.UNKNOWN


def _as_passed(value: Term, scalar: ScalarInput) -> Term:
    """Terms have no width, so a constant such as `u32::MAX << 4` still has the bits that it loses."""
    if value.op is not Op.CONST or value.value is None:
        return value
    modulus = 256**scalar.size
    least = -modulus // 2 if scalar.kind is ScalarKind.SIGNED else 0
    return terms.const((value.value - least) % modulus + least)


def _at_most(value: Precondition, limit: int) -> Precondition:
    return FactOperation(FactOperator.AT_MOST, (value, integer(limit)))


def _input_name(symbol: Term) -> str:
    return length_name(symbol.name) if symbol.op is Op.LENGTH else symbol.name
