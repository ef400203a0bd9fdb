"""Run prepared launches in a warm GPU worker."""

from oxide_lsp.errors import ToolError
from oxide_lsp.run import gpu
from oxide_lsp.run.prepared import Prepared
from oxide_lsp.workers.process import TimedOutError
from oxide_lsp.workers.worker import Worker

_START_SECONDS = 60.0


class Runner:
    def __init__(self) -> None:
        self._worker = Worker("the GPU worker", kill_on_cancel=True)

    async def device(self) -> gpu.Device:
        try:
            return await self._worker.call(_START_SECONDS, gpu.device)
        except ToolError:
            await self._worker.stop()  # the next try should see a driver that was installed since
            raise

    async def run(self, prepared: Prepared, timeout: float) -> gpu.Outcome:
        await self.device()
        try:
            return await self._worker.call(timeout, gpu.launch, prepared)
        except TimedOutError:
            raise ToolError(
                f"the kernel did not finish in {timeout:g} s and was stopped; look for an endless loop, "
                "or raise `run.timeout`"
            ) from None
        except ToolError:
            await self._worker.stop()
            raise

    async def close(self) -> None:
        await self._worker.stop()
