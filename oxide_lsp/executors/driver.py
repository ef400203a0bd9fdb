"""The CUDA driver API: loading it, its devices, and its errors as exceptions."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from enum import StrEnum
from functools import cache
from typing import Any

import numpy as np

from oxide_lsp.errors import ToolError
from oxide_lsp.executors.devices import GpuDevice

_MAX_NAME_BYTES = 256
_NO_DRIVER = (
    "no NVIDIA driver was found. This needs an NVIDIA GPU and its driver (https://www.nvidia.com/drivers); "
    "with a GPU on another machine, open this folder there over SSH"
)
_NO_GPU_ERRORS = ("CUDA_ERROR_NO_DEVICE", "CUDA_ERROR_STUB_LIBRARY")
# By the error's name, without `CUDA_ERROR_`.
_CURES = {
    "OUT_OF_MEMORY": "the GPU has too little free memory; pass smaller buffers, or choose another with `run.device`",
    "INVALID_VALUE": "the driver refused the launch; check the grid, block and shared memory",
    "LAUNCH_OUT_OF_RESOURCES": "the block needs more registers than the GPU has; use a smaller block",
    "COOPERATIVE_LAUNCH_TOO_LARGE": "a grid barrier needs all blocks on the GPU at once; use a smaller grid",
    "UNSUPPORTED_PTX_VERSION": "the driver is older than this PTX; update it, or lower `compile.arch`",
    "SYSTEM_DRIVER_MISMATCH": "the driver was updated while it was loaded; restart the machine",
}


class KernelError(StrEnum):
    """The errors of the CUDA driver that a kernel causes, by their names in `cuda.h`."""

    LAUNCH_FAILED = "CUDA_ERROR_LAUNCH_FAILED"
    ASSERT = "CUDA_ERROR_ASSERT"
    ILLEGAL_INSTRUCTION = "CUDA_ERROR_ILLEGAL_INSTRUCTION"
    HARDWARE_STACK_ERROR = "CUDA_ERROR_HARDWARE_STACK_ERROR"
    ILLEGAL_ADDRESS = "CUDA_ERROR_ILLEGAL_ADDRESS"
    INVALID_ADDRESS_SPACE = "CUDA_ERROR_INVALID_ADDRESS_SPACE"
    MISALIGNED_ADDRESS = "CUDA_ERROR_MISALIGNED_ADDRESS"
    LAUNCH_TIMEOUT = "CUDA_ERROR_LAUNCH_TIMEOUT"


class NoGpuError(ToolError):
    """This machine has no GPU that we can use at all."""


class KernelFaultError(Exception):
    """The kernel faulted. Every later CUDA call of this process will fail too."""

    def __init__(self, error: KernelError) -> None:
        super().__init__(error)
        self.error = error


def check(returned: tuple[Any, ...]) -> Any:
    """Takes what a call of the driver returned, a status and its results. Gives the first result, or raises."""
    status, *results = returned
    if status == 0:
        return results[0] if results else None
    if status.name in list(KernelError):
        raise KernelFaultError(KernelError(status.name))
    if status.name in _NO_GPU_ERRORS:
        raise NoGpuError("no NVIDIA GPU is visible; check `nvidia-smi` and CUDA_VISIBLE_DEVICES")
    cure = _CURES.get(status.name.removeprefix("CUDA_ERROR_"), "the CUDA driver failed")
    raise ToolError(f"{cure} ({status.name})")


@cache
def bindings() -> Any:
    """The module `cuda.bindings.driver`, after `cuInit`."""
    if sys.platform == "darwin":
        raise NoGpuError("macOS has no NVIDIA driver; open this folder on a machine with an NVIDIA GPU, over SSH")
    try:
        from cuda.bindings import driver
    except ImportError:
        raise NoGpuError("NVIDIA's driver bindings are missing; run `pip install cuda-bindings`") from None
    try:
        check(driver.cuInit(0))
    except (RuntimeError, OSError):
        raise NoGpuError(_NO_DRIVER) from None
    return driver


def use(index: int) -> GpuDevice:
    """Makes a GPU the one that this thread's later calls are for."""
    check(bindings().cuCtxSetCurrent(_primary_context(index)))
    return _device(index)


@cache
def _primary_context(index: int) -> Any:
    device = _device(index)
    return check(bindings().cuDevicePrimaryCtxRetain(device.index))


@cache
def _device(index: int) -> GpuDevice:
    cuda = bindings()
    count = check(cuda.cuDeviceGetCount())
    names = [_device_name(number) for number in range(count)]
    if index >= count:
        listed = ", ".join(f"{number} ({name})" for number, name in enumerate(names))
        raise ToolError(f"there is no GPU {index}; set `run.device` to one of: {listed}")

    def attribute(name: str) -> int:
        return int(check(cuda.cuDeviceGetAttribute(getattr(cuda.CUdevice_attribute, name), index)))

    major = attribute("CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR")
    minor = attribute("CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR")
    memory_hertz = 1000 * attribute("CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE")
    bus_bits = attribute("CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH")
    version = check(cuda.cuDriverGetVersion())  # 12090 for 12.9
    return GpuDevice(
        name=names[index],
        index=index,
        count=count,
        peak_bandwidth=2 * memory_hertz * bus_bits / 8,  # data moves on both edges of the clock
        compute_capability=major * 10 + minor,
        cuda_version=(version // 1000, version % 1000 // 10),
    )


def _device_name(index: int) -> str:
    padded: bytes = check(bindings().cuDeviceGetName(_MAX_NAME_BYTES, index))
    return padded.partition(b"\0")[0].decode().strip()


class GpuResources(ExitStack):
    """Memory, events and modules on the GPU, which are freed at the end of a `with` block."""

    def allocate(self, size: int) -> int:
        """Returns the address. The driver refuses a size of 0, so an empty buffer gets one byte."""
        cuda = bindings()
        return int(self._hold(cuda.cuMemAlloc(max(size, 1)), cuda.cuMemFree))

    def create_event(self) -> Any:
        cuda = bindings()
        return self._hold(cuda.cuEventCreate(0), cuda.cuEventDestroy)

    def load_module(self, image: bytes) -> Any:
        """`image` is PTX or a cubin."""
        cuda = bindings()
        terminated = np.frombuffer(image + b"\0", np.uint8)
        return self._hold(cuda.cuModuleLoadData(terminated.ctypes.data), cuda.cuModuleUnload)

    def _hold(self, returned: tuple[Any, ...], release: Callable[[Any], object]) -> Any:
        resource = check(returned)
        self.callback(release, resource)
        return resource
