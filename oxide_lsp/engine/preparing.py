"""From a kernel of a snapshot, and what the user has chosen, to a prepared launch."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from enum import Enum, auto
from functools import partial

from oxide_analyzers.analysis import Analysis
from oxide_analyzers.flow.trace import Launch, Trace
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.ptx import listing
from oxide_lsp.compile import policy
from oxide_lsp.compile.backend import BackendKind
from oxide_lsp.compile.cuda_cpp import untyped
from oxide_lsp.compile.embedded import units
from oxide_lsp.compile.result import BuildPurpose, Entry
from oxide_lsp.engine import instances, launch_checks
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.tools import Tools
from oxide_lsp.errors import ToolError
from oxide_lsp.executors import dry_run
from oxide_lsp.executors.protocol import ANY_GPU, LaunchRequirements
from oxide_lsp.launch import arguments, buffer_shapes, default_sizes, plan, validation
from oxide_lsp.launch.assumptions import AssumedInstance
from oxide_lsp.launch.default_sizes import SizeConstraints, SizeProposals
from oxide_lsp.launch.panics import panics_on
from oxide_lsp.launch.plan import LaunchOptions, LaunchPlan
from oxide_lsp.launch.prepared import PreparedLaunch, parts_of
from oxide_lsp.launch.sizes import LaunchSizes
from oxide_lsp.workers.process import TimedOutError

_DRY_RUN_SECONDS = 10.0


class LaunchPurpose(Enum):
    """Which build a launch gets. What a tool such as the sanitizer needs is in its executor's requirements."""

    RUN = auto()
    """The optimised one."""
    DEBUG = auto()
    """An unoptimised one, with full debug information."""


class Preparer:
    """Gets the PTX of one kernel, and prepares launches of it."""

    def __init__(self, tools: Tools, snapshot: Snapshot, kernel: Kernel, name: str | None) -> None:
        """`name` picks an instance, if the kernel is generic."""
        self._tools = tools
        self._snapshot = snapshot
        self._kernel = kernel
        self._name = name
        self._instance_analyses: dict[str, Analysis] = {}

    async def prepare(
        self,
        options: LaunchOptions,
        requirements: LaunchRequirements = ANY_GPU,
        purpose: LaunchPurpose = LaunchPurpose.RUN,
        arch: str | None = None,
    ) -> PreparedLaunch:
        """A launch of the first instance, for an executor with these requirements."""
        previews = await self._previews_for(requirements, arch)
        entry = await self._entry_to_run(previews[0], requirements, purpose)
        options = replace(options, is_untyped=self._is_untyped(entry, options))
        if options.is_untyped:
            entry = await asyncio.to_thread(untyped.entry_of, entry, self._kernel)
        trace = await asyncio.to_thread(self.trace, entry)
        launch_plan = await asyncio.to_thread(plan.of, entry, options, self._is_cooperative(trace))
        constraints = _constraints(launch_plan, requirements.max_default_threads)
        proposals = await asyncio.to_thread(default_sizes.propose, trace, self.launches(entry), constraints)
        sizes = await self._best_of(launch_plan, proposals)
        if purpose is LaunchPurpose.DEBUG:  # only now, so that it gets the very sizes that a run gets
            for_debugger = await self._for_debugger(previews[0])
            if options.is_untyped:
                for_debugger = replace(for_debugger, signature=entry.signature)
            launch_plan = replace(launch_plan, entry=for_debugger)
        launch = await asyncio.to_thread(launch_plan.launch, sizes, buffer_shapes.row_strides(trace, sizes))
        validation.validate(launch)
        return self._with_source_facts(launch, entry, previews)

    async def launch_for_checks(self, launch: PreparedLaunch, arch: str | None = None) -> PreparedLaunch:
        """A launch that `prepare` gave, with the code of the build for checks."""
        previews = await self.entries(arch)
        entry = await self._rebuilt(previews[0], BuildPurpose.CHECKS)
        return replace(launch, ptx=entry.ptx, description=replace(launch.description, origins=entry.origins))

    def _is_untyped(self, entry: Entry, options: LaunchOptions) -> bool:
        """A struct that is given as a whole, and not by its fields, is given as bytes."""
        if policy.previewer(self._snapshot.project, self._kernel.crate) is not BackendKind.CUDA_CPP:
            return False
        names = {parameter.name for parameter in entry.signature.parameters}
        structs = names - {part.name for part in parts_of(entry.signature)}
        return options.is_untyped or not structs.isdisjoint(arguments.flatten(options.arguments))

    async def likely_sizes(self, launch_plan: LaunchPlan, launches: list[Launch], max_threads: int) -> LaunchSizes:
        """The likeliest at which the kernel stays in bounds. Unlike a run's, they are not varied to avoid a race."""
        constraints = _constraints(launch_plan, max_threads)
        candidates = default_sizes.candidates(self.trace(launch_plan.entry), launches, constraints)
        return await self._best_of(launch_plan, SizeProposals(candidates))

    async def _best_of(self, launch_plan: LaunchPlan, proposals: SizeProposals) -> LaunchSizes:
        if dry_run.is_worthwhile(launch_plan, proposals):
            workers = self._tools.executors.cpu.workers
            job = partial(workers.call, _DRY_RUN_SECONDS, dry_run.best_sizes, launch_plan, proposals)
            key = (launch_plan.entry.ptx, repr(proposals), *launch_plan.given_texts.items())
            with contextlib.suppress(TimedOutError):
                return await self._tools.dry_runs.get(key, job)
        return proposals.likely[0]

    # What the source says

    def trace(self, entry: Entry) -> Trace:
        return self._analysis(entry).traces[self._kernel.key]

    def launches(self, entry: Entry) -> list[Launch]:
        """The launches of one instance in the host code."""
        all_launches = self._snapshot.analysis.launches.get(self._kernel.key, [])
        entry_names = units.entry_names(self._kernel, all_launches)
        of_instance = [launch for launch in all_launches if entry_names.get(launch) == entry.signature.entry]
        # An instance that the user has asked for must not borrow the launches of the others.
        is_asked_for = self._snapshot.asked_generics(self._kernel, entry.signature.entry) is not None
        return of_instance if of_instance or is_asked_for else all_launches

    def _analysis(self, entry: Entry) -> Analysis:
        """No launch gives the constants of an instance that the user has asked for, so its trace must have them."""
        name = entry.signature.entry
        generics = self._snapshot.asked_generics(self._kernel, name)
        if generics is None:
            return self._snapshot.analysis
        if name not in self._instance_analyses:
            self._instance_analyses[name] = self._snapshot.analysis.for_instance(self._kernel, generics)
        return self._instance_analyses[name]

    def _is_cooperative(self, trace: Trace) -> bool:
        has_grid_barrier = any(call.meaning is Meaning.GRID_BARRIER for call in trace.api_calls)
        return has_grid_barrier or Meaning.COOPERATIVE in self._kernel.attributes

    def _with_source_facts(self, launch: PreparedLaunch, entry: Entry, previews: list[Entry]) -> PreparedLaunch:
        """Adds what only the source can tell: the rules' diagnostics, the other instances, the shared arrays."""
        host_launches = self.launches(entry)
        generics = host_launches[0].generics if host_launches else ()
        levels = self._snapshot.project.settings.rules
        assumptions = launch.description.assumptions
        if len(previews) > 1:
            instance_names = tuple(preview.signature.entry for preview in previews)
            assumptions = (AssumedInstance(entry.signature.entry, instance_names), *assumptions)
        description = replace(
            launch.description,
            assumptions=assumptions,
            diagnostics=launch_checks.diagnose(self._analysis(entry), self._kernel, launch, generics, levels),
            shared_lengths=buffer_shapes.shared_lengths(self.trace(entry)),
            panics=panics_on(self._snapshot.project.program, {stack[0] for stack in entry.origins if stack}),
        )
        return replace(launch, description=description)

    # The PTX

    async def entries(self, arch: str | None = None) -> list[Entry]:
        """The preview of each instance that the name picks. The snapshot's will do once ptxas has measured it."""
        compilation = self._snapshot.compilation
        known = compilation.entries.get(self._kernel.key, []) if compilation else []
        if compilation is None or arch or not any(entry.resources for entry in known):
            compilation = await self._tools.compile(self._snapshot, arch, only=self._kernel)
        return instances.required(self._kernel, compilation, self._name)

    async def typed(self, preview: Entry) -> Entry:
        """With the fields inside each parameter, which take a build with debug information to find."""
        if preview.signature.is_typed:
            return preview
        unoptimised = await self._rebuilt(preview, BuildPurpose.SIGNATURE)
        return replace(preview, signature=unoptimised.signature)

    async def for_checks(self, preview: Entry) -> Entry:
        """The build that has every access of the source, for the prover and the emulator's checks."""
        entry, typed = await asyncio.gather(self._rebuilt(preview, BuildPurpose.CHECKS), self.typed(preview))
        return replace(entry, signature=typed.signature, resources=preview.resources)

    async def _previews_for(self, requirements: LaunchRequirements, arch: str | None) -> list[Entry]:
        previews = await self.entries(arch)
        if requirements.accepts(previews[0].arch):
            return previews
        return await self.entries(requirements.native_arch)

    async def _entry_to_run(self, preview: Entry, requirements: LaunchRequirements, purpose: LaunchPurpose) -> Entry:
        if purpose is LaunchPurpose.DEBUG:
            requirements = replace(requirements, needs_line_info=True)
        preview = await self.typed(preview)

        def will_do(built: Entry) -> bool:
            has_needed_lines = built.has_lines or not requirements.needs_line_info
            return (
                built.signature.entry == preview.signature.entry
                and requirements.accepts(built.arch)
                and has_needed_lines
            )

        built_entries = policy.built_entries(self._snapshot.built, self._kernel, will_do)
        return replace(built_entries[0], signature=preview.signature) if built_entries else preview

    async def _for_debugger(self, optimised: Entry) -> Entry:
        """The optimised build has shown that the kernel compiles, and what its instructions need."""
        if self._kernel.is_made_by_macro:
            name = optimised.signature.entry
            raise ToolError(f"`{name}` is made by a macro, so it has no lines of its own for a debugger to stop on")
        entry = await self._rebuilt(optimised, BuildPurpose.DEBUGGER)
        return replace(entry, ptx=listing.retargeted(entry.ptx, optimised.arch, listing.version(optimised.ptx)))

    async def _rebuilt(self, like: Entry, purpose: BuildPurpose) -> Entry:
        """The same instance, for the same architecture, built for another purpose."""
        request = self._snapshot.request(like.arch, is_arch_chosen=True, only=self._kernel)
        compilation = await self._tools.compilers.preview(replace(request, purpose=purpose))
        entries = instances.required(self._kernel, compilation, self._name)
        for entry in entries:
            if entry.signature.entry == like.signature.entry:
                return entry
        raise ToolError(f"`{like.signature.entry}` has no PTX: {compilation.failures.get(self._kernel.key)}")


def _constraints(launch_plan: LaunchPlan, max_threads: int) -> SizeConstraints:
    options = launch_plan.options
    return SizeConstraints(options.grid, options.block, launch_plan.given_sizes, max_threads)


async def build_for_checks(tools: Tools, snapshot: Snapshot, kernels: Iterable[Kernel]) -> None:
    """Compiles many kernels in one run of rustc. The preview keeps the results, so `for_checks` then finds them."""
    keys_by_build: dict[tuple[str, BuildPurpose], set[str]] = defaultdict(set)
    for kernel in kernels:
        is_rust = policy.previewer(snapshot.project, kernel.crate) is BackendKind.EMBEDDED
        previews = snapshot.compilation.entries.get(kernel.key, []) if snapshot.compilation and is_rust else []
        for preview in previews:
            keys_by_build[preview.arch, BuildPurpose.CHECKS].add(kernel.key)
            if not preview.signature.is_typed:
                keys_by_build[preview.arch, BuildPurpose.SIGNATURE].add(kernel.key)
    for (arch, purpose), keys in keys_by_build.items():
        if len(keys) > 1:
            request = snapshot.request(arch, is_arch_chosen=True)
            await tools.compilers.build(BackendKind.EMBEDDED, replace(request, only=frozenset(keys), purpose=purpose))
