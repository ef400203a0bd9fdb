"""The runs of one session: those in progress, which can be stopped, and the results that a client is showing."""

import asyncio
import contextlib
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from oxide_lsp.engine.run_inputs import RunInputs
from oxide_lsp.errors import ToolError
from oxide_lsp.executors.result import RunResult
from oxide_lsp.server.targets import CommandTarget

_MAX_KEPT_RESULTS = 8
_MAX_KEPT_BYTES = 2**30


@dataclass(frozen=True, slots=True)
class KeptRun:
    result: RunResult
    inputs: RunInputs
    argument_folder: Path
    """Where the paths among its arguments start from."""

    @property
    def size(self) -> int:
        """In bytes."""
        arrays = [*self.result.launch.values.values(), *self.result.outcome.outputs.values()]
        return sum(array.nbytes for array in arrays)


class RunRegistry:
    def __init__(self) -> None:
        self._in_progress: dict[asyncio.Event, CommandTarget] = {}
        self._kept: dict[str, KeptRun] = {}
        """By id. The one that was asked about longest ago is first."""
        self._inputs_only: dict[str, RunInputs] = {}
        """The same for profiles and sweeps, of which the client has all the rest."""

    @contextlib.contextmanager
    def in_progress(self, target: CommandTarget) -> Iterator[asyncio.Event]:
        """What it gives is set when the run is to stop."""
        stop = asyncio.Event()
        self._in_progress[stop] = target
        try:
            yield stop
        finally:
            del self._in_progress[stop]

    def stop(self, job: str | None) -> int:
        """Stops the run that the client has given this name, or with None all runs. Tells how many there were."""
        stops = [stop for stop, target in self._in_progress.items() if job in (None, target.job)]
        for stop in stops:
            stop.set()
        return len(stops)

    def keep(self, run: KeptRun) -> str:
        """Returns its id, which no other server has given out. Older results make room."""
        result_id = uuid.uuid4().hex
        self._kept[result_id] = run
        while len(self._kept) > 1 and self._is_full():
            del self._kept[next(iter(self._kept))]
        return result_id

    def keep_inputs(self, inputs: RunInputs) -> str:
        """For a result that has no outputs. Returns its id."""
        result_id = uuid.uuid4().hex
        self._inputs_only[result_id] = inputs
        if len(self._inputs_only) > _MAX_KEPT_RESULTS:
            del self._inputs_only[next(iter(self._inputs_only))]
        return result_id

    def inputs_of(self, result_id: str) -> RunInputs | None:
        if result_id in self._inputs_only:
            self._inputs_only[result_id] = self._inputs_only.pop(result_id)
            return self._inputs_only[result_id]
        run = self.find(result_id)
        return run.inputs if run else None

    def _is_full(self) -> bool:
        return len(self._kept) > _MAX_KEPT_RESULTS or sum(run.size for run in self._kept.values()) > _MAX_KEPT_BYTES

    def find(self, result_id: str | None) -> KeptRun | None:
        if result_id not in self._kept:
            return None
        self._kept[result_id] = self._kept.pop(result_id)
        return self._kept[result_id]

    def require(self, result_id: str | None) -> KeptRun:
        run = self.find(result_id)
        if run is None:
            raise ToolError("the server no longer has the outputs of this run; run it again")
        return run
