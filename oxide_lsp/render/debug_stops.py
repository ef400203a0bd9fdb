"""What the emulator's debugger says of a stop, a frame and a breakpoint."""

from oxide_analyzers.debugger import stops
from oxide_analyzers.debugger.program import path_of
from oxide_analyzers.debugger.session import EmulatorSession
from oxide_analyzers.debugger.sources import SourcePlace
from oxide_analyzers.debugger.stack import StackFrame
from oxide_analyzers.debugger.stops import Breakpoint, Stop, Watchpoint
from oxide_analyzers.diagnostics import Thread
from oxide_analyzers.emulator.findings import DataRace
from oxide_analyzers.ptx.dwarf import DebugEntry
from oxide_analyzers.rules.wording import file_and_line, shape
from oxide_lsp.compile.macro_names import written_name
from oxide_lsp.launch.prepared import LaunchDescription
from oxide_lsp.render import debug_values, run_findings, run_text


def opening_lines(description: LaunchDescription) -> list[str]:
    geometry = f"grid {shape(description.grid)}, block {shape(description.block)}"
    lines = [f"debugging {description.title} on the emulator ({geometry})"]
    if description.assumptions:
        lines.append(f"assumed: {'; '.join(map(run_text.describe_assumption, description.assumptions))}")
    return lines + [run_text.diagnostic_line(diagnostic) for diagnostic in description.diagnostics]


def reason_lines(stop: Stop, session: EmulatorSession, description: LaunchDescription) -> list[str]:
    """Why it has stopped. A step that ends as it should needs no reason."""
    thread = thread_name(stop.thread, session)
    match stop:
        case stops.BreakpointHit(breakpoint=breakpoint):
            return [f"Breakpoint {breakpoint.number}, {thread}", *_condition_problem(stop.problem)]
        case stops.MemoryWritten():
            return [_describe_write(stop, session), *_condition_problem(stop.problem)]
        case stops.FaultFound(finding=finding):
            sentence = run_findings.describe_in_launch(finding, description)
            return [f"error[{finding.code}]: {run_text.under_any_guess(sentence, description)}"]
        case stops.Unsupported():
            return [f"error: {stop.reason}; step back, or debug it on a GPU"]
        case stops.NeverWritten():
            return [f"No thread writes {stop.memory.expression}. This is the kernel's first statement."]
        case stops.ReachedStart():
            return [f"At the start of the kernel, in {thread}"]
        case stops.ReachedBlock():
            return [f"That block was not running, so the launch has been moved to when it is. This is {thread}"]
        case stops.Interrupted():
            return [f"Paused, in {thread}"]
        case stops.ThreadExited():
            return [f"The focus moves to {thread}, as {thread_name(stop.exited, session)} has exited"]
        case stops.Ended():
            return _ending_lines(stop, description)
    return []


def _condition_problem(problem: str | None) -> list[str]:
    return [f"Its condition cannot be evaluated: {problem}"] if problem else []


def _describe_write(write: stops.MemoryWritten, session: EmulatorSession) -> str:
    name, old, new = session.view(write.thread).change(write)
    title = f"Watchpoint {write.watchpoint.number}" if write.watchpoint else "The last store"
    assignment = f"{name} = {debug_values.describe(new)}"
    return f"{title}: {thread_name(write.thread, session)} wrote {assignment}, which was {debug_values.describe(old)}"


def _ending_lines(end: stops.Ended, description: LaunchDescription) -> list[str]:
    lines = []
    for breakpoint in end.unreached:
        who = "No thread reached" if breakpoint.thread is None else "That thread never reached"
        lines.append(f"{who} {describe_place(breakpoint.code.place)}")
    lines += run_text.finding_lines(description, end.findings)
    outcome = "has run to its end" if end.is_complete else "has ended early"
    return [*lines, f"{description.title} {outcome}"]


def thread_name(thread: Thread, session: EmulatorSession) -> str:
    return thread.within(session.launch.grid, session.launch.block)


def focus_name(thread: Thread) -> str:
    """As cuda-gdb writes it, and `cuda block ... thread ...` takes it."""
    block, in_block = (",".join(map(str, ids)) for ids in (thread.block, thread.thread))
    return f"block ({block}), thread ({in_block})"


def name_in_list(thread: Thread, session: EmulatorSession) -> str:
    """For an editor's list of threads. Each of those that share a fault says where it is."""
    finding = session.stop.finding if isinstance(session.stop, stops.FaultFound) else None
    stack = session.view(thread).stack
    if finding is None or len(finding.threads) < 2 or thread not in finding.threads or not stack:
        return focus_name(thread)
    verb = "is"
    if isinstance(finding, DataRace):
        writes = finding.writes if thread == finding.threads[0] else finding.other_writes
        verb = "writes" if writes else "reads"
    return f"{focus_name(thread)}: {verb} at {describe_place(stack[0].place)}"


def function_name(function: DebugEntry) -> str:
    """A closure is named after the function that it is in."""
    path = path_of(function)
    start = len(path) - 1
    while start > 0 and path[start].startswith("{closure"):
        start -= 1
    plain_name, bracket, arguments = path[start].partition("<")
    return "::".join([written_name(plain_name) + bracket + arguments, *path[start + 1 :]])


def describe_place(place: SourcePlace) -> str:
    return file_and_line(place.file, place.line - 1)


def describe_frame(frame: StackFrame) -> str:
    return f"{function_name(frame.call.function)} at {describe_place(frame.place)}"


def describe_breakpoint(breakpoint: Breakpoint | Watchpoint) -> str:
    if isinstance(breakpoint, Watchpoint):
        text = f"Watchpoint {breakpoint.number}: {breakpoint.memory.expression}"
    else:
        text = f"Breakpoint {breakpoint.number} at {describe_place(breakpoint.code.place)}"
        if breakpoint.thread is not None:
            text += f", for {breakpoint.thread}"
        if breakpoint.is_temporary:
            text += ", once"
    return f"{text} if {breakpoint.condition}" if breakpoint.condition else text
