"""Run a build in a target folder of our own."""

import asyncio
import hashlib
import json
import os
import re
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
from oxide_lsp.workspace import cache
from oxide_lsp.workspace.cargo import MANIFEST, Package, Target
from oxide_lsp.workspace.project import Project

# What cargo-oxide itself gives rustc. Older revisions leave some out, and these do them no harm.
_RUSTFLAGS = (
    "-Copt-level=3",
    "-Cdebug-assertions=off",
    "-Coverflow-checks=off",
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


class CargoOxide:
    """Runs the user's cuda-oxide, one build at a time."""

    def __init__(self) -> None:
        self._help_texts = Memo[str](4)
        self._nvvm = Worker("libNVVM", kill_on_cancel=True)
        self._building = asyncio.Lock()

    async def close(self) -> None:
        await self._nvvm.stop()

    async def compile(self, request: Request) -> Compilation:
        """Builds the files as they are on disk. A fault of the set-up is raised."""
        async with self._building:
            folder, done = await self._build(request, None)
            messages = _messages(done.stdout)
            diagnostics = errors.diagnostics(request, messages) or errors.crash(request, done.stderr)
            if done.status != 0 and not diagnostics:
                raise _failure(done)
            result = Compilation(diagnostics=diagnostics)
            await artifacts.collect(request, folder / "ptx", messages, self._nvvm, result)
            return result

    async def for_debugger(self, request: Request, binary: Target) -> Path:
        """A program with full debug information, for the host and the device."""
        is_old = any(Generation.LATEST not in request.analysis.generations[crate] for crate in request.crates)
        if is_old and "--device-debug" not in await self._help_text(installation.find(request.project).program):
            raise ToolError(_NO_DEBUG_BUILD)
        async with self._building:
            _, done = await self._build(request, binary)
        executables = [message["executable"] for message in _messages(done.stdout) if message.get("executable")]
        if done.status != 0 or not executables:
            raise _failure(done)
        return Path(executables[-1])

    async def _build(self, request: Request, debugged: Target | None) -> tuple[Path, process.Finished]:
        """Runs the build, and returns its folder with what it printed."""
        project = request.project
        installed = installation.find(project)
        package = project.package
        assert package is not None
        folder = _build_folder(package, is_debug=debugged is not None)
        env = installed.env | _build_environment(folder, is_debug=debugged is not None)
        # The first is an order. The second only tells the back end which GPU there is.
        env["CUDA_OXIDE_TARGET" if request.is_arch_chosen else "CUDA_OXIDE_DEVICE_ARCH"] = request.arch

        cargo_arguments = ["--release", "--frozen", "--message-format=json", *_selection(request, package, debugged)]
        help_text = await self._help_text(installed.program)
        # Only a cargo-oxide that passes arguments on to Cargo leaves the user's files alone.
        if "--cargo-target-dir" in help_text:
            command = [str(installed.program), "oxide", "build", *_oxide_flags(env, help_text), "--", *cargo_arguments]
        else:
            command = [str(installed.cargo), "build", *cargo_arguments]
            env["CARGO_ENCODED_RUSTFLAGS"] = "\x1f".join(_rustflags(project, installed))
        await _forget_other_settings(installed, request, folder, command, env)

        def report_step(line: str) -> None:
            if step := _STEP.match(line):
                request.progress(step[1])

        timeout = project.settings.compile.build_timeout
        done = await process.run(command, timeout=timeout, cwd=package.workspace, env=env, on_stderr_line=report_step)
        if done.status != 0 and (cure := installation.cure(_printed(done))):
            raise ToolError(cure)
        return folder, done

    async def _help_text(self, program: Path | None) -> str:
        """What `cargo oxide build --help` prints, which tells the flags that this revision has."""
        if program is None:
            return ""

        async def ask() -> str:
            return (await process.run([program, "oxide", "build", "--help"], timeout=_HELP_SECONDS)).stdout

        return await self._help_texts.get((program, program.stat().st_mtime_ns), ask)


def _build_folder(package: Package, is_debug: bool) -> Path:
    name = hashlib.sha256(bytes(package.workspace)).hexdigest()[:16]
    folder = cache.entry("builds", f"{name}-debug" if is_debug else name)
    (folder / "ptx").mkdir(exist_ok=True)
    return folder


def _build_environment(folder: Path, is_debug: bool) -> dict[str, str]:
    """The variables that keep a build in our folder, and ask for its debug information."""
    env = {
        "CUDA_OXIDE_PTX_DIR": str(folder / "ptx"),
        "CARGO_TARGET_DIR": str(folder / "target"),
        "CARGO_BUILD_BUILD_DIR": str(folder / "target"),
        "CARGO_TERM_COLOR": "never",
        "RUSTC_ICE": "0",  # or a crash leaves a report in the project
        "CUDA_OXIDE_DEBUG": "full" if is_debug else "line",
    }
    if is_debug:
        env["CARGO_PROFILE_RELEASE_DEBUG"] = "2"
    return env


def _oxide_flags(env: dict[str, str], help_text: str) -> list[str]:
    """cargo-oxide's flags for what the variables say."""
    flags = ["--cargo-target-dir", env["CARGO_TARGET_DIR"]]
    debug_flag = "--device-debug" if env["CUDA_OXIDE_DEBUG"] == "full" else "--lineinfo"
    if debug_flag in help_text:
        flags.append(debug_flag)
    if "CUDA_OXIDE_TARGET" in env:
        flags += ["--arch", env["CUDA_OXIDE_TARGET"]]
    return flags


def _rustflags(project: Project, installed: Installation) -> list[str]:
    """For a build without cargo-oxide. As there, the user's flags come first, so that the back end's win."""
    encoded = os.environ.get("CARGO_ENCODED_RUSTFLAGS", "").split("\x1f")
    inherited = [flag for flag in encoded if flag] or os.environ.get("RUSTFLAGS", "").split()
    return [*project.build.rustflags, *inherited, f"-Zcodegen-backend={installed.backend}", *_RUSTFLAGS]


def _packages(request: Request) -> list[Package]:
    """Those that have kernels or instances."""
    packages = [request.project.origins[crate.spec.root].package for crate in request.crates]
    return _distinct([package for package in packages if package])


def _distinct(packages: list[Package]) -> list[Package]:
    return list({package.folder: package for package in packages}.values())


def _selection(request: Request, package: Package, only: Target | None) -> list[str]:
    """Cargo's arguments for the package, its features, and the targets that have kernels."""
    with_kernels = [other for other in _packages(request) if other.workspace == package.workspace]
    selected = _distinct([package, *with_kernels])
    arguments = [f"--manifest-path={package.folder / MANIFEST}"]
    if len(with_kernels) > 1:
        arguments += [f"--package={member.name}" for member in selected]
    arguments += request.project.features.arguments
    if only is not None:
        return [*arguments, only.flag]
    roots = {crate.spec.root for crate in request.crates}
    targets = [target for member in selected for target in member.targets if target.root.as_posix() in roots]
    return arguments + list(dict.fromkeys(target.flag for target in targets))


async def _forget_other_settings(
    installed: Installation, request: Request, folder: Path, command: list[str], env: dict[str, str]
) -> None:
    """Cargo keeps a crate that it built with other settings, but there is only one PTX file for each crate."""
    record = folder / "settings.json"
    settings = json.dumps([command, env, installed.backend.stat().st_mtime_ns])
    if record.exists() and record.read_text(encoding="utf-8") != settings:
        for package in _packages(request):
            clean = [str(installed.cargo), "clean", "--release", "--frozen", f"--package={package.name}"]
            await process.run(clean, timeout=_HELP_SECONDS, cwd=request.project.folder, env=env)
    record.write_text(settings, encoding="utf-8")


def _messages(printed: str) -> list[dict[str, Any]]:
    """Cargo's JSON messages. cargo-oxide prints banners around them."""
    return [json.loads(line) for line in printed.splitlines() if line.startswith('{"reason"')]


def _printed(done: process.Finished) -> str:
    """All that a build would have shown in a terminal."""
    compiler_messages = [line["message"] for line in _messages(done.stdout) if "message" in line]
    return "\n".join([done.stderr, *(message["rendered"] or "" for message in compiler_messages)])


def _failure(done: process.Finished) -> ToolError:
    return ToolError(f"the build failed ({errors.first_line(_printed(done)) or done.error_summary})")
