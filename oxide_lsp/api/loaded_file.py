"""The kernels of one file, compiled and launched through the service. All this runs on the service's event loop."""

import contextlib
from dataclasses import dataclass, replace
from pathlib import Path

from oxide_analyzers.diagnostics import Diagnostic, Severity
from oxide_lsp.api.reports import CompileError, Finding, finding_of
from oxide_lsp.compile.result import Signature
from oxide_lsp.engine import running
from oxide_lsp.engine.run_inputs import RunInputs
from oxide_lsp.engine.service import Service
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.errors import NotInstalledError, ToolError
from oxide_lsp.executors import origins
from oxide_lsp.executors.findings import GpuFault, GuardBandWrite
from oxide_lsp.executors.result import RunResult
from oxide_lsp.features.actions import Actions
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.render import run_text
from oxide_lsp.render.annotate import annotated
from oxide_lsp.render.run_findings import describe_in_launch
from oxide_lsp.workspace.files import key
from oxide_lsp.workspace.loading import LoadContext


@dataclass(frozen=True, slots=True)
class Launched:
    result: RunResult
    findings: list[Finding]
    """Errors first."""


class LoadedFile:
    def __init__(self, file: Path, context: LoadContext) -> None:
        self.path = key(file)
        self._file = file
        self._context = context
        self._inputs: RunInputs | None = None
        self._snapshots: dict[str | None, Snapshot] = {}
        """Under None the one with all kernels, and under its name one for each instance that was asked for."""
        self.notices: list[str] = []
        """What the user has yet to hear."""

    async def current(self, service: Service) -> Snapshot:
        """The compiled snapshot of the files as they are now."""
        if self._inputs is None or self._inputs.first_change({}, self._context.settings):
            snapshot = await self._compiled(service)
            self._snapshots = {None: snapshot}
            self._inputs = RunInputs(snapshot, LaunchOptions(), None)
        return self._snapshots[None]

    async def _compiled(self, service: Service) -> Snapshot:
        snapshot = await service.analyse(self._file, self._context)
        if snapshot is None:
            raise ToolError(f"{self._file} has no `#[kernel]`")
        for problem in snapshot.project.problems:
            if problem.source.path == self.path:
                raise ToolError(f"{self._file}: {problem.diagnostic.message}")
        snapshot = await service.compiled(snapshot, self._context.arch)
        assert snapshot.compilation is not None
        if snapshot.compilation.trouble:
            raise ToolError(snapshot.compilation.trouble)
        if not snapshot.compilation.entries and (errors := _compiler_errors(snapshot)):
            raise CompileError("\n\n".join([f"{self._file} does not compile", *errors]))
        return await self._built(service, snapshot)

    async def _built(self, service: Service, snapshot: Snapshot) -> Snapshot:
        """With the project's own build, if it has one that is wanted and set up."""
        try:
            return replace(snapshot, built=await service.tools.build(snapshot, self._context.arch))
        except ToolError as error:
            if snapshot.project.settings.compile.compiler == "cargo-oxide":
                raise ToolError(f"cargo-oxide cannot build this: {error}") from None
            if not isinstance(error, NotInstalledError):
                self.notices.append(f"cargo-oxide cannot build this: {error}. The preview is run instead")
        return snapshot

    async def _actions(self, service: Service, name: str) -> Actions:
        """For a kernel or an instance. It raises if that does not compile."""
        snapshot = self._snapshots.get(name) or self._snapshots[None]
        name_in_engine = snapshot.canonical_name(self.path, name)
        snapshot = snapshot.asking_for(self.path, name_in_engine)
        kernel = snapshot.kernel(self.path, name_in_engine)
        if snapshot.compilation is None:
            snapshot = await service.compiled(snapshot, self._context.arch, only=kernel)
            self._snapshots[name] = snapshot
        actions = Actions(service.tools, snapshot, self.path, name_in_engine)
        try:
            await actions.preparer.entries()
        except ToolError as error:
            raise CompileError("\n\n".join([str(error), *_compiler_errors(snapshot)])) from None
        return actions

    async def signature(self, service: Service, name: str) -> Signature:
        preparer = (await self._actions(service, name)).preparer
        preview, *others = await preparer.entries()
        if others:
            names = ", ".join(entry.signature.entry for entry in (preview, *others))
            raise TypeError(f"`{name}` has the instances {names}; name one, or give its arguments to `.instance(...)`")
        return (await preparer.typed(preview)).signature

    async def launch(self, service: Service, name: str, options: LaunchOptions) -> Launched:
        actions = await self._actions(service, name)
        executor = await actions.executor()
        timeout = actions.snapshot.project.settings.run.timeout
        launch = await actions.preparer.prepare(options, executor.requirements)
        # All is given but the constants that were never set, and those are zero on a GPU too.
        launch = replace(launch, description=replace(launch.description, assumptions=()))
        for_checks = None
        if executor.requirements.checks_accesses:
            for_checks = await actions.preparer.launch_for_checks(launch)
        result = await running.run(executor, launch, for_checks, timeout)
        result = await origins.with_origins(result, service.tools.executors.cpu, timeout)

        diagnostics = _diagnostics(actions, result)
        if any(isinstance(finding, GpuFault | GuardBandWrite) for finding in result.outcome.findings):
            diagnostics = await _located(service, actions, result) + diagnostics
        diagnostics.sort(key=lambda diagnostic: diagnostic.severity is not Severity.ERROR)
        sources = actions.snapshot.project.program.sources
        return Launched(result, list(dict.fromkeys(finding_of(diagnostic, sources) for diagnostic in diagnostics)))


async def _located(service: Service, actions: Actions, on_gpu: RunResult) -> list[Diagnostic]:
    """A GPU does not say where a kernel failed, so the emulator repeats the launch, if it can."""
    emulator = service.tools.executors.cpu
    with contextlib.suppress(ToolError):
        launch = await actions.preparer.launch_for_checks(on_gpu.launch)
        outcome = await emulator.run(launch, actions.snapshot.project.settings.run.timeout)
        emulated = actions.diagnostics(RunResult(emulator.name, launch, outcome))
        return [diagnostic for diagnostic in emulated if diagnostic.code != "timeout"]
    return []


def _diagnostics(actions: Actions, result: RunResult) -> list[Diagnostic]:
    """What the run found, and then what the rules have against its launch, on the lines where it found no error."""
    description = result.launch.description
    sources = actions.snapshot.project.program.sources
    diagnostics = actions.diagnostics(result)
    for finding in result.outcome.findings:
        if not finding.threads:
            message = describe_in_launch(finding, description)
            diagnostics.append(
                Diagnostic(actions.kernel.name_span, run_text.severity_of(finding), finding.code, message)
            )
    spans_of_errors = {diagnostic.span for diagnostic in diagnostics if diagnostic.severity is Severity.ERROR}
    for objection in description.diagnostics:
        path, line = objection.line
        span = sources[path].code_on(line)
        if span not in spans_of_errors:
            diagnostics.append(Diagnostic(span, objection.severity, objection.code, objection.message))
    return diagnostics


def _compiler_errors(snapshot: Snapshot) -> list[str]:
    sources = snapshot.project.program.sources
    errors = [diagnostic for diagnostic in snapshot.compiler_diagnostics if diagnostic.severity is Severity.ERROR]
    return [annotated(error, sources, has_colour=False).rstrip() for error in errors]
