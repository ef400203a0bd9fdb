"""LLVM through the C API of the library that a Rust toolchain brings."""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from oxide_lsp.errors import ToolError

# rustup's toolchains hold the library. A distribution's rustc_driver links the system's, and
# looking a symbol up in it searches that too.
_LIBRARIES = ("lib/libLLVM*", "lib/librustc_driver*", "lib/*/librustc_driver*", "lib64/librustc_driver*")
# Values of the C API's enums.
_RETURN_STATUS_ACTION = 2
_ASSEMBLY_FILE = 0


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
        self._machines: dict[tuple[str, str, int], c_void_p] = {}
        for part in ("TargetInfo", "Target", "TargetMC", "AsmPrinter"):
            self._call(f"InitializeNVPTX{part}")
        words = [word.encode() for word in ("oxide-lsp", *options)]
        self._call("ParseCommandLineOptions", len(words), (c_char_p * len(words))(*words), b"")

    def disassemble(self, bitcode: bytes) -> str:
        with self._parsed(bitcode) as module:
            return self._text(self._pointer("PrintModuleToString", module))

    def emit(self, text: str, triple: str, arch: str, features: str, level: int) -> str:
        machine = self._machine(triple, arch, features, level)
        text = f'target datalayout = "{self._data_layout(machine)}"\ntarget triple = "{triple}"\n{text}'
        with self._parsed(text.encode()) as module:
            self._checked_call("VerifyModule", module, _RETURN_STATUS_ACTION)
            self._optimise(module, machine, level)
            return self._assembly(module, machine)

    def _data_layout(self, machine: c_void_p) -> str:
        layout = self._pointer("CreateTargetDataLayout", machine)
        text = self._text(self._pointer("CopyStringRepOfTargetData", layout))
        self._call("DisposeTargetData", layout)
        return text

    def _optimise(self, module: c_void_p, machine: c_void_p, level: int) -> None:
        options = self._pointer("CreatePassBuilderOptions")
        error = self._pointer("RunPasses", module, f"default<O{level}>".encode(), machine, options)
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

    def _machine(self, triple: str, arch: str, features: str, level: int) -> c_void_p:
        if (arch, features, level) not in self._machines:
            target = c_void_p()
            self._checked_call("GetTargetFromTriple", triple.encode(), byref(target))
            names = (triple.encode(), arch.encode(), features.encode())
            self._machines[arch, features, level] = self._pointer("CreateTargetMachine", target, *names, level, 0, 0)
        return self._machines[arch, features, level]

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
