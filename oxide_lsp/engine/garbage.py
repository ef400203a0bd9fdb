"""Collect garbage when no keystroke waits for it. Old snapshots are cycles, so only the collector frees them."""

import asyncio
import gc

_YOUNG_AFTER_SECONDS = 0.02
_ALL_AFTER_SECONDS = 1.0
# Someone who never pauses still gets a full collection after this many edits.
_MAX_YOUNG_COLLECTIONS = 100


class GarbageCollection:
    """Each edit's few new objects are collected after it, so they never add up to a long automatic collection."""

    def __init__(self) -> None:
        self._timers: list[asyncio.TimerHandle] = []

    def schedule(self) -> None:
        """Call it when the analysis has caught up with the text."""
        loop = asyncio.get_running_loop()
        self._timers = [
            loop.call_later(_YOUNG_AFTER_SECONDS, _collect_young),
            loop.call_later(_ALL_AFTER_SECONDS, gc.collect),
        ]

    def postpone(self) -> None:
        for timer in self._timers:
            timer.cancel()


def _collect_young() -> None:
    _, young_collections, _ = gc.get_count()
    if young_collections < _MAX_YOUNG_COLLECTIONS:
        gc.collect(0)
    else:
        gc.collect()
