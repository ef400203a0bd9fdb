"""Run prepared launches in warm workers: one for the GPU, and one for the emulator."""

import time
from dataclasses import replace

from oxide_analyzers.ptx import architecture, listing
from oxide_lsp.compile import nvidia
from oxide_lsp.errors import ToolError
from oxide_lsp.executors import cpu, driver, gpu_worker, store_marking
from oxide_lsp.executors.outcome import CPU, Device, RunOutcome, RunReport
from oxide_lsp.launch import packing
from oxide_lsp.launch.prepared import PreparedLaunch
from oxide_lsp.workers.process import TimedOutError
from oxide_lsp.workers.worker import Worker

_START_SECONDS = 60.0
# For this long after no GPU was found, `auto` does not look again.
_ABSENT_SECONDS = 60.0


class Runner:
    def __init__(self) -> None:
        self._gpu = Worker("the GPU worker", kill_on_cancel=True)
        self.emulator = Worker("the emulator", kill_on_cancel=True)
        self._absent_until = 0.0

    async def device(self, on: str = "gpu", index: int = 0) -> Device:
        if on == "cpu" or (on == "auto" and time.monotonic() < self._absent_until):
            return CPU
        try:
            return await self._gpu.call(_START_SECONDS, driver.use, index)
        except ToolError as error:
            await self._gpu.stop()  # the next try should see a driver that was installed since
            if on != "auto" or not isinstance(error, driver.NoGpuError):
                raise
        self._absent_until = time.monotonic() + _ABSENT_SECONDS
        return CPU

    async def run(self, prepared: PreparedLaunch, device: Device, timeout: float) -> RunOutcome:
        try:
            if device.is_gpu:
                return await self._on_gpu(prepared, device, timeout)
            return await self.emulator.call(timeout, cpu.launch, prepared)
        except TimedOutError:
            cure = "look for an endless loop" if device.is_gpu else "look for an endless loop, pass smaller sizes"
            message = f"the kernel did not finish in {timeout:g} s and was stopped; {cure}, or raise `run.timeout`"
            return RunOutcome(device, reports=(RunReport("timeout", message),), is_complete=False)

    async def _on_gpu(self, prepared: PreparedLaunch, device: Device, timeout: float) -> RunOutcome:
        module = packing.module_of(prepared.ptx)
        if not architecture.runs_on(module.target, device.capability):
            raise ToolError(
                f"this PTX is for {module.target}, which {device.name} cannot run; "
                f"prepare it again with `--arch sm_{device.capability}`"
            )
        marked = store_marking.with_marks(prepared.ptx, module)
        prepared = replace(prepared, cubin=await _image(prepared.ptx, device))
        marking = gpu_worker.Marking(await _image(marked.ptx, device), marked.grain) if marked else None
        await self.device(index=device.index)
        outcome = None
        try:
            outcome = await self._gpu.call(timeout, gpu_worker.launch, prepared, device.index, marking)
            return outcome
        finally:
            if outcome is None or not outcome.is_complete:
                await self._gpu.stop()

    async def close(self) -> None:
        await self._gpu.stop()
        await self.emulator.stop()


async def assembled(ptx: str, device: Device, options: list[str], timeout: float = _START_SECONDS) -> bytes:
    suffix = packing.module_of(ptx).target.lstrip("sm_0123456789")
    cubin, _ = await nvidia.assemble(ptx, f"sm_{device.capability}{suffix}", options, timeout)
    return cubin


async def _image(ptx: str, device: Device) -> bytes:
    """A driver that is too old for some PTX still loads what a ptxas of its major version makes of it."""
    needed = architecture.cuda_for(listing.version(ptx))
    if needed[0] > device.cuda[0]:
        raise ToolError(
            "the driver supports CUDA {}.{}, and this PTX needs {}.{}; update the driver".format(*device.cuda, *needed)
        )
    return ptx.encode() if needed <= device.cuda else await assembled(ptx, device, [])
