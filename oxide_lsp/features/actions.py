"""What a lens or a command does with one kernel."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from oxide_analyzers.diagnostics import Diagnostic, Related, Severity, Thread, Witness
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.declarations import IMPORT_KINDS, ITEM_KINDS
from oxide_lsp.compile.result import Line, Progress, ignore_step
from oxide_lsp.debug import cuda_gdb, emulator_job, kernel_session
from oxide_lsp.debug.cuda_gdb import DebugSession, InitialBreakpoint
from oxide_lsp.debug.emulator_job import BufferElement, EmulatorDebugJob
from oxide_lsp.engine import running
from oxide_lsp.engine.preparing import LaunchPurpose, Preparer
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.tools import Tools
from oxide_lsp.errors import ToolError
from oxide_lsp.executors import origins, sanitizer
from oxide_lsp.executors.cpu import CpuExecutor
from oxide_lsp.executors.findings import SanitizerTool
from oxide_lsp.executors.gpu import GpuExecutor
from oxide_lsp.executors.places import places_of
from oxide_lsp.executors.protocol import Executor
from oxide_lsp.executors.result import RunResult, compared
from oxide_lsp.executors.stopping import unless_stopped
from oxide_lsp.launch import saved_runs
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.launch.prepared import LaunchDiagnostic, PreparedLaunch
from oxide_lsp.render import run_text
from oxide_lsp.render.run_findings import describe_in_launch, describe_other_place
from oxide_lsp.workspace.runs import SavedRun

Warn = Callable[[LaunchDiagnostic], None]


class Actions:
    """Acts on one kernel of a snapshot. `name` picks an instance, if the kernel is generic."""

    def __init__(self, tools: Tools, snapshot: Snapshot, path: str, name: str | None) -> None:
        self._executors, self.snapshot, self._settings = tools.executors, snapshot, snapshot.project.settings
        self.kernel = snapshot.kernel(path, name)
        self.preparer = Preparer(tools, snapshot, self.kernel, name)

    async def executor(self, on: str | None = None) -> Executor:
        return await self._executors.choose(on or self._settings.run.on, self._settings.run.device)

    async def run(
        self,
        choices: LaunchOptions,
        warn: Warn,
        on: str | None = None,
        saved: SavedRun | None = None,
        arch: str | None = None,
        stop: asyncio.Event | None = None,
        progress: Progress = ignore_step,
    ) -> RunResult:
        """`warn` hears what the rules have against the launch, before it runs. Setting `stop` ends it early."""
        executor = await unless_stopped(self.executor(on), stop)
        prepared = await unless_stopped(self.preparer.prepare(choices, executor.requirements, arch=arch), stop)
        for diagnostic in prepared.description.diagnostics:
            warn(replace(diagnostic, message=run_text.under_any_guess(diagnostic.message, prepared.description)))
        for_checks = None
        if executor.requirements.checks_accesses:
            for_checks = await unless_stopped(self.preparer.launch_for_checks(prepared, arch), stop)

        progress(f"running on the {executor.name}")
        result = await running.run(executor, prepared, for_checks, self._settings.run.timeout, stop)
        result = await origins.with_origins(result, self._executors.cpu, self._settings.run.timeout, stop)
        if saved is not None and not saved_runs.is_unchanged(saved, choices):
            result = replace(result, skips_expectations=bool(saved.expect))
            saved = None
        return await asyncio.to_thread(compared, result, self.kernel.name_span.path, saved)

    async def sanitize(
        self,
        choices: LaunchOptions,
        tools: Sequence[SanitizerTool] = sanitizer.ALL_TOOLS,
        stop: asyncio.Event | None = None,
    ) -> RunResult:
        executor = sanitizer.SanitizerExecutor(await self._gpu_and(sanitizer.locate), tools)
        prepared = await unless_stopped(self.preparer.prepare(choices, executor.requirements), stop)
        outcome = await executor.run(prepared, self._settings.run.sanitize_timeout, stop)
        return RunResult(executor.name, prepared, outcome)

    async def debug(
        self,
        choices: LaunchOptions,
        line: Line | None = None,
        thread: Thread | None = None,
        on: str | None = None,
        last_store: BufferElement | None = None,
    ) -> DebugSession | EmulatorDebugJob:
        """In cuda-gdb if that and a GPU are there, else on the emulator. Only that can go to a `last_store`."""
        path, number = line or (self.kernel.name_span.path, first_line(self.snapshot, self.kernel))
        stop = InitialBreakpoint(path, number + 1, thread)
        if last_store is not None and on == "gpu":
            raise ToolError("only the emulator can go back to a store; leave out `--on gpu`")
        gpu = None if last_store else await self._gpu_to_debug_on(on or self._settings.run.on)
        if gpu is None:
            prepared = await self.preparer.prepare(choices, CpuExecutor.requirements, LaunchPurpose.DEBUG)
            sources = emulator_job.texts_of(self.snapshot.project.program, self.kernel.crate)
            is_stop_chosen = line is not None or thread is not None
            return EmulatorDebugJob(prepared, sources, stop if is_stop_chosen else None, last_store)
        prepared = await self.preparer.prepare(choices, gpu.requirements, LaunchPurpose.DEBUG)
        gdb = await cuda_gdb.probe(self._settings.debug.gdb)
        folder = kernel_session.new_folder()
        return await kernel_session.create(gdb, gpu, prepared, stop, folder, self._settings.compile.timeout)

    async def _gpu_to_debug_on(self, on: str) -> GpuExecutor | None:
        """None stands for the emulator. A cuda-gdb that the settings name must exist, if there is a GPU."""
        setting = self._settings.debug.gdb
        if on == "gpu":
            return await self._gpu_and(lambda: cuda_gdb.locate(setting))
        if on == "cpu" or not (setting or cuda_gdb.installed()):
            return None
        executor = await self.executor(on)
        return executor if isinstance(executor, GpuExecutor) else None

    async def _gpu_and(self, find: Callable[[], object]) -> GpuExecutor:
        """Whatever is missing is said at once."""
        missing = []
        try:
            find()
        except ToolError as error:
            missing.append(str(error))
        try:
            gpu = await self._executors.gpu(self._settings.run.device)
        except ToolError as error:
            missing.append(str(error))
        if missing:
            raise ToolError(". Also, ".join(missing))
        return gpu

    def diagnostics(self, result: RunResult) -> list[Diagnostic]:
        """What a run found in some thread, on the lines of this snapshot. Under a guessed launch it is no error."""
        description = result.launch.description
        grid, block = description.grid, description.block
        label = self._label(result.launch)
        arguments = tuple(description.arguments.items())
        sources = self.snapshot.project.program.sources
        diagnostics = []
        for finding in result.outcome.findings:
            if not finding.threads:
                continue
            places = places_of(description, finding)
            here = sources[places.main[0]].code_on(places.main[1]) if places.main else self.kernel.name_span
            other_place = describe_other_place(finding)
            related = [Related(sources[path].code_on(line), other_place) for path, line in places.other_accesses]
            related += [Related(sources[path].code_on(line), "called from here") for path, line in places.callers]
            diagnostic = Diagnostic(
                here,
                Severity.WARNING if description.guesses else run_text.severity_of(finding),
                finding.code,
                run_text.under_any_guess(describe_in_launch(finding, description), description),
                related=tuple(note for note in related if note.span != here),
                origin=result.executor_name,
                witness=Witness(label, grid, block, finding.threads, arguments, description.shared_bytes),
            )
            diagnostics.append(diagnostic)
        return diagnostics

    def _label(self, prepared: PreparedLaunch) -> str:
        return self.snapshot.instance_label(self.kernel, prepared.description.signature.entry)

    def run_called(self, name: str) -> SavedRun | None:
        return next((saved for saved in self.snapshot.project.runs if saved.name == name), None)

    def require_own_name(self, name: str) -> None:
        """Refuses the name of a run that is saved for another kernel."""
        saved = self.run_called(name)
        if saved is not None and not self._is_own(saved):
            raise ToolError(
                f"`{name}` is a saved run of `{saved.kernel}` in {saved.file}; choose another name, or give `--replace`"
            )

    def _is_own(self, saved: SavedRun) -> bool:
        if saved.path != self.snapshot.home_of(self.kernel):
            return False
        try:
            return self.snapshot.kernel(saved.path, saved.kernel).key == self.kernel.key
        except ToolError:  # its kernel is gone
            return False

    def save(self, name: str, prepared: PreparedLaunch, source: Path, expected: RunResult | None) -> Path:
        """Saves a launch in the project, with any outputs to expect. Its arguments' files were named from `source`."""
        if expected is not None and expected.outcome.was_stopped:
            raise ToolError("the run was stopped, so it has no outputs to expect")
        if expected is not None and expected.has_errors:
            error = run_text.first_error(expected)
            raise ToolError(f"the run failed, so its outputs cannot be the expected ones: {error}")
        return saved_runs.save(
            name,
            prepared.description,
            project_folder=self.snapshot.project.folder,
            kernel_file=Path(self.snapshot.home_of(self.kernel)),
            kernel_name=self._label(prepared),
            argument_folder=source,
            expected=expected.outcome.outputs if expected else {},
        )


def first_line(snapshot: Snapshot, kernel: Kernel) -> int:
    """The first line of a kernel that does something, from 0."""
    body = nodes.field(kernel.item.node, "body")
    inert = ITEM_KINDS | IMPORT_KINDS | {"attribute_item", "empty_statement"}
    first = next((statement for statement in nodes.parts(body) if statement.type not in inert), body)
    return snapshot.project.program.line(kernel.item.span(first))[1]
