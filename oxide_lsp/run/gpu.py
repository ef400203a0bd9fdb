"""The CUDA driver. This runs in a worker: a kernel's fault poisons the whole process."""

import sys
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from oxide_lsp.compile.result import Kind
from oxide_lsp.errors import ToolError
from oxide_lsp.run.prepared import Array, Prepared

_NO_DRIVER = (
    "no NVIDIA driver was found. Running needs an NVIDIA GPU and its driver (https://www.nvidia.com/drivers); "
    "with a GPU on another machine, open this folder there over SSH"
)
_CURES = {
    "CUDA_ERROR_NO_DEVICE": "no NVIDIA GPU is visible; check `nvidia-smi` and CUDA_VISIBLE_DEVICES",
    "CUDA_ERROR_LAUNCH_FAILED": "the kernel trapped: an index was out of range, or it panicked; check its arguments",
    "CUDA_ERROR_ILLEGAL_ADDRESS": "the kernel touched memory outside its buffers; check the sizes of its arguments",
    "CUDA_ERROR_OUT_OF_MEMORY": "the GPU has too little free memory; pass smaller buffers",
    "CUDA_ERROR_INVALID_VALUE": "the driver refused the launch; check the grid, block and shared memory",
    "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES": "the block needs more registers than the GPU has; use a smaller block",
    "CUDA_ERROR_UNSUPPORTED_PTX_VERSION": "the driver is older than this PTX; update it, or lower `compile.arch`",
}


@dataclass(frozen=True, slots=True)
class Device:
    name: str
    capability: int
    """90 for sm_90."""


@dataclass(frozen=True, slots=True)
class Outcome:
    device: Device
    outputs: dict[str, Array]
    milliseconds: float


def _ok(returned: tuple[Any, ...]) -> Any:
    status, *results = returned
    if status != 0:
        raise ToolError(f"{_CURES.get(status.name, 'the CUDA driver failed')} ({status.name})")
    return results[0] if results else None


@cache
def _driver() -> tuple[Any, Device]:
    if sys.platform == "darwin":
        raise ToolError("macOS has no NVIDIA driver; open this folder on a machine with an NVIDIA GPU, over SSH")
    try:
        from cuda.bindings import driver
    except ImportError:
        raise ToolError("NVIDIA's driver bindings are missing; run `pip install cuda-bindings`") from None
    try:
        _ok(driver.cuInit(0))
    except (RuntimeError, OSError):
        raise ToolError(_NO_DRIVER) from None
    handle = _ok(driver.cuDeviceGet(0))
    _ok(driver.cuCtxSetCurrent(_ok(driver.cuDevicePrimaryCtxRetain(handle))))
    major, minor = (
        _ok(driver.cuDeviceGetAttribute(getattr(driver.CUdevice_attribute, attribute), handle))
        for attribute in (f"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_{part}" for part in ("MAJOR", "MINOR"))
    )
    name = _ok(driver.cuDeviceGetName(256, handle)).partition(b"\0")[0].decode().strip()
    return driver, Device(name, major * 10 + minor)


def device() -> Device:
    return _driver()[1]


def launch(prepared: Prepared, warm_up: bool = True) -> Outcome:
    """Runs the kernel on fresh copies of its arguments: once to warm it, then once for its outputs and time."""
    cuda, found = _driver()
    about = prepared.description
    with ExitStack() as cleanup:

        def owned(returned: tuple[Any, ...], release: Any) -> Any:
            resource = _ok(returned)
            cleanup.callback(release, resource)
            return resource

        image = np.frombuffer((prepared.cubin or prepared.ptx.encode()) + b"\0", np.uint8)
        module = owned(cuda.cuModuleLoadData(image.ctypes.data), cuda.cuModuleUnload)
        function = _ok(cuda.cuModuleGetFunction(module, about.signature.entry.encode()))
        limit = cuda.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        if about.shared_bytes:
            _ok(cuda.cuFuncSetAttribute(function, limit, about.shared_bytes))
        buffers = {name: value for name, value in prepared.values.items() if value.ndim}
        addresses = {name: owned(cuda.cuMemAlloc(max(v.nbytes, 1)), cuda.cuMemFree) for name, v in buffers.items()}
        slots = _slots(prepared, {name: int(address) for name, address in addresses.items()})
        table = np.array([slot.ctypes.data for slot in slots], np.uint64)
        start, end = (owned(cuda.cuEventCreate(0), cuda.cuEventDestroy) for _ in range(2))
        for _ in range(1 + warm_up):
            for name, value in buffers.items():
                _ok(cuda.cuMemcpyHtoD(addresses[name], value.ctypes.data, value.nbytes))
            _ok(cuda.cuEventRecord(start, 0))
            arguments = table.ctypes.data if slots else 0
            _ok(cuda.cuLaunchKernel(function, *about.grid, *about.block, about.shared_bytes, 0, arguments, 0))
            _ok(cuda.cuEventRecord(end, 0))
            _ok(cuda.cuCtxSynchronize())
        outputs = {}
        for parameter in (p for p in about.signature.parameters if p.name in buffers):
            before = buffers[parameter.name]
            after = np.empty_like(before)
            _ok(cuda.cuMemcpyDtoH(after.ctypes.data, addresses[parameter.name], after.nbytes))
            if parameter.is_output or after.tobytes() != before.tobytes():  # a `&[T]` can be written too
                outputs[parameter.name] = after
        return Outcome(found, outputs, float(_ok(cuda.cuEventElapsedTime(start, end))))


def _slots(prepared: Prepared, addresses: dict[str, int]) -> list[Array]:
    """The value of each PTX parameter."""
    slots: list[Array] = []
    for parameter in prepared.description.signature.parameters:
        name, kind = parameter.name, parameter.kind
        if kind is Kind.SCALAR:
            slots.append(prepared.values[name])
        if name in addresses:
            slots.append(np.array(addresses[name], np.uint64))
        if kind in (Kind.SLICE, Kind.MATRIX):
            slots.append(np.array(prepared.values[name].size, np.uint64))
        if kind is Kind.MATRIX:
            slots.append(np.array(prepared.description.widths[name], np.uint32))
    return slots
