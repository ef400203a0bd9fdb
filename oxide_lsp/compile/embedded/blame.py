"""Turn rustc's errors in a device view into faults: whose each is, and whether it is the user's or ours.

The view lacks host code and the crates that are not linked yet, and the built-in `cuda-device` lacks part of the
API. An error that may come from that is a limit of the preview: a status, never an underline.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from oxide_analyzers.diagnostics import Diagnostic, Related, Severity
from oxide_analyzers.model.program import Crate, Item
from oxide_analyzers.syntax.nodes import Path
from oxide_analyzers.text import Derived, Span
from oxide_lsp.compile.embedded.limits import ErrorContext, Limits
from oxide_lsp.compile.embedded.slicing.faults import HAS_ERRORS, Fault
from oxide_lsp.compile.embedded.slicing.growth import Slice, Slicer
from oxide_lsp.compile.embedded.slicing.routes import Piece, ScopedImport
from oxide_lsp.compile.embedded.slicing.view import DeviceView, end_of
from oxide_lsp.compile.embedded.slicing.view_file import ViewFile
from oxide_lsp.compile.messages import Error, Label

_PATH_BEFORE = re.compile(rb"(?:\w+\s*::\s*)*$")
_PATH_FROM = re.compile(rb"\w+(?:\s*::\s*\w+)*")
_FEATURE_ERRORS = frozenset({"E0557", "E0635", "E0636", "E0705", "E0725"})


@dataclass(frozen=True, slots=True)
class Blamed:
    """What one of rustc's errors comes to."""

    piece: Piece | None
    """What it is in. With None, nothing can be compiled."""
    fault: Fault
    is_in_body: bool = False


class Blame:
    def __init__(self, slicer: Slicer, slice_: Slice, view: DeviceView, crate: Crate) -> None:
        """`crate` is the one that rustc was compiling."""
        self._slicer = slicer
        self._slice = slice_
        self._crate = crate
        self._files = {path: file for files in view.files.values() for path, file in files.items()} | view.files[crate]
        self._limits = Limits(slicer, slice_, view)

    def bad_features(self, errors: Sequence[Error]) -> set[bytes]:
        """The names in `#![feature(...)]` that this rustc does not know. The host may be all that needs one."""
        labels = (error.place for error in errors if error.code in _FEATURE_ERRORS and error.place)
        spans = filter(None, map(self._span, labels))
        return {self._files[span.path].original.data[span.start : span.end] for span in spans}

    def learn_what_is_missing(self, errors: Sequence[Error]) -> bool:
        """Adds to the slicer's experience what rustc misses and the program has. Tells whether any was new."""
        contexts = (self._context(error) for whole in errors for error in _apart(whole))
        lessons = [context for context in contexts if context is not None and self._limits.learn(context)]
        return bool(lessons)

    def blamed(self, errors: Sequence[Error]) -> list[Blamed]:
        """One for each piece that has errors."""
        by_piece: dict[Piece | None, list[Blamed]] = {}
        for error in (part for whole in errors for part in _apart(whole)):
            for blamed in self._blamed_for(error):
                by_piece.setdefault(blamed.piece, []).append(blamed)
        all_blamed = [_merged(same) for same in by_piece.values()]
        # After a syntax error or a broken import, what rustc says of the rest is guesswork.
        syntax_errors = [blamed for blamed in all_blamed if blamed.fault.is_syntax]
        in_names = [blamed for blamed in all_blamed if _declares_names(blamed.piece)]
        return syntax_errors[:1] or in_names or all_blamed

    def _blamed_for(self, error: Error) -> Iterator[Blamed]:
        context = self._context(error)
        if context is None:  # it is in text that we added, or nowhere in the crate
            piece = self._item_near(error.call or error.place)
            problem = f"cannot be compiled by the preview ({error.message}); cargo-oxide's build on save may have it"
            yield Blamed(piece, Fault(piece, problem))
            return
        fault = self._limits.explain(context) or self._users_fault(context)
        yield Blamed(context.piece, fault, self._is_in_body(context.piece, context.span))
        # One missing module fails every import from it, though rustc says so once.
        if isinstance(context.piece, ScopedImport) and context.span.start < context.piece.entry.start:
            for other in self._imports_of_same_group(context.piece):
                yield Blamed(other, replace(fault, culprit=other))

    def _users_fault(self, context: ErrorContext) -> Fault:
        error = context.error
        piece = context.piece
        place = self._span(error.place) or context.span
        if isinstance(piece, Item) and piece.beside is not None:
            return Fault(piece, f"cannot be made with these generic arguments ({error.message}); give others")
        if error.code is None and isinstance(self._files[place.path].original, Derived):
            return Fault(piece, f"comes from a macro that the preview cannot expand ({error.message}); write it out")
        diagnostic = diagnostic_of(error, self._files)
        assert diagnostic is not None
        is_syntax = error.code is None and error.message.startswith(("expected", "unexpected", "unknown start"))
        return Fault(piece, HAS_ERRORS, (diagnostic,), is_syntax=is_syntax)

    # Places

    def _span(self, label: Label | None) -> Span | None:
        return None if label is None else _span(label, self._files)

    def _context(self, error: Error) -> ErrorContext | None:
        """An error in a macro's text belongs to the code that calls the macro."""
        place = self._span(error.place)
        span = self._span(error.call) or place
        piece = self._piece_at(span) if span and place else None
        if place is None or span is None or piece is None:
            return None
        path = piece.entry.path if isinstance(piece, ScopedImport) else self._path_at(place)
        return ErrorContext(error, piece, span, path)

    def _piece_at(self, span: Span) -> Piece | None:
        """The innermost one."""
        best: tuple[int, Piece] | None = None
        for piece in self._slice.pieces:
            if self._slicer.graph.source_of(piece).path != span.path:
                continue
            if isinstance(piece, Item):
                start, end = piece.declaration.start, end_of(piece)
            else:  # the error may be on the part of a path before a `{`
                start, end = piece.entry.statement.start, piece.entry.end
            closeness = -end if piece.scope.crate is self._crate else -end - 1
            if start <= span.start < end and (best is None or closeness > best[0]):
                best = (closeness, piece)
        return best and best[1]

    def _item_near(self, label: Label | None) -> Item | None:
        """The first item that ends on or after a label's line."""
        if label is None:
            return None
        line_starts = self._files[label.path].original.line_starts
        offset = line_starts[min(label.start[0], len(line_starts) - 1)]
        items = (item for item in self._slice.items if item.source.path == label.path and item.inner is None)
        later = [item for item in items if offset < item.node.end_byte]
        return min(later, key=lambda item: item.node.end_byte, default=None)

    def _is_in_body(self, piece: Piece, span: Span) -> bool:
        if not isinstance(piece, Item) or piece not in self._slice.with_body:
            return False
        body = piece.node.child_by_field_name("body")
        return body is not None and body.start_byte <= span.start

    def _path_at(self, span: Span) -> Path:
        data = self._files[span.path].original.data
        before = _PATH_BEFORE.search(data, max(0, span.start - 200), span.start)
        after = _PATH_FROM.match(data, span.start)
        written = (before[0] if before else b"") + (after[0] if after else b"")
        return tuple(segment.strip() for segment in written.decode().split("::"))

    def _imports_of_same_group(self, first: ScopedImport) -> Iterator[ScopedImport]:
        for piece in self._slice.pieces:
            if not isinstance(piece, ScopedImport) or piece == first:
                continue
            if piece.entry.statement is first.entry.statement and piece.entry.path[:-1] == first.entry.path[:-1]:
                yield piece


def diagnostic_of(error: Error, files: dict[str, ViewFile]) -> Diagnostic | None:
    """None if the error is nowhere in the user's text."""

    def real_span(label: Label) -> Span | None:
        span = _span(label, files)
        return span and files[span.path].original.span(span.start, span.end)

    place = real_span(error.place) if error.place else None
    if place is None:
        return None
    related = tuple(Related(span, label.text) for label in error.others if (span := real_span(label)))
    return Diagnostic(place, Severity.ERROR, error.code or "rustc", error.text, related, "rustc")


def _span(label: Label, files: dict[str, ViewFile]) -> Span | None:
    """Where a label is in the text that the view was cut from; None in text that we added."""
    file = files[label.path]
    line, column = label.start
    start = file.offset(line, column)
    # One byte in, the start is inside any text that we added; at its edge it would not be.
    if start is None or file.offset(line, column + 1) is None:
        return None
    return Span(label.path, start, max(start, file.offset(*label.end) or start))


def _apart(error: Error) -> list[Error]:
    """rustc gives one error for all the names that a `use` cannot find."""
    if error.place is None or not error.message.startswith("unresolved imports"):
        return [error]
    return [replace(error, place=label, others=()) for label in (error.place, *error.others)]


def _declares_names(piece: Piece | None) -> bool:
    return isinstance(piece, ScopedImport) or (piece is not None and piece.kind in ("mod_item", "macro_invocation"))


def _merged(all_blamed: list[Blamed]) -> Blamed:
    """Where a limit of ours is among a piece's errors, the others may follow from it."""
    is_in_body = all(blamed.is_in_body for blamed in all_blamed)
    piece = all_blamed[0].piece
    for blamed in all_blamed:
        if blamed.fault.is_syntax or blamed.fault.culprit is not piece or not blamed.fault.diagnostics:
            return replace(blamed, is_in_body=is_in_body)
    diagnostics = dict.fromkeys(diagnostic for blamed in all_blamed for diagnostic in blamed.fault.diagnostics)
    return Blamed(piece, Fault(piece, HAS_ERRORS, tuple(diagnostics)), is_in_body)
