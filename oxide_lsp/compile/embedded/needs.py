"""Which items and imports some kernels need.

tree-sitter has no types, so this goes by the names in each item's text, and keeps an `impl` or a
macro call when in doubt.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from tree_sitter import Node

from oxide_analyzers.model.names import Resolver, Space, Target
from oxide_analyzers.model.program import Crate, Item, Scope, included_path
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.declarations import GLOB, Import, invocation
from oxide_analyzers.syntax.nodes import Path
from oxide_analyzers.text import Source

API = frozenset({"core", "cuda_device", "cuda_macros", "cuda_std", "cuda_std_macros"})
"""The crates that every device view has. The resolver calls `std` and `alloc` `core`."""

_UNNAMED = ("trait_item", "foreign_mod_item", "enum_item", "impl_item")
_NOT_CODE = re.compile(r'//[^\n]*|/\*.*?\*/|\br(#*)".*?"\1|\'(?:\\.|[^\'\\])\'|"(?:[^"\\]|\\.)*+"', re.DOTALL)
_PATH = re.compile(r"(?<![\w'])((?<!\.)\.\s*)?([^\W\d]\w*(?:\s*::\s*[^\W\d]\w*)*)(\s*(?:\(|::\s*<))?")
_METHOD = re.compile(rb"\b(?:fn|const)\s+(?!fn\b)([\w\x80-\xff]+)")
_BOUND = re.compile(r"\b(?:let|mut|for)\s+(\w+)|(\w+)\s*:(?!:)|[(,|]\s*(\w+)\s*[,)|](?=[^;{]*(?:=|\bin\b|\|))")


@dataclass(frozen=True, slots=True)
class Mentions:
    paths: frozenset[Path]
    words: frozenset[str]
    locals: frozenset[str]
    """Names that are bound in the text and never called, so that no function is meant."""


@lru_cache(maxsize=4096)
def mentions(text: bytes) -> Mentions:
    code = _NOT_CODE.sub(" ", text.decode()).replace("r#", "").replace("$crate", "crate")
    paths, words, called = set[Path](), set[str](), set[str]()
    for dot, written, call in set(_PATH.findall(code)):
        path = tuple(segment.strip() for segment in written.split("::"))
        words.update(path)
        if not dot:
            paths.add(path)
            called.update(path[-1:] if call else ())
    bound = {name for match in _BOUND.findall(code) for name in match}
    return Mentions(frozenset(paths), frozenset(words), frozenset(bound - called))


def with_dependencies(crate: Crate) -> list[Crate]:
    """A crate, and then the local crates that it can name or that those can."""
    found = [crate]
    for user in found:
        found += [used for used in dict.fromkeys(user.externs.values()) if used not in found]
    return found


@dataclass(frozen=True)
class World:
    """What the views of one crate are cut from."""

    crates: list[Crate]
    resolver: Resolver
    linked: frozenset[str]
    """The outside crates that are there."""
    banned: set[object] = field(default_factory=set)
    """Items and imports to leave out even if they seem to be needed."""

    @cached_property
    def imports(self) -> list[tuple[Scope, Source, Import]]:
        return [entry for crate in self.crates for entry in crate.imports]

    @cached_property
    def renamed(self) -> dict[str, Path]:
        return {entry.name: entry.path for _, _, entry in self.imports if entry.path[-1:] != (entry.name,)}

    @cached_property
    def free_items(self) -> list[Item]:
        return [item for crate in self.crates for item in crate.items if item.owner is None and item.inner is None]

    @cached_property
    def unnamed(self) -> dict[Crate, list[Item]]:
        """The items that may be needed though no path names them."""
        return {crate: [item for item in crate.items if item.owner or self._is_unnamed(item)] for crate in self.crates}

    def _is_unnamed(self, item: Item) -> bool:
        if item.kind != "macro_invocation":
            return item.kind in _UNNAMED
        if item.node.has_error or included_path(item.declaration):
            return not item.node.has_error
        path = nodes.path_of(nodes.field(invocation(item.declaration), "macro"))
        macro = self.resolver.resolve(item.scope, path, Space.MACRO)
        is_expanded = item in item.scope.crate.expansions
        return isinstance(macro, Item) and not is_expanded and b"#[kernel" not in macro.text + item.text


class Needs:
    def __init__(self, world: World, roots: Iterable[Item]) -> None:
        self.items: set[Item] = set()
        self.words: set[str] = set()
        self._world, self._resolver, self._banned, self._imports = world, world.resolver, world.banned, world.imports
        self._add(roots)
        while fresh := [item for crate in self._reached() for item in world.unnamed[crate] if self._is_implied(item)]:
            self._add(fresh)

    def _reached(self) -> list[Crate]:
        """The crates that have needed code, or that may give it a trait or a macro."""
        crates = self._world.crates
        owners = {item.scope.crate for item in self.items} if crates[1:] else set()
        used = (e for s, _, e in self._imports if s.crate in owners and (e.name in self.words or _is_unnamed(e)))
        imported = {segment for entry in used for segment in entry.path[:2]}
        named = {other for crate in owners for name, other in crate.externs.items() if name in imported}
        return [crate for crate in crates if crate is crates[0] or crate in owners | named]

    @cached_property
    def imports(self) -> set[Import]:
        """Those of the modules that kept code is in, or that a kept path goes through."""
        scopes = {scope for item in self.items for scope in _enclosing(item.scope)}
        words, found = set(self.words), set[Import]()
        waiting = self._imports
        while ready := [(s, e) for s, _, e in waiting if s in scopes or s.item is None or s.item.name in words]:
            taken = {entry for _, entry in ready}
            waiting = [one for one in waiting if one[2] not in taken]
            found.update(entry for scope, entry in ready if self._needs_import(scope, entry))
            words.update(segment for entry in found for segment in entry.path)
        return found

    @cached_property
    def crates(self) -> list[Crate]:
        """Those to compile, each after the ones that it names."""
        words = self.words | {segment for entry in self.imports for segment in entry.path}
        ordered: dict[Crate, bool] = {}

        def visit(crate: Crate) -> None:
            ordered[crate] = False
            for used in (used for name, used in crate.externs.items() if name in words and used not in ordered):
                visit(used)
            ordered[crate] = ordered.pop(crate)

        visit(self._world.crates[0])
        return list(ordered)

    def _add(self, items: Iterable[Item]) -> None:
        waiting = list(items)
        while waiting:
            item = waiting.pop()
            if item in self.items or item in self._banned:
                continue
            self.items.add(item)
            if item.owner is not None:
                waiting.append(item.owner)
            found = mentions(self._text(item))
            self.words |= found.words
            self._follow_renames(found.words)
            for path in found.paths:
                waiting += self._named(item, path, found)

    def _follow_renames(self, words: frozenset[str]) -> None:
        """`use a::b as c` needs the import of `b` too, wherever that is."""
        for word in words & self._world.renamed.keys():
            self.words.update(self._world.renamed[word])

    def _text(self, item: Item) -> bytes:
        """All of an item, but only the head of an inherent `impl`, whose members are kept one by one."""
        if _is_inherent(item):
            return item.source.data[item.declaration.start : nodes.field(item.node, "body").start_byte]
        return item.text

    def _named(self, user: Item, path: Path, found: Mentions) -> Iterable[Item]:
        resolve = self._resolver.resolve
        targets = [resolve(user.scope, path, space) for space in Space]
        targets += [resolve(user.scope, path[:end], Space.TYPE) for end in range(1, len(path))]
        items = [target for target in targets if isinstance(target, Item)]
        # Several items under `cfg`, or a name that an import in the body or a macro's caller supplies.
        is_lost = not any(isinstance(target, Item | tuple | Scope) for target in targets[: len(Space)])
        is_lost &= path != (user.name,)
        if is_lost and (any(targets[: len(Space)]) or "use" in found.words or user.kind == "macro_definition"):
            items += [item for item in self._world.free_items if item.name in path]
        is_local = len(path) == 1 and path[0] in found.locals
        return [item for item in items if not (is_local and item.kind == "function_item")]

    def _is_implied(self, item: Item) -> bool:
        """Whether an item is needed though no path names it."""
        if item in self.items or item in self._banned:
            return False
        if item.owner is not None:
            return item.owner in self.items and (
                item.name in self.words or not item.name or not _is_inherent(item.owner)
            )
        if item.kind == "trait_item":
            return any(name.decode() in self.words for name in _METHOD.findall(item.text))
        if item.kind == "foreign_mod_item":
            return any(nodes.name(name) in self.words for name in _foreign_names(item))
        if item.kind == "enum_item":  # its variants may be imported
            return any(item.name in entry.path for _, _, entry in self._imports if entry.name != item.name)
        if item.kind == "macro_invocation":
            return True
        return item.kind == "impl_item" and not item.node.has_error and self._applies(item)

    def _applies(self, impl: Item) -> bool:
        """An `impl` matters unless its trait or its type is the host's."""
        targets = [
            self._resolver.resolve(impl.scope, nodes.path_of(written), Space.TYPE)
            for label in ("trait", "type")
            if (written := impl.node.child_by_field_name(label)) is not None
        ]
        return all(self._has(target) for target in targets)

    def _has(self, target: Target | None) -> bool:
        if isinstance(target, tuple):
            return target[0] in self._world.linked
        return not isinstance(target, Item) or target in self.items

    def _needs_import(self, scope: Scope, entry: Import) -> bool:
        if entry in self._banned:
            return False
        targets = [target for space in Space if (target := self._resolver.resolve(scope, entry.path, space))]
        if entry.name in self.words:
            return not targets or any(not isinstance(target, Item) or target in self.items for target in targets)
        return _is_unnamed(entry) and any(self._has(target) for target in targets)


def _is_unnamed(entry: Import) -> bool:
    """A trait is used without being named, and so is whatever a glob or an `extern crate` brings."""
    return entry.name in (GLOB, "_") or entry.name[0].isupper() or entry.statement.kind != "use_declaration"


def _enclosing(scope: Scope | None) -> Iterable[Scope]:
    while scope is not None:
        yield scope
        scope = scope.parent


def _is_inherent(item: Item) -> bool:
    is_impl = item.kind == "impl_item" and item.declaration.members is not None
    return is_impl and item.node.child_by_field_name("trait") is None


def _foreign_names(block: Item) -> Iterable[Node]:
    body = block.node.child_by_field_name("body")
    names = (entry.child_by_field_name("name") for entry in (nodes.parts(body) if body else ()))
    return (name for name in names if name is not None)
