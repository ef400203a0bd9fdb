"""Choose and keep the library that each crate is compiled against."""

import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import replace
from functools import partial
from pathlib import Path

from oxide_analyzers.model.dialect import Generation
from oxide_analyzers.model.program import Crate
from oxide_lsp.compile.embedded import dependencies, library
from oxide_lsp.compile.embedded.library import Library
from oxide_lsp.compile.embedded.needs import with_dependencies
from oxide_lsp.compile.memo import Memo
from oxide_lsp.compile.toolchain import Toolchain
from oxide_lsp.errors import ToolError
from oxide_lsp.workers.process import InterruptionError
from oxide_lsp.workspace.project import Origin, Project

# The user may have run `cargo fetch` by then.
_RETRY_SECONDS = 30.0


class Linker:
    """A dependency is built once a kernel has failed for want of it, since most are the host's."""

    def __init__(self) -> None:
        # Building outlives the edit that asked for it.
        self._built = Memo[Library | tuple[str, float]](32, survives_cancel=True)
        self._wanted: dict[str, set[str]] = defaultdict(set)

    async def close(self) -> None:
        await self._built.close()

    def want(self, project: Project, crate: Crate, names: set[str]) -> bool:
        """Whether any of these crates is new, and can be tried."""
        wanted = self._wanted[crate.spec.root]
        fresh = (names & dependencies.linkable(_origins(project, crate))) - wanted
        wanted |= fresh
        return bool(fresh)

    async def own(self, tools: Toolchain, project: Project, crate: Crate) -> Library | str | None:
        """With the project's own `cuda-device`; or why that cannot be built; or None if it has none."""
        device = next((origin.device.folder for origin in _origins(project, crate) if origin.device.folder), None)
        return await self._with_dependencies(tools, project, crate, device) if device else None

    async def stand_in(self, tools: Toolchain, project: Project, crate: Crate, generation: Generation) -> Library:
        build = partial(library.stand_in, tools, generation, project.settings.compile.timeout)
        base = await self._get((tools, generation), build)
        if isinstance(base, str):
            raise ToolError(base)
        more = await self._with_dependencies(tools, project, crate, None)
        if isinstance(more, str):
            return base
        return replace(more, label=base.label, externs=more.externs + base.externs, search=more.search + base.search)

    async def _with_dependencies(
        self, tools: Toolchain, project: Project, crate: Crate, device: Path | None
    ) -> Library | str:
        origins, unavailable = _origins(project, crate), {}
        wanted = self._wanted[crate.spec.root] & dependencies.linkable(origins)

        async def built(names: set[str]) -> Library | str:
            if not (names or device):
                return Library("", (), (), None)
            plan = dependencies.plan(origins, names, device)
            job = partial(dependencies.build, tools, plan, project.settings.compile.build_timeout)
            return await self._get((tools, plan if names else plan.manifest), job)

        found = await built(wanted)
        if isinstance(found, str) and wanted:  # one that does not build must not take the others with it
            alone = {name: await built({name}) for name in sorted(wanted)}
            unavailable = {name: why for name, why in alone.items() if isinstance(why, str)}
            found = await built(wanted - unavailable.keys())
        return found if isinstance(found, str) else replace(found, unavailable=unavailable)

    async def _get(self, key: Hashable, build: Callable[[], Awaitable[Library]]) -> Library | str:
        async def attempt() -> Library | tuple[str, float]:
            try:
                return await build()
            except InterruptionError:
                raise
            except ToolError as error:
                return str(error), time.monotonic() + _RETRY_SECONDS

        found = await self._built.get(key, attempt)
        if not (found.exists if isinstance(found, Library) else time.monotonic() < found[1]):
            self._built.forget(key)
            found = await self._built.get(key, attempt)
        return found if isinstance(found, Library) else found[0]


def _origins(project: Project, crate: Crate) -> list[Origin]:
    return [project.origins[one.spec.root] for one in with_dependencies(crate)]
