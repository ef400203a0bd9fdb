"""The embedded compiler's steps in order, each cached by what goes into it."""

import asyncio
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from oxide_analyzers.flow.trace import Contract
from oxide_analyzers.model.dialect import Generation
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.program import Item
from oxide_analyzers.ptx import listing
from oxide_lsp.compile import nvidia, toolchain
from oxide_lsp.compile.embedded import frontend, library, llvm, lower, maths, reuse, rustc
from oxide_lsp.compile.embedded.frontend import Front
from oxide_lsp.compile.embedded.library import Library
from oxide_lsp.compile.embedded.lower import Lowered
from oxide_lsp.compile.embedded.reuse import Result
from oxide_lsp.compile.embedded.symbols import demangle
from oxide_lsp.compile.embedded.view import Planned
from oxide_lsp.compile.memo import Memo
from oxide_lsp.compile.result import Compilation, Entry, Request
from oxide_lsp.compile.toolchain import Toolchain
from oxide_lsp.errors import ToolError
from oxide_lsp.workers.process import TimedOutError
from oxide_lsp.workers.worker import Worker

_GENERIC = "it is generic, and the preview compiles only the instances that `#[kernel(f32, ...)]` lists"


@dataclass(frozen=True, slots=True)
class _Job:
    request: Request
    kernels: list[Kernel]
    tools: Toolchain
    options: llvm.Options

    @property
    def timeout(self) -> float:
        return self.request.project.settings.compile.timeout


@dataclass(frozen=True, slots=True)
class _Attempt:
    """The crate against one library."""

    front: Front
    generation: Generation
    context: Hashable
    reused: dict[Item, Result]


class Embedded:
    def __init__(self, standby: bool = False) -> None:
        """`standby` keeps a rustc started, for a caller that compiles after every edit."""
        self._worker = Worker("LLVM", kill_on_cancel=False)
        self._rustc = rustc.Rustc(standby)
        self._reuse = reuse.Reuse()
        # Setting up outlives the edit that asked for it; the rest is dropped with that edit.
        self._toolchains = Memo[Toolchain](8, survives_cancel=True)
        self._libraries = Memo[Library | str](32, survives_cancel=True)
        self._warm = Memo[None](4, survives_cancel=True)
        self._fronts = Memo[rustc.Output](16)
        self._modules = Memo[llvm.Emitted | str](256, survives_cancel=True)

    async def close(self) -> None:
        for memo in (self._toolchains, self._libraries, self._warm, self._modules):
            await memo.close()
        await asyncio.gather(self._worker.stop(), self._rustc.close())

    async def compile(self, request: Request) -> Compilation:
        result = Compilation()
        kernels = [k for k in request.analysis.kernels if k.crate is request.crate and request.debug in (None, k.key)]
        try:
            await self._compile(await self._job(request, kernels), result)
        except ToolError as error:
            result.trouble = str(error)
        except OSError as error:
            result.trouble = f"the preview cannot write {error.filename} ({error.strerror}); set OXIDE_LSP_CACHE"
        for kernel in kernels:
            if kernel.key not in result.entries:
                result.failures.setdefault(kernel.key, result.trouble or _GENERIC)
        return result

    async def _job(self, request: Request, kernels: list[Kernel]) -> _Job:
        settings = request.project.settings.compile
        program = toolchain.candidate(settings.rustc, request.project.folder)
        stamp = (program, program.stat().st_mtime_ns)
        tools = await self._toolchains.get(stamp, partial(toolchain.identify, program, settings.timeout))
        is_debug = request.debug is not None
        options = llvm.Options(request.arch, is_debug, settings.llvm, tools.sysroot, tools.llvm, nvidia.libdevice())
        self._warm.start((tools, settings.llvm), partial(self._worker.call, settings.timeout, llvm.warm_up, options))
        return _Job(request, kernels, tools, options)

    async def _compile(self, job: _Job, result: Compilation) -> None:
        attempt = await self._best_attempt(job, result.notices)
        front = attempt.front
        result.diagnostics, result.failures = front.diagnostics, dict(front.failures)
        fresh: dict[Item, Result] = {root: [] for root in front.needed}
        for planned, entry in zip(front.planned, await self._entries(job, attempt), strict=True):
            before = fresh[planned.kernel.item]
            if not isinstance(before, str):
                fresh[planned.kernel.item] = entry if isinstance(entry, str) else [*before, entry]
        for root, made in fresh.items():
            self._reuse.put(attempt.context, root, front.needed[root], made)
        for root, made in (attempt.reused | fresh).items():
            if isinstance(made, str):
                result.failures[root.key] = made
            elif made:
                result.entries[root.key] = made

    async def _best_attempt(self, job: _Job, notices: list[str]) -> _Attempt:
        request, tools = job.request, job.tools
        origin = request.project.origins[request.crate.spec.root]
        generations = request.analysis.generations[request.crate]
        if origin.package and (source := origin.device.folder):
            build = partial(_own, tools, source, origin.package.workspace, job.timeout)
            own = await self._libraries.get((tools, source), build)
            if isinstance(own, Library):
                return await self._attempt(job, own, generations[0])
            notices.append(own)
        # Where the source fits several generations, it is wrong only if none accepts it.
        tried: list[_Attempt] = []
        for generation in generations:
            stand_in = await self._libraries.get(
                (tools, generation), partial(library.stand_in, tools, generation, job.timeout)
            )
            assert isinstance(stand_in, Library)
            tried.append(await self._attempt(job, stand_in, generation))
            if not (tried[-1].front.diagnostics and tried[-1].front.depends_on_generation):
                break
        return min(tried, key=lambda attempt: (len(attempt.front.failures), len(attempt.front.diagnostics)))

    async def _attempt(self, job: _Job, against: Library, generation: Generation) -> _Attempt:
        request, flags = job.request, _flags(job.request, against)
        context = (job.tools, job.options, flags, reuse.outline(request.crate))
        helpers = [] if request.debug else frontend.device_functions(request)
        roots = [] if request.debug else [*helpers, *(kernel.item for kernel in job.kernels)]
        found = ((root, self._reuse.get(context, root, request.analysis.program)) for root in roots)
        reused = {root: result for root, result in found if result is not None}

        async def run(files: Mapping[str, bytes]) -> rustc.Output:
            work = partial(self._rustc.run, job.tools, files, request.crate.spec.root, flags, job.timeout)
            return await self._fronts.get((job.tools, tuple(files.items()), flags), work)

        kernels = [kernel for kernel in job.kernels if kernel.item not in reused]
        helpers = [helper for helper in helpers if helper not in reused]
        is_whole = reused and not (kernels or helpers)
        front = Front(against) if is_whole else await frontend.compile_front(request, kernels, helpers, against, run)
        return _Attempt(front, generation, context, reused)

    async def _entries(self, job: _Job, attempt: _Attempt) -> list[Entry | str]:
        front = attempt.front
        if front.ir is None or not front.planned:
            return []
        wanted, files = [planned.wanted for planned in front.planned], frozenset(job.request.crate.files)
        arguments = (front.ir, wanted, files, attempt.generation is Generation.LATEST, job.options.debug)
        lowered = await self._worker.call_twice(job.timeout, lower.lower_all, *arguments)
        pairs = zip(front.planned, lowered, strict=True)
        return [one if isinstance(one, str) else await self._entry(job, p, one, front.library) for p, one in pairs]

    async def _entry(self, job: _Job, planned: Planned, lowered: Lowered, against: Library) -> Entry | str:
        options = job.options
        emitted = await self._modules.get((lowered.text, options), partial(self._emit, lowered, options, job.timeout))
        if isinstance(emitted, str):
            return emitted
        external = listing.external_functions(emitted.listing.text)
        if missing := [name for name in external if options.libdevice or not name.startswith(maths.PREFIX)]:
            return f"it calls `{demangle(missing[0]).path}`, which is not supported by the preview"
        final = listing.with_directives(emitted.listing, _directives(planned.contract, options.arch))
        origins = tuple(lowered.chains[number] for number in final.lines)
        label = f"embedded preview: rustc {job.tools.release}, {emitted.llvm}, {against.label}"
        return Entry(lowered.signature, final.text, origins, label, options.arch)

    async def _emit(self, lowered: Lowered, options: llvm.Options, timeout: float) -> llvm.Emitted | str:
        try:
            return await self._worker.call_twice(timeout, llvm.emit, lowered.text, lowered.from_libdevice, options)
        except TimedOutError:
            raise
        except ToolError as error:
            return f"the preview cannot compile it: {error}"


def _flags(request: Request, against: Library) -> tuple[str, ...]:
    spec, externs = request.crate.spec, dict(against.externs)
    package = request.project.origins[spec.root].package
    aliases = {alias: externs[name] for alias, name in spec.renamed.items() if alias != name and name in externs}
    return (
        f"--crate-name={spec.name}",
        f"--edition={package.edition if package else 2024}",
        *(f'--cfg=feature="{feature}"' for feature in sorted(package.features if package else ())),
        *(f"--extern={alias}={path}" for alias, path in aliases.items()),
        *(rustc.DEBUG if request.debug else rustc.PREVIEW),
        *against.flags,
    )


async def _own(tools: Toolchain, source: Path, workspace: Path, timeout: float) -> Library | str:
    try:
        return await library.projects_own(tools, source, workspace / "Cargo.lock", timeout)
    except ToolError as error:
        return (
            f"The project's cuda-device could not be built ({error}), so the preview uses its built-in one. "
            "Run `cargo fetch` in the project, then restart oxide-lsp"
        )


def _directives(contract: Contract, arch: str) -> list[str]:
    found = []
    if contract.block:
        found.append(f".reqntid {', '.join(map(str, contract.block))}")
    elif contract.max_threads:
        found.append(f".maxntid {contract.max_threads}, 1, 1")
    if contract.min_blocks:
        found.append(f".minnctapersm {contract.min_blocks}")
    if contract.cluster and int(arch[3:].rstrip("af")) >= 90:
        found += [".explicitcluster", f".reqnctapercluster {', '.join(map(str, contract.cluster))}"]
    return found
