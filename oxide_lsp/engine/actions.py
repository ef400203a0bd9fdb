"""What a lens or a command does with one kernel."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.declarations import IMPORT_KINDS, ITEM_KINDS
from oxide_lsp.compile.result import Entry, Request
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.tools import Tools
from oxide_lsp.errors import ToolError
from oxide_lsp.run import debugger, plan
from oxide_lsp.run.gpu import Device, Outcome
from oxide_lsp.run.plan import Choices
from oxide_lsp.run.prepared import Prepared
from oxide_lsp.workspace import folders

_KEPT_SESSIONS = 8


class Actions:
    """Acts on one kernel of a snapshot. `name` picks an instance, if the kernel is generic."""

    def __init__(self, tools: Tools, snapshot: Snapshot, path: str, name: str | None) -> None:
        self._tools, self._runner, self._snapshot, self._name = tools, tools.runner, snapshot, name
        self._settings = snapshot.project.settings
        self.kernel = snapshot.kernel(path, name)

    async def entries(self, arch: str | None = None, debug: bool = False) -> list[Entry]:
        kernel, snapshot = self.kernel, self._snapshot
        arch, wanted = arch or self._settings.compile.target, kernel.key if debug else None
        result = await self._tools.backend.compile(
            Request(snapshot.project, snapshot.analysis, kernel.crate, arch, wanted)
        )
        if not debug:
            own = {key: entries for key, entries in result.entries.items() if key == kernel.key}
            result = await self._tools.measurer.measured(replace(result, entries=own), self._settings.compile.timeout)
        if kernel.key not in result.entries:
            raise ToolError(f"`{kernel.name}` has no PTX: {result.failures[kernel.key]}")
        entries = result.entries[kernel.key]
        return [entry for entry in entries if entry.signature.entry == self._name] or entries

    async def prepare(self, choices: Choices, device: Device | None = None, debug: bool = False) -> Prepared:
        # PTX runs on its own architecture and later ones, so the PTX on show is used where it can be.
        arch = self._settings.compile.target
        if device is not None and not (arch[3:].isdigit() and int(arch[3:]) <= device.capability):
            arch = arch if arch[3:-1] == str(device.capability) else f"sm_{device.capability}"
        entries = await self.entries(arch)
        entries = await self.entries(arch, debug=True) if debug else entries
        analysis, key = self._snapshot.analysis, self.kernel.key
        return plan.prepare(entries[0], analysis.traces[key], analysis.launches.get(key, []), choices)

    async def run(self, choices: Choices) -> tuple[Prepared, Outcome]:
        try:
            device = await self._runner.device()
        except ToolError as missing:
            await self._own_faults_first(choices, missing)
            raise
        prepared = await self.prepare(choices, device)
        return prepared, await self._runner.run(prepared, self._settings.run.timeout)

    async def _own_faults_first(self, choices: Choices, missing: ToolError) -> None:
        """With no GPU, a mistake in the arguments is still worth hearing of."""
        try:
            await self.prepare(choices)
        except ToolError as error:
            raise ToolError(f"{error}. Also, {missing}") from None

    async def debug(self, choices: Choices) -> debugger.Session:
        missing = []
        try:
            gdb = debugger.find_gdb(self._settings.debug.gdb)
        except ToolError as error:
            missing.append(str(error))
        try:
            device = await self._runner.device()
        except ToolError as error:
            missing.append(str(error))
        if missing:
            raise ToolError(". Also, ".join(missing))
        prepared = await self.prepare(choices, device, debug=True)
        stop = (self.kernel.name_span.path, first_line(self.kernel) + 1)
        return await debugger.session(gdb, prepared, device, _session_folder(), stop, self._settings.compile.timeout)


def first_line(kernel: Kernel) -> int:
    """The first line of a kernel that does something, from 0."""
    body = nodes.field(kernel.item.node, "body")
    inert = ITEM_KINDS | IMPORT_KINDS | {"attribute_item", "empty_statement"}
    first = next((statement for statement in nodes.parts(body) if statement.type not in inert), body)
    return kernel.item.source.line_of(first.start_byte)


def _session_folder() -> Path:
    parent = folders.cache() / "debug"
    parent.mkdir(exist_ok=True)
    for old in sorted(parent.iterdir(), key=lambda folder: folder.stat().st_mtime)[:-_KEPT_SESSIONS]:
        shutil.rmtree(old, ignore_errors=True)
    return Path(tempfile.mkdtemp(dir=parent))
