"""Run the prover in a process of its own. z3 may ignore its limits, so the process has limits too."""

import contextlib
import logging
import os
import sys
from dataclasses import dataclass
from functools import cache, partial

from oxide_analyzers.prover.preconditions import PreconditionError
from oxide_analyzers.prover.problem import KernelInterface, LaunchSet, SafetyProperty
from oxide_analyzers.prover.verdicts import ProofObstacle, ProverStopped, Undecided, Verdicts
from oxide_lsp.compile.memo import Memo
from oxide_lsp.errors import ToolError
from oxide_lsp.launch import packing
from oxide_lsp.workers.process import TimedOutError
from oxide_lsp.workers.worker import Worker, WorkerDiedError

log = logging.getLogger(__name__)

_MEMORY_BYTES = 4 * 2**30
_RECURSION_LIMIT = 20_000
_NICENESS = 10
_GRACE_SECONDS = 5.0
_CACHED_REQUESTS = 256


@dataclass(frozen=True, slots=True)
class ProofRequest:
    """All that some verdicts depend on, so it is also the key under which they are cached."""

    ptx: str
    interface: KernelInterface
    launches: LaunchSet
    seconds: float
    """For each property."""
    properties: tuple[SafetyProperty, ...] = tuple(SafetyProperty)
    seeks_counterexamples: bool = True


class ProverWorker:
    """Cancelling a call kills the process."""

    def __init__(self) -> None:
        self._worker = Worker("the prover", kill_on_cancel=True)
        self._answers = Memo[Verdicts](_CACHED_REQUESTS)

    async def decide(self, request: ProofRequest) -> Verdicts:
        """A verdict for each property that is asked for. A failure of the prover makes them unknown."""
        if not request.properties:
            return {}
        return await self._answers.get(request, partial(self._ask, request))

    async def close(self) -> None:
        await self._answers.close()
        await self._worker.stop()

    async def _ask(self, request: ProofRequest) -> Verdicts:
        timeout = request.seconds * len(request.properties) + _GRACE_SECONDS
        try:
            return await self._worker.call_with_retries(timeout, _decide_in_worker, request)
        except (TimedOutError, WorkerDiedError) as error:
            return dict.fromkeys(request.properties, Undecided(ProverStopped(str(error))))
        except RuntimeError:
            log.exception("proving %s failed", request.interface.entry)
            return dict.fromkeys(request.properties, Undecided(ProofObstacle.INTERNAL_ERROR))


def _decide_in_worker(request: ProofRequest) -> Verdicts:
    from oxide_analyzers.prover.verifier import KernelVerifier  # z3 is slow to load, and only this process needs it

    _limit_this_process()
    verifier = KernelVerifier(packing.module_of(request.ptx), request.interface, request.launches)
    verdicts: Verdicts = {}
    try:
        for safety_property in request.properties:
            verdicts[safety_property] = verifier.decide(safety_property, request.seconds, request.seeks_counterexamples)
    except PreconditionError as error:
        raise ToolError(str(error)) from None
    return verdicts


@cache
def _limit_this_process() -> None:
    """Typing goes first, and a formula that explodes must not take the machine's memory."""
    sys.setrecursionlimit(_RECURSION_LIMIT)
    if sys.platform != "win32":
        import resource

        os.nice(_NICENESS)
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
