"""Load the crates of a program from a provider of parsed files."""

import posixpath
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from oxide_analyzers.model.program import Crate, CrateSpec, Item, Program, Scope, externs_of
from oxide_analyzers.syntax import conditions, includes, nodes
from oxide_analyzers.syntax.attributes import condition_of
from oxide_analyzers.syntax.conditions import ALWAYS, Condition
from oxide_analyzers.syntax.declarations import GLOB, Declaration, Declarations, invocation
from oxide_analyzers.syntax.expansions import KERNEL_ATTRIBUTE, expanded, kernel_makers
from oxide_analyzers.syntax.macro_transcription import MAX_PIECES, ExpansionTooLargeError
from oxide_analyzers.syntax.parse import MAX_BYTES, Parsed
from oxide_analyzers.text import Derived, Source, Span

Provider = Callable[[str], Parsed | None]
"""Gives the file at a path, or None if it is missing or unreadable."""

_EXPANSION_MARK = ".rs-expansion-"
_MAX_EXPANSIONS = 512
_KINDS_WITH_BODY = frozenset({"function_item", "mod_item", "impl_item", "trait_item"})


class ProgramLoader:
    """Loads successive versions of one program. A crate whose files have not changed is not loaded again."""

    def __init__(self) -> None:
        self._loaders: dict[str, _CrateLoader] = {}

    def load(self, specs: Sequence[CrateSpec], provider: Provider) -> Program:
        loaders = {}
        for spec in specs:
            earlier = self._loaders.get(spec.root)
            if earlier is not None and earlier.is_current(spec, provider):
                loaders[spec.root] = earlier
            else:
                loaders[spec.root] = _CrateLoader(spec, provider)
        # A macro may come from another crate, so calls are expanded only once all crates are loaded.
        for spec in specs:
            crates = {root: loader.crate for root, loader in loaders.items()}
            externs = externs_of(spec, crates)
            if loaders[spec.root].has_outdated_expansions(externs):
                loaders[spec.root] = _CrateLoader(spec, provider)
            loaders[spec.root].expand_macros(externs, provider)
        self._loaders = loaders
        return Program([loader.crate for loader in loaders.values()], keep_alive=loaders)


def load_program(specs: Sequence[CrateSpec], provider: Provider) -> Program:
    return ProgramLoader().load(specs, provider)


@dataclass(frozen=True, slots=True)
class _ItemContext:
    """Where some declarations stand, in the crate and among the folders."""

    scope: Scope
    condition: Condition
    module_folder: str
    """Where the files of child modules are."""
    path_base: str
    """What a `#[path]` attribute is relative to."""


class _CrateLoader:
    """Builds one crate, and remembers what it was built from."""

    def __init__(self, spec: CrateSpec, provider: Provider) -> None:
        self.crate = Crate(spec)
        self._files_asked_for: dict[str, Parsed | None] = {}
        self._imported_makers: list[tuple[Source, int]] | None = None
        """The kernel-making macros of other crates that its macro calls were expanded with; None before that."""
        self._key_counts = Counter[str]()
        self._call_contexts: dict[Item, _ItemContext] = {}
        folder = posixpath.dirname(spec.root)
        self._load_file(spec.root, _ItemContext(self.crate.root, ALWAYS, folder, folder), None, provider)
        build_facts = (*sorted(spec.local.items()), *sorted(spec.renamed.items()), spec.revision, spec.configuration)
        self.crate.digests[GLOB] += hash(build_facts)

    def __del__(self) -> None:
        # Items, scopes and crates refer to each other. Left to the cycle collector, the crates of
        # many edits would be freed all at once, in the middle of a later edit.
        crate = self.crate
        for item in crate.items:
            item.scope.items.clear()
            item.inner = None
        for collection in vars(crate).values():
            if isinstance(collection, list | dict) and collection is not crate.digests:
                collection.clear()
        crate.root.imports.clear()

    def is_current(self, spec: CrateSpec, provider: Provider) -> bool:
        if spec != self.crate.spec:
            return False
        return all(provider(path) is parsed for path, parsed in self._files_asked_for.items())

    # Files and items

    def _load_file(self, path: str, context: _ItemContext, origin: Item | None, provider: Provider) -> bool:
        """Adds a file's items to the context's scope. Tells whether the file could be read."""
        path = posixpath.normpath(path)
        if path in self.crate.files:
            return False
        parsed = self._files_asked_for[path] = provider(path)
        if parsed is None:
            return False
        self.crate.files[path] = parsed
        self.crate.sources[path] = parsed.original or parsed.source
        if origin is not None:
            self.crate.brought_in_by[path] = origin
        context = replace(context, path_base=posixpath.dirname(path))
        self._add_all(parsed.declarations, parsed.source, context, provider)
        return True

    def _add_all(self, contents: Declarations, source: Source, context: _ItemContext, provider: Provider) -> None:
        crate = self.crate
        scope = context.scope
        if contents.inner_attributes:
            scope.condition = conditions.both(context.condition, condition_of(contents.inner_attributes))
            context = replace(context, condition=scope.condition)
        if context.condition is not ALWAYS:
            crate.digests[GLOB] += hash((scope.key, context.condition))
        scope.add_imports(contents.imports)
        for entry in contents.imports:
            crate.imports.append((scope, source, entry))
            statement = entry.statement
            crate.digests[entry.name] += hash((scope.key, entry.path, statement.condition, statement.visibility))
        crate.broken += [source.span(node.start_byte, node.end_byte) for node in contents.broken]
        for declaration in contents.items:
            item = self._add_item(declaration, source, scope, None, context.condition)
            if item.kind == "mod_item":
                self._add_module(item, context, provider)
            elif item.kind == "macro_invocation":
                self._add_macro_call(item, replace(context, condition=item.condition), provider)
            elif declaration.members is not None:
                for member in declaration.members.items:
                    self._add_item(member, source, scope, item, item.condition)

    def _add_item(
        self, declaration: Declaration, source: Source, scope: Scope, owner: Item | None, around: Condition
    ) -> Item:
        crate = self.crate
        name = declaration.name
        stem = f"{(owner or scope).key}::{name}"
        self._key_counts[stem] += 1
        item = Item(declaration, source, scope, f"{stem}#{self._key_counts[stem]}", owner)
        item.condition = conditions.both(around, declaration.condition)
        crate.by_key[item.key] = item
        crate.items.append(item)
        if item.kind == "function_item":
            crate.functions.append(item)
        if owner is not None:
            crate.associated.setdefault(name, []).append(item)
        elif item.kind == "macro_definition":
            crate.macros.setdefault(name, []).append(item)
        else:
            scope.items.setdefault(name, []).append(item)
        owner_hash = None if owner is None else _header_hash(owner)
        crate.digests[name] += hash((item.key, _header_hash(item), owner_hash))
        return item

    def _add_module(self, item: Item, around: _ItemContext, provider: Provider) -> None:
        item.inner = Scope(self.crate, item.key, item.scope, item, condition=item.condition)
        explicit_path = self._path_attribute(item)
        folder = posixpath.join(around.module_folder, item.name)
        if item.declaration.members is not None:
            if explicit_path:
                folder = posixpath.join(around.path_base, explicit_path)
            inside = _ItemContext(item.inner, item.condition, folder, folder)
            self._add_all(item.declaration.members, item.source, inside, provider)
            return
        files = [f"{folder}.rs", f"{folder}/mod.rs"]
        if explicit_path:
            files = [posixpath.join(around.path_base, explicit_path)]
            folder = posixpath.dirname(files[0])
        for file in files:
            if self._load_file(file, _ItemContext(item.inner, item.condition, folder, folder), item, provider):
                break

    def _path_attribute(self, module: Item) -> str | None:
        configuration = self.crate.spec.configuration
        for attribute in module.declaration.attributes:
            if attribute.path == ("path",) and configuration.holds(attribute.condition) is not False:
                return includes.string_value(attribute.value)
        return None

    def _add_macro_call(self, call: Item, context: _ItemContext, provider: Provider) -> None:
        included = included_path(call)
        if included is None or not self._load_file(included, context, call, provider):
            self.crate.macro_calls.append(call)
            self._call_contexts[call] = context

    # Macros that make kernels

    def has_outdated_expansions(self, externs: Mapping[str, Crate]) -> bool:
        return self._imported_makers not in (None, _definitions_of_makers(externs))

    def expand_macros(self, externs: Mapping[str, Crate], provider: Provider) -> None:
        """Adds the items of the macro calls that make kernels. The list of calls grows with the calls among those."""
        if self._imported_makers is not None:
            return
        self._imported_makers = _definitions_of_makers(externs)
        crate = self.crate
        owners = {"crate": crate, **externs}
        makers = _makers_in(owners)
        bytes_left = MAX_BYTES
        pieces_left = MAX_PIECES
        for call in crate.macro_calls:
            if not _may_make_kernels(call, makers):
                continue
            if len(crate.expansions) >= _MAX_EXPANSIONS or bytes_left <= 0 or pieces_left <= 0:
                crate.unexpanded.append(_written_call(call))
                continue
            stem = call.source.path.partition(_EXPANSION_MARK)[0].removesuffix(".rs")
            path = f"{stem}{_EXPANSION_MARK}{len(crate.expansions)}"
            try:
                parsed = _expansion(call, path, owners)
            except ExpansionTooLargeError:
                crate.unexpanded.append(_written_call(call))
                pieces_left = 0
                continue
            if parsed is not None and isinstance(parsed.source, Derived):
                crate.files[path] = parsed
                crate.brought_in_by[path] = call
                crate.expansions[call] = parsed.source
                bytes_left -= len(parsed.source.data)
                pieces_left -= len(parsed.source.origins)
                self._add_all(parsed.declarations, parsed.source, self._call_contexts[call], provider)


def macro_name(call: Item) -> str:
    """The last segment of the path of a macro call among items; empty if the call does not parse."""
    node = invocation(call.declaration)
    path = () if node.has_error else nodes.path_of(nodes.field(node, "macro"))
    return path[-1] if path else ""


def included_template(call: Item) -> includes.Template | None:
    """The path in an `include!` among items."""
    if macro_name(call) != "include":
        return None
    return includes.template_of(invocation(call.declaration).children[-1])


def included_path(call: Item) -> str | None:
    """The file that an `include!` names. None for another macro, or while a variable in the path is not known."""
    template = included_template(call)
    written = includes.filled(template, call.scope.crate.spec.environment) if template else None
    return posixpath.join(posixpath.dirname(call.source.path), written) if written else None


def _makers_in(crates: Mapping[str, Crate]) -> set[str]:
    """The names of their macros that make kernels."""
    texts: dict[str, bytes] = {}
    for crate in crates.values():
        texts |= {name: definitions[0].text for name, definitions in crate.macros.items()}
    return kernel_makers(texts)


def _definitions_of_makers(crates: Mapping[str, Crate]) -> list[tuple[Source, int]]:
    """The file and the offset of each, which tell whether one has changed."""
    makers = sorted(_makers_in(crates))
    definitions = [item for crate in crates.values() for name in makers for item in crate.macros.get(name, ())]
    return [(item.source, item.node.start_byte) for item in definitions]


def _may_make_kernels(call: Item, makers: set[str]) -> bool:
    name = macro_name(call)
    return bool(name) and (name in makers or KERNEL_ATTRIBUTE.search(call.text) is not None)


def _written_call(call: Item) -> Span:
    """The name of the macro in the call that the user wrote, and that has led to this one."""
    while isinstance(call.source, Derived):
        call = call.scope.crate.brought_in_by[call.source.path]
    return call.span(nodes.field(invocation(call.declaration), "macro"))


def _expansion(call: Item, path: str, owners: Mapping[str, Crate]) -> Parsed | None:
    """`owners` are the crates that may define its macro."""
    name = macro_name(call)
    for alias, owner in owners.items():
        definitions = owner.macros.get(name, [])
        if len(definitions) > 1:
            definitions = [definition for definition in definitions if not definition.is_switched_off]
        if len(definitions) == 1:
            macro = definitions[0]
            return expanded(path, macro.source, macro.node, call.source, invocation(call.declaration), alias)
    return None


def _header_hash(item: Item) -> int:
    """Of an item without its body. Whoever reads a body depends on it separately."""
    declaration = item.declaration
    if declaration.header_hash is None:
        body = item.node.child_by_field_name("body") if item.kind in _KINDS_WITH_BODY else None
        end = item.node.end_byte if body is None else body.start_byte
        declaration.header_hash = hash(item.source.data[declaration.start : end])
    return declaration.header_hash
