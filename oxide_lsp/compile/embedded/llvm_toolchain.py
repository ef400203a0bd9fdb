"""LLVM through the C API of the library that a Rust toolchain brings."""

import ctypes
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ctypes import byref, c_char_p, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from oxide_lsp.errors import ToolError

# rustup's toolchains hold the library. A distribution's rustc_driver links the system's, and
# looking a symbol up in it searches that too.
_LIBRARIES = ("lib/libLLVM*", "lib/librustc_driver*", "lib/*/librustc_driver*", "lib64/librustc_driver*")
_RETURN_STATUS = 2
_ASSEMBLY = 0


def find_library(sysroot: Path) -> ctypes.CDLL | None:
    for path in (path for pattern in _LIBRARIES for path in sorted(sysroot.glob(pattern))):
        try:
            library = ctypes.CDLL(str(path))
        except OSError:  # one of them is a linker script
            continue
        if hasattr(library, "LLVMInitializeNVPTXTarget"):
            return library
    return None


class ToolchainLlvm:
    def __init__(self, library: ctypes.CDLL, major: int) -> None:
        self.major = major
        self.label = f"LLVM {major} of the toolchain"
        self._library = library
        self._machines: dict[tuple[str, str, int], c_void_p] = {}
        for part in ("TargetInfo", "Target", "TargetMC", "AsmPrinter"):
            self._call(f"InitializeNVPTX{part}")

    def disassemble(self, bitcode: bytes) -> str:
        with self._parsed(bitcode) as module:
            return self._text(self._pointer("PrintModuleToString", module))

    def emit(self, text: str, triple: str, arch: str, features: str, level: int) -> str:
        machine = self._machine(triple, arch, features, level)
        layout = self._pointer("CreateTargetDataLayout", machine)
        described = self._text(self._pointer("CopyStringRepOfTargetData", layout))
        self._call("DisposeTargetData", layout)
        text = f'target datalayout = "{described}"\ntarget triple = "{triple}"\n{text}'
        with self._parsed(text.encode()) as module, ExitStack() as stack:
            message, output = c_void_p(), c_void_p()
            self._check(self._call("VerifyModule", module, _RETURN_STATUS, byref(message)), message)
            options = self._pointer("CreatePassBuilderOptions")
            stack.callback(self._call, "DisposePassBuilderOptions", options)
            if self._pointer("RunPasses", module, f"default<O{level}>".encode(), machine, options):
                raise ToolError(f"{self.label} cannot run its optimiser")
            emitting = (machine, module, _ASSEMBLY, byref(message), byref(output))
            self._check(self._call("TargetMachineEmitToMemoryBuffer", *emitting), message)
            stack.callback(self._call, "DisposeMemoryBuffer", output)
            size = self._pointer("GetBufferSize", output).value or 0
            return ctypes.string_at(self._pointer("GetBufferStart", output), size).decode()

    def _machine(self, triple: str, arch: str, features: str, level: int) -> c_void_p:
        if (arch, features, level) not in self._machines:
            target, message = c_void_p(), c_void_p()
            self._check(self._call("GetTargetFromTriple", triple.encode(), byref(target), byref(message)), message)
            names = (triple.encode(), arch.encode(), features.encode())
            self._machines[arch, features, level] = self._pointer("CreateTargetMachine", target, *names, level, 0, 0)
        return self._machines[arch, features, level]

    @contextmanager
    def _parsed(self, data: bytes) -> Iterator[c_void_p]:
        context, module, message = self._pointer("ContextCreate"), c_void_p(), c_void_p()
        try:
            buffer = self._pointer("CreateMemoryBufferWithMemoryRangeCopy", c_char_p(data), c_size_t(len(data)), b"")
            self._check(self._call("ParseIRInContext", context, buffer, byref(module), byref(message)), message)
            yield module
        finally:
            self._call("ContextDispose", context)  # it owns the module

    def _call(self, name: str, *arguments: Any) -> int:
        return int(getattr(self._library, f"LLVM{name}")(*arguments))

    def _pointer(self, name: str, *arguments: Any) -> c_void_p:
        function = getattr(self._library, f"LLVM{name}")
        function.restype = c_void_p
        return c_void_p(function(*arguments))

    def _text(self, message: c_void_p) -> str:
        text = ctypes.string_at(message).decode(errors="replace") if message else ""
        self._call("DisposeMessage", message)
        message.value = None
        return text

    def _check(self, failed: int, message: c_void_p) -> None:
        text = self._text(message)
        if failed:
            raise ToolError(f"{self.label} rejects the lowered code: {' '.join(text.split())[:300]}")
