"""Tell whether one of rustc's errors may come from what the preview lacks, and if so, name that and its cure."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

from oxide_analyzers.model.loading import included_template
from oxide_analyzers.model.names import Space
from oxide_analyzers.model.program import Crate, Item, Scope
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.declarations import GLOB, Import
from oxide_analyzers.syntax.nodes import WORD, Path
from oxide_analyzers.text import Span
from oxide_lsp.compile.embedded import reexports
from oxide_lsp.compile.embedded.slicing.faults import Fault
from oxide_lsp.compile.embedded.slicing.growth import Slice, Slicer
from oxide_lsp.compile.embedded.slicing.routes import Piece, Route, ScopedImport
from oxide_lsp.compile.embedded.slicing.surroundings import API, HOST_API
from oxide_lsp.compile.embedded.slicing.view import DeviceView
from oxide_lsp.compile.messages import Error
from oxide_lsp.workspace.files import key

# rustc's codes for a name that it cannot find, a member that it cannot find, and a trait that is not implemented.
_UNRESOLVED = frozenset("E0405 E0412 E0422 E0423 E0425 E0432 E0433 E0463 E0531 E0532 E0573 E0574".split())
_NO_MEMBER = frozenset({"E0576", "E0599", "E0609"})
_UNIMPLEMENTED = frozenset({"E0277", "E0308", "E0368", "E0369", "E0599", "E0600", "E0608", "E0614"})

_TOOLCHAIN = re.compile(r"feature|unstable|intrinsic|can't find crate|register class|\basm\b")
_MISSING_INPUT = re.compile(r"environment variable|couldn't read|file not found")
_QUOTED = re.compile(r"`([^`]*)`")
_STAND_IN_TYPES = re.compile(
    r"DisjointSlice|ThreadIndex|SharedArray|Atomic|Uniform|Barrier|DeviceView|Tile|cuda_device"
)
_RUST_CUDA_TYPES = re.compile(r"cuda_std|GpuFloat|AtomicF(?:32|64)|Warp\w+Value")
_GLAM_TYPES = re.compile(r"\bUVec[23]\b")


@dataclass(frozen=True, slots=True)
class ErrorContext:
    error: Error
    piece: Piece
    span: Span
    path: Path
    """The path that is written where the error is."""

    @property
    def is_unresolved(self) -> bool:
        return self.error.code in _UNRESOLVED or self.error.message.startswith("cannot find")

    @property
    def quoted_words(self) -> set[str]:
        """Those of the names that the error's first line quotes."""
        return set(re.findall(r"\w+", " ".join(_QUOTED.findall(self.error.message))))


class Limits:
    def __init__(self, slicer: Slicer, slice_: Slice, view: DeviceView) -> None:
        self._slicer = slicer
        self._graph = slicer.graph
        self._surroundings = slicer.graph.surroundings
        self._project = self._surroundings.project
        self._slice = slice_
        self._view = view
        self._is_stand_in = self._surroundings.library.kernel_prefix is None

    def learn(self, context: ErrorContext) -> bool:
        """Notes a name that rustc misses though the program may have it. Tells whether the slice will grow by that."""
        experience = self._slicer.experience
        piece = context.piece
        if context.error.code in _NO_MEMBER:
            names = {name for name in context.quoted_words if self._is_unseen_member(name)} - experience.also_members
            experience.also_members |= names
            return bool(names)
        if not context.is_unresolved:
            return False
        known = experience.also_needs.get(piece.key, frozenset())
        quoted = (tuple(name.split("::")) for name in _QUOTED.findall(context.error.message)[:1])
        paths = {path for path in (context.path, *quoted) if path not in known and self._leads_further(piece, path)}
        experience.also_needs[piece.key] = known | paths
        return bool(paths)

    def _is_unseen_member(self, name: str) -> bool:
        members = (member for crate in self._view.files for member in crate.associated.get(name, ()))
        return name not in self._slice.member_names and any(members)

    def _leads_further(self, piece: Piece, path: Path) -> bool:
        pieces = (other for edge in self._graph.all_that_may_declare(piece.scope, path) for other in edge.pieces)
        return any(other not in self._slice.pieces and other not in self._slice.left_out for other in pieces)

    def explain(self, context: ErrorContext) -> Fault | None:
        """None where the error is the user's own."""
        if inherited := next(self._faults_of_absent_code(context), None):
            return inherited
        if self._view.is_rust_cuda and (exported := self._reexport_behind(context)):
            return self._surroundings.missing_reexport(context.piece, exported)
        if context.is_unresolved:
            return self._unresolved(context)
        return self._of_environment(context) or self._of_stand_in(context) or self._of_unlinked_crate(context)

    # Code that had to be left out

    def _faults_of_absent_code(self, context: ErrorContext) -> Iterator[Fault]:
        all_words = set(re.findall(r"\w+", context.error.text))
        for struct, fault in self._slice.hollow.items():
            if struct.name in all_words:
                yield fault
        words = context.quoted_words
        if context.is_unresolved:
            words |= set(context.path)
        elif context.error.code not in _NO_MEMBER | _UNIMPLEMENTED:
            return
        for piece, fault in self._slice.left_out.items():
            if self._is_missed(piece, context, words):
                yield fault

    def _is_missed(self, absent: Piece, context: ErrorContext, words: set[str]) -> bool:
        """Whether an error is what rustc would say for want of a piece."""
        if isinstance(absent, ScopedImport):
            return context.is_unresolved and (absent.entry.name in words or absent.entry.name == GLOB)
        is_mismatch = context.error.code == "E0308"
        if absent.kind == "impl_item":
            return not context.is_unresolved and self._is_missed_impl(absent, context.error, words)
        if absent.kind == "macro_invocation" and included_template(absent):
            is_in_reach = absent.scope.crate is context.piece.scope.crate or absent.scope in self._searched_for(context)
            return is_in_reach and not is_mismatch
        if absent.kind == "macro_invocation" or absent.name == "_":
            return not is_mismatch and not words.isdisjoint(self._graph.words(absent) - nodes.PRIMITIVE_TYPES)
        if absent.owner is not None:
            return absent.name in words and (context.error.code in _NO_MEMBER or context.is_unresolved)
        if absent.kind == "trait_item" and context.error.code in _NO_MEMBER:
            return any(member.name in words for member in self._slicer.implicit.members(absent))
        return context.is_unresolved and absent.name in words

    def _searched_for(self, context: ErrorContext) -> set[Scope]:
        """The modules where the path at an error was looked for in vain."""
        routes = (self._graph.finder.route(context.piece.scope, context.path, space) for space in Space)
        return {scope for route in routes for scope, _ in route.misses}

    def _is_missed_impl(self, block: Item, error: Error, words: set[str]) -> bool:
        trait = block.node.child_by_field_name("trait")
        trait_name = (nodes.path_of(trait) or ("",))[-1] if trait else ""
        if error.code in _NO_MEMBER and any(member.name in words for member in self._slicer.implicit.members(block)):
            return True
        if trait is None or words.isdisjoint(nodes.path_of(nodes.field(block.node, "type"))[-1:]):
            return trait_name in words
        if trait_name == "Deref" or trait_name in re.findall(r"\w+", error.text):
            return True
        is_core_trait = self._outside_path(block.scope, nodes.path_of(trait))[:1] in ((), ("core",))
        return is_core_trait and error.code not in ("E0277", "E0308")

    # The toolchain and the stand-in

    def _of_environment(self, context: ErrorContext) -> Fault | None:
        error = context.error
        message = _QUOTED.sub("", error.message)
        if _MISSING_INPUT.search(message) or error.code == "E0583":
            return Fault(context.piece, f"lacks an input ({error.message}); supply it, as UTF-8 if it is source")
        if "built-in cuda-device" in message:
            return self._stand_in_lacks(context.piece, f"needs more than the preview has ({error.message})")
        is_about_toolchain = _TOOLCHAIN.search(message) or error.code == "E0658"
        if is_about_toolchain or re.search(r"cuda_host|cuda_core|intrinsics::", error.message):
            cure = "install the project's pinned toolchain, or set `compile.rustc`"
            return Fault(context.piece, f"cannot be compiled by this rustc ({error.message}); {cure}")
        return None

    def _reexport_behind(self, context: ErrorContext) -> str | None:
        """The crate that `cuda_std` exports and that an error is about."""
        if _GLAM_TYPES.search(context.error.text):
            return reexports.GLAM
        if not context.is_unresolved and context.error.code != "E0658":  # `f16` is also an unstable type of Rust's
            return None
        path = self._outside_path(context.piece.scope, context.path)
        if path[:1] == ("cuda_std",):
            return reexports.crate_behind(path[1]) if len(path) > 1 else None
        has_glob = any(glob[0] == "cuda_std" for glob in self._partial_globs(context.piece.scope))
        return reexports.crate_behind(context.path[0]) if has_glob else None

    def _of_stand_in(self, context: ErrorContext) -> Fault | None:
        error = context.error
        if _RUST_CUDA_TYPES.search(error.text):
            return self._cuda_std_lacks(
                context.piece, f"fails where the built-in cuda_std may differ ({error.message})"
            )
        if not self._is_stand_in:
            return None
        if error.code == "E0061" and self._calls_kernel(context):
            return self._stand_in_lacks(
                context.piece, "calls another kernel, whose parameters only the real macro knows"
            )
        if error.code in _NO_MEMBER and _STAND_IN_TYPES.search(error.message):
            return self._stand_in_lacks(
                context.piece, f"fails, and the built-in cuda-device may lack this ({error.message})"
            )
        return None

    def _calls_kernel(self, context: ErrorContext) -> bool:
        callee = self._graph.finder.route(context.piece.scope, context.path, Space.VALUE).target
        return isinstance(callee, Item) and callee in self._view.kernels

    def _stand_in_lacks(self, piece: Piece, problem: str) -> Fault:
        devices = (self._project.origin(crate).device for crate in self._view.files)
        if any(device.can_be_fetched for device in devices):
            cure = "run `cargo fetch` in the project, and the preview will use the real cuda-device"
            return Fault(piece, f"{problem}; {cure}", needs_fetch=True)
        if any(self._project.origin(crate).device.folder for crate in self._view.files):
            return Fault(piece, f"{problem}; mend the project's own cuda-device, which could not be built")
        return Fault(piece, f"{problem}; put it in a Cargo package that depends on cuda-device, and run `cargo fetch`")

    def _cuda_std_lacks(self, piece: Piece, problem: str) -> Fault:
        return Fault(piece, f"{problem}; build the project, and the PTX of that build is shown")

    # Crates that are not linked

    def _of_unlinked_crate(self, context: ErrorContext) -> Fault | None:
        code = context.error.code
        if code in _UNIMPLEMENTED and code != "E0308":
            words = set(re.findall(r"\w+", context.error.text))
            for item, paths in self._view.lost_derives.items():
                outside = [path for path in paths if path[-1] != "DeviceCopy"]
                if item.name in words and outside:
                    return self._may_need(context.piece, [(item.scope.crate, path) for path in outside])
        if code in _NO_MEMBER or code == "E0277":
            return self._may_need_import(context.piece, context.piece.scope, "may need", wants_trait=True)
        return None

    def _may_need(self, piece: Piece, paths: list[tuple[Crate, Path]], doing: str = "may need") -> Fault:
        """Those that can still be linked come first."""
        faults = [self._surroundings.missing_crate(piece, user, path, doing) for user, path in paths]
        return next((fault for fault in faults if fault.dependencies), faults[0])

    def _may_need_import(self, piece: Piece, scope: Scope, doing: str, wants_trait: bool) -> Fault | None:
        """For an import in scope that brings in names without spelling them, and that the view lacks."""
        unlinked = []
        for entry, route in self._lost_imports(scope):
            is_macro_use = any(attribute.path == ("macro_use",) for attribute in entry.statement.attributes)
            may_be_trait = wants_trait and entry.statement.kind == "use_declaration"
            if not (entry.name == GLOB or is_macro_use or may_be_trait):
                continue
            if isinstance(route.target, tuple) and route.target[0] not in HOST_API:
                user = next((user for user, _ in route.outside), scope.crate)
                unlinked.append((user, route.target))
            elif route.target is None and entry.name == GLOB:
                return Fault(
                    piece, f"{doing} `{'::'.join(entry.path)}`, which the preview cannot find; mend that import"
                )
        if unlinked:
            return self._may_need(piece, unlinked, doing)
        for path in self._partial_globs(scope) if not wants_trait else ():
            if path[0] == "cuda_std" and len(path) > 1 and reexports.crate_behind(path[1]):
                continue  # that is the real crate
            lacks = self._cuda_std_lacks if path[0] == "cuda_std" else self._stand_in_lacks
            return lacks(piece, f"{doing} `{'::'.join(path)}`, of which the preview has only a part")
        return None

    def _scopes_seen_from(self, scope: Scope) -> list[Scope]:
        scopes = [scope]
        for seen in scopes:
            scopes += [module for module, _ in self._slicer.implicit.in_scope(seen).globs if module not in scopes]
        return scopes

    def _lost_imports(self, scope: Scope) -> Iterator[tuple[Import, Route]]:
        implicit = self._slicer.implicit
        yield from implicit.extern_crates(scope.crate).lost
        for seen in self._scopes_seen_from(scope):
            yield from implicit.in_scope(seen).lost
        for piece in self._slice.left_out:
            if isinstance(piece, ScopedImport) and piece.scope in self._scopes_seen_from(scope):
                yield piece.entry, self._graph.finder.route(piece.scope, piece.entry.path, Space.TYPE)

    def _partial_globs(self, scope: Scope) -> Iterator[Path]:
        """The globs in scope that import from a built-in library."""
        for seen in self._scopes_seen_from(scope):
            for entry in seen.imports.get(GLOB, ()):
                path = self._outside_path(seen, entry.path)
                if path and path[0] in API and (self._is_stand_in or path[0] == "cuda_std"):
                    yield path

    def _outside_path(self, scope: Scope, path: Path) -> Path:
        """What a path names outside the program; empty if it names nothing there."""
        for space in Space:
            target = self._graph.finder.route(scope, path, space).target
            if isinstance(target, tuple):
                return target
        return ()

    # Names that rustc cannot find

    def _unresolved(self, context: ErrorContext) -> Fault | None:
        piece = context.piece
        name = "::".join(context.path)
        if self._is_outside_any_crate(piece.scope, context.path):
            return Fault(piece, f"uses `{name}`, but no `mod` item makes its file part of a crate; add one")
        if broken := self._broken_text_with(piece.scope.crate, context.path[-1]):
            return Fault(piece, f"uses `{name}`, which may be in the text at {broken} that does not parse; mend that")
        if outside := self._outside_path(piece.scope, context.path):
            return self._unresolved_outside(context, outside)
        if isinstance(piece, Item) and re.search(rb"\buse\s+(?!super|crate|self|core|std)[\w:]+\*", piece.text):
            return Fault(piece, f"uses `{name}`, which may come from a glob import in its body; import it by name")
        is_variable = context.path[-1][:1].islower() and "value" in context.error.message
        if is_variable:
            return None
        module = self._graph.finder.route(piece.scope, context.path[:-1], Space.TYPE).target
        scope = module if isinstance(module, Scope) else piece.scope
        return self._may_need_import(piece, scope, f"uses `{name}`, which may come from", wants_trait=False)

    def _is_outside_any_crate(self, scope: Scope, path: Path) -> bool:
        if path[0] == "super" and scope.module is scope.crate.root:
            return True
        package = self._project.origin(scope.crate).package
        return package is not None and all(key(target.root) != scope.crate.spec.root for target in package.targets)

    def _broken_text_with(self, crate: Crate, name: str) -> str | None:
        for span in crate.broken:
            source = crate.sources[span.path]
            if name.encode() in WORD.findall(source.data[span.start : span.end]):
                return f"{os.path.relpath(span.path, self._project.folder)}:{source.line_of(span.start) + 1}"
        return None

    def _unresolved_outside(self, context: ErrorContext, path: Path) -> Fault | None:
        piece = context.piece
        crate = piece.scope.crate
        name = "::".join(path)
        if path[0] == "core":
            problem = f"uses `{name}`, which this rustc lacks; install the project's pinned toolchain"
            return Fault(piece, problem) if "intrinsics" in path else None
        if path[0] == "cuda_std":
            return self._cuda_std_lacks(piece, f"fails because the built-in cuda_std lacks `{name}`")
        if path[0] in API:
            problem = f"fails because the built-in cuda-device lacks `{name}`"
            return self._stand_in_lacks(piece, problem) if self._is_stand_in else None
        if path[0] not in HOST_API and self._surroundings.has_crate(crate, path[0]):
            return None
        is_listed = self._surroundings.is_known_crate(crate, path[0]) or path[0] in crate.spec.renamed.values()
        if is_listed or self._may_be_unlisted_crate(context, path[0]):
            return self._surroundings.missing_crate(piece, crate, path)
        return self._may_need_import(piece, piece.scope, f"uses `{name}`, which may come from", wants_trait=False)

    def _may_be_unlisted_crate(self, context: ErrorContext, name: str) -> bool:
        """Without a readable manifest any name may be a crate, unless rustc sees what was meant."""
        piece = context.piece
        package = self._project.origin(piece.scope.crate).package
        if (package is not None and package.problem is None) or not name[:1].islower():
            return False
        is_import = isinstance(piece, ScopedImport) or b"use " + name.encode() in piece.text
        return is_import or not context.error.has_suggestion
