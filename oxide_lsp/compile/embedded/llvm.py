"""Optimise a lowered module and emit PTX. This runs in a worker, because LLVM may abort."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Protocol

from oxide_analyzers.ptx import architecture, listing
from oxide_lsp.compile.embedded import ir, maths
from oxide_lsp.compile.embedded.llvm_toolchain import ToolchainLlvm, find_library
from oxide_lsp.errors import ToolError

TRIPLE = "nvptx64-nvidia-cuda"


class Llvm(Hashable, Protocol):
    major: int
    label: str

    def disassemble(self, bitcode: bytes) -> str: ...

    def emit(self, text: str, triple: str, arch: str, features: str, level: int) -> str: ...


@dataclass(frozen=True, slots=True)
class Options:
    arch: str
    debug: bool
    choice: str
    """Which to prefer: `toolchain` or `llvmlite`."""
    sysroot: Path
    rustc_llvm: int
    libdevice: Path | None


@dataclass(frozen=True, slots=True)
class Emitted:
    listing: listing.Listing
    llvm: str


def warm_up(options: Options) -> None:
    _choose(options.choice, options.sysroot, options.rustc_llvm)


def emit(text: str, from_libdevice: tuple[tuple[str, str], ...], options: Options) -> Emitted:
    llvm = _choose(options.choice, options.sysroot, options.rustc_llvm)
    library = _libdevice(llvm, options.libdevice) if from_libdevice and options.libdevice else None
    defined = [name for name, _ in from_libdevice if library and name in library.functions]
    text += "".join(f"\n{declaration}" for name, declaration in from_libdevice if name not in defined)
    text += f"\n{maths.definitions(library, defined)}" if library else ""
    ptx = llvm.emit(text, TRIPLE, *architecture.llvm_target(options.arch), 0 if options.debug else 3)
    ptx = listing.retargeted(ptx, options.arch, architecture.oldest_ptx(options.arch))
    return Emitted(listing.Listing(ptx, ()) if options.debug else listing.without_line_tables(ptx), llvm.label)


@cache
def _libdevice(llvm: Llvm, path: Path) -> ir.Module:
    return ir.parse(llvm.disassemble(path.read_bytes()))


@cache
def _choose(choice: str, sysroot: Path, rustc_llvm: int) -> Llvm:
    """The preferred LLVM where it will do, else the other.

    The toolchain's always reads rustc's IR, and takes half of llvmlite's time, but not every
    toolchain has it as a library.
    """
    library = None if choice == "llvmlite" else find_library(sysroot)
    if library is None:
        from oxide_lsp.compile.embedded.llvm_lite import LiteLlvm  # slow to load, and often not needed

        lite = LiteLlvm()
        if lite.major >= rustc_llvm:
            return lite
    library = library or find_library(sysroot)
    if library is None:
        raise ToolError(
            f"rustc has LLVM {rustc_llvm}, which llvmlite cannot read, and its toolchain has no LLVM library with "
            "the NVPTX target. Upgrade llvmlite, or set `compile.rustc` to an older rustc"
        )
    return ToolchainLlvm(library, rustc_llvm)
