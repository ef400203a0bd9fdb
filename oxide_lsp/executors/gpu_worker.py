"""Launch a kernel through the CUDA driver, and time it.

A kernel's fault makes its whole process useless, so this runs only in a worker, or in a program of its own.
"""

import contextlib
import ctypes
import io
import math
import os
import sys
import tempfile
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from oxide_analyzers.ptx.datatypes import Array
from oxide_lsp.errors import ToolError
from oxide_lsp.executors import driver, gpu_parameters, store_marking
from oxide_lsp.executors.devices import GpuDevice
from oxide_lsp.executors.driver import GpuResources, check
from oxide_lsp.executors.findings import GpuFault, GuardBandWrite
from oxide_lsp.executors.outcome import RunOutcome
from oxide_lsp.launch import arrays, constants
from oxide_lsp.launch.prepared import PreparedLaunch

_DEFAULT_STREAM = 0
_BUFFER_ALIGNMENT = 256
# On each side of each buffer lies a guard band, filled with one byte. A change there is a write out of bounds.
_GUARD_BYTES = 2**14
_GUARD_FILL = 0xA5
# A kernel is timed again and again for about this long, within these counts.
_TIMING_SECONDS = 0.008
_MIN_TIMED_LAUNCHES = 3
_MAX_TIMED_LAUNCHES = 20
# A slower one is launched only once: more launches could pass the time limit, and warming up gains it nothing.
_SLOW_MILLISECONDS = 500
_MAX_PRINTED_BYTES = 2**16
# It keeps the GPU busy while the first event, the kernel and the second event are queued, so none waits for Python.
_PAUSE_PTX = b""".version 6.0
.target sm_50
.address_size 64
.visible .entry pause() {
    .reg .b64 %end, %now; .reg .pred %is_early;
    mov.u64 %end, %clock64; add.u64 %end, %end, 200000;
    AGAIN: mov.u64 %now, %clock64; setp.lt.u64 %is_early, %now, %end; @%is_early bra AGAIN;
    ret;
}"""


@dataclass(frozen=True, slots=True)
class MarkedImage:
    """The copy of a kernel from `store_marking`, as the driver loads it."""

    image: bytes
    grain: int
    """The bytes that one mark stands for."""


def run_and_measure(launch: PreparedLaunch, gpu_index: int, marked: MarkedImage | None) -> RunOutcome:
    """A user's run. Beside the outputs it finds the time, writes out of bounds, and elements left unwritten."""
    device = driver.use(gpu_index)
    printed = io.StringIO()
    with GpuResources() as resources:
        try:
            outcome = _MeasuredRun(resources, launch, device).run(printed, marked)
        except driver.KernelFaultError as fault:
            outcome = RunOutcome(device, findings=(GpuFault(error=fault.error),), is_complete=False)
    return replace(outcome, printed=printed.getvalue())


def run_once(launch: PreparedLaunch, gpu_index: int, uninitialized: Collection[str] = ()) -> RunOutcome:
    """One plain launch, for a tool that watches this process. Each buffer is its own allocation, whose bounds it knows.

    With `uninitialized` buffers the outputs would mean nothing, so there are none.
    """
    device = driver.use(gpu_index)
    # These are never freed: the process ends next, and a debugger keeps its breakpoints while the module is loaded.
    resources = GpuResources()
    buffers = _buffers(launch)
    addresses = {name: resources.allocate(buffer.nbytes) for name, buffer in buffers.items()}
    _upload({name: buffer for name, buffer in buffers.items() if name not in uninitialized}, addresses)
    _LoadedKernel(resources, launch, _image_of(launch), addresses).run()
    outputs = {} if uninitialized else _download_outputs(launch, addresses)
    return RunOutcome(device, outputs)


class _LoadedKernel:
    """A kernel on the GPU, with its parameters ready."""

    def __init__(
        self, resources: GpuResources, launch: PreparedLaunch, image: bytes, addresses: Mapping[str, int]
    ) -> None:
        cuda = driver.bindings()
        self._description = launch.description
        self.module = resources.load_module(image)
        self._function = check(cuda.cuModuleGetFunction(self.module, self._description.entry_name.encode()))
        if self._description.shared_bytes:
            limit = cuda.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            check(cuda.cuFuncSetAttribute(self._function, limit, self._description.shared_bytes))
        for write in constants.writes(launch):
            variable_address = int(check(cuda.cuModuleGetGlobal(self.module, write.symbol.encode())))
            data = np.frombuffer(write.data, np.uint8)
            check(cuda.cuMemcpyHtoD(variable_address + write.offset, data.ctypes.data, data.nbytes))
        # The driver takes an array of pointers to the parameters. Both must stay alive for as long as we launch.
        packed = gpu_parameters.parameter_bytes(resources, launch, addresses)
        self._parameters = [np.frombuffer(parameter, np.uint8) for parameter in packed]
        self._pointers = np.array([parameter.ctypes.data for parameter in self._parameters], np.uint64)

    def start(self) -> None:
        cuda = driver.bindings()
        description = self._description
        pointers = self._pointers.ctypes.data if self._parameters else 0
        geometry = (*description.grid, *description.block, description.shared_bytes)
        if description.is_cooperative:
            check(cuda.cuLaunchCooperativeKernel(self._function, *geometry, _DEFAULT_STREAM, pointers))
        else:
            check(cuda.cuLaunchKernel(self._function, *geometry, _DEFAULT_STREAM, pointers, 0))

    def run(self) -> None:
        self.start()
        check(driver.bindings().cuCtxSynchronize())


class _MeasuredRun:
    """Keeps all the buffers in one allocation, the arena, with a guard band on each side of each."""

    def __init__(self, resources: GpuResources, launch: PreparedLaunch, device: GpuDevice) -> None:
        self._resources = resources
        self._launch = launch
        self._device = device
        self._buffers = _buffers(launch)
        self._offsets = {}
        self._arena_size = 0
        for name, buffer in self._buffers.items():
            self._offsets[name] = self._arena_size + _GUARD_BYTES
            padding = -buffer.nbytes % _BUFFER_ALIGNMENT
            self._arena_size += _GUARD_BYTES + buffer.nbytes + padding + _GUARD_BYTES
        self._arena = resources.allocate(self._arena_size)
        self._addresses = {name: self._arena + offset for name, offset in self._offsets.items()}

    def run(self, printed: io.StringIO, marked: MarkedImage | None) -> RunOutcome:
        """The outputs and the printed text are those of the first launch. Each later one gets the same inputs."""
        check(driver.bindings().cuMemsetD8(self._arena, _GUARD_FILL, self._arena_size))
        _upload(self._buffers, self._addresses)
        kernel = _LoadedKernel(self._resources, self._launch, _image_of(self._launch), self._addresses)
        with _capture_output(printed):
            first_time = self._time_launch(kernel, pause=None)
        outputs = _download_outputs(self._launch, self._addresses)
        findings = tuple(self._guard_band_writes())
        if first_time > _SLOW_MILLISECONDS:
            return RunOutcome(self._device, outputs, findings=findings, milliseconds=(first_time,))

        overwritten = {name: self._buffers[name] for name in outputs}
        with _capture_output(io.StringIO()):
            times = self._time_warm_launches(kernel, overwritten)
            _upload(overwritten, self._addresses)
            written = self._written_elements(marked) if marked else {}

        unwritten = {}
        for name, mask in written.items():
            if name not in outputs and mask.any():  # an input, to which the kernel wrote what it already held
                outputs[name] = self._buffers[name]
            if name in outputs:
                unwritten[name] = ~mask
        return RunOutcome(self._device, outputs, unwritten, findings=findings, milliseconds=times)

    def _time_warm_launches(self, kernel: _LoadedKernel, overwritten: Mapping[str, Array]) -> tuple[float, ...]:
        pause = _pause_kernel(self._device.index)
        deadline = time.monotonic() + _TIMING_SECONDS
        times: list[float] = []
        while len(times) < _MIN_TIMED_LAUNCHES or (len(times) < _MAX_TIMED_LAUNCHES and time.monotonic() < deadline):
            _upload(overwritten, self._addresses)
            times.append(self._time_launch(kernel, pause))
        return tuple(times)

    def _time_launch(self, kernel: _LoadedKernel, pause: Any) -> float:
        """The milliseconds between CUDA events around one launch."""
        cuda = driver.bindings()
        start = self._resources.create_event()
        end = self._resources.create_event()
        if pause is not None:
            one_thread = (1, 1, 1, 1, 1, 1)
            check(cuda.cuLaunchKernel(pause, *one_thread, 0, _DEFAULT_STREAM, 0, 0))
        check(cuda.cuEventRecord(start, _DEFAULT_STREAM))
        kernel.start()
        check(cuda.cuEventRecord(end, _DEFAULT_STREAM))
        check(cuda.cuCtxSynchronize())
        return float(check(cuda.cuEventElapsedTime(start, end)))

    def _guard_band_writes(self) -> Iterator[GuardBandWrite]:
        for name, buffer in self._buffers.items():
            for band_offset in (-_GUARD_BYTES, buffer.nbytes):
                band = _download(self._addresses[name] + band_offset, _GUARD_BYTES)
                (changed,) = np.nonzero(band != _GUARD_FILL)
                if len(changed):
                    first = (band_offset + int(changed[0])) // buffer.itemsize
                    last = (band_offset + int(changed[-1])) // buffer.itemsize
                    yield GuardBandWrite(buffer=name, length=buffer.size, first_index=first, last_index=last)

    def _written_elements(self, marked: MarkedImage) -> dict[str, Array]:
        """For each buffer, a mask of the elements that some thread writes. Empty if that cannot be found."""
        try:
            marks_address = self._run_marked(marked)
        except ToolError:  # the marks need memory and registers that the kernel alone does not
            return {}
        written = {}
        for name, buffer in self._buffers.items():
            address = marks_address + self._offsets[name] // marked.grain
            marks = _download(address, math.ceil(buffer.nbytes / marked.grain)).view(bool)
            written[name] = _marked_elements(marks, marked.grain, buffer)
        return written

    def _run_marked(self, marked: MarkedImage) -> int:
        """Returns the address of the marks: one byte for each grain of the arena."""
        cuda = driver.bindings()
        kernel = _LoadedKernel(self._resources, self._launch, marked.image, self._addresses)
        mark_count = self._arena_size // marked.grain
        marks_address = self._resources.allocate(mark_count)
        check(cuda.cuMemsetD8(marks_address, 0, mark_count))
        settings = np.array([self._arena, self._arena_size, marks_address], np.uint64)
        settings_address = check(cuda.cuModuleGetGlobal(kernel.module, store_marking.SETTINGS.encode()))
        check(cuda.cuMemcpyHtoD(settings_address, settings.ctypes.data, settings.nbytes))
        kernel.run()
        return marks_address


def _marked_elements(marks: Array, grain: int, buffer: Array) -> Array:
    """An element counts as written if any of its bytes is."""
    if grain == buffer.itemsize:
        return marks
    marked_bytes = np.repeat(marks, grain)[: buffer.nbytes]
    return np.asarray(marked_bytes.reshape(-1, buffer.itemsize).any(axis=1))


@cache
def _pause_kernel(gpu_index: int) -> Any:
    """It is loaded once for each GPU, and never unloaded."""
    module = GpuResources().load_module(_PAUSE_PTX)
    return check(driver.bindings().cuModuleGetFunction(module, b"pause"))


def _image_of(launch: PreparedLaunch) -> bytes:
    return launch.cubin or launch.ptx.encode()


def _buffers(launch: PreparedLaunch) -> dict[str, Array]:
    return {part.name: launch.values[part.name] for part in launch.description.buffers}


def _upload(buffers: Mapping[str, Array], addresses: Mapping[str, int]) -> None:
    for name, buffer in buffers.items():
        check(driver.bindings().cuMemcpyHtoD(addresses[name], buffer.ctypes.data, buffer.nbytes))


def _download(address: int, size: int) -> Array:
    data = np.empty(size, np.uint8)
    check(driver.bindings().cuMemcpyDtoH(data.ctypes.data, address, size))
    return data


def _download_outputs(launch: PreparedLaunch, addresses: Mapping[str, int]) -> dict[str, Array]:
    """The mutable buffers, and any other that has changed: unsafe code can write a `&[T]` too."""
    outputs = {}
    for part in launch.description.buffers:
        before = launch.values[part.name]
        after = _download(addresses[part.name], before.nbytes)
        if part.is_output or not np.array_equal(after, arrays.as_bytes(before)):
            outputs[part.name] = after.view(before.dtype).reshape(before.shape)
    return outputs


@contextlib.contextmanager
def _capture_output(into: io.StringIO) -> Iterator[None]:
    """Collects what kernels print, even if they fault. The driver writes it to the C library's streams."""
    originals = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    with tempfile.TemporaryFile() as file:
        try:
            for descriptor in originals:
                os.dup2(file.fileno(), descriptor)
            yield
        finally:
            c_library = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
            c_library.fflush(None)
            for descriptor, original in originals.items():
                os.dup2(original, descriptor)
                os.close(original)
            file.seek(0)
            into.write(file.read(_MAX_PRINTED_BYTES).decode(errors="replace"))
