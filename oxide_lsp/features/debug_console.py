"""The commands of the emulator's debugger, which are gdb's where it has them. A terminal and an editor share them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from oxide_analyzers.debugger import breakpoints, expressions, stops
from oxide_analyzers.debugger.errors import DebugError
from oxide_analyzers.debugger.inspection import NamedValue, ThreadView
from oxide_analyzers.debugger.program import LineCode
from oxide_analyzers.debugger.session import EmulatorSession
from oxide_analyzers.debugger.sources import SourcePlace
from oxide_analyzers.debugger.stepping import StepKind
from oxide_analyzers.debugger.stops import Breakpoint, Stop, Watchpoint
from oxide_analyzers.diagnostics import Dim3, Thread
from oxide_lsp.debug.emulator_session import OpenedJob
from oxide_lsp.render import debug_stops, debug_threads, debug_values
from oxide_lsp.render.debug_threads import BlockTable

_IDS = r"\(?\s*(\d{1,9}(?:\s*,\s*\d{1,9}){0,2})\s*\)?"
_COORDINATE = re.compile(rf"(block|thread)\s*{_IDS}[\s,]*")
_CONDITION = re.compile(r"(?:^|\s)if\b")
_LISTED_LINES = 10


@dataclass(frozen=True, slots=True)
class Movement:
    """A command that runs the kernel. It may take long, so the front end decides where it is done."""

    run: Callable[[], Stop]


class DebugConsole:
    def __init__(self, opened: OpenedJob, width: int = 120) -> None:
        self.opened = opened
        self.session = opened.session
        self.level = 0
        """Of the selected frame, from the innermost."""
        self._width = width
        self._printed_values = 0
        self._printed_characters = 0

    def execute(self, line: str) -> list[str] | Movement:
        """It raises `DebugError` for a command that cannot be done."""
        name, argument = _split(line)
        command = command_called(name)
        if command is None:
            raise DebugError(f"there is no command `{name}`; `help` lists them")
        return command.act(self, argument)

    def is_command(self, line: str, view: ThreadView, level: int) -> bool:
        """An editor's console takes expressions too. There a variable such as `n` or `step` goes before a command."""
        name, argument = _split(line)
        if command_called(name) is None or (len(name) == 1 and not argument):
            return False
        try:
            expressions.parsed(line)
            view.evaluate(name, level)
        except DebugError:
            return True
        return False

    def output_lines(self) -> list[str]:
        """The start of each buffer that the kernel may write."""
        view = self.session.view()
        names = [buffer.name for buffer in self.opened.description.buffers if buffer.is_output]
        return _assignments([NamedValue(name, value) for name in names if (value := view.buffer(name))])

    def arrival_lines(self, stop: Stop) -> list[str]:
        """After a movement: what the kernel has printed meanwhile, and why it has stopped."""
        self.level = 0
        printed = self.session.now.checked.emulation.printed
        new_lines = printed[self._printed_characters :].splitlines()
        self._printed_characters = len(printed)
        return [*new_lines, *debug_stops.reason_lines(stop, self.session, self.opened.description)]

    def position_lines(self) -> list[str]:
        """Where the focus is, and at a fault each thread that has a part in it."""
        threads = self.session.threads_in_view
        if len(threads) == 1:
            return self._frame_lines(threads[0], self.level)
        lines = []
        for thread in threads:
            first, *rest = self._frame_lines(thread, 0) or ["it has exited"]
            lines += [f"{debug_stops.thread_name(thread, self.session)}: {first}", *rest]
        return [*lines, f"To see the other: cuda {debug_stops.focus_name(threads[1]).replace('),', ')')}"]

    def table(self, expression: str, thread: Thread | None = None, level: int = 0) -> BlockTable:
        view = self.session.view(thread)
        launch = self.session.launch
        return BlockTable(expression, view.block(expression, level), view.thread, (launch.grid, launch.block))

    def _frame_lines(self, thread: Thread, level: int) -> list[str]:
        stack = self.session.view(thread).stack
        if level >= len(stack):
            return []
        place = stack[level].place
        return [debug_stops.describe_frame(stack[level]), *self._source_lines(place.file, place.line, place.line)]

    def _source_lines(self, file: str, first: int, last: int) -> list[str]:
        lines = self.session.program.sources.lines(file)
        return [f"{number}\t{lines[number - 1]}" for number in range(max(first, 1), min(last, len(lines)) + 1)]

    @property
    def _place(self) -> SourcePlace:
        """That of the selected frame. Once the thread has exited, the kernel's first."""
        stack = self.session.view().stack
        program = self.session.program
        return stack[self.level].place if stack else program.code_of_functions(program.functions[:1]).place

    # Breakpoints

    def _break(self, argument: str, is_temporary: bool = False) -> list[str]:
        location, condition = _with_condition(argument)
        added = self.session.breakpoints.add(self._code_at(location), condition, is_temporary=is_temporary)
        return [debug_stops.describe_breakpoint(added)]

    def _code_at(self, location: str) -> LineCode:
        file, _, line = location.rpartition(":")
        if not location or re.fullmatch(r"[0-9]{1,9}", line):
            return self.opened.code_of_line(file.strip("'\"") or self._place.file, int(line or self._place.line))
        program = self.session.program
        names = {function: debug_stops.function_name(function).partition("<")[0] for function in program.functions}
        functions = [function for function, name in names.items() if name == line]
        if not functions:
            raise DebugError(
                f"the kernel has no function `{location}`; it has: {', '.join(dict.fromkeys(names.values()))}"
            )
        return program.code_of_functions(functions)

    def _watch(self, argument: str) -> list[str]:
        expression, condition = _with_condition(argument)
        memory = breakpoints.memory_of(expression, self.session.view().evaluate(_required(expression), self.level))
        return [debug_stops.describe_breakpoint(self.session.breakpoints.watch(memory, condition))]

    def _delete(self, argument: str) -> list[str]:
        existing = {str(number): number for number in self.session.breakpoints.numbers}
        for word in argument.split() or existing:
            if word not in existing:
                raise DebugError(f"there is no breakpoint {word}; `info breakpoints` lists them")
            self.session.breakpoints.remove(existing[word])
        return []

    # Values

    def _print(self, argument: str) -> list[str]:
        is_hex = argument.startswith("/x")
        value = self.session.view().evaluate(_required(argument.removeprefix("/x").strip()), self.level)
        text = debug_values.describe(value.loaded() if value.type.size <= 8 else value, debug_values.FULL, is_hex)
        self._printed_values += 1
        return [f"${self._printed_values} = {text}"]

    def _whatis(self, argument: str) -> list[str]:
        return [f"type = {self.session.view().evaluate(_required(argument), self.level).type.name}"]

    def _across(self, argument: str) -> list[str]:
        return self.table(_required(argument), level=self.level).as_lines(self._width)

    def _info(self, argument: str) -> list[str]:
        view = self.session.view()
        points: list[Breakpoint | Watchpoint] = [
            *self.session.breakpoints.on_lines,
            *self.session.breakpoints.on_memory,
        ]
        topics: dict[str, Callable[[], list[str]]] = {
            "locals": lambda: _assignments(view.locals(self.level)),
            "args": lambda: _assignments(view.locals(self.level, only_parameters=True)),
            "shared": lambda: _assignments(view.statics(self.level)),
            "breakpoints": lambda: [debug_stops.describe_breakpoint(each) for each in points],
            "async": lambda: debug_threads.in_flight_lines(view),
            "threads": lambda: debug_threads.whereabouts_lines(view.block(level=self.level)),
        }
        wanted = argument.removeprefix("cuda ").strip()
        for topic, lines in topics.items():
            if wanted and topic.startswith(wanted):
                return lines() or ["There are none."]
        raise DebugError(f"`info` takes one of: {', '.join(topics)}")

    # Frames and threads

    def _backtrace(self, argument: str) -> list[str]:
        stack = self.session.view().stack
        return [f"#{level}  {debug_stops.describe_frame(frame)}" for level, frame in enumerate(stack)] or ["No stack."]

    def _frame(self, argument: str, direction: int = 0) -> list[str]:
        number = _count(argument, default=1 if direction else self.level)
        level = self.level + direction * number if direction else number
        if not 0 <= level < len(self.session.view().stack):
            raise DebugError(f"there is no frame {level}; `backtrace` lists them")
        self.level = level
        return self._frame_lines(self.session.focus, level)

    def _list(self, argument: str) -> list[str]:
        first = max(_count(argument, default=self._place.line) - _LISTED_LINES // 2, 1)
        return self._source_lines(self._place.file, first, first + _LISTED_LINES - 1)

    def _cuda(self, argument: str) -> list[str] | Movement:
        focus = self.session.focus
        if set(argument.split()) <= {"block", "thread"}:
            return [debug_stops.focus_name(focus)]
        if _COORDINATE.sub("", argument):
            raise DebugError("give `cuda thread X[,Y,Z]`, `cuda block X[,Y,Z]` or both")
        chosen = dict(_COORDINATE.findall(argument))
        thread = Thread(_ids(chosen.get("block"), focus.block), _ids(chosen.get("thread"), focus.thread))
        if not self.session.switch_to(thread):
            return Movement(partial(self.session.run_to_block, thread))
        self.level = 0
        position = self._frame_lines(thread, 0) or ["It has exited."]
        return [f"[Switching focus to {debug_stops.focus_name(thread)}]", *position]

    # Running

    def _move(self, argument: str, once: Callable[[EmulatorSession, int], Stop], is_forwards: bool) -> Movement:
        """`once` gets the level of the selected frame. A count repeats it, unless something else stops it."""
        times = _count(argument, default=1)
        if is_forwards and isinstance(self.session.stop, stops.Ended):
            raise DebugError("the launch has ended; `reverse-continue` goes back, and `run` starts it again")

        def run() -> Stop:
            stop = once(self.session, self.level)
            for _ in range(times - 1):
                if not isinstance(stop, stops.Stepped | stops.BreakpointHit):
                    break
                stop = once(self.session, 0)
            return stop

        return Movement(run)

    def _help(self, argument: str) -> list[str]:
        usages = [f"{', '.join(command.names)} {command.argument}" for command in COMMANDS]
        width = max(map(len, usages))
        return [f"{usage:<{width}}  {command.purpose}" for usage, command in zip(usages, COMMANDS, strict=True)]


def _split(line: str) -> tuple[str, str]:
    words = re.fullmatch(r"\s*([\w-]*)\s*(.*?)\s*", line, re.DOTALL)
    assert words is not None
    return words[1] or line.strip(), words[2]


def _required(expression: str) -> str:
    if not expression:
        raise DebugError("give an expression, such as `x[i] + 1`")
    return expression


def _with_condition(argument: str) -> tuple[str, str | None]:
    subject, *condition = _CONDITION.split(argument, maxsplit=1)
    return subject.strip(), _required(condition[0].strip()) if condition else None


def _count(argument: str, default: int) -> int:
    if argument and not re.fullmatch(r"[0-9]{1,9}", argument):
        raise DebugError(f"`{argument}` is not a whole number")
    return int(argument) if argument else default


def _ids(text: str | None, default: Dim3) -> Dim3:
    if text is None:
        return default
    x, y, z = [*map(int, text.split(",")), 0, 0][:3]
    return x, y, z


def _assignments(variables: list[NamedValue]) -> list[str]:
    return [f"{name} = {debug_values.describe(value)}" for name, value in variables]


@dataclass(frozen=True, slots=True)
class ConsoleCommand:
    names: tuple[str, ...]
    argument: str
    purpose: str
    act: Callable[[DebugConsole, str], list[str] | Movement]


def _forwards(once: Callable[[EmulatorSession, int], Stop]) -> Callable[[DebugConsole, str], Movement]:
    return partial(DebugConsole._move, once=once, is_forwards=True)


def _backwards(once: Callable[[EmulatorSession, int], Stop]) -> Callable[[DebugConsole, str], Movement]:
    return partial(DebugConsole._move, once=once, is_forwards=False)


def _step(kind: StepKind) -> Callable[[DebugConsole, str], Movement]:
    return _forwards(lambda session, level: session.step(kind, level))


def _step_back(kind: StepKind) -> Callable[[DebugConsole, str], Movement]:
    return _backwards(lambda session, level: session.step_back(kind, level))


COMMANDS = (
    ConsoleCommand(("break", "b"), "[FILE:]LINE [if CONDITION]", "stop at a line or a function", DebugConsole._break),
    ConsoleCommand(("tbreak",), "...", "the same, once", partial(DebugConsole._break, is_temporary=True)),
    ConsoleCommand(("watch",), "EXPRESSION [if CONDITION]", "stop when any thread writes it", DebugConsole._watch),
    ConsoleCommand(("delete", "d"), "[N...]", "remove those breakpoints, or all", DebugConsole._delete),
    ConsoleCommand(("continue", "c"), "[N]", "go on", _forwards(lambda session, _: session.resume())),
    ConsoleCommand(("next", "n"), "[N]", "go to the next line", _step(StepKind.OVER)),
    ConsoleCommand(("step", "s"), "[N]", "the same, into a call", _step(StepKind.INTO)),
    ConsoleCommand(("finish", "fin"), "", "go on until this call returns", _step(StepKind.OUT)),
    ConsoleCommand(
        ("reverse-continue", "rc"), "[N]", "go back to the last stop", _backwards(lambda session, _: session.reverse())
    ),
    ConsoleCommand(("reverse-next", "rn", "back"), "[N]", "go back one line", _step_back(StepKind.OVER)),
    ConsoleCommand(("reverse-step", "rs"), "[N]", "the same, into a call", _step_back(StepKind.INTO)),
    ConsoleCommand(
        ("run", "r"), "", "go back to the first statement", _backwards(lambda session, _: session.restart())
    ),
    ConsoleCommand(("print", "p"), "[/x] EXPRESSION", "show a value", DebugConsole._print),
    ConsoleCommand(("across",), "EXPRESSION", "show it for all threads of the block", DebugConsole._across),
    ConsoleCommand(("whatis", "ptype"), "EXPRESSION", "show its type", DebugConsole._whatis),
    ConsoleCommand(("info", "i"), "TOPIC", "locals, args, shared, async, breakpoints or threads", DebugConsole._info),
    ConsoleCommand(("backtrace", "bt", "where"), "", "show the call stack", DebugConsole._backtrace),
    ConsoleCommand(("frame", "f"), "[N]", "select a frame", DebugConsole._frame),
    ConsoleCommand(("up",), "[N]", "select the caller", partial(DebugConsole._frame, direction=1)),
    ConsoleCommand(("down",), "[N]", "select the callee", partial(DebugConsole._frame, direction=-1)),
    ConsoleCommand(("list", "l"), "[LINE]", "show the source", DebugConsole._list),
    ConsoleCommand(("cuda",), "[block X,Y,Z] [thread X,Y,Z]", "switch to a thread", DebugConsole._cuda),
    ConsoleCommand(("help", "h"), "", "show this list", DebugConsole._help),
)


def command_called(name: str) -> ConsoleCommand | None:
    return next((command for command in COMMANDS if name in command.names), None)
