"""The emulator's debugger in a terminal.

`oxide-lsp debug` calls it. For an editor with no client for DAP, the server saves a job and names this command:

    python -m oxide_lsp.cli.debug_terminal FOLDER
"""

import contextlib
import shutil
import signal
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from oxide_analyzers.debugger.errors import DebugError
from oxide_lsp.cli.status import CLEAN
from oxide_lsp.debug import emulator_job
from oxide_lsp.debug.emulator_job import EmulatorDebugJob
from oxide_lsp.debug.emulator_session import OpenedJob
from oxide_lsp.errors import ToolError
from oxide_lsp.features.debug_console import DebugConsole, Movement
from oxide_lsp.render import debug_stops

_PROMPT = "(oxide) "
_QUIT = ("quit", "q", "exit")


def converse(job: EmulatorDebugJob, first_commands: Sequence[str] = ()) -> int:
    """Runs to the first stop, does those commands, and then reads more until `quit` or the end of the input."""
    console = DebugConsole(OpenedJob(job), shutil.get_terminal_size().columns)
    _show(debug_stops.opening_lines(console.opened.description))
    _move(console, Movement(console.opened.start))
    for line in _commands(first_commands):
        if line.strip() in _QUIT:
            break
        try:
            answer = console.execute(line)
            if isinstance(answer, Movement):
                _move(console, answer)
            else:
                _show(answer)
        except DebugError as error:
            print(f"error: {error}", file=sys.stderr, flush=True)
    return CLEAN


def _commands(first_commands: Sequence[str]) -> Iterator[str]:
    """At a terminal, an empty line repeats the last command."""
    yield from (line for line in first_commands if line.strip())
    is_interactive = sys.stdin.isatty()
    if is_interactive:
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401  with it, `input` has a history and can be edited
        print("`help` lists the commands, and `quit` leaves.")
    line = ""
    while True:
        try:
            typed = input(_PROMPT if is_interactive else "").strip()
        except EOFError:
            return
        except KeyboardInterrupt:
            print()
            continue
        line = line if is_interactive and not typed else typed
        if line:
            yield line


def _move(console: DebugConsole, movement: Movement) -> None:
    """Meanwhile Ctrl-C pauses the kernel."""
    previous_handler = signal.signal(signal.SIGINT, lambda *_: console.session.interruption.set())
    try:
        stop = movement.run()
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    _show([*console.arrival_lines(stop), *console.position_lines()])


def _show(lines: Sequence[str]) -> None:
    if lines:
        print("\n".join(lines), flush=True)


if __name__ == "__main__":
    try:
        sys.exit(converse(emulator_job.load(Path(sys.argv[1]))))
    except ToolError as error:
        sys.exit(f"error: {error}")
