"""Run the kernel on a thread of its own, so that it can be paused, and tell the client where it has stopped."""

import threading
from collections.abc import Callable, Sequence

from oxide_analyzers.debugger import stops
from oxide_analyzers.debugger.errors import DebugError
from oxide_analyzers.debugger.stops import Stop
from oxide_analyzers.diagnostics import Thread
from oxide_lsp.adapter.connection import Connection, Json, explain
from oxide_lsp.adapter.variables import References
from oxide_lsp.features.debug_console import DebugConsole
from oxide_lsp.render import debug_stops

FOCUS_ID = 1
"""The client's id for the thread in focus, whichever that is. The others of a fault come after it."""

_REASONS: dict[type[Stop], str] = {
    stops.BreakpointHit: "breakpoint",
    stops.MemoryWritten: "data breakpoint",
    stops.FaultFound: "exception",
    stops.Unsupported: "exception",
    stops.Interrupted: "pause",
    stops.ReachedStart: "entry",
    stops.NeverWritten: "entry",
}


class Runner:
    def __init__(self, connection: Connection, console: DebugConsole) -> None:
        self._connection = connection
        self._console = console
        self._session = console.session
        self.references = References()
        self.threads: list[Thread] = [self._session.focus]
        """Those that the client is shown, in the order of their ids."""
        self.thread_names = [debug_stops.focus_name(self._session.focus)]
        self.is_running = False

    def thread(self, client_id: int) -> Thread:
        """A client may still name the second thread of an earlier fault. The focus then stands for it."""
        return self.threads[client_id - FOCUS_ID] if 0 <= client_id - FOCUS_ID < len(self.threads) else self.threads[0]

    def start(self, run: Callable[[], Stop]) -> None:
        self.is_running = True
        self.references.forget()
        self._session.interruption.clear()
        threading.Thread(target=self._run, args=(run,), daemon=True).start()

    def announce_focus(self) -> None:
        """A `stopped` event makes the client fetch the stack and the variables again."""
        self.references.forget()
        self._send_stopped({"reason": "goto"})

    def say(self, lines: Sequence[str], category: str = "console") -> None:
        if lines:
            self._connection.send_event("output", {"category": category, "output": "\n".join(lines) + "\n"})

    def _run(self, run: Callable[[], Stop]) -> None:
        try:
            stop = run()
            lines = self._console.arrival_lines(stop)
        except DebugError as error:  # it has not moved
            self.say([str(error)], "important")
            self._send_stopped({"reason": "step"})
            return
        except Exception as error:
            self.say([explain(error)], "important")
            self._connection.send_event("terminated")
            return
        if isinstance(stop, stops.Ended):
            self._end(stop, lines)
            return
        self.say([*lines, *self._console.position_lines()] if isinstance(stop, stops.FaultFound) else lines)
        stopped: Json = {"reason": _REASONS.get(type(stop), "step")}
        if stopped["reason"] == "exception":
            stopped["text"] = lines[-1]
        if isinstance(stop, stops.BreakpointHit):
            stopped["hitBreakpointIds"] = [stop.breakpoint.number]
        self._send_stopped(stopped)

    def _send_stopped(self, body: Json) -> None:
        earlier_count = len(self.threads)
        self.threads = self._session.threads_in_view
        self.thread_names = [debug_stops.name_in_list(thread, self._session) for thread in self.threads]
        self.is_running = False
        for index in range(len(self.threads), earlier_count):
            self._connection.send_event("thread", {"reason": "exited", "threadId": FOCUS_ID + index})
        for index in range(earlier_count, len(self.threads)):
            self._connection.send_event("thread", {"reason": "started", "threadId": FOCUS_ID + index})
        self._connection.send_event("stopped", {**body, "threadId": FOCUS_ID, "allThreadsStopped": True})

    def _end(self, end: stops.Ended, lines: list[str]) -> None:
        """An editor cannot look into a session that is over, so the outputs are shown."""
        self.say(lines, "important" if end.unreached else "console")
        self.say(self._console.output_lines())
        has_failed = any(finding.is_error for finding in end.findings) or not end.is_complete
        self._connection.send_event("exited", {"exitCode": int(has_failed)})
        self._connection.send_event("terminated")
