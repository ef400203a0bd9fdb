"""The `cuda-device` that a device view is compiled against: the project's own, or our stand-in."""

import hashlib
import json
import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from oxide_analyzers.model.dialect import Generation
from oxide_lsp.compile.embedded.lower import SUPPORT_CRATE
from oxide_lsp.compile.toolchain import OFFLINE, Toolchain
from oxide_lsp.errors import ToolError
from oxide_lsp.workers import process
from oxide_lsp.workspace import folders

RUST = Path(__file__).parent / "rust"
# Jump threading duplicates barriers. With the last flag, all that is not a stub gets a body in the user's IR.
COMMON_FLAGS = (
    "-Cpanic=abort",
    "-Csymbol-mangling-version=v0",
    "-Coverflow-checks=off",
    "-Cdebug-assertions=off",
    "-Zmir-enable-passes=-JumpThreading",
    "-Zshare-generics=no",
    "--cap-lints=allow",
)
_LIBRARY_FLAGS = (*COMMON_FLAGS, "-Copt-level=3", "-Zcross-crate-inline-threshold=always")
_BUILD_SECONDS = 600.0
_PROBE = "oxide_lsp_probe"


@dataclass(frozen=True, slots=True)
class Library:
    label: str
    externs: tuple[tuple[str, Path], ...]
    search: tuple[Path, ...]
    kernel_prefix: str | None
    """What the real `#[kernel]` puts before a function's name. None for the stand-in, which has no macros."""

    @property
    def flags(self) -> list[str]:
        externs = [f"--extern={name}={path}" for name, path in self.externs]
        return [*externs, *(f"-Ldependency={folder}" for folder in self.search)]


def _folder(toolchain: Toolchain, *more: str) -> Path:
    digest = hashlib.sha256(repr((toolchain, _LIBRARY_FLAGS, more)).encode())
    for path in sorted(RUST.rglob("*.rs")):
        digest.update(path.read_bytes())
    return folders.cache() / "libraries" / digest.hexdigest()[:24]


async def _rustc(toolchain: Toolchain, arguments: Sequence[str | Path], timeout: float) -> str:
    command = [toolchain.rustc, "--edition=2021", "--crate-type=rlib", *_LIBRARY_FLAGS, *arguments]
    done = await process.run(command, timeout=timeout, cwd=folders.cache(), env=OFFLINE)
    if done.status != 0:
        raise ToolError(f"rustc {toolchain.release} cannot build the preview's library ({done.last_words})")
    return done.stdout


async def _build(toolchain: Toolchain, name: str, root: Path, flags: Sequence[str], to: Path, timeout: float) -> Path:
    """Builds a crate unless it is there. Other processes see the whole file or none."""
    library = to / f"lib{name}.rlib"
    if not library.exists():
        to.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=to) as scratch:
            await _rustc(toolchain, [f"--crate-name={name}", root, *flags, "--out-dir", scratch], timeout)
            Path(scratch, library.name).replace(library)
    return library


async def _with_support(toolchain: Toolchain, library: Library, folder: Path, timeout: float) -> Library:
    support = await _build(toolchain, SUPPORT_CRATE, RUST / "support.rs", library.flags, folder, timeout)
    added = tuple((name, support) for name in (SUPPORT_CRATE, "cuda_host", "cuda_core"))
    return Library(library.label, library.externs + added, library.search, library.kernel_prefix)


async def stand_in(toolchain: Toolchain, generation: Generation, timeout: float) -> Library:
    folder, flags = _folder(toolchain, generation), [f'--cfg=generation="{generation}"']
    device = await _build(toolchain, "cuda_device", RUST / "device/lib.rs", flags, folder, timeout)
    library = Library(f"the built-in cuda-device ({generation} API)", (("cuda_device", device),), (folder,), None)
    return await _with_support(toolchain, library, folder, timeout)


async def projects_own(toolchain: Toolchain, source: Path, lock: Path, timeout: float) -> Library:
    """Builds the real crate with Cargo, in our cache, from what Cargo has already fetched."""
    folder = _folder(toolchain, str(source))
    files = await _cargo(toolchain, source, lock, folder)
    search = tuple({path.parent for path in files.values()})
    externs = tuple((name, files[name]) for name in ("cuda_device", "cuda_macros") if name in files)
    library = Library("the project's cuda-device", externs, search, None)
    library = await _with_support(toolchain, library, folder / str(files["cuda_device"].stat().st_mtime_ns), timeout)
    # The prefix changes between revisions, so ask the macro itself.
    with tempfile.TemporaryDirectory(prefix="oxide-lsp-") as scratch:
        probe = Path(scratch, "probe.rs")
        probe.write_text(f"#[cuda_device::kernel] pub fn {_PROBE}() {{}}")
        emitted = await _rustc(toolchain, [probe, *library.flags, "--emit=llvm-ir=-", "--out-dir", scratch], timeout)
    prefix = re.search(rf"^define [^@]*@(\w*){_PROBE}\(", emitted, re.MULTILINE)
    if prefix is None:
        raise ToolError("its `#[kernel]` macro does not export the function")
    return Library(library.label, library.externs, library.search, prefix[1])


async def _cargo(toolchain: Toolchain, source: Path, lock: Path, folder: Path) -> dict[str, Path]:
    cargo = toolchain.cargo
    if cargo is None:
        raise ToolError("cargo was not found")
    if not (folder / "Cargo.toml").exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "lib.rs").touch()
        if lock.is_file():  # the project's versions are the ones that Cargo is sure to have
            shutil.copyfile(lock, folder / "Cargo.lock")
        (folder / "Cargo.toml").write_text(
            '[package]\nname = "oxide-lsp-preview"\nversion = "0.0.0"\nedition = "2021"\n[lib]\npath = "lib.rs"\n'
            f"[dependencies]\ncuda-device = {{ path = {json.dumps(str(source), ensure_ascii=False)} }}\n"
            "[workspace]\n[profile.release.build-override]\nopt-level = 0\ndebug = false\n",
            encoding="utf-8",
        )
    # Naming the target keeps our flags away from the procedural macros.
    command = [str(cargo), "build", "--release", "--offline", f"--target={toolchain.host}", "--message-format=json"]
    flags = {"RUSTC": str(toolchain.rustc), "CARGO_ENCODED_RUSTFLAGS": "\x1f".join(_LIBRARY_FLAGS)}
    env = {**OFFLINE, **flags, "CARGO_TARGET_DIR": str(folder / "target")}
    done = await process.run(command, timeout=_BUILD_SECONDS, cwd=folder, env=env)
    if done.status != 0:
        raise ToolError(done.last_words)
    messages = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    built = [message for message in messages if message.get("reason") == "compiler-artifact"]
    return {message["target"]["name"].replace("-", "_"): Path(message["filenames"][0]) for message in built}
