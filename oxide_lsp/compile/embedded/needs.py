"""Which items and imports some kernels need.

tree-sitter has no types, so this goes by the names in each item's text, and keeps an `impl` or a
macro call when in doubt.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

from tree_sitter import Node

from oxide_analyzers.model.names import Resolver, Space, Target
from oxide_analyzers.model.program import Crate, Item, Scope, included_path
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.declarations import GLOB, Import, invocation
from oxide_analyzers.syntax.nodes import Path

LINKED = frozenset({"core", "cuda_device", "cuda_macros"})
"""The crates that a device view has. The resolver calls `std` and `alloc` `core`."""

_UNNAMED = ("trait_item", "foreign_mod_item", "enum_item", "macro_invocation", "impl_item")
_NOT_CODE = re.compile(r'//[^\n]*|/\*.*?\*/|\br(#*)".*?"\1|\'(?:\\.|[^\'\\])\'|"(?:[^"\\]|\\.)*+"', re.DOTALL)
_PATH = re.compile(r"(?<![\w'])((?<!\.)\.\s*)?([^\W\d]\w*(?:\s*::\s*[^\W\d]\w*)*)(\s*(?:\(|::\s*<))?")
_BOUND = re.compile(r"\b(?:let|mut|for)\s+(\w+)|(\w+)\s*:(?!:)|[(,|]\s*(\w+)\s*[,)|](?=[^;{]*(?:=|\bin\b|\|))")


@dataclass(frozen=True, slots=True)
class Mentions:
    paths: frozenset[Path]
    words: frozenset[str]
    locals: frozenset[str]
    """Names that are bound in the text and never called, so that no function is meant."""


@lru_cache(maxsize=4096)
def mentions(text: bytes) -> Mentions:
    code = _NOT_CODE.sub(" ", text.decode()).replace("r#", "")
    paths, words, called = set[Path](), set[str](), set[str]()
    for dot, written, call in set(_PATH.findall(code)):
        path = tuple(segment.strip() for segment in written.split("::"))
        words.update(path)
        if not dot:
            paths.add(path)
            called.update(path[-1:] if call else ())
    bound = {name for match in _BOUND.findall(code) for name in match}
    return Mentions(frozenset(paths), frozenset(words), frozenset(bound - called))


class Needs:
    def __init__(self, crate: Crate, resolver: Resolver, roots: Iterable[Item], banned: Collection[object]) -> None:
        """`banned` are items and imports to leave out even if they seem to be needed."""
        self.items: set[Item] = set()
        self.words: set[str] = set()
        self._crate, self._resolver, self._banned = crate, resolver, banned
        self._renamed = {entry.name: entry.path for _, _, entry in crate.imports if entry.path[-1:] != (entry.name,)}
        self._members: dict[Item | None, list[Item]] = {}
        for item in crate.items:
            self._members.setdefault(item.owner, []).append(item)
        self._add(roots)
        unnamed = [item for item in crate.items if item.owner or item.kind in _UNNAMED]
        while fresh := [item for item in unnamed if self._is_implied(item)]:
            self._add(fresh)

    @cached_property
    def imports(self) -> set[Import]:
        """Those of the modules that kept code is in, or that a kept path goes through."""
        scopes = {scope for item in self.items for scope in _enclosing(item.scope)}
        words, found = set(self.words), set[Import]()
        waiting = list(self._crate.imports)
        while ready := [(s, e) for s, _, e in waiting if s in scopes or s.item is None or s.item.name in words]:
            taken = {entry for _, entry in ready}
            waiting = [one for one in waiting if one[2] not in taken]
            found.update(entry for scope, entry in ready if self._needs_import(scope, entry))
            words.update(segment for entry in found for segment in entry.path)
        return found

    def _add(self, items: Iterable[Item]) -> None:
        waiting = list(items)
        while waiting:
            item = waiting.pop()
            if item in self.items or item in self._banned or item.scope.crate is not self._crate:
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
        for word in words & self._renamed.keys():
            self.words.update(self._renamed[word])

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
        if is_lost and (any(targets[: len(Space)]) or "use" in found.words or user.kind == "macro_definition"):
            items += [item for item in self._members.get(None, ()) if item.name in path and item.inner is None]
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
            return any(member.name in self.words for member in self._members.get(item, ()))
        if item.kind == "foreign_mod_item":
            return any(nodes.name(name) in self.words for name in _foreign_names(item))
        if item.kind == "enum_item":  # its variants may be imported
            return any(item.name in entry.path for _, _, entry in self._crate.imports if entry.name != item.name)
        if item.kind == "macro_invocation":
            return self._may_define(item)
        return item.kind == "impl_item" and not item.node.has_error and self._applies(item)

    def _may_define(self, call: Item) -> bool:
        if call.node.has_error or included_path(call.declaration):
            return not call.node.has_error
        path = nodes.path_of(nodes.field(invocation(call.declaration), "macro"))
        macro = self._resolver.resolve(call.scope, path, Space.MACRO)
        return isinstance(macro, Item) and b"#[kernel" not in macro.text + call.text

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
            return target[0] in LINKED
        if isinstance(target, Scope):
            return target.crate is self._crate
        return not isinstance(target, Item) or target in self.items

    def _needs_import(self, scope: Scope, entry: Import) -> bool:
        if entry in self._banned:
            return False
        targets = [target for space in Space if (target := self._resolver.resolve(scope, entry.path, space))]
        if entry.name in self.words:
            return not targets or any(
                not isinstance(t, Item) or t in self.items or t.scope.crate is not self._crate for t in targets
            )
        # A trait is used without being named, and so is whatever a glob or an `extern crate` brings.
        is_unnamed = entry.name in (GLOB, "_") or entry.name[0].isupper() or entry.statement.kind != "use_declaration"
        return is_unnamed and any(self._has(target) for target in targets)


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
