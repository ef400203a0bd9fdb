"""What a lens or a command does with one kernel."""

import asyncio
import os
import re
import tomllib
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from oxide_analyzers.diagnostics import Diagnostic, Related, Severity, Thread, Witness
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.declarations import IMPORT_KINDS, ITEM_KINDS
from oxide_lsp.compile.result import Line
from oxide_lsp.debug import cuda_gdb
from oxide_lsp.engine.preparing import Preparer
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.tools import Tools
from oxide_lsp.errors import ToolError
from oxide_lsp.executors import sanitizer
from oxide_lsp.executors.outcome import Device, RunOutcome
from oxide_lsp.launch import comparing, values
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.launch.prepared import LaunchDiagnostic, PreparedLaunch
from oxide_lsp.render import report
from oxide_lsp.workspace import cache, runs
from oxide_lsp.workspace.runs import SavedRun

_MOST_LISTED = 64
_EXPECTED_FOLDER = "oxide-runs"

Warn = Callable[[LaunchDiagnostic], None]


@dataclass(frozen=True, slots=True)
class Result:
    prepared: PreparedLaunch
    outcome: RunOutcome
    changes: list[str] = field(default_factory=list)
    mismatches: list[str] | None = None
    """None if nothing was expected."""

    @property
    def has_failed(self) -> bool:
        return bool(self.mismatches) or report.has_errors(self.prepared.description, self.outcome)

    def as_json(self, most: int | None = None) -> dict[str, Any]:
        found = report.as_json(self.prepared, self.outcome, self.changes, most)
        return {**found, "mismatches": self.mismatches, "passed": not self.has_failed}

    def as_text(self) -> str:
        verdict = (
            [] if self.mismatches is None else [f"unexpected: {one}" for one in self.mismatches] or ["as expected"]
        )
        first, _, rest = report.as_text(self.prepared, self.outcome, self.changes).partition("\n")
        return "\n".join([first, *(f"  {line}" for line in verdict), rest])


class Actions:
    """Acts on one kernel of a snapshot. `name` picks an instance, if the kernel is generic."""

    def __init__(self, tools: Tools, snapshot: Snapshot, path: str, name: str | None) -> None:
        self._runner, self.snapshot, self._settings = tools.runner, snapshot, snapshot.project.settings
        self.kernel = snapshot.kernel(path, name)
        self.preparer = Preparer(tools, snapshot, self.kernel, name)

    async def device(self, on: str | None = None) -> Device:
        return await self._runner.device(on or self._settings.run.on, self._settings.run.device)

    async def run(
        self,
        choices: LaunchOptions,
        warn: Warn,
        on: str | None = None,
        saved: SavedRun | None = None,
        arch: str | None = None,
    ) -> Result:
        """`warn` hears what the rules have against the launch, before it runs."""
        device = await self.device(on)
        prepared = await self.preparer.prepare(choices, device, arch=arch)
        for objection in prepared.description.objections:
            warn(objection)
        outcome = await self._runner.run(prepared, device, self._settings.run.timeout)
        changes = await asyncio.to_thread(comparing.since_last, self.kernel.name_span.path, prepared, outcome)
        is_judged = saved is not None and saved.expect and outcome.is_complete
        mismatches = list(comparing.mismatches(saved, prepared, outcome)) if saved and is_judged else None
        return Result(prepared, outcome, changes, mismatches)

    async def sanitize(self, choices: LaunchOptions, tools: Sequence[str] = tuple(sanitizer.TOOLS)) -> Result:
        device = await self._gpu_and(sanitizer.find)
        prepared = await self.preparer.prepare(choices, device, "sanitize")
        outcome = await sanitizer.sanitize(prepared, device, tools, self._settings.run.sanitize_timeout)
        return Result(prepared, outcome)

    async def debug(
        self, choices: LaunchOptions, line: Line | None = None, thread: Thread | None = None
    ) -> cuda_gdb.Session:
        device = await self._gpu_and(lambda: cuda_gdb.locate(self._settings.debug.gdb))
        prepared = await self.preparer.prepare(choices, device, "debug")
        path, number = line or (self.kernel.name_span.path, first_line(self.snapshot, self.kernel))
        stop, folder = cuda_gdb.Stop(path, number + 1, thread), cache.entry("debug", uuid.uuid4().hex[:12])
        gdb = await cuda_gdb.find(self._settings.debug.gdb)
        return await cuda_gdb.session(gdb, prepared, device, folder, stop, self._settings.compile.timeout)

    async def _gpu_and(self, find: Callable[[], object]) -> Device:
        """Whatever is missing is said at once."""
        missing = []
        try:
            find()
        except ToolError as error:
            missing.append(str(error))
        try:
            device = await self.device("gpu")
        except ToolError as error:
            missing.append(str(error))
        if missing:
            raise ToolError(". Also, ".join(missing))
        return device

    def diagnostics(self, origin: str, prepared: PreparedLaunch, outcome: RunOutcome) -> list[Diagnostic]:
        """What a run found, on the lines of this snapshot. `origin` is the tool that found it."""
        about, sources, found = prepared.description, self.snapshot.project.program.sources, []
        for one in outcome.reports:
            lines = filter(None, map(about.source_of, one.lines))
            here, *others = [sources[path].code_on(line) for path, line in lines] or [self.kernel.name_span]
            related = tuple(Related(span, "the other access") for span in others if span != here)
            arguments, severity = tuple(about.arguments.items()), Severity.ERROR if one.is_error else Severity.WARNING
            witness = Witness(
                self._label(prepared), about.grid, about.block, one.threads, arguments, about.shared_bytes
            )
            if one.threads:
                found.append(Diagnostic(here, severity, one.code, one.message, related, origin, witness=witness))
        return found

    def _label(self, prepared: PreparedLaunch) -> str:
        return self.snapshot.instance_label(self.kernel, prepared.description.signature.entry)

    def save(self, name: str, prepared: PreparedLaunch, source: Path, expected: RunOutcome | None) -> Path:
        """Writes down all that was chosen, so that the run stays the same. Files were named from `source`."""
        about, folder = prepared.description, self.snapshot.project.folder
        if not re.fullmatch(runs.NAME, name):
            raise ToolError(f"a run cannot be called {name!r}; use up to 64 letters, digits, spaces, `.`, `_` and `-`")
        if expected is not None and report.has_errors(about, expected):
            raise ToolError(
                f"the run failed, so its outputs cannot be the expected ones: {_first_error(prepared, expected)}"
            )

        def relative(path: Path) -> str:
            return Path(os.path.relpath(path, folder)).as_posix()

        args = {
            n: f"@{relative(source / Path(t[1:]).expanduser())}" if t.startswith("@") else _as_toml(t)
            for n, t in about.arguments.items()
        }
        outputs = expected.outputs if expected else {}
        expect: dict[str, Any] = {
            n: report.listed(v.ravel()) for n, v in outputs.items() if v.size <= _MOST_LISTED and v.dtype != "uint64"
        }
        if large := {n: v for n, v in outputs.items() if n not in expect}:
            files = comparing.save(prepared, large, folder / _EXPECTED_FOLDER, f"{name}.")
            expect |= {output: f"@{relative(file)}" for output, file in files.items()}
        file = relative(Path(self.kernel.name_span.path))
        return runs.write(
            SavedRun(
                name, folder, file, self._label(prepared), about.grid, about.block, about.shared_bytes, args, expect
            )
        )


def _first_error(prepared: PreparedLaunch, outcome: RunOutcome) -> str:
    about = prepared.description
    lines = (*report.findings(about, outcome.reports), *map(report.objection, about.objections))
    return next(line for line in lines if line.startswith("error"))


def _as_toml(text: str) -> Any:
    """TOML has no integer above 2**63, so long numbers stay text."""
    try:
        return text if "\n" in text or re.search(r"\d{19}|0x", text) else tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def choices_of(saved: SavedRun, over: LaunchOptions | None = None) -> LaunchOptions:
    """`over` has changes to it."""
    over = over or LaunchOptions()
    shared = saved.shared if over.shared_bytes is None else over.shared_bytes
    arguments = dict(values.spelled(saved.args)) | {
        name: f"@{(over.folder / Path(text[1:]).expanduser()).absolute()}" if text.startswith("@") else text
        for name, text in values.spelled(over.arguments)
    }
    return LaunchOptions(over.grid or saved.grid, over.block or saved.block, shared, arguments, saved.folder)


def first_line(snapshot: Snapshot, kernel: Kernel) -> int:
    """The first line of a kernel that does something, from 0."""
    body = nodes.field(kernel.item.node, "body")
    inert = ITEM_KINDS | IMPORT_KINDS | {"attribute_item", "empty_statement"}
    first = next((statement for statement in nodes.parts(body) if statement.type not in inert), body)
    return snapshot.project.program.line(kernel.item.span(first))[1]
