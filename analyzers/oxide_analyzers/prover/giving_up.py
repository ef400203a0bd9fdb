"""The two ways in which work on a verdict ends early: what cannot be modelled, and the time limit."""

import time

from oxide_analyzers.prover.verdicts import Undecided, UnknownReason

_SHARE_OF_ONE_QUERY = 1 / 3


class UnmodelledError(Exception):
    """The kernel does something that the prover has no model of."""

    def __init__(self, reason: UnknownReason, *lines: int) -> None:
        super().__init__(reason)
        self.verdict = Undecided(reason, lines)


class DeadlinePassedError(Exception):
    pass


class ProofDeadline:
    """The time that is left for one verdict."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._end = time.monotonic() + seconds

    def share(self, fraction: float) -> "ProofDeadline":
        """An earlier deadline, for work that may take only a part of the time limit."""
        return ProofDeadline(min(self._seconds * fraction, self._end - time.monotonic()))

    @property
    def has_passed(self) -> bool:
        return time.monotonic() > self._end

    def check(self) -> None:
        if self.has_passed:
            raise DeadlinePassedError

    def query_milliseconds(self) -> int:
        """How long the solver may take for one formula. A hard one must leave time for the others."""
        self.check()
        seconds_left = self._end - time.monotonic()
        return int(min(self._seconds * _SHARE_OF_ONE_QUERY, seconds_left) * 1000)
