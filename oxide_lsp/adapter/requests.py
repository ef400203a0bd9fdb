"""What the adapter answers to each request. docs/protocol.md describes its own."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from oxide_analyzers.debugger import stops
from oxide_analyzers.debugger.errors import DebugError
from oxide_analyzers.debugger.session import EmulatorSession
from oxide_analyzers.debugger.stepping import StepKind
from oxide_analyzers.debugger.stops import Stop
from oxide_lsp.adapter.breakpoints import ClientBreakpoints
from oxide_lsp.adapter.connection import Connection, Json, Reply
from oxide_lsp.adapter.running import FOCUS_ID, Runner
from oxide_lsp.adapter.variables import SelectedFrame
from oxide_lsp.debug import emulator_job
from oxide_lsp.debug.emulator_session import OpenedJob
from oxide_lsp.features.debug_console import DebugConsole, Movement
from oxide_lsp.render import debug_stops, debug_values

_CAPABILITIES = {
    "supportsConfigurationDoneRequest": True,
    "supportsConditionalBreakpoints": True,
    "supportsDataBreakpoints": True,
    "supportsEvaluateForHovers": True,
    "supportsExceptionInfoRequest": True,
    "supportsStepBack": True,
}


class DebugAdapter:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._launched: _LaunchedSession | None = None

    def handle(self, command: str, arguments: Json) -> Reply:
        match command:
            case "initialize":
                return Reply(_CAPABILITIES)
            case "launch":
                return self._launch(arguments)
            case "disconnect":
                return Reply(then=self._connection.close)
        if self._launched is None:
            raise DebugError(f"`{command}` comes after `launch`")
        return self._launched.handle(command, arguments)

    def _launch(self, arguments: Json) -> Reply:
        if not isinstance(arguments.get("job"), str):
            raise DebugError("`launch` names no `job`; start this debugger from the Debug lens above a kernel")
        folder = Path(arguments["job"])
        job = emulator_job.load(folder)
        self._launched = _LaunchedSession(self._connection, OpenedJob(job))
        for file in emulator_job.changed_files(job, folder):
            warning = f"{file.name} has changed, and this session runs the old text; click Debug for the new one\n"
            self._connection.send_event("output", {"category": "important", "output": warning})
        return Reply(then=partial(self._connection.send_event, "initialized"))


class _LaunchedSession:
    def __init__(self, connection: Connection, opened: OpenedJob) -> None:
        self._connection = connection
        self._opened = opened
        self._session = opened.session
        self._console = DebugConsole(opened)
        self._runner = Runner(connection, self._console)
        self._references = self._runner.references
        self._breakpoints = ClientBreakpoints(opened)

    def handle(self, command: str, arguments: Json) -> Reply:
        handler = _AT_ANY_TIME.get(command) or _WHILE_STOPPED.get(command)
        if handler is None:
            raise DebugError(f"the emulator's debugger has no request `{command}`")
        if self._runner.is_running and command in _WHILE_STOPPED:
            raise DebugError("the kernel is running; pause it first")
        return handler(self, arguments)

    def _frame(self, arguments: Json) -> SelectedFrame:
        """With no `frameId`, the innermost of the focus."""
        number = arguments.get("frameId")
        if number is None:
            return SelectedFrame(self._session.view(self._runner.thread(FOCUS_ID)), 0)
        return self._references.frame(number)

    # Breakpoints

    def _set_breakpoints(self, arguments: Json) -> Reply:
        file = arguments["source"].get("path") or ""
        return Reply({"breakpoints": self._breakpoints.set_in_file(file, arguments.get("breakpoints") or [])})

    def _data_breakpoint_info(self, arguments: Json) -> Reply:
        name = arguments["name"]
        if reference := arguments.get("variablesReference"):
            child = self._references.child(reference, name)
            return Reply(self._breakpoints.offer(child.expression, child.value))
        view, level = self._frame(arguments)
        return Reply(self._breakpoints.offer(name, view.evaluate(name, level)))

    def _set_data_breakpoints(self, arguments: Json) -> Reply:
        return Reply({"breakpoints": self._breakpoints.set_on_memory(arguments["breakpoints"])})

    # Running

    def _configuration_done(self, arguments: Json) -> Reply:
        self._runner.say(debug_stops.opening_lines(self._opened.description))
        return Reply(then=partial(self._runner.start, self._opened.start))

    def _move(self, arguments: Json, run: Callable[[EmulatorSession], Stop]) -> Reply:
        self._session.focus = self._runner.thread(arguments.get("threadId", FOCUS_ID))
        return Reply({"allThreadsContinued": True}, then=partial(self._runner.start, partial(run, self._session)))

    def _pause(self, arguments: Json) -> Reply:
        return Reply(then=self._session.interruption.set)

    # Looking

    def _threads(self, arguments: Json) -> Reply:
        numbered = enumerate(self._runner.thread_names, start=FOCUS_ID)
        return Reply({"threads": [{"id": number, "name": name} for number, name in numbered]})

    def _stack_trace(self, arguments: Json) -> Reply:
        frames = self._references.stack_frames(self._session.view(self._runner.thread(arguments["threadId"])))
        start = arguments.get("startFrame") or 0
        stop = start + (arguments.get("levels") or len(frames))
        return Reply({"stackFrames": frames[start:stop], "totalFrames": len(frames)})

    def _scopes(self, arguments: Json) -> Reply:
        return Reply({"scopes": self._references.scopes(arguments["frameId"])})

    def _variables(self, arguments: Json) -> Reply:
        start = arguments.get("start") or 0
        count = arguments.get("count") or 0
        variables = self._references.variables(arguments["variablesReference"], start, count)
        if arguments.get("filter") == "named":
            variables = [variable for variable in variables if not variable["name"].startswith(("[", "..."))]
        return Reply({"variables": variables})

    def _exception_info(self, arguments: Json) -> Reply:
        stop = self._session.stop
        lines = debug_stops.reason_lines(stop, self._session, self._opened.description)
        if len(self._runner.threads) > 1:
            lines += self._runner.thread_names
        reason = "\n".join(lines)
        code = stop.finding.code if isinstance(stop, stops.FaultFound) else "error"
        return Reply({"exceptionId": code, "description": reason, "breakMode": "always"})

    def _across_threads(self, arguments: Json) -> Reply:
        view, level = self._frame(arguments)
        table = self._console.table(arguments["expression"], view.thread, level)
        return Reply(table.as_json())

    def _evaluate(self, arguments: Json) -> Reply:
        text = arguments["expression"]
        view, level = self._frame(arguments)
        is_console = arguments.get("context") == "repl"
        if is_console and self._console.is_command(text, view, level):
            return self._command(text, SelectedFrame(view, level))
        limit = debug_values.FULL if is_console or arguments.get("context") == "clipboard" else debug_values.BRIEF
        described = self._references.described(view.evaluate(text, level), text, limit)
        return Reply({"result": described.pop("value"), **described})

    def _command(self, text: str, frame: SelectedFrame) -> Reply:
        """One of the terminal's, in the frame that the editor has selected."""
        self._session.focus = frame.view.thread
        self._console.level = frame.level
        answer = self._console.execute(text)
        if isinstance(answer, Movement):
            return Reply({"result": "", "variablesReference": 0}, then=partial(self._start_unasked, answer))
        has_switched = self._session.focus != frame.view.thread
        body = {"result": "\n".join(answer), "variablesReference": 0}
        return Reply(body, then=self._runner.announce_focus if has_switched else None)

    def _start_unasked(self, movement: Movement) -> None:
        self._connection.send_event("continued", {"threadId": FOCUS_ID, "allThreadsContinued": True})
        self._runner.start(movement.run)


_Handler = Callable[[_LaunchedSession, Json], Reply]


def _movement(run: Callable[[EmulatorSession], Stop]) -> _Handler:
    return partial(_LaunchedSession._move, run=run)


_AT_ANY_TIME: dict[str, _Handler] = {
    "setBreakpoints": _LaunchedSession._set_breakpoints,
    "setDataBreakpoints": _LaunchedSession._set_data_breakpoints,
    "setExceptionBreakpoints": lambda session, arguments: Reply(),
    "threads": _LaunchedSession._threads,
    "pause": _LaunchedSession._pause,
}
_WHILE_STOPPED: dict[str, _Handler] = {
    "configurationDone": _LaunchedSession._configuration_done,
    "continue": _movement(EmulatorSession.resume),
    "next": _movement(partial(EmulatorSession.step, kind=StepKind.OVER)),
    "stepIn": _movement(partial(EmulatorSession.step, kind=StepKind.INTO)),
    "stepOut": _movement(partial(EmulatorSession.step, kind=StepKind.OUT)),
    "stepBack": _movement(EmulatorSession.step_back),
    "reverseContinue": _movement(EmulatorSession.reverse),
    "stackTrace": _LaunchedSession._stack_trace,
    "scopes": _LaunchedSession._scopes,
    "variables": _LaunchedSession._variables,
    "evaluate": _LaunchedSession._evaluate,
    "exceptionInfo": _LaunchedSession._exception_info,
    "dataBreakpointInfo": _LaunchedSession._data_breakpoint_info,
    "oxide/acrossThreads": _LaunchedSession._across_threads,
}
