"""Run a build in a target folder of our own."""

import asyncio
import hashlib
import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from oxide_analyzers.model.dialect import Generation
from oxide_lsp.compile.cargo_oxide import artifacts, errors, installation
from oxide_lsp.compile.cargo_oxide.installation import Installation
from oxide_lsp.compile.memo import Memo
from oxide_lsp.compile.result import Compilation, Request
from oxide_lsp.errors import ToolError
from oxide_lsp.workers import process
from oxide_lsp.workers.worker import Worker
from oxide_lsp.workspace import cache, features
from oxide_lsp.workspace.cargo import MANIFEST, Package, Target
from oxide_lsp.workspace.project import Project

# What cargo-oxide itself gives rustc. The oldest revisions leave out the last but one, which does them no harm.
_RUSTFLAGS = (
    "-Copt-level=3",
    "-Cdebug-assertions=off",
    "-Zmir-enable-passes=-JumpThreading",
    "-Zalways-encode-mir",
    "-Csymbol-mangling-version=v0",
)
_STEP = re.compile(r"\s*(Compiling \S+|Blocking .*)")
_HELP_SECONDS = 30.0
_NO_DEBUG_BUILD = (
    "this revision of cuda-oxide makes no debug information for the device. "
    "Debug a kernel by its own lens, or move to a revision after 0.2.1"
)

Progress = Callable[[str], None]


class CargoOxide:
    def __init__(self) -> None:
        self._helps = Memo[str](4)
        self._nvvm = Worker("libNVVM", kill_on_cancel=True)
        self._building = asyncio.Lock()

    async def close(self) -> None:
        await self._nvvm.stop()

    async def compile(self, request: Request, is_arch_chosen: bool, progress: Progress) -> Compilation:
        """Builds the files as they are on disk. A fault of the set-up is raised."""
        async with self._building:
            folder, done = await self._build(request, None, is_arch_chosen, progress)
            messages = _messages(done.stdout)
            result = Compilation(
                diagnostics=errors.diagnostics(request, messages) or errors.crash(request, done.stderr)
            )
            if done.status != 0 and not result.diagnostics:
                raise ToolError(f"the build failed ({errors.first_line(_printed(done)) or done.last_words})")
            await artifacts.collect(request, folder / "ptx", messages, self._nvvm, result)
            return result

    async def for_debugger(self, request: Request, binary: Target, is_arch_chosen: bool, progress: Progress) -> Path:
        """A program with full debug information, for the host and the device."""
        is_old = any(Generation.LATEST not in request.analysis.generations[crate] for crate in request.crates)
        if is_old and "--device-debug" not in await self._offered(installation.find(request.project).program):
            raise ToolError(_NO_DEBUG_BUILD)
        async with self._building:
            _, done = await self._build(request, binary, is_arch_chosen, progress)
        made = [message["executable"] for message in _messages(done.stdout) if message.get("executable")]
        if done.status != 0 or not made:
            raise ToolError(f"the build failed ({errors.first_line(_printed(done)) or done.last_words})")
        return Path(made[-1])

    async def _build(
        self, request: Request, debugged: Target | None, is_arch_chosen: bool, progress: Progress
    ) -> tuple[Path, process.Finished]:
        project = request.project
        found, package = installation.find(project), project.package
        assert package is not None
        folder = cache.entry(
            "builds", hashlib.sha256(bytes(package.workspace)).hexdigest()[:16] + "-debug" * bool(debugged)
        )
        (folder / "ptx").mkdir(exist_ok=True)
        env = {**found.env, "CUDA_OXIDE_PTX_DIR": str(folder / "ptx"), "CARGO_TERM_COLOR": "never"}
        env["RUSTC_ICE"] = "0"  # or a crash leaves a report in the project
        env |= dict.fromkeys(("CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"), str(folder / "target"))
        env["CUDA_OXIDE_TARGET" if is_arch_chosen else "CUDA_OXIDE_DEVICE_ARCH"] = request.arch
        env |= (
            {"CUDA_OXIDE_DEBUG": "full", "CARGO_PROFILE_RELEASE_DEBUG": "2"}
            if debugged
            else {"CUDA_OXIDE_DEBUG": "line"}
        )
        command = await self._command(found, project, env, _selection(request, package, debugged))
        await _forget_other_settings(found, request, folder, command, env)

        def heard(line: str) -> None:
            if step := _STEP.match(line):
                progress(step[1])

        timeout = project.settings.compile.build_timeout
        done = await process.run(command, timeout=timeout, cwd=package.workspace, env=env, heard=heard)
        if done.status != 0 and (cure := installation.cure(_printed(done))):
            raise ToolError(cure)
        return folder, done

    async def _offered(self, program: Path | None) -> str:
        if program is None:
            return ""

        async def ask() -> str:
            return (await process.run([program, "oxide", "build", "--help"], timeout=_HELP_SECONDS)).stdout

        return await self._helps.get((program, program.stat().st_mtime_ns), ask)

    async def _command(
        self, found: Installation, project: Project, env: dict[str, str], selection: list[str]
    ) -> list[str]:
        """Only a cargo-oxide that passes arguments on to Cargo leaves the user's files alone."""
        arguments = ["--release", "--frozen", "--message-format=json", *selection]
        offered = await self._offered(found.program)
        level = "--device-debug" if env["CUDA_OXIDE_DEBUG"] == "full" else "--lineinfo"
        if "--cargo-target-dir" in offered:
            own = ["--cargo-target-dir", env["CARGO_TARGET_DIR"], *[level] * (level in offered)]
            own += ["--arch", env["CUDA_OXIDE_TARGET"]] if "CUDA_OXIDE_TARGET" in env else []
            return [str(found.program), "oxide", "build", *own, "--", *arguments]
        inherited = os.environ.get("CARGO_ENCODED_RUSTFLAGS", "").split("\x1f")
        inherited = [flag for flag in inherited if flag] or os.environ.get("RUSTFLAGS", "").split()
        flags = [*project.build.rustflags, *inherited, f"-Zcodegen-backend={found.backend}", *_RUSTFLAGS]
        env["CARGO_ENCODED_RUSTFLAGS"] = "\x1f".join(flags)
        return [str(found.cargo), "build", *arguments]


def _packages(request: Request) -> list[Package]:
    """Those that have kernels or instances."""
    found = (request.project.origins[crate.spec.root].package for crate in request.crates)
    return list({package.folder: package for package in found if package}.values())


def _selection(request: Request, package: Package, only: Target | None) -> list[str]:
    """Cargo's arguments for the package, its features, and the targets that have kernels."""
    settings, roots = request.project.settings.compile, {crate.spec.root for crate in request.crates}
    users = [other for other in _packages(request) if other.workspace == package.workspace]
    chosen = [
        f"--manifest-path={package.folder / MANIFEST}",
        *["--no-default-features"] * (not settings.default_features),
    ]
    chosen += (
        [f"--package={one.name}" for one in {o.folder: o for o in (package, *users)}.values()] if users[1:] else []
    )
    chosen += [f"--features={name}" for name in features.chosen(package, settings)]
    targets = [target for one in (package, *users) for target in one.targets if target.root.as_posix() in roots]
    return chosen + list(dict.fromkeys(target.flag for target in ([only] if only else targets)))


async def _forget_other_settings(
    found: Installation, request: Request, folder: Path, command: list[str], env: dict[str, str]
) -> None:
    """Cargo keeps a crate that it built with other settings, but there is only one PTX file for each crate."""
    record, settings = folder / "settings.json", json.dumps([command, env, found.backend.stat().st_mtime_ns])
    if record.exists() and record.read_text(encoding="utf-8") != settings:
        for package in _packages(request):
            clean = [str(found.cargo), "clean", "--release", "--frozen", f"--package={package.name}"]
            await process.run(clean, timeout=_HELP_SECONDS, cwd=request.project.folder, env=env)
    record.write_text(settings, encoding="utf-8")


def _messages(printed: str) -> list[dict[str, Any]]:
    """cargo-oxide prints banners around Cargo's lines."""
    return [json.loads(line) for line in printed.splitlines() if line.startswith('{"reason"')]


def _printed(done: process.Finished) -> str:
    rendered = (one["message"]["rendered"] or "" for one in _messages(done.stdout) if "message" in one)
    return "\n".join([done.stderr, *rendered])
