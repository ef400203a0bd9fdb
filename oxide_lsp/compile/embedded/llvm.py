"""Optimise a lowered module and emit PTX. This runs in a worker, because LLVM may abort."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from oxide_analyzers.ptx import architecture, listing
from oxide_lsp.compile.embedded import ir, maths, unrolling
from oxide_lsp.compile.embedded.checks import pipeline
from oxide_lsp.compile.embedded.llvm_protocol import Llvm, LlvmTarget
from oxide_lsp.compile.embedded.llvm_toolchain import ToolchainLlvm, find_library
from oxide_lsp.compile.result import BuildPurpose
from oxide_lsp.errors import ToolError


@dataclass(frozen=True, slots=True)
class Options:
    arch: str
    purpose: BuildPurpose
    choice: str
    """Which to prefer: `toolchain` or `llvmlite`."""
    sysroot: Path
    rustc_llvm: int
    libdevice: Path | None


@dataclass(frozen=True, slots=True)
class Emitted:
    listing: listing.PtxListing
    llvm: str


def warm_up(options: Options) -> None:
    """Loads LLVM, so that the first compile need not wait for that."""
    _choose(options.choice, options.sysroot, options.rustc_llvm)


def emit(text: str, from_libdevice: tuple[tuple[str, str], ...], options: Options) -> Emitted:
    """The PTX of a module, with the libdevice functions that it calls linked in."""
    llvm = _choose(options.choice, options.sysroot, options.rustc_llvm)
    target = LlvmTarget(*architecture.llvm_target(options.arch))
    declarations = dict(from_libdevice)
    maths_functions = _maths_functions(llvm, declarations, options.libdevice) if declarations else ""
    if options.purpose is BuildPurpose.CHECKS:
        emitted = pipeline.emit(llvm, text, maths_functions, "\n".join(declarations.values()), target)
    elif options.purpose.has_debug_information:
        emitted = listing.PtxListing(llvm.emit(f"{text}\n{maths_functions}", target, level=0), ())
    else:
        emitted = listing.without_line_tables(llvm.emit(f"{text}\n{maths_functions}", target, level=3))
    ptx = listing.retargeted(emitted.text, options.arch, architecture.oldest_ptx(options.arch))
    return Emitted(listing.PtxListing(ptx, emitted.places), llvm.label)


def _maths_functions(llvm: Llvm, declarations: dict[str, str], path: Path | None) -> str:
    """The definition of each function that libdevice has, and the declaration of each other one."""
    if path is None:
        return "\n".join(declarations.values())
    libdevice = _libdevice(llvm, path)
    defined = [name for name in declarations if name in libdevice.functions]
    undefined = [declaration for name, declaration in declarations.items() if name not in defined]
    return "\n".join([*undefined, maths.definitions(libdevice, defined)])


@cache
def _libdevice(llvm: Llvm, path: Path) -> ir.IrModule:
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

        lite = LiteLlvm(unrolling.LLVM_OPTIONS)
        if lite.major >= rustc_llvm:
            return lite
    library = library or find_library(sysroot)
    if library is None:
        raise ToolError(
            f"rustc has LLVM {rustc_llvm}, which llvmlite cannot read, and its toolchain has no LLVM library with "
            "the NVPTX target. Upgrade llvmlite, or set `compile.rustc` to an older rustc"
        )
    return ToolchainLlvm(library, rustc_llvm, unrolling.LLVM_OPTIONS)
