"""Get rustc to compile as many of a crate's kernels as it will."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace

from oxide_analyzers.diagnostics import Diagnostic
from oxide_analyzers.model.dialect import Toolchain
from oxide_analyzers.model.names import Resolver
from oxide_analyzers.model.program import Crate, Item
from oxide_analyzers.syntax.declarations import Import
from oxide_analyzers.text import Derived, Source
from oxide_lsp.compile.embedded import rustc
from oxide_lsp.compile.embedded.blame import Blame, Blamed
from oxide_lsp.compile.embedded.library import Library
from oxide_lsp.compile.embedded.lines import Files
from oxide_lsp.compile.embedded.needs import API, Needs, World, with_dependencies
from oxide_lsp.compile.embedded.planning import Planned
from oxide_lsp.compile.embedded.units import Unit
from oxide_lsp.compile.embedded.view import View
from oxide_lsp.compile.messages import Error
from oxide_lsp.compile.result import Line, Request

HAS_ERRORS = "it does not compile; see its errors"
_MAX_ROUNDS = 5
_AS_RUST_CUDA = ('--cfg=target_os="cuda"', '--cfg=target_arch="nvptx64"')

Rustc = Callable[[rustc.Call], Awaitable[rustc.Output]]


@dataclass(slots=True)
class Front:
    library: Library
    texts: list[str] = field(default_factory=list)
    """The IR of the crate, and then of the local crates that it links."""
    files: Files = field(default_factory=dict)
    planned: list[Planned] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    failures: dict[Unit, str] = field(default_factory=dict)
    needed: dict[Unit, set[Item]] = field(default_factory=dict)
    """For each unit that compiled, the items that it is made from."""
    lacking: set[str] = field(default_factory=set)
    """The crates whose absence may have caused a failure."""
    depends_on_generation: bool = False
    """Another generation of the API might accept what this one rejected."""


async def compile_front(request: Request, crate: Crate, units: Sequence[Unit], library: Library, run: Rustc) -> Front:
    """Each round leaves out what failed in the last, and the units that need it."""
    front = Front(library)
    world = World(with_dependencies(crate), Resolver(request.analysis.program), API | library.dependencies)
    for _ in range(_MAX_ROUNDS):
        view = await asyncio.to_thread(View, request, world, units, library.kernel_prefix)
        outputs = await _compile_crates(request, view, library, run)
        if not outputs[-1].errors:
            front.texts, front.planned = [output.ir or "" for output in reversed(outputs)], view.planned
            front.files = {path: _real_lines(request, file.original) for path, file in view.files.items()}
            front.needed = {unit: (Needs(world, unit.roots) if units[1:] else view.needs).items for unit in units}
            return front
        blame = Blame(request, world, view, library)
        faults = [blame.of(part) for error in outputs[-1].errors for part in _apart(error)]
        faults += [sibling for fault in faults for sibling in blame.siblings(fault)]
        front.lacking |= blame.lacking
        front.depends_on_generation |= any(not fault.is_syntax for fault in faults)
        faults = _reported(front, faults, is_sure=not any(_is_implied(culprit) for culprit in world.banned))
        front.failures |= {unit: reason for unit in units if (reason := _failure(world, unit, faults))}
        units = [unit for unit in units if unit not in front.failures]
        if not units or any(fault.culprit is None for fault in faults):
            return front
        world.banned.update(fault.culprit for fault in faults)
    front.failures |= dict.fromkeys(units, "other code in its crate does not compile")
    return front


async def _compile_crates(request: Request, view: View, library: Library, run: Rustc) -> list[rustc.Output]:
    """Up to the first that fails."""
    outputs: dict[Crate, rustc.Output] = {}
    files: dict[str, bytes] = {}
    for crate in view.needs.crates:
        files |= view.rendered(crate)
        before = tuple(
            ((f"{other.spec.name}-{index}", *(n for n, used in crate.externs.items() if used is other)), made.metadata)
            for index, (other, made) in enumerate(outputs.items())
        )
        is_dependency = crate is not view.needs.crates[-1]
        call = rustc.Call(crate.spec.root, tuple(files.items()), flags(request, crate, library), before, is_dependency)
        outputs[crate] = await run(call)
        if outputs[crate].errors:
            break
    return list(outputs.values())


def is_rust_cuda(request: Request, crate: Crate) -> bool:
    return any(one.crate is crate and one.toolchain is Toolchain.RUST_CUDA for one in request.analysis.kernels)


def flags(request: Request, crate: Crate, library: Library) -> tuple[str, ...]:
    spec, externs = crate.spec, dict(library.externs)
    origin = request.project.origins[spec.root]
    aliases = {alias: externs[name] for alias, name in spec.renamed.items() if alias != name and name in externs}
    configured = " ".join(request.project.build.rustflags)
    return (
        f"--crate-name={spec.name}",
        f"--edition={origin.package.edition if origin.package else 2024}",
        *(f'--cfg=feature="{feature}"' for feature in sorted(origin.features.own)),
        *_AS_RUST_CUDA * is_rust_cuda(request, crate),
        *(f"--cfg={name}" for name in re.findall(r"--cfg[= ](\S+)", configured)),
        *(f"--extern={alias}={path}" for alias, path in aliases.items()),
        *(rustc.DEBUG if request.debug else rustc.PREVIEW),
        *library.flags,
    )


def _real_lines(request: Request, source: Source) -> tuple[Line | None, ...] | None:
    if not isinstance(source, Derived):
        return None
    codes = (source.code_on(line) for line in range(len(source.line_starts)))
    origins = (next((span for _, span in source.pieces(code.start, code.end) if span), None) for code in codes)
    return tuple(request.analysis.program.line(span) if span else None for span in origins)


def _apart(error: Error) -> list[Error]:
    """rustc gives one error for all the names that a `use` cannot find."""
    is_joint = error.message.startswith("unresolved imports") and error.place is not None
    return [replace(error, place=label, others=()) for label in (error.place, *error.others)] if is_joint else [error]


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


def _failure(world: World, unit: Unit, faults: list[Blamed]) -> str | None:
    needs = Needs(world, unit.roots)
    for fault in faults:
        culprit = fault.culprit
        is_used = culprit.name in needs.words if isinstance(culprit, Import) else culprit in needs.items
        if culprit is None or (is_used and not _is_implied(culprit)):
            return fault.limit or HAS_ERRORS
    return None
