"""Turn a scenario into concrete launches, by guessing the sizes that it leaves open."""

from collections.abc import Iterable, Iterator, Sequence

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.flow import guesses, host_samples, terms
from oxide_analyzers.flow.evaluation import Evaluation, Trial
from oxide_analyzers.flow.guesses import GeometryGuesser, SizeGuess
from oxide_analyzers.flow.scenarios import MAX_EXTENT, Scenario, rests_on_unfollowed_values
from oxide_analyzers.flow.terms import Op, Term, leaves
from oxide_analyzers.flow.thread_arithmetic import MAX_EXACT
from oxide_analyzers.flow.trace import Launch, Reachability, Trace
from oxide_analyzers.model import primitives

_NARROW_TYPES = ("u8", "i8", "u16", "i16")


class TrialRunner:
    """Makes the trials of one kernel. It keeps what has been computed for each, since many rules ask for the same."""

    def __init__(self, trace: Trace) -> None:
        self.guesser = GeometryGuesser(trace)
        self._preconditions = [*trace.requirements, *(clause.holds for clause in trace.contract.requires)]
        self._symbols: dict[tuple[Term, ...], list[Term]] = {}
        self._hosts: dict[tuple[Scenario, Launch | None, SizeGuess], Evaluation | None] = {}
        self._evaluations: dict[Trial, Evaluation] = {}

    def run(
        self,
        scenario: Scenario,
        grid: Dim3 | None,
        block: Dim3,
        about: Iterable[Term],
        sizes: Sequence[SizeGuess] = guesses.VARIED_SIZES,
        seed: int | None = None,
        obey_preconditions: bool = True,
    ) -> Iterator[Evaluation]:
        """A trial for each guess at the sizes that makes a difference to the terms that the question is `about`.

        With no grid, that is computed from the launch's own expressions. With a seed, memory holds made-up data.
        A trial that the host's conditions, the kernel's assertions or its contract rule out is left out.
        """
        preconditions = self._preconditions if obey_preconditions else []
        symbols = self._symbols_in((*about, *preconditions))
        has_fixed_grid = grid is not None or scenario.is_exact
        if has_fixed_grid and all(scenario.value_of(symbol) is not None for symbol in symbols):
            sizes = sizes[:1]
        elif sizes is guesses.VARIED_SIZES and self._may_be_tiny(scenario, symbols):
            sizes = (*sizes, guesses.PAIR)

        arguments = [passed for symbol in symbols if (passed := scenario.passed_for(symbol)) is not None]
        needs_host = not has_fixed_grid or any(passed.value is None for passed in arguments)

        seen = set()
        for size_guess in sizes:
            host = self._host(scenario, size_guess) if needs_host else Evaluation.on_host(())
            if host is None:
                continue
            trial_grid = grid or _computed_grid(scenario, host)
            if trial_grid is None:
                continue
            trial = Trial(trial_grid, block, _values_of(symbols, scenario, host, size_guess), seed)
            if trial in seen:
                continue
            seen.add(trial)
            evaluation = self._evaluation_of(trial)
            if not any((evaluation.value(condition) == 0).any() for condition in preconditions):
                yield evaluation

    def is_reached(self, scenario: Scenario, reach: Reachability) -> bool:
        """Whether some thread certainly gets to a point in the code, for some sizes."""
        grid = self.guesser.one_block(scenario)
        block = self.guesser.typical_block(scenario)
        return any(any(evaluation.visits(reach)) for evaluation in self.run(scenario, grid, block, reach.terms))

    def _may_be_tiny(self, scenario: Scenario, symbols: Sequence[Term]) -> bool:
        """A number of the host's that is not followed may always be less than the usual guesses."""
        return rests_on_unfollowed_values(self.guesser.trace, scenario, *symbols)

    def _host(self, scenario: Scenario, size_guess: SizeGuess) -> Evaluation | None:
        key = (scenario, scenario.launch, size_guess)
        if key not in self._hosts:
            self._hosts[key] = _guess_host(scenario, size_guess)
        return self._hosts[key]

    def _symbols_in(self, roots: tuple[Term, ...]) -> list[Term]:
        if roots not in self._symbols:
            symbols = [term for term in terms.subterms(*roots) if term.op in terms.SYMBOLS]
            self._symbols[roots] = sorted(symbols, key=lambda symbol: symbol.name)
        return self._symbols[roots]

    def _evaluation_of(self, trial: Trial) -> Evaluation:
        if trial not in self._evaluations:
            self._evaluations[trial] = Evaluation(trial)
        return self._evaluations[trial]


def can_compute_grid(scenario: Scenario) -> bool:
    """Whether a launch's grid is fixed, or is worked out from the same unknowns as its arguments."""
    if scenario.launch is None:
        return False
    grid_terms = scenario.launch.config.grid
    open_extents = [term for term, extent in zip(grid_terms, scenario.grid, strict=True) if extent is None]
    arguments = [passed for _, passed in scenario.given]
    return set(leaves(*open_extents)) <= set(leaves(*arguments))


def _guess_host(scenario: Scenario, size_guess: SizeGuess) -> Evaluation | None:
    """The host's expressions, with a guess for each unknown in them. So `n` and `n / 256` stay consistent.

    None if the host can have no values near that guess.
    """
    host_terms = [passed for _, passed in scenario.given]
    if scenario.launch is not None:
        host_terms += scenario.launch.config.grid
    unknowns = dict.fromkeys([*leaves(*host_terms), *leaves(*scenario.conditions)])
    guess = {unknown: size_guess.value_for(unknown, position) for position, unknown in enumerate(unknowns)}
    sample = host_samples.nearest_allowed(guess, [*_limits_of_types(scenario, guess), *scenario.conditions])
    if sample is None:
        return None
    # A variable of a loop that we cannot follow has values of its own kind, which a guess would hardly hit.
    return Evaluation.on_host((unknown, value) for unknown, value in sample.items() if unknown.op is not Op.CARRIED)


def _limits_of_types(scenario: Scenario, unknowns: Iterable[Term]) -> Iterator[Term]:
    """Only those of narrow types, which a guess may exceed."""
    types = scenario.launch.path.types if scenario.launch else {}
    for unknown in unknowns:
        if types.get(unknown) in _NARROW_TYPES:
            _, greatest = primitives.range_of(types[unknown])
            yield terms.less(unknown, terms.const(greatest + 1))


def _values_of(
    symbols: Sequence[Term], scenario: Scenario, host: Evaluation, size_guess: SizeGuess
) -> tuple[tuple[Term, int], ...]:
    """Those of the kernel's symbols: what the host passes, or else a guess. A const generic is never guessed."""
    values = []
    for position, symbol in enumerate(symbols):
        value = None
        if (passed := scenario.passed_for(symbol)) is not None:
            value = _integer(host, passed)
        elif symbol.op is not Op.GENERIC:
            value = size_guess.value_for(symbol, position)
        if value is not None:
            values.append((symbol, value))
    return tuple(values)


def _computed_grid(scenario: Scenario, host: Evaluation) -> Dim3 | None:
    if scenario.launch is None or not can_compute_grid(scenario):
        return None
    extents = []
    for fixed, term in zip(scenario.grid, scenario.launch.config.grid, strict=True):
        extent = fixed or _integer(host, term)
        if extent is None or not 0 < extent <= MAX_EXTENT:
            return None
        extents.append(extent)
    x, y, z = extents
    return x, y, z


def _integer(host: Evaluation, term: Term) -> int | None:
    if term.value is not None:
        return term.value
    value = float(host.value(term))
    return int(value) if abs(value) < MAX_EXACT else None
