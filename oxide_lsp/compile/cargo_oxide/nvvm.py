"""Finish NVVM IR with libNVVM, as cuda-oxide's host crate does at run time. This runs in a worker."""

from oxide_analyzers.ptx import architecture
from oxide_lsp.compile import nvidia
from oxide_lsp.errors import ToolError

# For older architectures libNVVM reads only the IR of LLVM 7, which most revisions do not write.
_FIRST_MODERN = "sm_100"


def finish(ir: bytes, arch: str) -> str:
    """The PTX of some IR with libdevice linked in: for `arch` if libNVVM can, else for a newer one."""
    libdevice = nvidia.libdevice()
    if libdevice is None or nvidia.libnvvm() is None:
        raise ToolError("cargo-oxide left only NVVM IR, and libNVVM is missing to finish it; install the CUDA toolkit")
    bitcode = libdevice.read_bytes()
    try:
        return _compile(ir, bitcode, arch)
    except ToolError:
        if architecture.number(arch) >= architecture.number(_FIRST_MODERN):
            raise
        return _compile(ir, bitcode, _FIRST_MODERN)


def _compile(ir: bytes, libdevice: bytes, arch: str) -> str:
    from cuda.bindings import nvvm  # not installed on macOS

    program = nvvm.create_program()
    try:
        nvvm.add_module_to_program(program, ir, len(ir), "kernels")
        nvvm.lazy_add_module_to_program(program, libdevice, len(libdevice), "libdevice")
        options = [f"-arch={arch.replace('sm', 'compute')}"]
        nvvm.compile_program(program, len(options), options)
        ptx = bytearray(nvvm.get_compiled_result_size(program))
        nvvm.get_compiled_result(program, ptx)
        return _text(ptx)
    except nvvm.nvvmError as error:
        log = bytearray(nvvm.get_program_log_size(program))
        nvvm.get_program_log(program, log)
        reason = " ".join(_text(log).split()) or str(error)
        raise ToolError(f"libNVVM cannot finish the IR that cargo-oxide left: {reason[:300]}") from None
    finally:
        nvvm.destroy_program(program)


def _text(c_string: bytearray) -> str:
    return c_string.rstrip(b"\0").decode(errors="replace")
