"""The embedded compiler's steps in order, each cached by what goes into it."""

import asyncio
import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from oxide_analyzers.flow.trace import Contract
from oxide_analyzers.model.dialect import Generation
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.ptx import listing
from oxide_lsp.compile import nvidia, toolchain
from oxide_lsp.compile.embedded import library, llvm, lower, maths, rustc
from oxide_lsp.compile.embedded.frontend import Front, compile_front
from oxide_lsp.compile.embedded.library import Library
from oxide_lsp.compile.embedded.lower import Lowered
from oxide_lsp.compile.embedded.symbols import demangle
from oxide_lsp.compile.embedded.view import Planned
from oxide_lsp.compile.memo import Memo
from oxide_lsp.compile.result import Compilation, Entry, Request, Resources
from oxide_lsp.compile.toolchain import Toolchain
from oxide_lsp.errors import ToolError
from oxide_lsp.workers.process import TimedOutError
from oxide_lsp.workers.worker import Worker

_GENERIC = "it is generic, and the preview compiles only the instances that `#[kernel(f32, ...)]` lists"


class Embedded:
    def __init__(self) -> None:
        self._worker = Worker("LLVM", kill_on_cancel=False)
        self._assemblers = asyncio.Semaphore(os.cpu_count() or 1)
        # Setting up outlives the edit that asked for it; the rest is dropped with that edit.
        self._toolchains = Memo[Toolchain](8, survives_cancel=True)
        self._libraries = Memo[Library | str](32, survives_cancel=True)
        self._warm = Memo[None](4, survives_cancel=True)
        self._fronts = Memo[rustc.Output](16)
        self._modules = Memo[llvm.Emitted | str](512, survives_cancel=True)
        self._resources = Memo[Resources | str](512)

    async def close(self) -> None:
        for memo in (self._toolchains, self._libraries, self._warm, self._modules):
            await memo.close()
        await self._worker.stop()

    async def compile(self, request: Request) -> Compilation:
        result = Compilation()
        kernels = [k for k in request.analysis.kernels if k.crate is request.crate and request.debug in (None, k.key)]
        try:
            await self._compile(request, kernels, result)
        except ToolError as error:
            result.trouble = str(error)
        except OSError as error:
            result.trouble = f"the preview cannot write {error.filename} ({error.strerror}); set OXIDE_LSP_CACHE"
        for kernel in kernels:
            if kernel.key not in result.entries:
                result.failures.setdefault(kernel.key, result.trouble or _GENERIC)
        return result

    async def _compile(self, request: Request, kernels: list[Kernel], result: Compilation) -> None:
        settings = request.project.settings.compile
        program = toolchain.candidate(settings.rustc, request.project.folder)
        stamp = (program, program.stat().st_mtime_ns)
        tools = await self._toolchains.get(stamp, partial(toolchain.identify, program, settings.timeout))
        options = llvm.Options(
            request.arch, bool(request.debug), settings.llvm, tools.sysroot, tools.llvm, nvidia.libdevice()
        )
        self._warm.start(replace(options, arch=""), partial(self._worker.call, settings.timeout, llvm.warm_up, options))
        front, generation = await self._front(request, kernels, tools, result)
        result.diagnostics, result.failures = front.diagnostics, front.failures
        if front.ir is None or not front.planned:
            return
        wanted, files = [planned.wanted for planned in front.planned], frozenset(request.crate.files)
        arguments = (front.ir, wanted, files, generation is Generation.LATEST, options.debug)
        lowered = await self._worker.call_twice(settings.timeout, lower.lower_all, *arguments)
        label = f"embedded preview: rustc {tools.release}, {{}}, {front.library.label}"
        finishing = (
            self._finish(request, p, one, options, label) for p, one in zip(front.planned, lowered, strict=True)
        )
        for planned, entry in zip(front.planned, await asyncio.gather(*finishing), strict=True):
            if isinstance(entry, Entry):
                result.entries.setdefault(planned.kernel.key, []).append(entry)
            else:
                result.failures[planned.kernel.key] = entry

    async def _front(
        self, request: Request, kernels: list[Kernel], tools: Toolchain, result: Compilation
    ) -> tuple[Front, Generation]:
        origin, timeout = (request.project.origins[request.crate.spec.root], request.project.settings.compile.timeout)
        generations, run = request.analysis.generations[request.crate], partial(self._rustc, request, tools)
        if origin.package and (source := origin.device.folder):
            own = await self._libraries.get(
                (tools, source), partial(_own, tools, source, origin.package.workspace, timeout)
            )
            if isinstance(own, Library):
                return await compile_front(request, kernels, own, run), generations[0]
            result.notices.append(own)
        # Where the source fits several generations, it is wrong only if none accepts it.
        tried: list[tuple[Front, Generation]] = []
        for generation in generations:
            stand_in = await self._libraries.get(
                (tools, generation), partial(library.stand_in, tools, generation, timeout)
            )
            assert isinstance(stand_in, Library)
            front = await compile_front(request, kernels, stand_in, run)
            tried.append((front, generation))
            if not (front.diagnostics and front.depends_on_generation):
                break
        return min(tried, key=lambda attempt: (len(attempt[0].failures), len(attempt[0].diagnostics)))

    async def _rustc(
        self, request: Request, tools: Toolchain, files: Mapping[str, bytes], against: Library
    ) -> rustc.Output:
        spec = request.crate.spec
        package, externs = request.project.origins[spec.root].package, dict(against.externs)
        flags = (
            f"--crate-name={spec.name}",
            f"--edition={package.edition if package else 2024}",
            *(f'--cfg=feature="{feature}"' for feature in sorted(package.features if package else ())),
            *(
                f"--extern={alias}={externs[name]}"
                for alias, name in spec.renamed.items()
                if alias != name and name in externs
            ),
            *(rustc.DEBUG if request.debug else rustc.PREVIEW),
            *against.flags,
        )
        run = partial(rustc.run, tools, files, spec.root, flags, request.project.settings.compile.timeout)
        return await self._fronts.get((tools, tuple(files.items()), flags), run)

    async def _finish(
        self, request: Request, planned: Planned, lowered: Lowered | str, options: llvm.Options, label: str
    ) -> Entry | str:
        if isinstance(lowered, str):
            return lowered
        timeout = request.project.settings.compile.timeout
        emitted = await self._modules.get((lowered.text, options), partial(self._emit, lowered, options, timeout))
        if isinstance(emitted, str):
            return emitted
        external = listing.external_functions(emitted.listing.text)
        if missing := [name for name in external if options.libdevice or not name.startswith(maths.PREFIX)]:
            return f"it calls `{demangle(missing[0]).path}`, which is not supported by the preview"
        final = listing.with_directives(emitted.listing, _directives(planned.contract, request.arch))
        origins = tuple(lowered.chains[number] for number in final.lines)
        entry = Entry(lowered.signature, final.text, origins, label.format(emitted.llvm), request.arch)
        if options.debug:
            return entry
        if nvidia.ptxas() is None:
            return replace(entry, remark=nvidia.NO_PTXAS)
        measured = await self._resources.get(final.text, partial(self._measure, final.text, request.arch, timeout))
        return replace(entry, resources=measured) if isinstance(measured, Resources) else measured

    async def _emit(self, lowered: Lowered, options: llvm.Options, timeout: float) -> llvm.Emitted | str:
        try:
            return await self._worker.call_twice(timeout, llvm.emit, lowered.text, lowered.from_libdevice, options)
        except TimedOutError:
            raise
        except ToolError as error:
            return f"the preview cannot compile it: {error}"

    async def _measure(self, ptx: str, arch: str, timeout: float) -> Resources | str:
        async with self._assemblers:
            try:
                return await nvidia.resources(ptx, arch, timeout)
            except TimedOutError:
                raise
            except ToolError as error:
                return str(error)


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
