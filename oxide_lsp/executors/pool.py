"""The one place that picks an executor. It owns their warm workers."""

import time
from typing import Self

from oxide_lsp.executors.cpu import CpuExecutor
from oxide_lsp.executors.driver import NoGpuError
from oxide_lsp.executors.gpu import GpuExecutor, start_driver
from oxide_lsp.executors.protocol import Executor
from oxide_lsp.workers.worker import Worker

# For this long after no GPU was found, `auto` does not look again.
_NO_GPU_SECONDS = 60.0


class ExecutorPool:
    def __init__(self) -> None:
        self.cpu = CpuExecutor(Worker("the emulator", kill_on_cancel=True))
        self._gpu_worker = Worker("the GPU worker", kill_on_cancel=True)
        self._no_gpu_until = 0.0

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def choose(self, on: str, gpu_index: int) -> Executor:
        """`on` is a value of the setting `run.on`: `cpu`, `gpu`, or `auto` for the GPU if there is one."""
        if on == "cpu":
            return self.cpu
        if on == "gpu":
            return await self.gpu(gpu_index)
        if time.monotonic() < self._no_gpu_until:
            return self.cpu
        try:
            return await self.gpu(gpu_index)
        except NoGpuError:
            self._no_gpu_until = time.monotonic() + _NO_GPU_SECONDS
            return self.cpu

    async def gpu(self, index: int) -> GpuExecutor:
        """For what only a GPU can do. The error says why there is none."""
        return GpuExecutor(self._gpu_worker, await start_driver(self._gpu_worker, index))

    async def close(self) -> None:
        await self._gpu_worker.stop()
        await self.cpu.worker.stop()
