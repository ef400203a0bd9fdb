"""Get rustc to compile as many of a crate's kernels as it will."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field

from oxide_analyzers.diagnostics import Diagnostic
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.model.kernels import Kernel, attributes_of
from oxide_analyzers.model.names import Resolver
from oxide_analyzers.model.program import Item
from oxide_analyzers.syntax.declarations import Import
from oxide_lsp.compile.embedded.blame import Blame, Blamed
from oxide_lsp.compile.embedded.library import Library
from oxide_lsp.compile.embedded.needs import Needs
from oxide_lsp.compile.embedded.rustc import Output
from oxide_lsp.compile.embedded.view import Planned, View
from oxide_lsp.compile.result import Request

HAS_ERRORS = "it does not compile; see its errors"
_MAX_ROUNDS = 5

Rustc = Callable[[Mapping[str, bytes]], Awaitable[Output]]


@dataclass(slots=True)
class Front:
    library: Library
    ir: str | None = None
    planned: list[Planned] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    needed: dict[Item, set[Item]] = field(default_factory=dict)
    """For each kernel and helper that compiled, the items that it is made from."""
    depends_on_generation: bool = False
    """Another generation of the API might accept what this one rejected."""


async def compile_front(
    request: Request, kernels: Sequence[Kernel], helpers: Sequence[Item], library: Library, rustc: Rustc
) -> Front:
    """Each round leaves out what failed in the last, and the kernels that need it."""
    front, resolver, banned = Front(library), Resolver(request.analysis.program), set[object]()
    for _ in range(_MAX_ROUNDS):
        view = await asyncio.to_thread(View, request, resolver, kernels, helpers, banned, library.kernel_prefix)
        output = await rustc({path: file.render() for path, file in view.files.items()})
        if output.ir is not None:
            front.ir, front.planned = output.ir, view.planned
            roots = [*helpers, *(kernel.item for kernel in kernels)]
            for root in roots:
                front.needed[root] = (Needs(request.crate, resolver, [root], banned) if roots[1:] else view.needs).items
            return front
        blame = Blame(request, resolver, view, library.kernel_prefix is None)
        faults = [blame.of(error) for error in output.errors]
        faults += [sibling for fault in faults for sibling in blame.siblings(fault)]
        front.depends_on_generation |= any(not fault.is_syntax for fault in faults)
        faults = _reported(front, faults, is_sure=not any(_is_implied(culprit) for culprit in banned))
        kernels = [k for k in kernels if not _fails(request, resolver, k.item, faults, banned, front.failures)]
        helpers = [helper for helper in helpers if not _fails(request, resolver, helper, faults, banned, {})]
        if not (kernels or helpers) or any(fault.culprit is None for fault in faults):
            return front
        banned.update(fault.culprit for fault in faults)
    front.failures.update({kernel.key: "other code in its crate does not compile" for kernel in kernels})
    return front


def device_functions(request: Request) -> list[Item]:
    resolver, kernels = Resolver(request.analysis.program), {kernel.item for kernel in request.analysis.kernels}
    return [
        item
        for item in request.crate.functions()
        if item not in kernels and Meaning.DEVICE in attributes_of(item, resolver)
    ]


def _is_implied(culprit: object) -> bool:
    """Whether code may use it without naming it, so that leaving it out can cause errors."""
    return isinstance(culprit, Item) and culprit.kind in ("impl_item", "macro_invocation")


def _reported(front: Front, faults: list[Blamed], is_sure: bool) -> list[Blamed]:
    """Keeps the errors that stand on their own, and returns the faults to act on."""
    # After a syntax error, what rustc says of the rest is guesswork.
    faults = [fault for fault in faults if fault.is_syntax][:1] or faults
    limited = {fault.culprit for fault in faults if fault.limit}
    if not is_sure or any(isinstance(culprit, Import) for culprit in limited):
        faults = [fault for fault in faults if fault.limit or fault.is_syntax] or [
            Blamed(fault.culprit, None, "other code in its crate does not compile") for fault in faults
        ]
    faults = [fault for fault in faults if fault.limit or fault.culprit not in limited]
    front.diagnostics += [f.diagnostic for f in faults if f.diagnostic and f.diagnostic not in front.diagnostics]
    return faults


def _fails(
    request: Request,
    resolver: Resolver,
    root: Item,
    faults: list[Blamed],
    banned: set[object],
    failures: dict[str, str],
) -> bool:
    needs = Needs(request.crate, resolver, [root], banned)
    for fault in faults:
        culprit = fault.culprit
        is_used = culprit.name in needs.words if isinstance(culprit, Import) else culprit in needs.items
        if culprit is None or (is_used and not _is_implied(culprit)):
            failures[root.key] = fault.limit or HAS_ERRORS
            return True
    return False
