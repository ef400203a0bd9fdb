"""Choose and keep the library that each crate is compiled against."""

import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from oxide_analyzers.model.dialect import Generation
from oxide_analyzers.model.program import Crate
from oxide_lsp.compile.embedded import dependencies, library, reexports
from oxide_lsp.compile.embedded.library import Library, LinkFailure
from oxide_lsp.compile.memo import Memo
from oxide_lsp.compile.toolchain import Toolchain
from oxide_lsp.errors import NotFetchedError, ToolError
from oxide_lsp.workers.process import InterruptionError
from oxide_lsp.workers.threads import Cancellation
from oxide_lsp.workspace.cargo import Dependency
from oxide_lsp.workspace.crates import Origin
from oxide_lsp.workspace.project import Project

# The user may have run `cargo fetch` by then.
_RETRY_SECONDS = 30.0
_NOTHING = Library("", (), (), None)


@dataclass(frozen=True, slots=True)
class _Failed:
    failure: LinkFailure
    retry_at: float


class Linker:
    """A dependency is built once a kernel has failed for want of it, since most are the host's."""

    def __init__(self) -> None:
        # Building outlives the edit that asked for it.
        self._built = Memo[Library | _Failed](32, survives_cancel=True)
        self._wanted: dict[str, set[object]] = defaultdict(set)
        """For each crate's root, the identities of the dependencies that its kernels have needed."""
        self._retry_all_at = 0.0

    async def close(self) -> None:
        await self._built.close()

    def forget_failures(self) -> None:
        self._retry_all_at = time.monotonic() + _RETRY_SECONDS

    def want(self, crate: Crate, needed: Iterable[Dependency]) -> bool:
        """Tells whether any of these is new."""
        wanted = self._wanted[crate.spec.root]
        fresh = {dependency.identity for dependency in needed} - wanted
        wanted |= fresh
        return bool(fresh)

    async def own(self, tools: Toolchain, project: Project, crate: Crate) -> Library | LinkFailure | None:
        """With the project's own `cuda-device`; or why that cannot be built; or None if it has none."""
        device = next((origin.device.folder for origin in _origins(project, crate) if origin.device.folder), None)
        if device is None:
            return None
        return await self._with_dependencies(tools, project, crate, _listed(project, crate), device)

    async def stand_in(
        self, tools: Toolchain, project: Project, crate: Crate, generation: Generation, is_rust_cuda: bool
    ) -> Library:
        timeout = project.settings.compile.timeout
        build = partial(library.stand_in, tools, generation, timeout)
        base = await self._get((tools, generation), build)
        if isinstance(base, LinkFailure):
            raise ToolError(base.reason)
        listed = _listed(project, crate)
        exported = reexports.dependencies(listed) if is_rust_cuda else {}
        more = await self._with_dependencies(tools, project, crate, [*listed, *exported.values()], None)
        if isinstance(more, LinkFailure):
            return base
        whole = replace(more, label=base.label, externs=base.externs, search=more.search + base.search)
        return await self._with_reexports(tools, whole, exported, timeout)

    async def _with_reexports(
        self, tools: Toolchain, plain: Library, exported: Mapping[str, Dependency], timeout: float
    ) -> Library:
        linked = {name: entry.identity for name, entry in exported.items() if entry.identity in plain.dependencies}
        if not linked:
            return plain
        artifacts = {name: plain.dependencies[identity] for name, identity in linked.items()}
        build = partial(library.with_reexports, tools, plain, artifacts, timeout)
        built = await self._get((tools, tuple(plain.flags), plain.stamps), build)
        if isinstance(built, LinkFailure):
            return replace(plain, unavailable={**plain.unavailable, **dict.fromkeys(linked.values(), built)})
        return replace(plain, externs=built.externs, search=built.search)

    async def _with_dependencies(
        self, tools: Toolchain, project: Project, crate: Crate, listed: Sequence[Dependency], device: Path | None
    ) -> Library | LinkFailure:
        by_identity = {entry.identity: entry for entry in listed}
        wanted = [entry for identity, entry in by_identity.items() if identity in self._wanted[crate.spec.root]]
        build = partial(self._build, tools, project, device)
        together = await build(wanted)
        if isinstance(together, Library) or not wanted:
            return together
        # One that does not build must not take the others with it.
        unavailable = {}
        for dependency in wanted:
            alone = await build([dependency])
            if isinstance(alone, LinkFailure):
                unavailable[dependency.identity] = alone
        rest = await build([dependency for dependency in wanted if dependency.identity not in unavailable])
        return replace(rest, unavailable=unavailable) if isinstance(rest, Library) else rest

    async def _build(
        self, tools: Toolchain, project: Project, device: Path | None, wanted: Sequence[Dependency]
    ) -> Library | LinkFailure:
        if not wanted and device is None:
            return _NOTHING
        plan = await Cancellation().run(partial(dependencies.plan, project, wanted, device))
        job = partial(dependencies.build, tools, plan, project.settings.compile.build_timeout)
        return await self._get((tools, plan if wanted else device), job)

    async def _get(self, key: Hashable, build: Callable[[], Awaitable[Library]]) -> Library | LinkFailure:
        async def attempt() -> Library | _Failed:
            try:
                return await build()
            except InterruptionError:
                raise
            except ToolError as error:
                failure = LinkFailure(str(error), needs_fetch=isinstance(error, NotFetchedError))
                return _Failed(failure, time.monotonic() + _RETRY_SECONDS)

        result = await self._built.get(key, attempt)
        if self._is_outdated(result):
            self._built.forget(key)
            result = await self._built.get(key, attempt)
        return result if isinstance(result, Library) else result.failure

    def _is_outdated(self, result: Library | _Failed) -> bool:
        if isinstance(result, Library):
            return not result.exists
        return result.retry_at <= max(time.monotonic(), self._retry_all_at)


def _origins(project: Project, crate: Crate) -> list[Origin]:
    return [project.origin(used) for used in project.program.with_dependencies(crate)]


def _listed(project: Project, crate: Crate) -> list[Dependency]:
    return [entry for origin in _origins(project, crate) for entry in origin.dependencies]
