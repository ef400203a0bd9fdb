"""The crates that a device view is compiled against, and the two of them that are ours."""

import hashlib
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from oxide_analyzers.model.dialect import Generation
from oxide_lsp.compile.cargo.shadow import Artifact
from oxide_lsp.compile.embedded.source import SUPPORT_CRATE
from oxide_lsp.compile.toolchain import OFFLINE, Toolchain
from oxide_lsp.errors import ToolError
from oxide_lsp.workers import process
from oxide_lsp.workspace import cache, folders

RUST = Path(__file__).parent / "rust"
# Jump threading duplicates barriers.
COMMON_FLAGS = (
    "-Cpanic=abort",
    "-Csymbol-mangling-version=v0",
    "-Coverflow-checks=off",
    "-Cdebug-assertions=off",
    "-Zmir-enable-passes=-JumpThreading",
    "-Zshare-generics=no",
    "--cap-lints=allow",
)
# With this, all of a crate that is not a stub gets a body in the user's IR.
INLINED = "-Zcross-crate-inline-threshold=always"
_LIBRARY_FLAGS = (*COMMON_FLAGS, "-Copt-level=3", INLINED)
HOST_API_NAMES = frozenset({"DeviceCopy"})
"""What device code may use of `cuda_host` and `cuda_core`, for which our support crate stands in."""
_PROBE = "oxide_lsp_probe"


@dataclass(frozen=True, slots=True)
class LinkFailure:
    reason: str
    needs_fetch: bool


@dataclass(frozen=True, slots=True)
class Library:
    label: str
    externs: tuple[tuple[str, Path], ...]
    """The crates that every crate of a view gets. One may have two files."""
    search: tuple[Path, ...]
    kernel_prefix: str | None
    """What the real `#[kernel]` puts before a function's name. None for the stand-in, which has no macros."""
    dependencies: Mapping[object, Artifact] = field(default_factory=dict)
    """The project's other outside crates, by the identity of the dependency."""
    ir: Mapping[str, Path] = field(default_factory=dict, compare=False)
    stub_names: Mapping[str, str] = field(default_factory=dict, compare=False)
    unavailable: Mapping[object, LinkFailure] = field(default_factory=dict, compare=False)
    """The dependencies that could not be built."""

    @property
    def exists(self) -> bool:
        """The cache may have been trimmed since."""
        files = [path for _, path in self.externs] + [artifact.files[0] for artifact in self.dependencies.values()]
        return all(path.exists() for path in files)

    @property
    def stamps(self) -> tuple[tuple[Path, int], ...]:
        """A dependency that is built again keeps its path."""
        files = (artifact.files[0] for artifact in self.dependencies.values())
        return tuple((file, file.stat().st_mtime_ns) for file in files)

    @property
    def flags(self) -> list[str]:
        externs = [f"--extern={name}={path}" for name, path in self.externs]
        return [*externs, *(f"-Ldependency={folder}" for folder in self.search)]


def folder_for(toolchain: Toolchain, *more: str) -> Path:
    digest = hashlib.sha256(repr((toolchain.rustc, toolchain.commit, toolchain.host, _LIBRARY_FLAGS, more)).encode())
    for path in sorted(RUST.rglob("*.rs")):
        digest.update(path.read_bytes())
    return cache.entry("libraries", digest.hexdigest()[:24])


async def _rustc(toolchain: Toolchain, arguments: Sequence[str | Path], timeout: float) -> str:
    command = [toolchain.rustc, "--edition=2021", "--crate-type=rlib", *_LIBRARY_FLAGS, *arguments]
    done = await process.run(command, timeout=timeout, cwd=folders.cache(), env=OFFLINE)
    if done.status != 0:
        raise ToolError(f"rustc {toolchain.release} cannot build the preview's library ({done.error_summary})")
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
    return replace(library, externs=library.externs + added, search=tuple(dict.fromkeys((*library.search, folder))))


async def stand_in(toolchain: Toolchain, generation: Generation, timeout: float) -> Library:
    folder = folder_for(toolchain, generation)
    flags = [f'--cfg=generation="{generation}"']
    device = await _build(toolchain, "cuda_device", RUST / "device/lib.rs", flags, folder, timeout)
    library = Library(f"the built-in cuda-device ({generation} API)", (("cuda_device", device),), (folder,), None)
    if generation is Generation.LATEST:
        std = await _build(toolchain, "cuda_std", RUST / "cuda_std.rs", library.flags, folder, timeout)
        library = replace(library, externs=(*library.externs, ("cuda_std", std)))
    return await _with_support(toolchain, library, folder, timeout)


async def with_reexports(
    toolchain: Toolchain, library: Library, reexported: Mapping[str, Artifact], timeout: float
) -> Library:
    """With a `cuda_std` that exports some outside crates, by name."""
    flags = [f"--extern=cuda_device={dict(library.externs)['cuda_device']}"]
    flags += [f"-Ldependency={folder}" for folder in library.search]
    for name, artifact in reexported.items():
        flags += [f"--cfg=has_{name}", *(f"--extern={name}={file}" for file in artifact.files)]
    folder = folder_for(toolchain, *flags, repr(library.stamps))
    std = await _build(toolchain, "cuda_std", RUST / "cuda_std.rs", flags, folder, timeout)
    others = tuple((name, path) for name, path in library.externs if name != "cuda_std")
    return replace(library, externs=(*others, ("cuda_std", std)), search=(folder, *library.search))


async def completed(toolchain: Toolchain, library: Library, folder: Path, timeout: float) -> Library:
    """The project's own `cuda-device`, with our support crate and what its `#[kernel]` does to names."""
    device = dict(library.externs)["cuda_device"]
    library = await _with_support(toolchain, library, folder / f"{device.stem}-{device.stat().st_mtime_ns}", timeout)
    # The prefix changes between revisions, so ask the macro itself.
    with tempfile.TemporaryDirectory(prefix="oxide-lsp-") as scratch:
        probe = Path(scratch, "probe.rs")
        probe.write_text(f"#[cuda_device::kernel] pub fn {_PROBE}() {{}}")
        emitted = await _rustc(toolchain, [probe, *library.flags, "--emit=llvm-ir=-", "--out-dir", scratch], timeout)
    prefix = re.search(rf"^define [^@]*@(\w*){_PROBE}\(", emitted, re.MULTILINE)
    if prefix is None:
        raise ToolError("its `#[kernel]` macro does not export the function")
    return replace(library, kernel_prefix=prefix[1])
