"""Finish NVVM IR with libNVVM, as cuda-oxide's host crate does at run time. This runs in a worker."""

import ctypes
from ctypes import byref, c_char_p, c_size_t, c_void_p
from pathlib import Path

from oxide_analyzers.ptx import architecture
from oxide_lsp.errors import ToolError

# For older architectures libNVVM reads only the IR of LLVM 7, which most revisions do not write.
_FIRST_MODERN = "sm_100"


def finish(library: Path, ir: bytes, libdevice: Path, arch: str) -> str:
    nvvm = ctypes.CDLL(str(library))
    try:
        return _compile(nvvm, ir, libdevice.read_bytes(), arch)
    except ToolError:
        if architecture.number(arch) >= architecture.number(_FIRST_MODERN):
            raise
        return _compile(nvvm, ir, libdevice.read_bytes(), _FIRST_MODERN)


def _compile(nvvm: ctypes.CDLL, ir: bytes, libdevice: bytes, arch: str) -> str:
    program = c_void_p()
    nvvm.nvvmCreateProgram(byref(program))

    def text(what: str) -> str:
        size = c_size_t()
        getattr(nvvm, f"nvvmGet{what}Size")(program, byref(size))
        buffer = ctypes.create_string_buffer(size.value + 1)
        getattr(nvvm, f"nvvmGet{what}")(program, buffer)
        return buffer.value.decode(errors="replace")

    try:
        nvvm.nvvmAddModuleToProgram(program, ir, c_size_t(len(ir)), b"kernels")
        nvvm.nvvmLazyAddModuleToProgram(program, libdevice, c_size_t(len(libdevice)), b"libdevice")
        options = (c_char_p * 1)(f"-arch={arch.replace('sm', 'compute')}".encode())
        if nvvm.nvvmCompileProgram(program, len(options), options) != 0:
            raise ToolError(
                f"libNVVM cannot finish the IR that cargo-oxide left: {' '.join(text('ProgramLog').split())[:300]}"
            )
        return text("CompiledResult")
    finally:
        nvvm.nvvmDestroyProgram(byref(program))
