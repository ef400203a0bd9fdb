"""Which variant to try next: each in turn, or where there are too many, those that Optuna's TPE sampler picks."""

import math
import random
from collections.abc import Sequence
from typing import Protocol

from oxide_lsp.tuning.sweep import Choice, SweepParameter

_SEED = 0
# The sampler knows neither the user's conditions nor that a time needs no repeating, so it may have to be asked again.
_MAX_ASKS = 20


class Search(Protocol):
    @property
    def total(self) -> int:
        """How many variants it will give."""

    def ask(self) -> Choice: ...

    def tell(self, microseconds: float | None) -> None:
        """The time of the last variant that it gave. None if that cannot win."""


def search_of(parameters: Sequence[SweepParameter], choices: Sequence[Choice], limit: int) -> Search:
    if len(choices) <= limit:
        return _FullSweep(choices)
    return _GuidedSearch(parameters, choices, limit)


class _FullSweep:
    def __init__(self, choices: Sequence[Choice]) -> None:
        self.total = len(choices)
        self._waiting = iter(choices)

    def ask(self) -> Choice:
        return next(self._waiting)

    def tell(self, microseconds: float | None) -> None:
        pass


class _GuidedSearch:
    """The sampler sees each value by its place in its list, so neighbours in a list are taken to be alike."""

    def __init__(self, parameters: Sequence[SweepParameter], choices: Sequence[Choice], limit: int) -> None:
        import optuna  # it is slow to load, and most sweeps do without it

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.total = limit
        self._parameters = parameters
        self._untried = {self._places_of(choice): choice for choice in choices}
        self._times: dict[tuple[int, ...], float] = {}
        self._random = random.Random(_SEED)
        self._study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=_SEED))
        self._trial: optuna.Trial | None = None
        self._last_places: tuple[int, ...] = ()

    def ask(self) -> Choice:
        for _ in range(_MAX_ASKS):
            places = self._sample()
            if places in self._untried:
                break
            self._finish_trial(self._times.get(places, math.inf))
        else:
            places = self._random.choice(list(self._untried))
            self._study.enqueue_trial({each.name: place for each, place in zip(self._parameters, places, strict=True)})
            self._sample()
        self._last_places = places
        return self._untried.pop(places)

    def tell(self, microseconds: float | None) -> None:
        self._times[self._last_places] = math.inf if microseconds is None else microseconds
        self._finish_trial(self._times[self._last_places])

    def _sample(self) -> tuple[int, ...]:
        trial = self._trial = self._study.ask()
        return tuple(trial.suggest_int(parameter.name, 0, len(parameter.values) - 1) for parameter in self._parameters)

    def _finish_trial(self, microseconds: float) -> None:
        assert self._trial is not None
        self._study.tell(self._trial, microseconds)

    def _places_of(self, choice: Choice) -> tuple[int, ...]:
        return tuple(parameter.values.index(choice[parameter.name]) for parameter in self._parameters)
