"""A crate's device view: its files with the host code blanked, and every line and column in place."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from tree_sitter import Node

from oxide_analyzers.flow.trace import Contract
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.names import Resolver, Space
from oxide_analyzers.model.program import Item, Scope
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.declarations import Attribute, Declaration, Import
from oxide_analyzers.text import Source
from oxide_lsp.compile.embedded.lower import SUPPORT_CRATE, Wanted
from oxide_lsp.compile.embedded.needs import Needs
from oxide_lsp.compile.result import Request

_MACROS = {
    Meaning.KERNEL,
    Meaning.DEVICE,
    Meaning.MODULE,
    Meaning.CONTRACT,
    Meaning.BOUNDS,
    Meaning.CLUSTER_SHAPE,
    Meaning.COOPERATIVE,
    Meaning.OTHER_ATTRIBUTE,
}
_DERIVES = {"Clone", "Copy", "Debug", "Default", "Eq", "Hash", "Ord", "PartialEq", "PartialOrd"}
_STATIC = re.compile(rb"\bstatic\s+mut\s+(\$?[\w\x80-\xff]+)\s*:")
_UNROLL = re.compile(rb"#\s*\[\s*unroll\b[^\]]*\]")
_CRATE_DOC = re.compile(rb"^#!\[doc\b[^\]]*\]", re.MULTILINE)
_TAIL = re.compile(rb"\s*,")


@dataclass(frozen=True, slots=True)
class Planned:
    kernel: Kernel
    wanted: Wanted
    contract: Contract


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
    def __init__(
        self,
        request: Request,
        resolver: Resolver,
        kernels: Sequence[Kernel],
        roots: Sequence[Item],
        banned: Collection[object],
        kernel_prefix: str | None,
    ) -> None:
        """With no `kernel_prefix` there are no macros, and the view does their work."""
        crate = request.crate
        self.files = {path: ViewFile(parsed.source) for path, parsed in crate.files.items()}
        self.needs = Needs(crate, resolver, [*roots, *(kernel.item for kernel in kernels)], banned)
        self.planned: list[Planned] = []
        self._request, self._resolver, self._prefix = request, resolver, kernel_prefix
        self._removed = _MACROS if kernel_prefix is None else {Meaning.MODULE}
        for item in crate.items:
            if item in self.needs.items or self._is_loaded_module(item):
                self._keep(item)
            elif item.owner is None or item.owner in self.needs.items:
                self._blank(item.source, item.declaration.start, item.node.end_byte)
        self._imports()
        for file in self.files.values():
            file.blanks += [match.span() for match in _CRATE_DOC.finditer(file.original.data)]
        for kernel in kernels:
            self._entries(kernel)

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
            if self._resolver.attribute(item.scope, attribute) in self._removed:
                self._blank(item.source, attribute.node.start_byte, attribute.node.end_byte)
            elif attribute.path == ("derive",) and attribute.arguments is not None:
                for run in nodes.split_tokens(attribute.arguments):
                    if nodes.text(run[-1]) not in _DERIVES:
                        self._blank_entry(item.source, run[0].start_byte, run[-1].end_byte)
        if item.declaration.members is not None:
            return
        node, data = item.node, item.source.data
        for match in _STATIC.finditer(data, node.start_byte, node.end_byte):
            if statement := _static_at(node, match.start()):
                gates = _gates(item.declaration.attributes) if statement[0] == node else _gates_before(statement[0])
                self._insert(item.source, statement[1], f"{gates}{SUPPORT_CRATE}::describe!({match[1].decode()});")
        if self._prefix is None:
            for match in _UNROLL.finditer(data, node.start_byte, node.end_byte):
                self._blank(item.source, *match.span())

    def _imports(self) -> None:
        statements: dict[Declaration, list[tuple[Source, Import, bool]]] = defaultdict(list)
        for scope, source, entry in self._request.crate.imports:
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

    def _entries(self, kernel: Kernel) -> None:
        item, contract = kernel.item, self._request.analysis.traces[kernel.key].contract
        context = kernel.options(Meaning.KERNEL).get("launch_context")
        if context and self._prefix is None:
            binding = f"let {nodes.run_text(context)} = cuda_device::thread::__LAUNCH_CONTEXT;"
            self._insert(item.source, nodes.field(item.node, "body").start_byte + 1, binding)
        for name, callee in self._instances(kernel):
            digest = re.sub(r"\W", "_", item.key.removeprefix(kernel.crate.spec.root), flags=re.ASCII)
            shim = f"{SUPPORT_CRATE}_entry{digest}_{name}"
            indices = " ".join(map(str, range(len(kernel.parameters))))
            call = f"{SUPPORT_CRATE}::entry!({json.dumps(shim)}, {callee}, {indices});"
            self._insert(item.source, item.node.end_byte, _gates(item.declaration.attributes) + call)
            line = (item.source.path, item.source.line_of(kernel.name_span.start))
            wanted = Wanted(shim, name, tuple(kernel.parameter_names), line, contract.domain or 0)
            self.planned.append(Planned(kernel, wanted, contract))

    def _instances(self, kernel: Kernel) -> Iterator[tuple[str, str]]:
        """The name of each entry, and the Rust that names its function."""
        entry = re.sub(r"\W", lambda match: f"_{ord(match[0]):x}", kernel.name, flags=re.ASCII)
        if not kernel.is_generic:
            yield entry, f"r#{self._prefix or ''}{kernel.name}"
        for written in kernel.instantiations:
            suffix = re.sub(r"\W", "_", written.rpartition("::")[2], flags=re.ASCII)
            instance = f"{kernel.name}::<{' '.join(written.split())}>"
            wrapper = f"{self._prefix}{kernel.name}_{suffix}"
            yield f"{entry}_{suffix}", f"r#{instance if self._prefix is None else wrapper}"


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
