"""The one place that picks an executor. It owns their warm workers."""

import time
from typing import Self

from oxide_lsp.executors.cpu import CpuExecutor
from oxide_lsp.executors.driver import NoGpuError
from oxide_lsp.executors.gpu import GpuExecutor, start_driver
from oxide_lsp.executors.protocol import Executor
from oxide_lsp.workers.pool import WorkerPool

# For this long after no GPU was found, `auto` does not look again.
_NO_GPU_SECONDS = 60.0


class ExecutorPool:
    def __init__(self) -> None:
        self.cpu = CpuExecutor(WorkerPool("the emulator"))
        self._gpu_workers = WorkerPool("the GPU worker")
        self._no_gpu_until = 0.0

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def choose(self, on: str, gpu_index: int) -> Executor:
        """`on` is a value of the setting `run.on`: `cpu`, `gpu`, or `auto` for the GPU if there is one."""
        return await self.chosen_gpu(on, gpu_index) or self.cpu

    async def chosen_gpu(self, on: str, gpu_index: int) -> GpuExecutor | None:
        """None where `on` means the CPU."""
        if on == "cpu":
            return None
        if on == "gpu":
            return await self.gpu(gpu_index)
        if time.monotonic() < self._no_gpu_until:
            return None
        try:
            return await self.gpu(gpu_index)
        except NoGpuError:
            self._no_gpu_until = time.monotonic() + _NO_GPU_SECONDS
            return None

    async def gpu(self, index: int) -> GpuExecutor:
        """For what only a GPU can do. The error says why there is none."""
        async with self._gpu_workers.borrow() as worker:
            return GpuExecutor(self._gpu_workers, await start_driver(worker, index))

    async def close(self) -> None:
        await self._gpu_workers.stop()
        await self.cpu.workers.stop()
