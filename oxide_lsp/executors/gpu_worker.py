"""Launch on a GPU. This runs in a worker, or under a debugger: a kernel's fault poisons the whole process."""

import contextlib
import ctypes
import os
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from oxide_analyzers.ptx.datatypes import Array
from oxide_lsp.errors import ToolError
from oxide_lsp.executors import driver, store_marking
from oxide_lsp.executors.driver import Resources, ok
from oxide_lsp.executors.outcome import Device, RunOutcome, RunReport
from oxide_lsp.launch import packing
from oxide_lsp.launch.prepared import PreparedLaunch

_BAND, _ALIGNMENT, _PATTERN = 2**14, 256, 0xA5
_TIMING_SECONDS, _FEWEST_TIMES, _MOST_TIMES = 0.008, 3, 20
_SLOW_SECONDS = 0.5
_MAX_PRINTED = 2**16
_WHERE = "; Sanitize, or a run on the CPU, names the line and the thread"
# It keeps the GPU busy while the first event, the kernel and the second event are queued, so none waits for Python.
_PAUSE = b""".version 6.0
.target sm_50
.address_size 64
.visible .entry pause() {
    .reg .b64 %end, %now; .reg .pred %is_early;
    mov.u64 %end, %clock64; add.u64 %end, %end, 200000;
    AGAIN: mov.u64 %now, %clock64; setp.lt.u64 %is_early, %now, %end; @%is_early bra AGAIN;
    ret;
}"""


@dataclass(frozen=True, slots=True)
class Marking:
    """A build of what `store_marking` made."""

    image: bytes
    grain: int


class _Kernel:
    def __init__(self, held: Resources, prepared: PreparedLaunch, image: bytes, addresses: Mapping[str, int]) -> None:
        cuda, self._about = driver.bindings(), prepared.description
        self.module = held.module(image)
        self._function = ok(cuda.cuModuleGetFunction(self.module, self._about.signature.entry.encode()))
        if self._about.shared_bytes:
            limit = cuda.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            ok(cuda.cuFuncSetAttribute(self._function, limit, self._about.shared_bytes))
        self._slots = [np.frombuffer(one.with_addresses(addresses), np.uint8) for one in packing.arguments(prepared)]
        self._table = np.array([slot.ctypes.data for slot in self._slots], np.uint64)

    def start(self) -> None:
        cuda, about = driver.bindings(), self._about
        common = (
            self._function,
            *about.grid,
            *about.block,
            about.shared_bytes,
            0,
            self._table.ctypes.data * bool(self._slots),
        )
        ok(cuda.cuLaunchCooperativeKernel(*common) if about.is_cooperative else cuda.cuLaunchKernel(*common, 0))

    def run(self) -> None:
        self.start()
        ok(driver.bindings().cuCtxSynchronize())


@cache
def _pause(device: int) -> Any:
    return ok(driver.bindings().cuModuleGetFunction(Resources().module(_PAUSE), b"pause"))


def _buffers(prepared: PreparedLaunch) -> dict[str, Array]:
    return {part.name: prepared.values[part.name] for part in prepared.description.parts if part.is_buffer}


def _upload(buffers: Mapping[str, Array], addresses: Mapping[str, int]) -> None:
    for name, value in buffers.items():
        ok(driver.bindings().cuMemcpyHtoD(addresses[name], value.ctypes.data, value.nbytes))


def _download(address: int, size: int) -> Array:
    data = np.empty(size, np.uint8)
    ok(driver.bindings().cuMemcpyDtoH(data.ctypes.data, address, size))
    return data


def _outputs(prepared: PreparedLaunch, addresses: Mapping[str, int]) -> dict[str, Array]:
    """A `&[T]` can be written too."""
    found = {}
    for part in (part for part in prepared.description.parts if part.is_buffer):
        before = prepared.values[part.name]
        after = _download(addresses[part.name], before.nbytes)
        if part.is_output or not np.array_equal(after, before.reshape(-1).view(np.uint8)):
            found[part.name] = after.view(before.dtype).reshape(before.shape)
    return found


def once(prepared: PreparedLaunch, index: int, unfilled: frozenset[str] = frozenset()) -> RunOutcome:
    """For a tool that watches the launch. Each buffer is an allocation of its own, and some may be left unfilled."""
    device, buffers = driver.use(index), _buffers(prepared)
    held = Resources()  # the process ends next, and a debugger keeps its breakpoints while the module is loaded
    addresses = {name: held.memory(value.nbytes) for name, value in buffers.items()}
    _upload({name: value for name, value in buffers.items() if name not in unfilled}, addresses)
    _Kernel(held, prepared, prepared.cubin or prepared.ptx.encode(), addresses).run()
    return RunOutcome(device, {} if unfilled else _outputs(prepared, addresses))


def launch(prepared: PreparedLaunch, index: int, marking: Marking | None) -> RunOutcome:
    device = driver.use(index)
    printed: list[str] = []
    with Resources() as held:
        try:
            outcome = _Run(held, prepared, device).measured(printed, marking)
        except driver.FaultError as fault:
            code, message = fault.args
            outcome = RunOutcome(device, reports=(RunReport(code, message + _WHERE),), is_complete=False)
    return replace(outcome, printed="".join(printed))


class _Run:
    """All the buffers are in one allocation, with a band on each side of each."""

    def __init__(self, held: Resources, prepared: PreparedLaunch, device: Device) -> None:
        self._device = device
        self._held, self._prepared, self._buffers = held, prepared, _buffers(prepared)
        self._offsets, self._size = {}, 0
        for name, value in self._buffers.items():
            self._offsets[name] = self._size + _BAND
            self._size += 2 * _BAND + value.nbytes + -value.nbytes % _ALIGNMENT
        self._base = held.memory(self._size)
        self._addresses = {name: self._base + offset for name, offset in self._offsets.items()}

    def measured(self, printed: list[str], marking: Marking | None) -> RunOutcome:
        """The outputs are those of the first launch. Each later one starts from the same values."""
        prepared, held = self._prepared, self._held
        ok(driver.bindings().cuMemsetD8(self._base, _PATTERN, self._size))
        _upload(self._buffers, self._addresses)
        kernel = _Kernel(held, prepared, prepared.cubin or prepared.ptx.encode(), self._addresses)
        with _captured(printed):
            first = self._timed(kernel, None)
        outputs, reports = _outputs(prepared, self._addresses), tuple(self._strays())
        if first > _SLOW_SECONDS * 1000:  # more launches could pass the time limit, and warming gains nothing
            return RunOutcome(self._device, outputs, reports=reports, milliseconds=(first,))
        changed = {name: self._buffers[name] for name in outputs}
        times: list[float] = []
        pause = _pause(self._device.index)
        deadline = time.monotonic() + _TIMING_SECONDS
        with _captured([]):
            while len(times) < _FEWEST_TIMES or (len(times) < _MOST_TIMES and time.monotonic() < deadline):
                _upload(changed, self._addresses)
                times.append(self._timed(kernel, pause))
            _upload(changed, self._addresses)
            written = self._written(marking) if marking else {}
        outputs |= {name: self._buffers[name] for name, marks in written.items() if name not in outputs and marks.any()}
        unwritten = {name: ~marks for name, marks in written.items() if name in outputs}
        return RunOutcome(self._device, outputs, unwritten, reports=reports, milliseconds=tuple(times))

    def _timed(self, kernel: _Kernel, pause: Any) -> float:
        cuda, start, end = driver.bindings(), self._held.event(), self._held.event()
        if pause is not None:
            ok(cuda.cuLaunchKernel(pause, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0))
        ok(cuda.cuEventRecord(start, 0))
        kernel.start()
        ok(cuda.cuEventRecord(end, 0))
        ok(cuda.cuCtxSynchronize())
        return float(ok(cuda.cuEventElapsedTime(start, end)))

    def _strays(self) -> Iterator[RunReport]:
        for name, value in self._buffers.items():
            for start in (-_BAND, value.nbytes):
                (hit,) = np.nonzero(_download(self._addresses[name] + start, _BAND) != _PATTERN)
                if len(hit):
                    first, last = ((start + int(at)) // value.itemsize for at in (hit[0], hit[-1]))
                    places = f"`{name}[{first}]`" + f" to `{name}[{last}]`" * (last > first)
                    message = f"the kernel wrote {places}, but `{name}` has {value.size} elements"
                    yield RunReport("bounds-exceeded", message + _WHERE)

    def _written(self, marking: Marking) -> dict[str, Array]:
        cuda, grain = driver.bindings(), marking.grain
        try:
            kernel = _Kernel(self._held, self._prepared, marking.image, self._addresses)
            marks = self._held.memory(self._size // grain)
            ok(cuda.cuMemsetD8(marks, 0, self._size // grain))
            settings = np.array([self._base, self._size, marks], np.uint64)
            where = ok(cuda.cuModuleGetGlobal(kernel.module, store_marking.SETTINGS.encode()))
            ok(cuda.cuMemcpyHtoD(where, settings.ctypes.data, settings.nbytes))
            kernel.run()
        except ToolError:  # the marks need memory and registers that the kernel alone does not
            return {}
        found: dict[str, Any] = {}
        for name, value in self._buffers.items():
            own = _download(marks + self._offsets[name] // grain, -(-value.nbytes // grain)).view(bool)
            is_same = grain == value.itemsize
            found[name] = own if is_same else np.repeat(own, grain)[: value.nbytes].reshape(-1, value.itemsize).any(1)
        return found


@contextlib.contextmanager
def _captured(into: list[str]) -> Iterator[None]:
    """What the driver prints for a kernel."""
    saved = {stream: os.dup(stream) for stream in (1, 2)}
    with tempfile.TemporaryFile() as file:
        try:
            for stream in saved:
                os.dup2(file.fileno(), stream)
            yield
        finally:
            ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).fflush(None)
            for stream, copy in saved.items():
                os.dup2(copy, stream)
                os.close(copy)
            file.seek(0)
            into.append(file.read(_MAX_PRINTED).decode(errors="replace"))
