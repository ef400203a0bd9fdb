"""Run a prepared launch on a GPU. This side builds what the driver will load; `gpu_worker` talks to the driver."""

import asyncio
import string
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from oxide_analyzers.ptx import architecture, listing
from oxide_lsp.compile import nvidia
from oxide_lsp.errors import ToolError
from oxide_lsp.executors import driver, gpu_worker, store_marking
from oxide_lsp.executors.devices import GpuDevice
from oxide_lsp.executors.findings import GpuTimeout, KernelStopped
from oxide_lsp.executors.gpu_worker import MarkedImage
from oxide_lsp.executors.outcome import RunOutcome
from oxide_lsp.executors.protocol import LaunchRequirements
from oxide_lsp.executors.stopping import RunStoppedError, unless_stopped
from oxide_lsp.launch import packing
from oxide_lsp.launch.prepared import PreparedLaunch
from oxide_lsp.workers.pool import WorkerPool
from oxide_lsp.workers.process import TimedOutError
from oxide_lsp.workers.worker import Worker

_DRIVER_START_SECONDS = 60.0
_ASSEMBLY_SECONDS = 60.0
_LAUNCH_ONCE = "oxide_lsp.cli.launch_once"


async def start_driver(worker: Worker, index: int) -> GpuDevice:
    """Makes a GPU ready in a worker, unless it is already."""
    try:
        return await worker.call(_DRIVER_START_SECONDS, driver.use, index)
    except ToolError:
        await worker.stop()  # the next try should see a driver that was installed since
        raise


@dataclass(frozen=True)
class GpuExecutor:
    workers: WorkerPool
    """The processes that hold a CUDA context."""
    device: GpuDevice

    name = "GPU"

    @property
    def requirements(self) -> LaunchRequirements:
        return LaunchRequirements(compute_capability=self.device.compute_capability)

    async def run(self, launch: PreparedLaunch, timeout: float, stop: asyncio.Event | None = None) -> RunOutcome:
        self.check_architecture(launch.ptx)
        try:
            launch = replace(launch, cubin=await self._image(launch.ptx))
            marked = await self._marked_image(launch.ptx)
            return await unless_stopped(self._run_in_worker(launch, marked, timeout), stop)
        except RunStoppedError:
            return RunOutcome(self.device, findings=(KernelStopped(),), is_complete=False)
        except TimedOutError:
            return RunOutcome(self.device, findings=(GpuTimeout(seconds=timeout),), is_complete=False)

    # For the tools that wrap it, such as a sanitizer or a debugger.

    async def assemble(self, ptx: str, options: Sequence[str], timeout: float) -> bytes:
        """A cubin for this GPU, from ptxas with these options."""
        cubin, _ = await nvidia.assemble(ptx, self.arch_for(ptx), options, timeout)
        return cubin

    def arch_for(self, ptx: str) -> str:
        """This GPU's architecture, in the variant that some PTX is written for, such as the `a` of sm_90a."""
        variant = packing.module_of(ptx).target.removeprefix("sm_").lstrip(string.digits)
        return f"sm_{self.device.compute_capability}{variant}"

    def launch_command(self, folder: Path, uninitialized: Sequence[str] = ()) -> tuple[str, ...]:
        """A program that runs the launch stored in `folder` once. It leaves the named buffers uninitialized."""
        return (sys.executable, "-P", "-m", _LAUNCH_ONCE, str(folder), str(self.device.index), *uninitialized)

    def check_architecture(self, ptx: str) -> None:
        target = packing.module_of(ptx).target
        if not self.requirements.accepts(target):
            raise ToolError(
                f"this PTX is for {target}, which {self.device.name} cannot run; "
                f"prepare it again with `--arch sm_{self.device.compute_capability}`"
            )

    async def _image(self, ptx: str) -> bytes:
        """What the driver is to load: the PTX itself, or a cubin where it is too old for that version of PTX.

        A driver loads cubins from any ptxas of its own major version.
        """
        supported = self.device.cuda_version
        needed = architecture.cuda_for(listing.version(ptx))
        if needed <= supported:
            return ptx.encode()
        if needed[0] > supported[0]:
            raise ToolError(
                f"the driver supports CUDA {supported[0]}.{supported[1]}, "
                f"and this PTX needs {needed[0]}.{needed[1]}; update the driver"
            )
        return await self.assemble(ptx, [], _ASSEMBLY_SECONDS)

    async def _marked_image(self, ptx: str) -> MarkedImage | None:
        marked = store_marking.with_marks(ptx, packing.module_of(ptx))
        if marked is None:
            return None
        return MarkedImage(await self._image(marked.ptx), marked.grain)

    async def _run_in_worker(self, launch: PreparedLaunch, marked: MarkedImage | None, timeout: float) -> RunOutcome:
        """After a kernel's fault every CUDA call of its process fails, so only a run that completes keeps it."""
        async with self.workers.borrow() as worker:
            await start_driver(worker, self.device.index)  # a restart does not count against the kernel's time
            is_alone = self.workers.busy_workers == 1
            is_worker_usable = False
            try:
                outcome = await worker.call(timeout, gpu_worker.run_and_measure, launch, self.device.index, marked)
                is_worker_usable = outcome.is_complete
            finally:
                if not is_worker_usable:
                    await worker.stop()
            if is_alone and self.workers.busy_workers == 1:
                return outcome
            return replace(outcome, milliseconds=())  # it took turns on the GPU with another run
