"""Show the progress of long runs on standard error: in one line on a terminal, and as an occasional one in a log."""

import contextlib
import shutil
import sys
from collections.abc import Iterator

from oxide_lsp.executors.progress import RunProgress
from oxide_lsp.render.progress import describe_progress
from oxide_lsp.workers import reports

_CLEAR_LINE = "\r\033[K"
_SECONDS_BETWEEN_LOG_LINES = 5.0


@contextlib.contextmanager
def shown() -> Iterator[None]:
    with reports.heard_by(_on_terminal if sys.stderr.isatty() else _Log().add):
        yield


def _on_terminal(report: object) -> None:
    text = describe_progress(report) if isinstance(report, RunProgress) else ""
    print(_CLEAR_LINE + text[: shutil.get_terminal_size().columns - 1], end="", file=sys.stderr, flush=True)


class _Log:
    def __init__(self) -> None:
        self._last_seconds = 0.0

    def add(self, report: object) -> None:
        if not isinstance(report, RunProgress):
            self._last_seconds = 0.0
        elif report.launch.seconds >= self._last_seconds + _SECONDS_BETWEEN_LOG_LINES:
            self._last_seconds = report.launch.seconds
            print(describe_progress(report), file=sys.stderr, flush=True)
