"""LLVM through the C API of the library that a Rust toolchain brings."""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from oxide_lsp.compile.embedded import ir
from oxide_lsp.compile.embedded.llvm_protocol import TRIPLE, LlvmPass, LlvmTarget
from oxide_lsp.errors import ToolError

# rustup's toolchains hold the library. A distribution's rustc_driver links the system's, and
# looking a symbol up in it searches that too.
_LIBRARIES = ("lib/libLLVM*", "lib/librustc_driver*", "lib/*/librustc_driver*", "lib64/librustc_driver*")
# Values of the C API's enums.
_RETURN_STATUS_ACTION = 2
_ASSEMBLY_FILE = 0
_NO_MACHINE = c_void_p()


def find_library(sysroot: Path) -> ctypes.CDLL | None:
    """The toolchain's LLVM, if it is a shared library with the NVPTX target."""
    candidates = [path for pattern in _LIBRARIES for path in sorted(sysroot.glob(pattern))]
    for path in candidates:
        try:
            library = ctypes.CDLL(str(path))
        except OSError:  # one of them is a linker script
            continue
        if hasattr(library, "LLVMInitializeNVPTXTarget"):
            return library
    return None


class ToolchainLlvm:
    def __init__(self, library: ctypes.CDLL, major: int, options: Sequence[str]) -> None:
        """`options` are as on the command line of LLVM's tools."""
        self.major = major
        self.label = f"LLVM {major} of the toolchain"
        self._library = library
        self._machines: dict[tuple[LlvmTarget, int], c_void_p] = {}
        for part in ("TargetInfo", "Target", "TargetMC", "AsmPrinter"):
            self._call(f"InitializeNVPTX{part}")
        words = [word.encode() for word in ("oxide-lsp", *options)]
        self._call("ParseCommandLineOptions", len(words), (c_char_p * len(words))(*words), b"")

    def disassemble(self, bitcode: bytes) -> str:
        with self._parsed(bitcode) as module:
            return self._text(self._pointer("PrintModuleToString", module))

    def transform(self, text: str, target: LlvmTarget, passes: Sequence[LlvmPass]) -> str:
        with self._module_for(text, self._machine(target, 0)) as module:
            self._optimise(module, _NO_MACHINE, ",".join(llvm_pass.pipeline_name for llvm_pass in passes))
            return ir.without_target(self._text(self._pointer("PrintModuleToString", module)))

    def emit(self, text: str, target: LlvmTarget, level: int) -> str:
        machine = self._machine(target, level)
        with self._module_for(text, machine) as module:
            self._optimise(module, machine, f"default<O{level}>")
            return self._assembly(module, machine)

    @contextmanager
    def _module_for(self, text: str, machine: c_void_p) -> Iterator[c_void_p]:
        text = f'target datalayout = "{self._data_layout(machine)}"\ntarget triple = "{TRIPLE}"\n{text}'
        with self._parsed(text.encode()) as module:
            self._checked_call("VerifyModule", module, _RETURN_STATUS_ACTION)
            yield module

    def _data_layout(self, machine: c_void_p) -> str:
        layout = self._pointer("CreateTargetDataLayout", machine)
        text = self._text(self._pointer("CopyStringRepOfTargetData", layout))
        self._call("DisposeTargetData", layout)
        return text

    def _optimise(self, module: c_void_p, machine: c_void_p, pipeline: str) -> None:
        options = self._pointer("CreatePassBuilderOptions")
        error = self._pointer("RunPasses", module, pipeline.encode(), machine, options)
        self._call("DisposePassBuilderOptions", options)
        if error:
            raise ToolError(f"{self.label} cannot run its optimiser")

    def _assembly(self, module: c_void_p, machine: c_void_p) -> str:
        message = c_void_p()
        buffer = c_void_p()
        status = self._call(
            "TargetMachineEmitToMemoryBuffer", machine, module, _ASSEMBLY_FILE, byref(message), byref(buffer)
        )
        self._check(status, message)
        size = self._pointer("GetBufferSize", buffer).value or 0
        assembly = ctypes.string_at(self._pointer("GetBufferStart", buffer), size)
        self._call("DisposeMemoryBuffer", buffer)
        return assembly.decode()

    def _machine(self, target: LlvmTarget, level: int) -> c_void_p:
        if (target, level) not in self._machines:
            back_end = c_void_p()
            self._checked_call("GetTargetFromTriple", TRIPLE.encode(), byref(back_end))
            names = (TRIPLE.encode(), target.arch.encode(), target.features.encode())
            self._machines[target, level] = self._pointer("CreateTargetMachine", back_end, *names, level, 0, 0)
        return self._machines[target, level]

    @contextmanager
    def _parsed(self, data: bytes) -> Iterator[c_void_p]:
        context = self._pointer("ContextCreate")
        module = c_void_p()
        try:
            buffer = self._pointer("CreateMemoryBufferWithMemoryRangeCopy", c_char_p(data), c_size_t(len(data)), b"")
            self._checked_call("ParseIRInContext", context, buffer, byref(module))
            yield module
        finally:
            self._call("ContextDispose", context)  # it owns the module

    def _call(self, name: str, *arguments: Any) -> int:
        return int(getattr(self._library, f"LLVM{name}")(*arguments))

    def _checked_call(self, name: str, *arguments: Any) -> None:
        """Calls a function whose last parameter is where it leaves an error message."""
        message = c_void_p()
        self._check(self._call(name, *arguments, byref(message)), message)

    def _pointer(self, name: str, *arguments: Any) -> c_void_p:
        """Calls a function that returns a pointer."""
        function = getattr(self._library, f"LLVM{name}")
        function.restype = c_void_p
        return c_void_p(function(*arguments))

    def _text(self, message: c_void_p) -> str:
        """Reads and frees a string that LLVM allocated."""
        text = ctypes.string_at(message).decode(errors="replace") if message else ""
        self._call("DisposeMessage", message)
        return text

    def _check(self, failed: int, message: c_void_p) -> None:
        text = self._text(message)
        if failed:
            raise ToolError(f"{self.label} rejects the lowered code: {' '.join(text.split())[:300]}")
