"""From a kernel of a snapshot, and the user's choices, to a prepared launch."""

import asyncio
import contextlib
from dataclasses import replace
from functools import partial

from oxide_analyzers.analysis import Analysis
from oxide_analyzers.flow.trace import Launch, Trace
from oxide_analyzers.model.dialect import Meaning, Toolchain
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.ptx import architecture, listing
from oxide_analyzers.text import Derived
from oxide_lsp.compile.embedded import units
from oxide_lsp.compile.result import Compilation, Entry, Request
from oxide_lsp.engine import instances, launch_checks
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.tools import Tools
from oxide_lsp.errors import ToolError
from oxide_lsp.executors import dry_run
from oxide_lsp.executors.outcome import Device
from oxide_lsp.launch import default_sizes, plan
from oxide_lsp.launch.default_sizes import LaunchSizes
from oxide_lsp.launch.plan import LaunchOptions, LaunchPlan
from oxide_lsp.launch.prepared import PreparedLaunch
from oxide_lsp.workers.process import TimedOutError

_MOST_EMULATED_THREADS = 2**16
_REHEARSAL_SECONDS = 10.0


class Preparer:
    """`name` picks an instance, if the kernel is generic."""

    def __init__(self, tools: Tools, snapshot: Snapshot, kernel: Kernel, name: str | None) -> None:
        self._tools, self._snapshot, self._kernel, self._name = tools, snapshot, kernel, name
        self._is_cpp = kernel.toolchain is Toolchain.CUDA_CPP
        self._analyses: dict[str, Analysis] = {}

    def _analysis(self, entry: Entry) -> Analysis:
        """No launch gives the constants of an instance that the user has asked for, so its trace must have them."""
        name = entry.signature.entry
        generics = self._snapshot.asked_generics(self._kernel, name)
        if generics is None:
            return self._snapshot.analysis
        if name not in self._analyses:
            self._analyses[name] = self._snapshot.analysis.for_instance(self._kernel, generics)
        return self._analyses[name]

    def trace(self, entry: Entry) -> Trace:
        return self._analysis(entry).traces[self._kernel.key]

    async def entries(self, arch: str | None = None) -> list[Entry]:
        """The preview's."""
        known = self._snapshot.compilation
        if known and not arch and any(e.resources for e in known.entries.get(self._kernel.key, ())):
            return self._own(known)
        return self._own(await self._tools.compile(self._snapshot, arch, only=self._kernel))

    def _own(self, result: Compilation) -> list[Entry]:
        return instances.required(self._kernel, result, self._name)

    async def _unoptimised(self, like: Entry, is_signature_only: bool = False, is_for_prover: bool = False) -> Entry:
        snapshot = self._snapshot
        request = Request(
            snapshot.project,
            snapshot.analysis,
            (self._kernel.crate,) if self._is_cpp else snapshot.crates_to_compile(),
            like.arch,
            only=self._kernel.key,
            instances=snapshot.asked_instances,
            is_debug=True,
            is_signature_only=is_signature_only,
            is_for_prover=is_for_prover,
            is_arch_chosen=True,
        )
        entries = self._own(await self._tools.preview(request))
        return next((entry for entry in entries if entry.signature.entry == like.signature.entry), entries[0])

    async def _for_debugger(self, optimised: Entry) -> Entry:
        """The optimised build has shown that the kernel compiles, and what its instructions need."""
        if isinstance(self._kernel.item.source, Derived) and not self._is_cpp:
            name = optimised.signature.entry
            raise ToolError(f"`{name}` is made by a macro, so it has no lines of its own for a debugger to stop on")
        entry = await self._unoptimised(optimised)
        return replace(entry, ptx=listing.retargeted(entry.ptx, optimised.arch, listing.version(optimised.ptx)))

    async def for_prover(self, preview: Entry) -> Entry:
        """PTX from which no racing write has been optimised away."""
        return await (self._unoptimised(preview, is_for_prover=True) if self._is_cpp else self.typed(preview))

    async def typed(self, preview: Entry) -> Entry:
        """With what is inside each parameter, which only the preview can tell."""
        if all(parameter.parts is not None for parameter in preview.signature.parameters):
            return preview
        return replace(preview, signature=(await self._unoptimised(preview, is_signature_only=True)).signature)

    async def _for_running(self, preview: Entry, device: Device | None, needs_lines: bool) -> Entry:
        """cargo-oxide's PTX where that is current and will do."""
        preview = await self.typed(preview)
        for built in self._snapshot.built.entries.get(self._kernel.key, []) if self._snapshot.built else ():
            fits = not (device and device.is_gpu) or architecture.runs_on(
                built.arch, device.capability if device else 0
            )
            if fits and built.signature.entry == preview.signature.entry and (built.has_lines or not needs_lines):
                return replace(built, signature=preview.signature)
        return preview

    async def prepare(
        self, choices: LaunchOptions, device: Device | None = None, purpose: str = "run", arch: str | None = None
    ) -> PreparedLaunch:
        """`purpose` is `run`, `sanitize` or `debug`. With no device, it is for some GPU."""
        entries = await self.entries(arch)
        if device is not None and device.is_gpu and not architecture.runs_on(entries[0].arch, device.capability):
            entries = await self.entries(f"sm_{device.capability}" + "a" * (device.capability >= 90))
        is_emulated = device is not None and not device.is_gpu
        entry = await self._for_running(entries[0], device, needs_lines=is_emulated or purpose != "run")
        trace = await asyncio.to_thread(self.trace, entry)
        is_cooperative = any(call.meaning is Meaning.GRID_BARRIER for call in trace.api_calls)
        is_cooperative |= Meaning.COOPERATIVE in self._kernel.attributes
        planned = await asyncio.to_thread(plan.of, entry, choices, is_cooperative)
        launches = self.launches(entry)
        sizes = await self.sizes(
            planned, launches, _MOST_EMULATED_THREADS if is_emulated else default_sizes.MAX_DEFAULT_ELEMENTS
        )
        if purpose == "debug":
            planned = replace(planned, entry=await self._for_debugger(entries[0]))
        prepared = await asyncio.to_thread(planned.launch, sizes, default_sizes.widths(trace, sizes))
        plan.check(prepared)
        generics, levels = launches[0].generics if launches else (), self._snapshot.project.settings.rules
        against = launch_checks.against(self._analysis(entry), self._kernel, prepared, generics, levels)
        assumed = [f"the instance is `{entry.signature.entry}`, of: {_names(entries)}"] * (len(entries) > 1)
        about = replace(prepared.description, objections=against, assumed=(*assumed, *prepared.description.assumed))
        return replace(prepared, description=replace(about, shared_lengths=default_sizes.shared_lengths(trace)))

    def launches(self, entry: Entry) -> list[Launch]:
        """Those of one instance. One that the user has asked for must not take those of the others."""
        every = self._snapshot.analysis.launches.get(self._kernel.key, [])
        names = units.entry_names(self._kernel, every)
        own = [launch for launch in every if names.get(launch) == entry.signature.entry]
        is_asked_for = self._snapshot.asked_generics(self._kernel, entry.signature.entry) is not None
        return own if own or is_asked_for else every

    async def sizes(self, planned: LaunchPlan, launches: list[Launch], most_threads: int) -> LaunchSizes:
        given = default_sizes.SizeConstraints(planned.choices.grid, planned.choices.block, planned.sized, most_threads)
        candidates = default_sizes.candidates(self.trace(planned.entry), launches, given)
        if dry_run.is_worthwhile(planned, candidates[0]):
            key = (planned.entry.ptx, repr(candidates), *planned.texts.items())
            job = partial(self._tools.runner.emulator.call, _REHEARSAL_SECONDS, dry_run.best, planned, candidates)
            with contextlib.suppress(TimedOutError):
                return await self._tools.rehearsals.get(key, job)
        return candidates[0]


def _names(entries: list[Entry]) -> str:
    return ", ".join(entry.signature.entry for entry in entries)
