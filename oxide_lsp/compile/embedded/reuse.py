"""Keep each kernel's result for as long as its own slice stays the same.

So an edit costs rustc the time of the kernels that reach it, however much else the project has.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace

from oxide_analyzers.model.program import Crate, Item
from oxide_analyzers.syntax import includes
from oxide_analyzers.text import Derived
from oxide_lsp.compile.embedded.slicing.growth import Faults, Slice, Slicer
from oxide_lsp.compile.embedded.slicing.routes import ScopedImport
from oxide_lsp.compile.result import Entry, Line, Remark
from oxide_lsp.workspace.files import disk_stamp

_MAX_KEPT = 2048


@dataclass(frozen=True, slots=True)
class Failure:
    reason: str
    remark: Remark | None = None
    """Set where it is the user's error."""


Outcomes = list[Entry | Failure]
"""What became of each entry of a unit. A helper that compiles has an empty list."""


@dataclass(frozen=True, slots=True)
class _Place:
    path: str
    lines: range


@dataclass(frozen=True, slots=True)
class Fingerprint:
    """All that a unit's PTX is made from."""

    bodies: frozenset[str]
    """The keys of the functions that had their bodies."""
    contents: tuple[object, ...]
    places: tuple[_Place, ...]
    """Where its items are. They may move, and the PTX stays the same."""


def fingerprint(slicer: Slicer, root: Item, bodies: frozenset[str]) -> Fingerprint:
    own_slice = slicer.slice([root], Faults(), bodies)
    contents: list[object] = []
    places = []
    for piece in own_slice.pieces:
        if isinstance(piece, ScopedImport):
            contents.append((piece.key, piece.entry.statement.visibility))
            continue
        contents.append(_content(piece, own_slice))
        if piece.declaration.members is None and not isinstance(piece.source, Derived):
            first, last = (piece.source.line_of(offset) for offset in (piece.declaration.start, piece.node.end_byte))
            places.append(_Place(piece.source.path, range(first, last + 1)))
    contents += [piece.key for piece in own_slice.left_out]
    for crate in dict.fromkeys(piece.scope.crate for piece in own_slice.pieces):
        contents.append(_settings_of(slicer, crate, own_slice))
    return Fingerprint(frozenset(function.key for function in own_slice.with_body), tuple(contents), tuple(places))


def _content(item: Item, own_slice: Slice) -> object:
    text = item.text
    body = item.node.child_by_field_name("body")
    if body is not None and (own_slice.is_stub(item) or item.declaration.members is not None):
        text = item.source.data[item.declaration.start : body.start_byte]
    if isinstance(item.source, Derived):  # its lines move apart from each other
        return item.key, text, item.source.origins
    if b"line!" in text or b"column!" in text:
        return item.key, text, item.node.start_point
    return item.key, text, _data_stamps(item) if b"include" in text else None


def _data_stamps(item: Item) -> object:
    crate = item.scope.crate
    paths = includes.files_named_in(crate.files[item.source.path], crate.spec.environment)
    return [(path, disk_stamp(path)) for path in paths if path not in crate.files]


def _settings_of(slicer: Slicer, crate: Crate, own_slice: Slice) -> object:
    surroundings = slicer.graph.surroundings
    root = crate.files.get(crate.spec.root)
    inner_attributes = [attribute.node.text for attribute in root.declarations.inner_attributes] if root else []
    environment = crate.spec.environment if own_slice.reads_environment else None
    edition = surroundings.project.origin(crate).target.edition
    return crate.spec.name, edition, surroundings.configurations[crate].options, inner_attributes, environment


class Reuse:
    def __init__(self) -> None:
        self._kept: dict[tuple[Hashable, str], tuple[Fingerprint, Outcomes]] = {}

    def put(self, context: Hashable, root: Item, made_from: Fingerprint, outcomes: Outcomes) -> None:
        self._kept.pop((context, root.key), None)
        self._kept[context, root.key] = (made_from, outcomes)
        if len(self._kept) > _MAX_KEPT:
            del self._kept[next(iter(self._kept))]

    def get(self, context: Hashable, root: Item, slicer: Slicer) -> Outcomes | None:
        """The kept outcomes, with their source lines moved to where they are now."""
        kept = self._kept.get((context, root.key))
        if kept is None:
            return None
        then, outcomes = kept
        now = fingerprint(slicer, root, then.bodies)
        if now.contents != then.contents:
            return None
        moves = [(old, new) for old, new in zip(then.places, now.places, strict=True) if old != new]
        return [_moved(outcome, moves) for outcome in outcomes] if moves else outcomes


def _moved(outcome: Entry | Failure, moves: list[tuple[_Place, _Place]]) -> Entry | Failure:
    def moved_line(line: Line) -> Line:
        path, number = line
        for old, new in moves:
            if old.path == path and number in old.lines:
                return new.path, number - old.lines.start + new.lines.start
        return line

    if isinstance(outcome, Entry):
        chains = {chain: tuple(map(moved_line, chain)) for chain in set(outcome.origins)}
        return replace(outcome, origins=tuple(chains[chain] for chain in outcome.origins))
    if outcome.remark is None:
        return outcome
    return replace(outcome, remark=replace(outcome.remark, lines=tuple(map(moved_line, outcome.remark.lines))))
