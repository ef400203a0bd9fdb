"""The CUDA driver: its devices, and its errors in words."""

import sys
from contextlib import ExitStack
from functools import cache
from typing import Any

import numpy as np

from oxide_lsp.errors import ToolError
from oxide_lsp.executors.outcome import Device

_NO_DRIVER = (
    "no NVIDIA driver was found. This needs an NVIDIA GPU and its driver (https://www.nvidia.com/drivers); "
    "with a GPU on another machine, open this folder there over SSH"
)
_CURES = {
    "OUT_OF_MEMORY": "the GPU has too little free memory; pass smaller buffers, or choose another with `run.device`",
    "INVALID_VALUE": "the driver refused the launch; check the grid, block and shared memory",
    "LAUNCH_OUT_OF_RESOURCES": "the block needs more registers than the GPU has; use a smaller block",
    "COOPERATIVE_LAUNCH_TOO_LARGE": "a grid barrier needs all blocks on the GPU at once; use a smaller grid",
    "UNSUPPORTED_PTX_VERSION": "the driver is older than this PTX; update it, or lower `compile.arch`",
    "SYSTEM_DRIVER_MISMATCH": "the driver was updated while it was loaded; restart the machine",
}
_FAULTS = {
    "LAUNCH_FAILED": ("trap", "the kernel trapped: an index was out of range, or it panicked"),
    "ASSERT": ("trap", "the kernel failed an assertion"),
    "ILLEGAL_INSTRUCTION": ("trap", "the kernel ran an illegal instruction"),
    "HARDWARE_STACK_ERROR": ("trap", "the kernel overflowed its stack"),
    "ILLEGAL_ADDRESS": ("bounds-invalid-address", "the kernel touched memory outside its buffers"),
    "INVALID_ADDRESS_SPACE": ("bounds-invalid-address", "the kernel used a pointer to the wrong kind of memory"),
    "MISALIGNED_ADDRESS": ("bounds-misaligned", "the kernel used a misaligned address"),
    "LAUNCH_TIMEOUT": ("timeout", "the display's watchdog stopped the kernel"),
}


class NoGpuError(ToolError):
    pass


class FaultError(Exception):
    """The kernel's own doing. It poisons the whole process. The arguments are a code and a message."""


def ok(returned: tuple[Any, ...]) -> Any:
    status, *results = returned
    if status == 0:
        return results[0] if results else None
    name = status.name.removeprefix("CUDA_ERROR_")
    if name in _FAULTS:
        raise FaultError(*_FAULTS[name])
    if name in ("NO_DEVICE", "STUB_LIBRARY"):
        raise NoGpuError("no NVIDIA GPU is visible; check `nvidia-smi` and CUDA_VISIBLE_DEVICES")
    raise ToolError(f"{_CURES.get(name, 'the CUDA driver failed')} ({status.name})")


@cache
def bindings() -> Any:
    if sys.platform == "darwin":
        raise NoGpuError("macOS has no NVIDIA driver; open this folder on a machine with an NVIDIA GPU, over SSH")
    try:
        from cuda.bindings import driver
    except ImportError:
        raise NoGpuError("NVIDIA's driver bindings are missing; run `pip install cuda-bindings`") from None
    try:
        ok(driver.cuInit(0))
    except (RuntimeError, OSError):
        raise NoGpuError(_NO_DRIVER) from None
    return driver


@cache
def device(index: int) -> Device:
    cuda = bindings()
    count = ok(cuda.cuDeviceGetCount())
    names = [ok(cuda.cuDeviceGetName(256, n)).partition(b"\0")[0].decode().strip() for n in range(count)]
    if index >= count:
        listed = ", ".join(f"{number} ({name})" for number, name in enumerate(names))
        raise ToolError(f"there is no GPU {index}; set `run.device` to one of: {listed}")
    wanted = ("COMPUTE_CAPABILITY_MAJOR", "COMPUTE_CAPABILITY_MINOR", "MEMORY_CLOCK_RATE", "GLOBAL_MEMORY_BUS_WIDTH")
    attributes = (getattr(cuda.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}") for name in wanted)
    major, minor, kilohertz, bits = (ok(cuda.cuDeviceGetAttribute(attribute, index)) for attribute in attributes)
    version = ok(cuda.cuDriverGetVersion())
    peak = 2 * kilohertz * 1000 * bits / 8  # on both edges of the clock
    return Device(names[index], major * 10 + minor, (version // 1000, version % 1000 // 10), peak, index, count)


@cache
def _context(index: int) -> Any:
    return ok(bindings().cuDevicePrimaryCtxRetain(device(index).index))


def use(index: int) -> Device:
    ok(bindings().cuCtxSetCurrent(_context(index)))
    return device(index)


class Resources(ExitStack):
    """What one run holds on the GPU."""

    def _owned(self, returned: tuple[Any, ...], release: Any) -> Any:
        resource = ok(returned)
        self.callback(release, resource)
        return resource

    def memory(self, size: int) -> int:
        return int(self._owned(bindings().cuMemAlloc(max(size, 1)), bindings().cuMemFree))

    def event(self) -> Any:
        return self._owned(bindings().cuEventCreate(0), bindings().cuEventDestroy)

    def module(self, image: bytes) -> Any:
        held = np.frombuffer(image + b"\0", np.uint8)
        return self._owned(bindings().cuModuleLoadData(held.ctypes.data), bindings().cuModuleUnload)
