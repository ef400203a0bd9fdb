"""Tell the user's errors from those that the preview caused.

The device view lacks host code and the crates that are not linked yet, and the built-in `cuda-device` lacks part of the
API. An error that may come from that is a limit of ours: a status, never an underline.
"""

import re
from dataclasses import dataclass

from oxide_analyzers.diagnostics import Diagnostic, Related, Severity
from oxide_analyzers.model.names import Ambiguous, Space
from oxide_analyzers.model.program import Crate, Item, Scope
from oxide_analyzers.syntax.declarations import GLOB, Import
from oxide_analyzers.syntax.nodes import Path
from oxide_analyzers.text import Derived, Span
from oxide_lsp.compile.embedded.library import Library
from oxide_lsp.compile.embedded.needs import API, World
from oxide_lsp.compile.embedded.view import View
from oxide_lsp.compile.messages import Error, Label
from oxide_lsp.compile.result import Request
from oxide_lsp.workspace.files import key

_UNRESOLVED = {"E0405", "E0412", "E0422", "E0423", "E0425", "E0432", "E0433", "E0463", "E0531", "E0532", "E0573"}
_NOT_FOUND = {"E0277", "E0599", "E0609"}
_UNIMPLEMENTED = {"E0277", "E0368", "E0369", "E0599", "E0600"}
# Unstable features differ between toolchains, and the view has no build script or data files.
_ENVIRONMENT = re.compile(
    r"feature|unstable|intrinsic|environment variable|couldn't read|file not found|"
    r"can't find crate|built-in cuda-device|register class|\basm\b"
)
_QUOTED = re.compile(r"`[^`]*`")
_STAND_IN_TYPES = re.compile(r"DisjointSlice|ThreadIndex|SharedArray|Atomic|Uniform|Barrier|View|Tile|cuda_device")
_RUST_CUDA_TYPES = re.compile(r"UVec[23]|cuda_std|GpuFloat|AtomicF(?:32|64)|Warp\w+Value")
_PATH_BEFORE = re.compile(rb"(?:\w+\s*::\s*)*$")
_PATH_FROM = re.compile(rb"\w+(?:\s*::\s*\w+)*")


@dataclass(frozen=True, slots=True)
class Blamed:
    culprit: Item | Import | None
    """What to leave out so that the rest compiles."""
    diagnostic: Diagnostic | None
    limit: str | None
    """Set, instead of a diagnostic, where the fault may be ours."""
    is_syntax: bool = False
    missing_module: bool = False


class Blame:
    def __init__(self, request: Request, world: World, view: View, library: Library) -> None:
        self.lacking: set[str] = set()
        """The outside crates that might mend an error, if they were linked."""
        self._request, self._world, self._resolver, self._view = request, world, world.resolver, view
        self._stand_in, self._unavailable = library.kernel_prefix is None, library.unavailable
        self._imports = [one for crate in view.needs.crates for one in crate.imports]

    def of(self, error: Error) -> Blamed:
        place = error.place
        span = self._span(place) if place else None
        if place is None or span is None:  # it is in text that we added, or nowhere in the crate
            found = None
            if place is not None:
                line_starts = self._view.files[place.path].original.line_starts
                found = self._culprit(place.path, line_starts[min(place.start[0], len(line_starts) - 1)], nearest=True)
            return Blamed(found[1] if found else None, None, f"the preview cannot compile it ({error.message})")
        scope, culprit = self._culprit(span.path, span.start) or (self._world.crates[0].root, None)
        is_syntax = error.code is None and not error.message.startswith("cannot find") and self._is_broken(culprit)
        limit = None if is_syntax else self._limit(error, span, scope, culprit)
        if isinstance(culprit, Item) and culprit.key not in self._resolver.program.items:
            return Blamed(culprit, None, limit or f"the preview cannot rebuild it from its launch ({error.message})")
        if error.code is None and isinstance(self._view.files[span.path].original, Derived):
            limit = limit or f"the preview cannot compile what its macro expands to ({error.message})"
        if limit:
            before_leaf = isinstance(culprit, Import) and span.start < culprit.start
            return Blamed(culprit, None, limit, missing_module=before_leaf)
        related = tuple(
            Related(self._real(where), label.text) for label in error.others if (where := self._span(label))
        )
        diagnostic = Diagnostic(self._real(span), Severity.ERROR, error.code or "rustc", error.text, related, "rustc")
        return Blamed(culprit, diagnostic, None, is_syntax)

    def _real(self, span: Span) -> Span:
        return self._view.files[span.path].original.span(span.start, span.end)

    def siblings(self, fault: Blamed) -> list[Blamed]:
        """One missing module fails every import from it, though rustc says so once."""
        entry = fault.culprit
        if not (isinstance(entry, Import) and fault.limit and fault.missing_module):
            return []
        others = (other for other in self._view.needs.imports if other.statement is entry.statement)
        return [Blamed(other, None, fault.limit) for other in others if other.path[:-1] == entry.path[:-1]]

    def _span(self, label: Label) -> Span | None:
        file = self._view.files[label.path]
        # One byte in, the start is inside any text that we added; at its edge it would not be.
        inside = file.offset(label.start[0], label.start[1] + 1)
        start, end = file.offset(*label.start), file.offset(*label.end)
        return None if inside is None or start is None else Span(label.path, start, max(start, end or start))

    def _is_broken(self, culprit: Item | Import | None) -> bool:
        return not isinstance(culprit, Item) or culprit.node.has_error or bool(culprit.scope.crate.broken)

    def _culprit(self, path: str, offset: int, nearest: bool = False) -> tuple[Scope, Item | Import] | None:
        for scope, source, entry in self._imports:
            if source.path == path and entry.start <= offset < entry.end:
                return scope, entry
        for scope, source, entry in self._imports:  # the error is on the part before a `{`
            statement = entry.statement.node
            if (
                source.path == path
                and statement.start_byte <= offset < entry.start
                and entry in self._view.needs.imports
            ):
                return scope, entry
        for item in self._view.items:
            is_here = (
                item.source.path == path
                and (nearest or item.declaration.start <= offset)
                and offset < item.node.end_byte
            )
            if is_here and item.inner is None:
                return item.scope, item
        return None

    def _limit(self, error: Error, span: Span, scope: Scope, culprit: Item | Import | None) -> str | None:
        is_unresolved = error.code in _UNRESOLVED or error.message.startswith("cannot find")
        is_environment = error.code == "E0658" or _ENVIRONMENT.search(_QUOTED.sub("", error.message))
        if (is_environment or re.search(r"cuda_host|cuda_core|intrinsics::", error.message)) and not is_unresolved:
            return f"the preview cannot compile it ({error.message})"
        if is_unresolved:
            path = culprit.path if isinstance(culprit, Import) else self._path_at(span)
            return self._unresolved(error, path, scope, culprit)
        if _RUST_CUDA_TYPES.search(error.text):
            return f"the built-in cuda_std may differ here ({error.message})"
        if error.code == "E0061" and self._stand_in:
            callee = self._resolver.resolve(scope, self._path_at(span), Space.VALUE)
            if any(kernel.item is callee for kernel in self._request.analysis.kernels):
                return "it calls another kernel, whose parameters only the real `#[kernel]` macro knows"
        if error.code in _UNIMPLEMENTED and (derives := self._view.lost_derives):
            self.lacking.update(path[0] for path in derives)
            return f"it may need `#[derive({min(derives)[-1]})]`, which the preview does not link ({error.message})"
        if error.code in _NOT_FOUND:
            if self._stand_in and error.code != "E0277" and _STAND_IN_TYPES.search(error.message):
                return f"the built-in cuda-device may lack this ({error.message})"
            if lost := self._lost_import(traits=True):
                return f"it may need `{lost}`, which the preview does not link ({error.message})"
        return None

    def _path_at(self, span: Span) -> Path:
        data = self._view.files[span.path].original.data
        before = _PATH_BEFORE.search(data, max(0, span.start - 200), span.start)
        after = _PATH_FROM.match(data, span.start)
        written = (before[0] if before else b"") + (after[0] if after else b"")
        return tuple(segment.strip() for segment in written.decode().split("::"))

    def _unresolved(self, error: Error, path: Path, scope: Scope, culprit: Item | Import | None) -> str | None:
        crate, name = scope.crate, "::".join(path)
        package = self._request.project.origins[crate.spec.root].package
        is_orphan = package is not None and all(key(target.root) != crate.spec.root for target in package.targets)
        if is_orphan or (path[0] == "super" and scope.module is crate.root):
            return f"the preview cannot find `{name}`: no `mod` item makes this file part of a crate"
        target = next((found for space in Space if (found := self._resolver.resolve(scope, path, space))), None)
        if isinstance(target, Item | Ambiguous) and target not in self._view.needs.items:
            return f"the preview took `{name}` for host code"
        if isinstance(target, tuple):
            return self._outside(error, target, crate, isinstance(culprit, Import) or self._is_import(culprit, path))
        if isinstance(culprit, Item) and re.search(rb"\buse\s+(?!super|crate|self|core|std)", culprit.text):
            return f"the preview cannot find `{name}`, which may come from an import in the body"
        may_be_lost = not path[-1][:1].islower() or "value" not in error.message
        if may_be_lost and (lost := self._lost_import(traits=False)):
            return f"the preview cannot find `{name}`, which may come from `{lost}`"
        calls = {item for item in crate.items if item.kind == "macro_invocation"}
        if calls - self._view.needs.items - crate.expansions.keys():
            return f"the preview cannot find `{name}`, which a macro may define" if may_be_lost else None
        return None

    def _is_import(self, culprit: Item | Import | None, path: Path) -> bool:
        return isinstance(culprit, Item) and b"use " + path[0].encode() in culprit.text

    def _outside(self, error: Error, path: Path, crate: Crate, is_import: bool) -> str | None:
        spec, name = crate.spec, "::".join(path)
        if path[0] == "core":
            return f"this rustc lacks `{name}`" if "intrinsics" in path else None
        if path[0] in self._world.linked:
            return (
                f"the built-in {'cuda_std' if 'std' in path[0] else 'cuda-device'} lacks `{name}`"
                if self._stand_in and path[0] in API
                else None
            )
        package = self._request.project.origins[spec.root].package
        is_listed = path[0] in spec.renamed.values() or path[0] in self._resolver.program.dialect.crates
        # Without a readable manifest any name may be a crate, unless rustc sees what was meant.
        may_be_listed = (package is None or package.problem is not None) and (is_import or not error.has_suggestion)
        may_be_listed &= path[0][:1].islower()
        if is_listed or may_be_listed:
            self.lacking.add(path[0])
            why = self._unavailable.get(path[0])
            return f"it uses `{name}`, and the preview does not link `{path[0]}`" + (f": {why}" if why else "")
        lost = self._lost_import(traits=False)
        return lost and f"the preview cannot find `{name}`, which may come from `{lost}`"

    def _lost_import(self, traits: bool) -> str | None:
        """An import that may bring in names without spelling them, and that the view lacks in whole or part."""
        lost = []
        for where, _, entry in self._imports:
            is_macro_use = any(attribute.path == ("macro_use",) for attribute in entry.statement.attributes)
            if not (entry.name == GLOB or is_macro_use or (traits and not entry.name[0].islower())):
                continue
            target = self._resolver.resolve(where, entry.path, Space.TYPE)
            if not isinstance(target, tuple):
                is_lost = target is None and entry.name == GLOB
            elif target[0] in self._world.linked:
                is_partial = self._stand_in and target[0] in API - {"core"}
                is_lost = is_partial and (entry not in self._view.needs.imports or not traits)
            elif is_lost := target[0] not in self._resolver.program.dialect.crates or target[0] == "cuda_intrinsics":
                self.lacking.add(target[0])
            lost += ["::".join(entry.path)] * is_lost
        return next(iter(lost), None)
