"""A device view: the files of a slice with all other code blanked, and every line and column in place."""

import hashlib
import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from tree_sitter import Node

from oxide_analyzers.model.dialect import KernelToolchain, Meaning
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.names import Space
from oxide_analyzers.model.program import Crate, Item, Scope
from oxide_analyzers.syntax import conditions, includes, nodes
from oxide_analyzers.syntax.attributes import BUILT_IN_ATTRIBUTES, Attribute, attributes_before, attributes_in
from oxide_analyzers.syntax.declarations import Declaration, Declarations
from oxide_analyzers.text import Source
from oxide_lsp.compile.embedded import macro_work
from oxide_lsp.compile.embedded.planning import Planned, plan
from oxide_lsp.compile.embedded.slicing.dependence import DependenceGraph
from oxide_lsp.compile.embedded.slicing.growth import Slice
from oxide_lsp.compile.embedded.slicing.routes import ScopedImport
from oxide_lsp.compile.embedded.slicing.surroundings import API
from oxide_lsp.compile.embedded.slicing.view_file import ViewFile
from oxide_lsp.compile.embedded.source import SUPPORT_CRATE
from oxide_lsp.compile.embedded.statics import CONSTANT_SECTION
from oxide_lsp.compile.embedded.units import KERNEL_PREFIX, Unit, entry_name
from oxide_lsp.compile.result import Request

STUB_SYMBOL = re.compile(rf"{SUPPORT_CRATE}_stub_[0-9a-f]{{16}}")
"""What the body of a stub calls. A kernel whose IR has one needs that function's real body."""

_ATTRIBUTE_MACROS = frozenset(
    {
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
)
_INNER_ATTRIBUTES = frozenset({"feature", "no_std", "no_implicit_prelude", "recursion_limit", "macro_use"})
_FOR_RUST_CUDA = conditions.Option("target_os", "cuda")
_DATA_KINDS = frozenset({"struct_item", "enum_item", "union_item"})
_MUTABLE_STATIC = re.compile(rb"\bstatic\s+mut\s+(\$?[\w\x80-\xff]+)\s*:")
_ADDRESS_SPACE = re.compile(rb"#\s*\[\s*(?:cuda_std::)?address_space\s*\(\s*(\w+)\s*\)\s*\][^;]*?\bstatic\b")
_IN_CONSTANT_MEMORY = f'#[unsafe(link_section = "{CONSTANT_SECTION}")]'


@dataclass(slots=True)
class DeviceView:
    files: dict[Crate, dict[str, ViewFile]] = field(default_factory=dict)
    """Each crate comes after those that it can name."""
    kernels: set[Item] = field(default_factory=set)
    planned: list[Planned] = field(default_factory=list)
    stubs: dict[str, Item] = field(default_factory=dict)
    """By the symbol that each calls."""
    lost_derives: dict[Item, list[tuple[str, ...]]] = field(default_factory=dict)
    """For a type, the paths of the derive macros that had to go."""
    data_files: list[str] = field(default_factory=list)
    """What its code includes from outside the view."""
    is_rust_cuda: bool = False


def view_of(
    request: Request, graph: DependenceGraph, slice_: Slice, units: Sequence[Unit], bad_features: frozenset[bytes]
) -> DeviceView:
    """`bad_features` are the names in `#![feature(...)]` that this rustc has refused."""
    return _ViewBuilder(request, graph, slice_, bad_features).build(units)


class _ViewBuilder:
    def __init__(self, request: Request, graph: DependenceGraph, slice_: Slice, bad_features: frozenset[bytes]) -> None:
        self._request = request
        self._graph = graph
        self._finder = graph.finder
        self._slice = slice_
        self._bad_features = bad_features
        self._kernels = {kernel.item: kernel for kernel in request.analysis.kernels}
        self._view = DeviceView(kernels=set(self._kernels))
        self._kernel_prefix = graph.surroundings.library.kernel_prefix
        # Without a prefix there are no macros, and the view does their work. `#[cuda_module]` is only for the host.
        self._removed_macros = _ATTRIBUTE_MACROS if self._kernel_prefix is None else {Meaning.MODULE}

    def build(self, units: Sequence[Unit]) -> DeviceView:
        self._add_crates(units[0].item.scope.crate)
        self._view.is_rust_cuda = any(
            unit.kernel and unit.kernel.toolchain is KernelToolchain.RUST_CUDA for unit in units
        )
        makers = {unit.item for unit in units if unit.host}
        for item in self._slice.items:
            if item not in makers:
                self._keep(item)
        self._keep_imports()
        kernels = {unit.kernel.item for unit in units if unit.host and unit.kernel}
        for item in {enclosing for kernel in kernels for enclosing in _with_modules(kernel)}:
            self._make_public(item)
        for unit in units:
            if unit.kernel is not None:
                self._add_entries(unit, unit.kernel)
        for crate, files in self._view.files.items():
            for file in files.values():
                self._redirect_includes(crate, file)
        return self._view

    def _file(self, crate: Crate, source: Source) -> ViewFile:
        files = self._view.files[crate]
        if source.path not in files:
            files[source.path] = ViewFile(source)
        return files[source.path]

    def _file_of(self, item: Item) -> ViewFile:
        return self._file(item.scope.crate, item.source)

    # Crates and modules

    def _add_crates(self, own: Crate) -> None:
        program = self._graph.program
        needed = {own} | {piece.scope.crate for piece in self._slice.pieces} | self._slice.passed_crates
        visited = set()

        def visit(crate: Crate) -> None:
            visited.add(crate)
            for used in program.externs(crate).values():
                if used not in visited:
                    visit(used)
            if crate in needed:
                self._view.files[crate] = {}
                self._add_module_file(crate, crate.spec.root)

        visit(own)

    def _add_module_file(self, crate: Crate, path: str) -> None:
        if parsed := crate.files.get(path):
            self._keep_inner_attributes(self._file(crate, parsed.source), parsed.declarations)

    def _keep_inner_attributes(self, file: ViewFile, contents: Declarations) -> None:
        """Only those that change what compiles. Rust-CUDA's crates ask for features of its own old compiler."""
        for attribute in contents.inner_attributes:
            is_wanted = attribute.path[:1] and attribute.path[0] in _INNER_ATTRIBUTES
            if not is_wanted or _FOR_RUST_CUDA in conditions.options_in(attribute.condition):
                if attribute.entry is not None:
                    file.blank_entry(*attribute.entry)
                continue
            file.keep(*attribute.node.byte_range)
            for run in nodes.split_tokens(attribute.arguments) if attribute.arguments else ():
                if run[0].text in self._bad_features:
                    file.blank_entry(*run[0].byte_range)

    # Items

    def _keep(self, item: Item) -> None:
        crate = item.scope.crate
        file = self._file_of(item)
        if expansion := crate.expansions.get(item):
            self._file(crate, expansion)
            self._include_after(item, expansion)
            return
        if item in self._slice.hollow:
            self._keep_hollow(item, file)
            return
        body = item.node.child_by_field_name("body")
        is_stub = self._slice.is_stub(item)
        end = end_of(item)
        if body is not None and (is_stub or item.declaration.members is not None):
            file.keep(item.declaration.start, body.start_byte + 1)
            file.keep(body.end_byte - 1, body.end_byte)
            end = body.start_byte
        else:
            file.keep(item.declaration.start, end)
        self._edit_attributes(item, file)
        if item.declaration.members is not None:
            self._keep_inner_attributes(file, item.declaration.members)
            return
        for path in (path for path, origin in crate.brought_in_by.items() if origin is item):
            self._add_module_file(crate, path)
        if is_stub:
            file.insert(end + 1, self._stub_body(item))
        self._describe_statics(item, file, end)
        for edit in macro_work.edits(item, self._kernels.get(item), has_macros=self._kernel_prefix is not None):
            if edit.end <= end:
                file.replace(edit.start, edit.end, edit.text)

    def _keep_hollow(self, struct: Item, file: ViewFile) -> None:
        """It has no size, so that rustc refuses any code that would have a value of it."""
        fields = nodes.field(struct.node, "body")
        file.keep(struct.node.start_byte, fields.start_byte + 1)
        file.insert(fields.start_byte + 1, "left_out: [()]")
        file.keep(fields.end_byte - 1, fields.end_byte)

    def _stub_body(self, function: Item) -> str:
        """It has any type, and it returns, so that the code after a call to it is compiled too."""
        symbol = f"{SUPPORT_CRATE}_stub_{hashlib.sha256(function.key.encode()).hexdigest()[:16]}"
        self._view.stubs[symbol] = function
        return f'unsafe extern "C" {{ safe fn {symbol}(); }} {symbol}(); {SUPPORT_CRATE}::any()'

    def _include_after(self, item: Item, source: Source) -> None:
        name = json.dumps(posixpath.basename(source.path), ensure_ascii=False)
        self._file_of(item).insert(end_of(item), f"include!({name});")

    def _make_public(self, item: Item) -> None:
        """The launch methods reach a kernel wherever it is, so the maker of its instance must too."""
        first = item.node.children[0]
        if item.declaration.visibility != "pub":
            end = first.end_byte if item.declaration.visibility else first.start_byte
            self._file_of(item).replace(first.start_byte, end, "pub")

    def _redirect_includes(self, crate: Crate, file: ViewFile) -> None:
        """The view is in another folder than the crate. Its own files moved with it, and data files did not."""
        parsed = crate.files.get(file.original.path)
        home = file.original.span(0, 0).path
        for include in includes.includes_in(parsed) if parsed else ():
            path = include.path(home, crate.spec.environment)
            if path is None or not file.has(include.arguments.start_byte):
                continue
            if path in self._view.files[crate]:
                path = posixpath.relpath(path, posixpath.dirname(home))
            else:
                self._view.data_files.append(path)
            start, end = include.arguments.byte_range
            file.replace(start + 1, end - 1, json.dumps(path, ensure_ascii=False))

    # Attributes

    def _edit_attributes(self, item: Item, file: ViewFile) -> None:
        attributes = [each for each in item.declaration.attributes if self._applies(item, each)]
        kept_derives = []
        for attribute in attributes:
            meaning = self._finder.attribute(item.scope, attribute)
            if meaning is Meaning.CONSTANT:
                file.insert(item.node.start_byte, _IN_CONSTANT_MEMORY)
            if meaning in self._removed_macros or attribute.path == ("doc",):
                _blank_attribute(file, attribute)
            elif attribute.path == ("derive",) and attribute.arguments is not None:
                for run in nodes.split_tokens(attribute.arguments):
                    kept_derives += self._edit_derive(item, file, run)
        if item in self._view.lost_derives and item.kind in _DATA_KINDS:
            self._blank_helper_attributes(item, file, attributes, has_other_derive=bool(kept_derives))

    def _applies(self, item: Item, attribute: Attribute) -> bool:
        return bool(self._finder.holds(item.scope.crate, attribute.condition))

    def _edit_derive(self, item: Item, file: ViewFile, run: list[Node]) -> list[tuple[str, ...]]:
        """Blanks a derive macro whose crate is not linked. Gives its path if it stays, and is not the compiler's."""
        written = tuple(nodes.text(token) for token in run if token.type != "::")
        target = self._finder.route(item.scope, written, Space.MACRO).target
        path = target if isinstance(target, tuple) else written
        if path[-1] in nodes.STANDARD_DERIVES and (len(path) == 1 or path[0] == "core"):
            return []
        if path[0] not in API and self._graph.surroundings.has_crate(item.scope.crate, path[0]):
            return [path]
        file.blank_entry(run[0].start_byte, run[-1].end_byte)
        self._view.lost_derives.setdefault(item, []).append(path)
        return []

    def _blank_helper_attributes(
        self, item: Item, file: ViewFile, outer: list[Attribute], has_other_derive: bool
    ) -> None:
        """Such as `#[serde(...)]`, which means nothing without its derive macro."""
        lost_names = {segment.lower() for path in self._view.lost_derives[item] for segment in path}
        inner_nodes = (node for node in nodes.descendants(item.node) if node.type == "attribute_item")
        inner = [attribute for node in inner_nodes if not node.has_error for attribute in attributes_in(node)]
        for attribute in (*outer, *inner):
            if attribute.path in BUILT_IN_ATTRIBUTES or len(attribute.path) != 1:
                continue
            is_macro = attribute in outer and self._finder.route(item.scope, attribute.path, Space.MACRO).target
            if attribute.path[0] in lost_names or not (has_other_derive or is_macro):
                _blank_attribute(file, attribute)

    # Statics

    def _describe_statics(self, item: Item, file: ViewFile, end: int) -> None:
        """Puts a marker after each `static mut`, from which lowering learns whether it is shared memory."""
        data = item.source.data
        address_spaces = {}
        for match in _ADDRESS_SPACE.finditer(data, item.declaration.start, end):
            replacement = _IN_CONSTANT_MEMORY if match[1] == b"constant" else ""
            file.replace(match.start(), data.index(b"]", match.start()) + 1, replacement)
            address_spaces[match.end() - len("static")] = match[1]
        for match in _MUTABLE_STATIC.finditer(data, item.node.start_byte, end):
            if statement := _static_at(item.node, match.start()):
                node, statement_end = statement
                method = "whole" if address_spaces.get(match.start()) == b"shared" else "describe"
                marker = f"{SUPPORT_CRATE}::describe!({match[1].decode()}, {method});"
                file.insert(statement_end, _cfg_attributes_of(node) + marker)

    # Imports

    def _keep_imports(self) -> None:
        kept: dict[tuple[Scope, Declaration], set[object]] = {}
        for piece in self._slice.pieces:
            if isinstance(piece, ScopedImport) and not self._names_removed_macro(piece):
                file = self._file(piece.scope.crate, self._graph.source_of(piece))
                statement = piece.entry.statement
                file.keep(statement.start, statement.node.end_byte)
                kept.setdefault((piece.scope, statement), set()).add(piece.entry)
        for scope in {scope for scope, _ in kept}:
            for entry in (entry for same_name in scope.imports.values() for entry in same_name):
                if entry not in kept.get((scope, entry.statement), (entry,)):
                    source = self._graph.source_of(ScopedImport(scope, entry))
                    self._file(scope.crate, source).blank_entry(entry.start, entry.end)
        for scope, statement in kept:
            self._blank_emptied_groups(scope, statement, kept[scope, statement])

    def _blank_emptied_groups(self, scope: Scope, statement: Declaration, kept: set[object]) -> None:
        """rustc would still look for the module of `host::{}`."""
        entries = [entry for same_name in scope.imports.values() for entry in same_name if entry in kept]
        file = self._file(scope.crate, self._graph.source_of(ScopedImport(scope, entries[0])))
        for group in (node for node in nodes.descendants(statement.node) if node.type == "scoped_use_list"):
            if not any(group.start_byte <= entry.start < group.end_byte for entry in entries):
                file.blank_entry(*group.byte_range)

    def _names_removed_macro(self, piece: ScopedImport) -> bool:
        target = self._finder.route(piece.scope, piece.entry.path, Space.MACRO).target
        api = self._finder.api(target)
        return api is not None and api.meaning in self._removed_macros

    # Entries

    def _add_entries(self, unit: Unit, kernel: Kernel) -> None:
        item = unit.item
        file = self._file_of(item)
        if unit.host is not None:
            file.keep(0, len(item.source.data))
            after_mark = item.source.data.index(KERNEL_PREFIX.encode()) + len(KERNEL_PREFIX)
            file.insert(after_mark, f"r#{self._kernel_prefix or ''}", is_spaced=False)
            self._include_after(unit.host, item.source)
            self._view.planned.append(plan(self._request, unit, kernel, unit.number, unit.entry))
            return
        digest = re.sub(r"\W", "_", item.key.removeprefix(kernel.crate.spec.root), flags=re.ASCII)
        indices = " ".join(map(str, range(len(kernel.parameters))))
        for name, callee in self._listed_entries(kernel):
            shim = f"{SUPPORT_CRATE}_entry{digest}_{name}"
            file.insert(item.node.end_byte, f"{SUPPORT_CRATE}::entry!({json.dumps(shim)}, {callee}, {indices});")
            self._view.planned.append(plan(self._request, unit, kernel, shim, name))

    def _listed_entries(self, kernel: Kernel) -> Iterator[tuple[str, str]]:
        """The name of each entry that needs no launch, and the Rust that names its function."""
        prefix = self._kernel_prefix
        if not kernel.is_generic:
            yield entry_name(kernel.name), f"r#{prefix or ''}{kernel.name}"
        for written in kernel.instantiations:
            suffix = re.sub(r"\W", "_", written.rpartition("::")[2], flags=re.ASCII)
            if prefix is None:
                callee = f"{kernel.name}::<{' '.join(written.split())}>"
            else:
                callee = f"{prefix}{kernel.name}_{suffix}"
            yield entry_name(kernel.name, suffix), f"r#{callee}"


def end_of(item: Item) -> int:
    """Inside a module, the `;` after a macro call is a node of its own."""
    after = item.node.next_sibling
    if item.kind == "macro_invocation" and after is not None and after.type == "empty_statement":
        return after.end_byte
    return item.node.end_byte


def _blank_attribute(file: ViewFile, attribute: Attribute) -> None:
    if attribute.entry is None:
        file.replace(*attribute.node.byte_range, "")
    else:
        file.blank_entry(*attribute.entry)


def _with_modules(item: Item | None) -> Iterator[Item]:
    while item is not None:
        yield item
        item = item.scope.item


def _static_at(within: Node, offset: int) -> tuple[Node, int] | None:
    """The `static` item that starts here, or its keyword in a macro, and where it ends."""
    keyword = within.descendant_for_byte_range(offset, offset + 1)
    parent = keyword.parent if keyword is not None and keyword.type == "static" else None
    if keyword is None or parent is None:
        return None
    if parent.type == "static_item":
        return (parent, parent.end_byte) if parent.child_by_field_name("value") else None
    ends = (token.end_byte for token in parent.children if token.type == ";" and token.start_byte > offset)
    end = next(ends, None)
    return (keyword, end) if end and parent.type == "token_tree" else None


def _cfg_attributes_of(statement: Node) -> str:
    """For what we add beside a statement, so that it is compiled only with that."""
    gates = (attribute.node for attribute in attributes_before(statement) if attribute.path == ("cfg",))
    return "".join(" ".join(re.sub(r"//.*", "", nodes.text(gate)).split()) + " " for gate in gates)
