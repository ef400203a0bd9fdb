"""A program: crates as trees of scopes and items."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tree_sitter import Node

from oxide_analyzers.model.configuration import Configuration
from oxide_analyzers.model.dialect import Dialect, Generation
from oxide_analyzers.model.tables import DIALECT
from oxide_analyzers.syntax.conditions import ALWAYS, Condition
from oxide_analyzers.syntax.declarations import Declaration, Import
from oxide_analyzers.syntax.parse import Parsed
from oxide_analyzers.text import Derived, Source, Span


@dataclass(frozen=True)
class CrateSpec:
    """What the build system says about one crate."""

    name: str
    root: str
    local: Mapping[str, str] = field(default_factory=dict)
    """Dependencies whose source is loaded too: the name in code, to the root file."""
    renamed: Mapping[str, str] = field(default_factory=dict)
    """All its dependencies: the name in code, to the name of the package with `_` for `-`."""
    generation: Generation | None = None
    """The API generation, where the dependency on cuda-device shows it."""
    revision: str | None = None
    """The tag or commit that it pins cuda-oxide to."""
    configuration: Configuration = field(default_factory=Configuration)
    environment: Mapping[str, str] = field(default_factory=dict)
    """The variables that Cargo and the build script set for `env!`."""
    is_other_build: bool = False
    """It builds the program's kernels with other features, so its launches say nothing of them as they are here."""


class Site(NamedTuple):
    """A range of text counted from the start of an item, so that it survives edits elsewhere in the file."""

    anchor: str
    """The item's key."""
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
    condition: Condition = ALWAYS
    """When it is compiled, by its own `cfg` attributes and those around it."""

    @property
    def module(self) -> "Scope":
        """The module that it is, or that it is a block in."""
        return self.parent.module if self.is_block and self.parent else self

    def is_within(self, other: "Scope") -> bool:
        scope: Scope | None = self
        while scope is not None and scope is not other:
            scope = scope.parent
        return scope is other

    def add_imports(self, imports: list[Import]) -> None:
        for entry in imports:
            self.imports.setdefault(entry.name, []).append(entry)


@dataclass(eq=False, slots=True)
class Item:
    """A function, a type, a module or the like, where it stands in its crate."""

    declaration: Declaration
    source: Source
    scope: Scope
    key: str
    """It tells the item from all others, and stays the same from one version of the program to the next."""
    owner: "Item | None" = None
    """The `impl`, trait or `extern` block that it is in."""
    inner: Scope | None = None
    """The contents of a module."""
    locate: Callable[[int, int], Site] | None = None
    """For an item inside a function: how that function turns offsets into sites."""
    condition: Condition = ALWAYS
    """When it is compiled, by its own `cfg` attributes and those around it."""
    beside: "Item | None" = None
    """For an item that a tool has made: the item that it stands next to."""
    name: str = field(init=False)
    kind: str = field(init=False)
    node: Node = field(init=False)

    def __post_init__(self) -> None:
        self.name = self.declaration.name
        self.kind = self.declaration.kind
        self.node = self.declaration.node

    @property
    def is_switched_off(self) -> bool:
        return self.scope.crate.spec.configuration.holds(self.condition) is False

    @property
    def is_local(self) -> bool:
        """Whether it is declared inside a function."""
        return self.locate is not None

    @property
    def size(self) -> int:
        """In bytes, without its attributes."""
        return self.node.end_byte - self.node.start_byte

    @property
    def text(self) -> bytes:
        """With its attributes and its doc comment."""
        declaration = self.declaration
        if declaration.text is None:
            declaration.text = self.source.data[declaration.start : self.node.end_byte]
        return declaration.text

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
    """It does not change once it is loaded, so successive programs share a crate that an edit did not touch."""

    def __init__(self, spec: CrateSpec) -> None:
        self.spec = spec
        self.root = Scope(self, spec.root, None)
        self.files: dict[str, Parsed] = {}
        """With what its macros expand to, where that has kernels."""
        self.brought_in_by: dict[str, Item] = {}
        """For each file but the root: its `mod` item, its `include!`, or the macro call that it is the expansion of."""
        self.expansions: dict[Item, Derived] = {}
        self.items: list[Item] = []
        """Every item outside function bodies, associated items included."""
        self.functions: list[Item] = []
        self.imports: list[tuple[Scope, Source, Import]] = []
        self.unexpanded: list[Span] = []
        """The calls that may make kernels, and that are past the limits of expansion."""
        self.broken: list[Span] = []
        """The text between its items that does not parse."""
        self.macros: dict[str, list[Item]] = {}
        self.macro_calls: list[Item] = []
        """Those among its items, without the `include!` of a file that was loaded."""
        self.associated: dict[str, list[Item]] = {}
        """The items of its `impl`s, traits and `extern` blocks, by name."""
        self.by_key: dict[str, Item] = {}
        self.sources: dict[str, Source] = {}
        """Its real files."""
        self.digests: dict[str, int] = defaultdict(int)
        """For each name, a number that changes when anything of that name does, bodies of functions aside."""


class Program:
    """The crates of one package, with the local crates that they depend on.

    Its crates can be searched only for as long as a program that has them is kept.
    """

    def __init__(self, crates: Sequence[Crate], keep_alive: object = None, dialect: Dialect = DIALECT) -> None:
        self.dialect = dialect
        self.crates = list(crates)
        self.items: dict[str, Item] = {}
        self.sources: dict[str, Source] = {}
        for crate in crates:
            self.items |= crate.by_key
            self.sources |= crate.sources
        self.digests = tuple(crate.digests for crate in crates)
        """These are equal for two programs that differ only in the bodies of functions."""
        self._keep_alive = keep_alive
        by_root = {crate.spec.root: crate for crate in crates}
        self._externs = {crate: externs_of(crate.spec, by_root) for crate in crates}

    def externs(self, crate: Crate) -> Mapping[str, Crate]:
        """The local crates that a crate can name, by those names."""
        return self._externs[crate]

    def with_dependencies(self, crate: Crate) -> list[Crate]:
        """A crate, and then the local crates that it can name or that those can."""
        reached = [crate]
        for user in reached:
            for used in self.externs(user).values():
                if used not in reached:
                    reached.append(used)
        return reached

    def digest(self, name: str) -> int:
        """A number that changes when anything of that name does, bodies of functions aside."""
        return sum(digests.get(name, 0) for digests in self.digests)

    def span(self, site: Site) -> Span:
        item = self.items[site.anchor]
        base = item.declaration.start
        return item.source.span(base + site.start, base + site.end)

    def line(self, span: Span) -> tuple[str, int]:
        """The file, and the line from 0, where a span starts."""
        return span.path, self.sources[span.path].line_of(span.start)

    def text(self, site: Site) -> str:
        item = self.items[site.anchor]
        base = item.declaration.start
        return item.source.text(base + site.start, base + site.end)


def externs_of(spec: CrateSpec, by_root: Mapping[str, Crate]) -> dict[str, Crate]:
    """Those of a crate's local dependencies that are loaded, by its names for them."""
    return {name: by_root[root] for name, root in spec.local.items() if root in by_root}
