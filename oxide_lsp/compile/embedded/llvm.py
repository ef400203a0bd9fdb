"""Optimise a lowered module and emit PTX. This runs in a worker, because LLVM may abort."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Protocol

from oxide_analyzers.ptx import listing
from oxide_lsp.compile.embedded import ir, maths
from oxide_lsp.compile.embedded.llvm_toolchain import ToolchainLlvm, find_library
from oxide_lsp.errors import ToolError

TRIPLE = "nvptx64-nvidia-cuda"
# The oldest PTX version that has each architecture, or that has all our instructions.
_PTX_VERSIONS = {100: 86, 101: 86, 103: 88, 110: 90, 120: 87, 121: 88}
_OLDEST_PTX = 80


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
    if from_libdevice and options.libdevice is not None:
        text += "\n" + maths.definitions(_libdevice(llvm, options.libdevice), [name for name, _ in from_libdevice])
    else:
        text += "".join(f"\n{declaration}" for _, declaration in from_libdevice)
    number = int(re.sub(r"\D", "", options.arch))
    version = max(_PTX_VERSIONS.get(number, _OLDEST_PTX), 88 * options.arch.endswith("f"))
    ptx = llvm.emit(text, TRIPLE, options.arch, f"+ptx{version}", 0 if options.debug else 3)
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
