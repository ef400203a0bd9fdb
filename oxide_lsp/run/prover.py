"""The prover in a worker. z3 may ignore its own limits, so the worker has them too."""

import contextlib
import logging
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

from oxide_analyzers.prover.task import ConditionError, Input, Setting, Status, Verdict
from oxide_lsp.compile.memo import Memo
from oxide_lsp.compile.result import Entry, Kind
from oxide_lsp.errors import ToolError
from oxide_lsp.launch import packing
from oxide_lsp.workers.process import TimedOutError
from oxide_lsp.workers.worker import Worker, WorkerDiedError

log = logging.getLogger(__name__)

Verdicts = dict[str, Verdict]
_MEMORY_BYTES = 4 * 2**30
_GRACE_SECONDS = 5.0
_TYPES = {"usize": "u64", "isize": "s64", "char": "u32"}


@cache
def _limit() -> None:
    sys.setrecursionlimit(20_000)
    if sys.platform != "win32":
        import resource

        os.nice(10)  # typing goes first
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))


def _decide(
    ptx: str,
    entry: str,
    inputs: Sequence[Input] | None,
    setting: Setting,
    names: Sequence[str],
    seconds: float,
    searches: bool,
) -> Verdicts:
    from oxide_analyzers.prover.deciding import Decider  # only the worker loads z3

    _limit()
    decider = Decider(packing.module_of(ptx), entry, inputs, setting)
    try:
        return {name: decider.decide(name, seconds, searches) for name in names}
    except ConditionError as error:
        raise ToolError(str(error)) from None


class Prover:
    def __init__(self) -> None:
        self._worker = Worker("the prover", kill_on_cancel=True)
        self._known = Memo[Verdicts](256)

    async def decide(
        self,
        ptx: str,
        entry: str,
        inputs: tuple[Input, ...] | None,
        setting: Setting,
        names: Sequence[str],
        seconds: float,
        searches: bool = True,
    ) -> Verdicts:
        """Each property gets `seconds`."""
        asked = (ptx, entry, inputs, setting, tuple(names), seconds, searches)
        return await self._known.get(asked, partial(self._ask, asked)) if names else {}

    async def _ask(
        self, asked: tuple[str, str, tuple[Input, ...] | None, Setting, tuple[str, ...], float, bool]
    ) -> Verdicts:
        names, seconds = asked[4:6]
        try:
            return await self._worker.call_with_retries(seconds * len(names) + _GRACE_SECONDS, _decide, *asked)
        except (TimedOutError, WorkerDiedError) as error:
            return dict.fromkeys(names, Verdict(Status.UNKNOWN, str(error)))
        except RuntimeError:  # a fault of ours costs this verdict
            log.exception("proving %s failed", asked[1])
            return dict.fromkeys(names, Verdict(Status.UNKNOWN, "the prover hit an internal error"))

    async def close(self) -> None:
        await self._known.close()
        await self._worker.stop()


def inputs_of(entry: Entry) -> tuple[Input, ...]:
    """Its numbers and buffers, by where they are in the PTX's parameters."""
    found = []
    for index, (parameter, start, size) in enumerate(packing.layout(entry.signature, entry.ptx)):
        for part in (part for part in parameter.parts or () if not part.within and not part.variants):
            kind = _TYPES.get(first := part.element.fields[0].type, first.replace("i", "s"))
            length = f"{part.name}.len()" if part.kind in (Kind.SLICE, Kind.MATRIX) else None
            element = kind.replace("bool", "u8") if len(part.element.fields) == 1 else "u32"
            own = [Input(part.name, index, 0, "pointer", length, element, part.element.size)] * part.is_buffer
            own += [Input(part.name, index, 0, kind)] * (part.kind is Kind.SCALAR)
            own += [Input(length, index, 8, "u64")] if length else []
            own += [Input(f"{part.name}.row_width()", index, 16, "u32")] * (part.kind is Kind.MATRIX)
            found += [replace(one, offset=at) for one in own if 0 <= (at := part.offset + one.offset - start) < size]
    return tuple(found)
