"""Crates as trees of scopes, loaded from a provider of parsed files."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tree_sitter import Node

from oxide_analyzers.model.dialect import Dialect, Generation
from oxide_analyzers.model.tables import DIALECT
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.declarations import GLOB, Declaration, Declarations, Import, invocation
from oxide_analyzers.syntax.expansions import KERNEL_ATTRIBUTE, expanded, kernel_makers
from oxide_analyzers.syntax.parse import MAX_BYTES, Parsed
from oxide_analyzers.text import Derived, Source, Span

Provider = Callable[[str], Parsed | None]
"""Gives the file at a path, or None if it is missing or unreadable."""

_MADE = ".rs-expansion-"
_MAX_EXPANSIONS = 512


@dataclass(frozen=True)
class CrateSpec:
    """What a manifest says about one crate."""

    name: str
    root: str
    local: Mapping[str, str] = field(default_factory=dict)
    """Dependencies whose source is loaded too: the name in code, to the root file."""
    renamed: Mapping[str, str] = field(default_factory=dict)
    """Other dependencies: the name in code, to the crate's own name."""
    generation: Generation | None = None
    """The API generation, where the dependency on cuda-device shows it."""
    revision: str | None = None
    """The tag or commit that it pins cuda-oxide to."""


class Site(NamedTuple):
    """A place counted from the start of an item, so that it survives edits elsewhere in the file."""

    anchor: str
    start: int
    end: int


@dataclass(eq=False, slots=True)
class Scope:
    """A module, or a block that declares items."""

    crate: "Crate"
    key: str
    parent: "Scope | None"
    item: "Item | None" = None
    """The `mod` item of a module."""
    is_block: bool = False
    items: dict[str, list["Item"]] = field(default_factory=dict)
    imports: dict[str, list[Import]] = field(default_factory=dict)

    @property
    def module(self) -> "Scope":
        return self.parent.module if self.is_block and self.parent else self

    def add_imports(self, imports: list[Import]) -> None:
        for entry in imports:
            self.imports.setdefault(entry.name, []).append(entry)


@dataclass(eq=False, slots=True)
class Item:
    declaration: Declaration
    source: Source
    scope: Scope
    key: str
    owner: "Item | None" = None
    """The `impl` or trait of an associated item."""
    inner: Scope | None = None
    """The contents of a module."""
    locate: Callable[[int, int], Site] | None = None
    """For an item inside a function: how that function turns offsets into sites."""
    name: str = field(init=False)
    kind: str = field(init=False)
    node: Node = field(init=False)

    def __post_init__(self) -> None:
        self.name, self.kind, self.node = self.declaration.name, self.declaration.kind, self.declaration.node

    @property
    def text(self) -> bytes:
        return self.source.data[self.declaration.start : self.node.end_byte]

    def span(self, node: Node) -> Span:
        return self.source.span(node.start_byte, node.end_byte)

    def site_at(self, start: int, end: int) -> Site:
        if self.locate is not None:
            return self.locate(start, end)
        base = self.declaration.start
        return Site(self.key, start - base, end - base)

    def site(self, node: Node) -> Site:
        return self.site_at(node.start_byte, node.end_byte)


class Crate:
    def __init__(self, spec: CrateSpec) -> None:
        self.spec = spec
        self.root = Scope(self, spec.root, None)
        self.files: dict[str, Parsed] = {}
        """With what its macros expand to, where that has kernels."""
        self.expansions: dict[Item, Derived] = {}
        self.items: list[Item] = []
        """Every item outside function bodies, associated items included."""
        self.imports: list[tuple[Scope, Source, Import]] = []
        self.broken: list[Span] = []
        self.externs: dict[str, Crate] = {}
        self.macros: dict[str, list[Item]] = {}
        self.associated: dict[str, list[Item]] = {}

    def functions(self) -> Iterator[Item]:
        return (item for item in self.items if item.kind == "function_item")


class Program:
    """The crates of one package, with the local crates that they depend on.

    Its crates can be searched only for as long as the program itself is kept.
    """

    def __init__(self, specs: Sequence[CrateSpec], provider: Provider, dialect: Dialect = DIALECT) -> None:
        self.dialect = dialect
        self.crates = [Crate(spec) for spec in specs]
        self.items: dict[str, Item] = {}
        self.sources: dict[str, Source] = {}
        self.digests: dict[str, int] = defaultdict(int)
        """For each name, a number that changes when anything of that name does."""
        self._provider = provider
        self._seen: dict[str, int] = defaultdict(int)
        self._calls: list[tuple[Item, str, str]] = []
        by_root = {crate.spec.root: crate for crate in self.crates}
        for crate in self.crates:
            crate.externs = {n: by_root[root] for n, root in crate.spec.local.items() if root in by_root}
            self._load(crate.root, crate.spec.root, posixpath.dirname(crate.spec.root))
            self.digests[GLOB] += hash((*crate.spec.local.items(), *crate.spec.renamed.items(), crate.spec.revision))
        self._expand_macros()

    def __del__(self) -> None:
        # Items, scopes and crates refer to each other. Left to the cycle collector, the programs of
        # some edits would be freed all at once, in the middle of a later one.
        for crate in self.crates:
            for item in crate.items:
                item.scope.items.clear()
                item.inner = None
            for held in (crate.items, crate.imports, crate.files, crate.macros, crate.associated, crate.externs):
                held.clear()
            crate.expansions.clear()
            crate.root.imports.clear()

    def span(self, site: Site) -> Span:
        item = self.items[site.anchor]
        base = item.declaration.start
        return item.source.span(base + site.start, base + site.end)

    def line(self, span: Span) -> tuple[str, int]:
        """The file, and the line from 0, where a span starts."""
        return span.path, self.sources[span.path].line_of(span.start)

    def text(self, site: Site) -> str:
        item = self.items[site.anchor]
        return item.source.text(item.declaration.start + site.start, item.declaration.start + site.end)

    def _load(self, scope: Scope, path: str, folder: str) -> bool:
        """Add a file's items to `scope`. Its child modules live in `folder`."""
        path = posixpath.normpath(path)
        parsed = None if path in scope.crate.files else self._provider(path)
        if parsed is None:
            return False
        scope.crate.files[path] = parsed
        self.sources[path] = parsed.original or parsed.source
        self._fill(scope, parsed.declarations, parsed.source, folder, posixpath.dirname(path))
        return True

    def _fill(self, scope: Scope, found: Declarations, source: Source, folder: str, here: str) -> None:
        crate = scope.crate
        scope.add_imports(found.imports)
        for entry in found.imports:
            crate.imports.append((scope, source, entry))
            self.digests[entry.name] += hash((scope.key, entry.path))
        crate.broken += [source.span(node.start_byte, node.end_byte) for node in found.broken]
        for declaration in found.items:
            item = self._add(declaration, source, scope, None)
            if item.kind == "mod_item":
                self._module(item, folder, here)
            elif item.kind == "macro_invocation" and (included := included_path(declaration)):
                self._load(scope, posixpath.join(posixpath.dirname(source.path), included), folder)
            elif item.kind == "macro_invocation":
                self._calls.append((item, folder, here))
            elif declaration.members is not None:
                for member in declaration.members.items:
                    self._add(member, source, scope, item)

    def _expand_macros(self) -> None:
        """Adds the items of the macro calls that make kernels. The list grows with the calls among those."""
        makers = (
            kernel_makers({n: d[0].text for c in self.crates for n, d in c.macros.items()}) if self._calls else set()
        )
        room = MAX_BYTES
        for call, folder, here in self._calls:
            crate = call.scope.crate
            path = f"{call.source.path.partition(_MADE)[0].removesuffix('.rs')}{_MADE}{len(crate.expansions)}"
            parsed = _expansion(call, path, makers) if len(crate.expansions) < _MAX_EXPANSIONS and room > 0 else None
            if parsed is not None and isinstance(parsed.source, Derived):
                crate.files[path], crate.expansions[call] = parsed, parsed.source
                room -= len(parsed.source.data)
                self._fill(call.scope, parsed.declarations, parsed.source, folder, here)
        self._calls.clear()

    def _add(self, declaration: Declaration, source: Source, scope: Scope, owner: Item | None) -> Item:
        crate, name = scope.crate, declaration.name
        stem = f"{(owner or scope).key}::{name}"
        self._seen[stem] += 1
        item = Item(declaration, source, scope, f"{stem}#{self._seen[stem]}", owner)
        self.items[item.key] = item
        crate.items.append(item)
        if owner is not None:
            crate.associated.setdefault(name, []).append(item)
        elif item.kind == "macro_definition":
            crate.macros.setdefault(name, []).append(item)
        else:
            scope.items.setdefault(name, []).append(item)
        self.digests[name] += hash((item.key, _header(item), owner and _header(owner)))
        return item

    def _module(self, item: Item, folder: str, here: str) -> None:
        item.inner = Scope(item.scope.crate, item.key, item.scope, item)
        declaration = item.declaration
        explicit = next((_string(a.value) for a in declaration.attributes if a.path == ("path",)), None)
        inside = posixpath.join(folder, item.name)
        if declaration.members is not None:
            inside = posixpath.join(here, explicit) if explicit else inside
            self._fill(item.inner, declaration.members, item.source, inside, inside)
        elif explicit:
            path = posixpath.join(here, explicit)
            self._load(item.inner, path, posixpath.dirname(path))
        elif not self._load(item.inner, f"{inside}.rs", inside):
            self._load(item.inner, f"{inside}/mod.rs", inside)


def _expansion(call: Item, path: str, makers: set[str]) -> Parsed | None:
    node, crate = invocation(call.declaration), call.scope.crate
    name = "" if node.has_error else nodes.path_of(nodes.field(node, "macro"))[-1]
    if name not in makers and not (name and KERNEL_ATTRIBUTE.search(call.text)):
        return None
    for alias, owner in {"crate": crate, **crate.externs}.items():
        if len(found := owner.macros.get(name, [])) == 1:
            return expanded(path, found[0].source, found[0].node, call.source, node, alias)
    return None


def included_path(declaration: Declaration) -> str | None:
    """The file that `include!("...")` names."""
    call = invocation(declaration)
    if call.has_error or nodes.path_of(nodes.field(call, "macro")) != ("include",):
        return None
    return next((_string(token) for token in nodes.parts(call.children[-1])), None)


def _string(node: Node | None) -> str | None:
    return nodes.text(node)[1:-1] if node is not None and node.type == "string_literal" else None


def _header(item: Item) -> bytes:
    """An item without its body. Whoever reads a body depends on it separately."""
    has_body = item.kind in ("function_item", "mod_item", "impl_item", "trait_item")
    body = item.node.child_by_field_name("body") if has_body else None
    return item.source.data[item.declaration.start : item.node.end_byte if body is None else body.start_byte]
