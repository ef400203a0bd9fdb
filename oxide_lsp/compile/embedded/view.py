"""A crate's device view: its files with the host code blanked, and every line and column in place."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from tree_sitter import Node

from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.names import Space
from oxide_analyzers.model.program import Crate, Item, Scope
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.declarations import Attribute, Declaration, Import
from oxide_analyzers.text import Source
from oxide_lsp.compile.embedded import macro_work
from oxide_lsp.compile.embedded.lower import CONSTANT_SECTION
from oxide_lsp.compile.embedded.needs import API, Needs, World
from oxide_lsp.compile.embedded.planning import Planned, plan
from oxide_lsp.compile.embedded.source import SUPPORT_CRATE
from oxide_lsp.compile.embedded.units import KERNEL_PREFIX, Unit, entry_name
from oxide_lsp.compile.result import Request

_MACROS = {
    Meaning.KERNEL,
    Meaning.DEVICE,
    Meaning.MODULE,
    Meaning.CONTRACT,
    Meaning.BOUNDS,
    Meaning.CLUSTER_SHAPE,
    Meaning.COOPERATIVE,
    Meaning.CONSTANT,
    Meaning.ADDRESS_SPACE,
    Meaning.OTHER_ATTRIBUTE,
}
_STATIC = re.compile(rb"\bstatic\s+mut\s+(\$?[\w\x80-\xff]+)\s*:")
_SPACE = re.compile(rb"#\s*\[\s*(?:cuda_std::)?address_space\s*\(\s*(\w+)\s*\)\s*\][^;]*?\bstatic\b")
_CRATE_DOC = re.compile(rb'^#!\[(?:doc\b|cfg_attr\(\s*target_os\s*=\s*"cuda")[^\]]*\]', re.MULTILINE)
_TAIL = re.compile(rb"\s*,")


@dataclass(slots=True)
class ViewFile:
    original: Source
    blanks: list[tuple[int, int]] = field(default_factory=list)
    insertions: list[tuple[int, bytes]] = field(default_factory=list)

    def render(self) -> bytes:
        """Blanked lines are left empty, so that the view is the same whatever the host code says."""
        data, pieces, at = self.original.data, [], 0
        for start, end, added in sorted(
            [(s, e, b"") for s, e in self.blanks] + [(s, s, t) for s, t in self.insertions]
        ):
            start = max(start, at)
            gone = data[start:end]
            pieces += [data[at:start], b"\n" * gone.count(b"\n"), b" " * len(gone.rpartition(b"\n")[2]), added]
            at = max(start, end)
        return b"".join([*pieces, data[at:]])

    def offset(self, line: int, column: int) -> int | None:
        """Where a line and byte column of the view is in the original; None in text that we added."""
        starts = self.original.line_starts
        if line >= len(starts):
            return len(self.original.data)
        offset = starts[line] + column
        for at, added in sorted(self.insertions):
            if starts[line] <= at < offset:
                if offset < at + len(added):
                    return None
                offset -= len(added)
        return min(offset, len(self.original.data))


class View:
    def __init__(self, request: Request, world: World, units: Sequence[Unit], kernel_prefix: str | None) -> None:
        """With no `kernel_prefix` there are no macros, and the view does their work."""
        self.needs = Needs(world, [root for unit in units for root in unit.roots])
        self.files = {path: ViewFile(p.source) for crate in self.needs.crates for path, p in crate.files.items()}
        self.items = [item for crate in self.needs.crates for item in crate.items]
        self.planned: list[Planned] = []
        self.lost_derives: set[tuple[str, ...]] = set()
        """What each derive macro that had to go resolves to."""
        self._request, self._world, self._resolver, self._prefix = request, world, world.resolver, kernel_prefix
        self._removed = _MACROS if kernel_prefix is None else {Meaning.MODULE}
        for item in self.items:
            if expansion := item.scope.crate.expansions.get(item):
                self._blank(item.source, item.node.start_byte, _end(item))
                self._include(item, expansion, "")
            elif item in self.needs.items or self._is_loaded_module(item):
                self._keep(item)
            elif item.owner is None or item.owner in self.needs.items:
                self._blank(item.source, item.declaration.start, _end(item))
        self._imports()
        for file in self.files.values():
            file.blanks += [match.span() for match in _CRATE_DOC.finditer(file.original.data)]
        for item in {item for unit in units if unit.host and unit.kernel for item in _with_modules(unit.kernel.item)}:
            self._publish(item)
        for unit in units:
            self._entries(unit)

    def rendered(self, crate: Crate) -> dict[str, bytes]:
        made = (item.source.path for item in self.items if item.scope.crate is crate)
        return {path: self.files[path].render() for path in dict.fromkeys((*crate.files, *made))}

    def _include(self, after: Item, source: Source, gates: str) -> None:
        name = json.dumps(posixpath.basename(source.path), ensure_ascii=False)
        self._insert(after.source, _end(after), f"{gates}include!({name});")

    def _publish(self, item: Item) -> None:
        """The launch methods reach a kernel wherever it is, so the maker of its instance must too."""
        first = item.node.children[0]
        if item.source.path in self.files and first.text != b"pub":
            self._blank(item.source, *(first.byte_range if first.type == "visibility_modifier" else (0, 0)))
            self._insert(item.source, first.start_byte, "pub")

    def _is_loaded_module(self, item: Item) -> bool:
        return item.inner is not None and bool(item.inner.items or item.inner.imports or item.declaration.members)

    def _blank(self, source: Source, start: int, end: int) -> None:
        self.files[source.path].blanks.append((start, end))

    def _blank_entry(self, source: Source, start: int, end: int) -> None:
        """Blanks an entry of a list, with its comma."""
        comma = _TAIL.match(source.data, end)
        self._blank(source, start, comma.end() if comma else end)

    def _insert(self, source: Source, at: int, text: str) -> None:
        self.files[source.path].insertions.append((at, f" {text} ".encode()))

    def _keep(self, item: Item) -> None:
        for attribute in item.declaration.attributes:
            meaning = self._resolver.attribute(item.scope, attribute)
            if meaning is Meaning.CONSTANT:
                self._insert(item.source, item.node.start_byte, f'#[unsafe(link_section = "{CONSTANT_SECTION}")]')
            if meaning in self._removed:
                self._blank(item.source, attribute.node.start_byte, attribute.node.end_byte)
            elif attribute.path == ("derive",) and attribute.arguments is not None:
                for run in nodes.split_tokens(attribute.arguments):
                    self._derive(item, run)
        if item.declaration.members is not None:
            return
        node, data = item.node, item.source.data
        spaces = {}
        for match in _SPACE.finditer(data, item.declaration.start, node.end_byte):
            self._blank(item.source, match.start(), data.index(b"]", match.start()) + 1)
            spaces[match.end() - len("static")] = match[1]
            if match[1] == b"constant":
                self._insert(item.source, match.start(), f'#[unsafe(link_section = "{CONSTANT_SECTION}")]')
        for match in _STATIC.finditer(data, node.start_byte, node.end_byte):
            if statement := _static_at(node, match.start()):
                gates = _gates(item.declaration.attributes) if statement[0] == node else _gates_before(statement[0])
                how = "whole" if spaces.get(match.start()) == b"shared" else "describe"
                self._insert(
                    item.source, statement[1], f"{gates}{SUPPORT_CRATE}::describe!({match[1].decode()}, {how});"
                )
        kernel = next((kernel for kernel in self._request.analysis.kernels if kernel.item is item), None)
        for edit in macro_work.edits(item, kernel, has_macros=self._prefix is not None):
            self._blank(item.source, edit.start, edit.end)
            if edit.text:
                self._insert(item.source, edit.end, edit.text)

    def _derive(self, item: Item, run: list[Node]) -> None:
        path = tuple(nodes.text(token) for token in run if token.type != "::")
        target = self._resolver.resolve(item.scope, path, Space.MACRO)
        found = target if isinstance(target, tuple) else path
        if path[-1] not in nodes.STANDARD_DERIVES and found[0] not in self._world.linked - API:
            self._blank_entry(item.source, run[0].start_byte, run[-1].end_byte)
            self.lost_derives.update([found] if found[-1] != "DeviceCopy" else [])

    def _imports(self) -> None:
        statements: dict[Declaration, list[tuple[Source, Import, bool]]] = defaultdict(list)
        for scope, source, entry in (one for crate in self.needs.crates for one in crate.imports):
            statements[entry.statement].append((source, entry, self._keeps_import(scope, entry)))
        for statement, leaves in statements.items():
            if not any(kept for _, _, kept in leaves):
                self._blank(leaves[0][0], statement.start, statement.node.end_byte)
                continue
            for source, entry, kept in leaves:
                if not kept:
                    self._blank_entry(source, entry.start, entry.end)

    def _keeps_import(self, scope: Scope, entry: Import) -> bool:
        return (
            entry in self.needs.imports and self._resolver.meaning(scope, entry.path, Space.MACRO) not in self._removed
        )

    def _entries(self, unit: Unit) -> None:
        kernel, item = unit.kernel, unit.item
        if kernel is None:
            return
        if unit.host is not None:
            self.files[item.source.path] = ViewFile(item.source)
            self.items.append(item)
            at = item.source.data.index(KERNEL_PREFIX.encode()) + len(KERNEL_PREFIX)
            self.files[item.source.path].insertions.append((at, f"r#{self._prefix or ''}".encode()))
            self._include(unit.host, item.source, _gates(unit.host.declaration.attributes))
            self._plan(unit, kernel, unit.number, unit.entry)
            return
        for name, callee in self._listed(kernel):
            digest = re.sub(r"\W", "_", item.key.removeprefix(kernel.crate.spec.root), flags=re.ASCII)
            shim = f"{SUPPORT_CRATE}_entry{digest}_{name}"
            indices = " ".join(map(str, range(len(kernel.parameters))))
            call = f"{SUPPORT_CRATE}::entry!({json.dumps(shim)}, {callee}, {indices});"
            self._insert(item.source, item.node.end_byte, _gates(item.declaration.attributes) + call)
            self._plan(unit, kernel, shim, name)

    def _plan(self, unit: Unit, kernel: Kernel, shim: str | int, name: str) -> None:
        self.planned.append(plan(self._request, unit, kernel, shim, name))

    def _listed(self, kernel: Kernel) -> Iterator[tuple[str, str]]:
        """The name of each entry that needs no launch, and the Rust that names its function."""
        if not kernel.is_generic:
            yield entry_name(kernel.name), f"r#{self._prefix or ''}{kernel.name}"
        for written in kernel.instantiations:
            suffix = re.sub(r"\W", "_", written.rpartition("::")[2], flags=re.ASCII)
            instance = f"{kernel.name}::<{' '.join(written.split())}>"
            wrapper = f"{self._prefix}{kernel.name}_{suffix}"
            yield entry_name(kernel.name, suffix), f"r#{instance if self._prefix is None else wrapper}"


def _end(item: Item) -> int:
    """Inside a module, the `;` after a macro call is a node of its own."""
    after = item.node.next_sibling
    is_its = item.kind == "macro_invocation" and after is not None and after.type == "empty_statement"
    return after.end_byte if after and is_its else item.node.end_byte


def _with_modules(item: Item | None) -> Iterator[Item]:
    while item is not None:
        yield item
        item = item.scope.item


def _static_at(within: Node, offset: int) -> tuple[Node, int] | None:
    """The `static` item that starts here, or its keyword in a macro, and where it ends."""
    keyword = within.descendant_for_byte_range(offset, offset + 1)
    if keyword is None or keyword.type != "static" or keyword.parent is None:
        return None
    if keyword.parent.type == "static_item":
        return (keyword.parent, keyword.parent.end_byte) if keyword.parent.child_by_field_name("value") else None
    end = next((t.end_byte for t in keyword.parent.children if t.type == ";" and t.start_byte > offset), None)
    return (keyword, end) if end and keyword.parent.type == "token_tree" else None


def _one_line(node: Node) -> str:
    return " ".join(re.sub(r"//.*", "", nodes.text(node)).split())


def _gates(attributes: Sequence[Attribute]) -> str:
    """The `cfg` attributes of an item, for what we add beside it."""
    return "".join(f"{_one_line(attribute.node)} " for attribute in attributes if attribute.path == ("cfg",))


def _gates_before(statement: Node) -> str:
    found, node = [], statement.prev_named_sibling
    while node is not None and (node.type == "attribute_item" or node.is_extra):
        found += [node] if nodes.text(node).startswith("#[cfg(") else []
        node = node.prev_named_sibling
    return "".join(f"{_one_line(gate)} " for gate in found)
