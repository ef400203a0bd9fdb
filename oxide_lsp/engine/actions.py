"""What a lens or a command does with one kernel."""

import uuid
from dataclasses import replace

from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.ptx import architecture, listing
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.declarations import IMPORT_KINDS, ITEM_KINDS
from oxide_analyzers.text import Derived
from oxide_lsp.compile.result import Compilation, Entry, Request
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.tools import Tools
from oxide_lsp.errors import ToolError
from oxide_lsp.run import debugger, plan
from oxide_lsp.run.gpu import Device, Outcome
from oxide_lsp.run.plan import Choices
from oxide_lsp.run.prepared import Prepared
from oxide_lsp.workspace import cache


class Actions:
    """Acts on one kernel of a snapshot. `name` picks an instance, if the kernel is generic."""

    def __init__(self, tools: Tools, snapshot: Snapshot, path: str, name: str | None) -> None:
        self._tools, self._runner, self._snapshot, self._name = tools, tools.runner, snapshot, name
        self._settings = snapshot.project.settings
        self.kernel = snapshot.kernel(path, name)

    async def entries(self, arch: str | None = None) -> list[Entry]:
        """The preview's."""
        return self._own(await self._tools.compile(self._snapshot, arch, only=self.kernel))

    def _own(self, result: Compilation) -> list[Entry]:
        if self.kernel.key not in result.entries:
            raise ToolError(f"`{self.kernel.name}` has no PTX: {result.failures[self.kernel.key]}")
        entries = result.entries[self.kernel.key]
        return [entry for entry in entries if entry.signature.entry == self._name] or entries

    async def _for_debugger(self, optimised: Entry) -> Entry:
        """The optimised build has shown that the kernel compiles, and what its instructions need."""
        snapshot, name = self._snapshot, optimised.signature.entry
        if isinstance(self.kernel.item.source, Derived):
            raise ToolError(f"`{name}` is made by a macro, so it has no lines of its own for a debugger to stop on")
        request = Request(
            snapshot.project, snapshot.analysis, snapshot.crates_to_compile(), optimised.arch, self.kernel.key
        )
        entries = self._own(await self._tools.embedded.compile(request))
        entry = next((entry for entry in entries if entry.signature.entry == name), entries[0])
        return replace(entry, ptx=listing.retargeted(entry.ptx, optimised.arch, listing.version(optimised.ptx)))

    async def prepare(self, choices: Choices, device: Device | None = None, debug: bool = False) -> Prepared:
        # The PTX on show is used where it can be.
        entry = (await self.entries())[0]
        if device is not None and not architecture.runs_on(entry.arch, device.capability):
            entry = (await self.entries(f"sm_{device.capability}" + "a" * (device.capability >= 90)))[0]
        entry = await self._for_debugger(entry) if debug else entry
        analysis, key = self._snapshot.analysis, self.kernel.key
        return plan.prepare(entry, analysis.traces[key], analysis.launches.get(key, []), choices)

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
        return await debugger.session(
            gdb, prepared, device, cache.entry("debug", uuid.uuid4().hex[:12]), stop, self._settings.compile.timeout
        )


def first_line(kernel: Kernel) -> int:
    """The first line of a kernel that does something, from 0."""
    body = nodes.field(kernel.item.node, "body")
    inert = ITEM_KINDS | IMPORT_KINDS | {"attribute_item", "empty_statement"}
    first = next((statement for statement in nodes.parts(body) if statement.type not in inert), body)
    return kernel.item.source.line_of(first.start_byte)
