"""Choose an installed Rust toolchain. rustup is never allowed to download one."""

import glob
import os
import re
import shutil
import tomllib
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from oxide_analyzers.syntax.conditions import Option
from oxide_lsp.compile.memo import Memo
from oxide_lsp.errors import ToolError
from oxide_lsp.workers import process
from oxide_lsp.workspace import folders, platforms
from oxide_lsp.workspace.project import Project

OLDEST = (1, 85)
OFFLINE = {"RUSTUP_AUTO_INSTALL": "0", "RUSTC_BOOTSTRAP": "1"}
_NO_RUSTC = (
    "rustc was not found, so there are no compiler errors and no PTX. Install Rust from https://rustup.rs, "
    "or set `compile.rustc`"
)


@dataclass(frozen=True, slots=True)
class Toolchain:
    rustc: Path
    sysroot: Path
    release: str
    commit: str
    host: str
    llvm: int
    options: frozenset[Option]
    """The `cfg` options that it sets by itself, for the host and the preview's flags."""

    @property
    def cargo(self) -> Path | None:
        program = shutil.which("cargo", path=self.sysroot / "bin") or shutil.which("cargo")
        return Path(program) if program else None


def candidate(setting: str, project: Path) -> Path:
    """The rustc to use: the configured one, else the project's pin if installed, else the user's."""
    home = folders.cargo_home()
    if setting:
        program = shutil.which(Path(setting).expanduser())
        if program is None:
            raise ToolError(f"`compile.rustc` is {setting!r}, which is not a program; correct or remove it")
    else:
        program = _pinned(project) or shutil.which("rustc") or shutil.which("rustc", path=home / "bin")
    if program is None:
        raise ToolError(_NO_RUSTC)
    return Path(program).absolute()


def pinned_channel(project: Path) -> str | None:
    pins = (
        folder / name for folder in (project, *project.parents) for name in ("rust-toolchain.toml", "rust-toolchain")
    )
    pin = next((path for path in pins if path.is_file()), None)
    if pin is None:
        return None
    text = pin.read_text(encoding="utf-8-sig", errors="replace")
    try:
        channel = str(tomllib.loads(text)["toolchain"]["channel"])
    except (tomllib.TOMLDecodeError, KeyError, TypeError):
        channel = text.strip()
    return channel if re.fullmatch(r"\w[\w.-]*", channel) else None


def installed(channel: str) -> Path | None:
    """The folder of one of rustup's toolchains."""
    toolchains = Path(os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup") / "toolchains"
    # What follows the channel is a host triple. A digit there would be a date: another toolchain.
    matches = [toolchains / channel, *sorted(toolchains.glob(f"{glob.escape(channel)}-[a-z]*"))]
    return next((match for match in matches if shutil.which("rustc", path=match / "bin")), None)


def _pinned(project: Path) -> str | None:
    folder = installed(channel) if (channel := pinned_channel(project)) else None
    return shutil.which("rustc", path=folder / "bin") if folder else None


async def identify(rustc: Path, timeout: float) -> Toolchain:
    # Our own folder has no toolchain file, so a rustup proxy gives the user's default.
    about = await process.run([rustc, "-vV"], timeout=timeout, cwd=folders.cache(), env=OFFLINE)
    facts = dict(re.findall(r"^([\w -]+): (.*?)\s*$", about.stdout, re.MULTILINE))
    release = re.match(r"(\d+)\.(\d+)", facts.get("release", ""))
    if about.status != 0 or release is None:
        raise ToolError(f"{rustc} does not work ({about.error_summary}); run `rustup default stable`")
    if (int(release[1]), int(release[2])) < OLDEST:
        oldest = ".".join(map(str, OLDEST))
        raise ToolError(
            f"rustc {facts['release']} is too old for the preview, which needs {oldest}; run `rustup update`"
        )
    questions = ["--print=sysroot", "--print=cfg", "-Cpanic=abort", "-Cdebug-assertions=off"]
    printed = await process.run([rustc, *questions], timeout=timeout, cwd=folders.cache(), env=OFFLINE)
    first_line, *option_lines = printed.stdout.splitlines() or [""]
    sysroot = Path(first_line)
    # Going around rustup's proxy saves its start-up on every edit. Any other wrapper is kept.
    rustup = shutil.which("rustup", path=rustc.parent)
    direct = shutil.which("rustc", path=sysroot / "bin") if rustup and rustc.samefile(rustup) else None
    llvm = int(facts.get("LLVM version", "0").partition(".")[0])
    options = platforms.options_of(option_lines)
    commit = facts.get("commit-hash", "")
    return Toolchain(Path(direct or rustc), sysroot, facts["release"], commit, facts["host"], llvm, options)


class Toolchains:
    """Knows the toolchain of each project."""

    def __init__(self) -> None:
        self._known = Memo[Toolchain](8, survives_cancel=True)

    async def close(self) -> None:
        await self._known.close()

    async def of(self, project: Project) -> Toolchain:
        settings = project.settings.compile
        rustc = candidate(settings.rustc, project.folder)
        return await self._known.get((rustc, rustc.stat().st_mtime_ns), partial(identify, rustc, settings.timeout))
