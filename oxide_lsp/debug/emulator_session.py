"""Open a job in the emulator's debugger, and run it to its first stop."""

from dataclasses import replace
from pathlib import Path

from oxide_analyzers.debugger import value_types
from oxide_analyzers.debugger.errors import DebugError
from oxide_analyzers.debugger.program import DebugProgram, LineCode
from oxide_analyzers.debugger.session import EmulatorSession, require_in_launch
from oxide_analyzers.debugger.sources import UserSources
from oxide_analyzers.debugger.stops import Stop, WatchedMemory
from oxide_analyzers.emulator import CannotEmulateError
from oxide_lsp.compile.result import Line
from oxide_lsp.debug.emulator_job import BufferElement, EmulatorDebugJob
from oxide_lsp.errors import ToolError
from oxide_lsp.executors.cpu import emulated_launch
from oxide_lsp.launch.prepared import LaunchDescription


class OpenedJob:
    def __init__(self, job: EmulatorDebugJob) -> None:
        """It raises `ToolError` for a job that cannot start."""
        try:
            launch = emulated_launch(job.launch)
            program = DebugProgram(job.launch.ptx, launch.module, UserSources(job.sources))
            if not program.files:
                raise DebugError("the kernel's debug information names no line of its source")
            self.session = EmulatorSession(launch, program, job.launch.values)
            self._job = job
            self._last_store = self._memory_of(job.last_store) if job.last_store else None
            self._add_initial_breakpoint()
        except CannotEmulateError as error:
            raise ToolError(f"{error}; debug it on a GPU") from None
        except DebugError as error:
            raise ToolError(str(error)) from None
        self.description = _with_origins(job, program)

    def start(self) -> Stop:
        """With no breakpoint at all, it stops at the kernel's first statement."""
        if self._last_store is not None:
            return self.session.run_to_last_store(self._last_store)
        if self.session.breakpoints.numbers:
            return self.session.resume()
        return self.session.run_to_first_statement()

    def code_of_line(self, file: str, line: int) -> LineCode:
        """`file` is a path, or the end of one."""
        program = self.session.program
        name = Path(file).name
        for path in program.files:
            is_meant = path.endswith(f"/{file}") or Path(path).resolve() == Path(file).resolve()
            if is_meant and (code := program.code_of_line(path, line)):
                return code
        entry = self._job.launch.description.title
        raise DebugError(f"{name}:{line} is not in `{entry}` or in code that it calls, and no host code runs here")

    def _add_initial_breakpoint(self) -> None:
        stop = self._job.stop
        if stop is None or self._last_store is not None:
            return
        if stop.thread is not None:
            require_in_launch(stop.thread, self.session.launch)
        self.session.breakpoints.add(self.code_of_line(stop.file, stop.line), thread=stop.thread, is_temporary=True)

    def _memory_of(self, element: BufferElement) -> WatchedMemory:
        regions = self.session.now.buffers
        if element.buffer not in regions:
            raise DebugError(f"this launch has no buffer `{element.buffer}`; it has: {', '.join(regions) or 'none'}")
        given = self._job.launch.values[element.buffer]
        if not 0 <= element.index < given.size:
            raise DebugError(f"`{element.buffer}` has {given.size} elements, so none has the index {element.index}")
        geometry = self.session.launch.geometry
        return WatchedMemory(
            expression=f"{element.buffer}[{element.index}]",
            type=value_types.type_of_dtype(given.dtype),
            address=regions[element.buffer].generic_address + element.index * given.itemsize,
            thread_numbers=range(geometry.block_count * geometry.threads_per_block),
        )


def _with_origins(job: EmulatorDebugJob, program: DebugProgram) -> LaunchDescription:
    """A debug build keeps its source lines in its own tables. With them here, findings are worded as a run's are."""
    stacks: list[tuple[Line, ...]] = [()] * (job.launch.ptx.count("\n") + 1)
    for instruction in program.module.instructions:
        calls = reversed(program.facts(instruction).calls)
        stacks[instruction.line] = tuple((call.place.file, call.place.line - 1) for call in calls)
    return replace(job.launch.description, origins=tuple(stacks))
