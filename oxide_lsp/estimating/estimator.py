"""Estimate launches in a worker of their own, so that no other answer waits for them."""

import asyncio
import hashlib
from functools import partial

from oxide_analyzers.cost import gpus
from oxide_analyzers.cost.counters import Workload
from oxide_analyzers.cost.gpus import Gpu
from oxide_lsp.compile.memo import Memo
from oxide_lsp.compile.result import Resources
from oxide_lsp.errors import ToolError
from oxide_lsp.estimating import request
from oxide_lsp.estimating.launch_cost import LaunchCost, launch_cost
from oxide_lsp.estimating.request import CostRequest
from oxide_lsp.launch import arrays
from oxide_lsp.launch.prepared import PreparedLaunch
from oxide_lsp.workers.process import TimedOutError
from oxide_lsp.workers.worker import Worker

_SECONDS = 60.0


def gpu_named(name: str | None) -> Gpu:
    """The default one, for no name."""
    if not name:
        return gpus.DEFAULT
    if name.lower() not in gpus.GPUS:
        raise ToolError(f"there are no figures for a GPU called {name!r}; choose one of: {', '.join(gpus.GPUS)}")
    return gpus.GPUS[name.lower()]


class Estimator:
    def __init__(self) -> None:
        self._worker = Worker("cost model", kill_on_cancel=False)
        self._workloads = Memo[Workload](256, survives_cancel=True)

    async def close(self) -> None:
        await self._workloads.close()
        await self._worker.stop()

    async def warm_up(self) -> None:
        """Starts the worker, so that the first estimate need not wait for that."""
        await self._worker.call(_SECONDS, gpu_named, None)

    async def cost(self, launch: PreparedLaunch, resources: Resources | None, gpu: Gpu) -> LaunchCost:
        """`ToolError` says why there is none."""
        asked = await asyncio.to_thread(request.request_for, launch, resources)
        key = await asyncio.to_thread(_key, asked, gpu)
        try:
            workload = await self._workloads.get(
                key, partial(self._worker.call, _SECONDS, request.workload_of, asked, gpu)
            )
        except TimedOutError:
            raise ToolError(f"this launch has no estimate: sampling it takes over {_SECONDS:g} s") from None
        return await asyncio.to_thread(launch_cost, launch.description, launch.ptx, workload, gpu)


def _key(asked: CostRequest, gpu: Gpu) -> tuple[object, ...]:
    description = asked.launch.description
    contents = hashlib.sha1(usedforsecurity=False)
    for value in asked.launch.values.values():
        contents.update(arrays.as_bytes(value).data)
    geometry = (description.grid, description.block, description.shared_bytes)
    return asked.launch.ptx, asked.resources, gpu, geometry, *description.arguments.items(), contents.digest()
