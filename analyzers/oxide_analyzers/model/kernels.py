"""Kernels, and what their attributes promise."""

import re
from dataclasses import dataclass
from functools import cached_property

from tree_sitter import Node

from oxide_analyzers.model.dialect import TOOLCHAIN_FACTS, Api, KernelToolchain, Meaning, SourceDetail
from oxide_analyzers.model.names import Resolver, Space
from oxide_analyzers.model.program import Crate, Item, Program, Scope
from oxide_analyzers.syntax import conditions, nodes
from oxide_analyzers.syntax.attributes import BUILT_IN_ATTRIBUTES, Attribute
from oxide_analyzers.syntax.conditions import ALWAYS, AnyOf, Condition
from oxide_analyzers.syntax.nodes import Path
from oxide_analyzers.text import Derived, Span

_UNCHECKED = "unchecked_indexing"


@dataclass(frozen=True, eq=False)
class Kernel:
    item: Item
    attributes: dict[Meaning, Attribute]
    typed: bool
    """It is inside a `#[cuda_module]`, so the host has launch methods for it."""
    toolchain: KernelToolchain
    condition: Condition
    """When it is compiled as a kernel."""

    @cached_property
    def is_switched_off(self) -> bool:
        return self.crate.spec.configuration.holds(self.condition) is False

    @property
    def source_detail(self) -> SourceDetail:
        return TOOLCHAIN_FACTS[self.toolchain].source_detail

    @property
    def is_made_by_macro(self) -> bool:
        """A sketch is derived text too, but the kernel behind it has lines of its own."""
        return isinstance(self.item.source, Derived) and self.source_detail is SourceDetail.WHOLE_BODY

    @property
    def is_launched_by_name(self) -> bool:
        return TOOLCHAIN_FACTS[self.toolchain].is_launched_by_name

    @property
    def name(self) -> str:
        return self.item.name

    @property
    def qualified_name(self) -> str:
        """Its name with its modules, and with a number if `cfg` makes several of that name."""
        path = self.key.removeprefix(f"{self.crate.spec.root}::")
        return re.sub(r"#1\b", "", path)

    @property
    def names(self) -> list[str]:
        """All that a user may call it: also by the entries of its instances."""
        return [self.name, self.qualified_name, *(f"{self.name}_{suffix}" for suffix in self.instantiations)]

    @property
    def key(self) -> str:
        return self.item.key

    @property
    def crate(self) -> Crate:
        return self.item.scope.crate

    @cached_property
    def name_span(self) -> Span:
        return self.item.span(nodes.field(self.item.node, "name"))

    @cached_property
    def parameters(self) -> list[Node]:
        listed = nodes.parts(nodes.field(self.item.node, "parameters"))
        return [parameter for parameter in listed if parameter.type == "parameter"]

    @cached_property
    def parameter_names(self) -> list[str]:
        """A parameter that is a pattern, such as `(a, b)`, is named after its position."""
        names = []
        for position, parameter in enumerate(self.parameters):
            pattern = nodes.field(parameter, "pattern")
            names.append(nodes.name(pattern) if pattern.type == "identifier" else f"arg{position}")
        return names

    @property
    def is_unsafe(self) -> bool:
        modifiers = (child for child in self.item.node.children if child.type == "function_modifiers")
        return any(nodes.has_child(modifier, "unsafe") for modifier in modifiers)

    @cached_property
    def is_generic(self) -> bool:
        return bool(nodes.generic_parameters(self.item.node))

    def arguments(self, meaning: Meaning) -> list[list[Node]]:
        """The comma-separated arguments of one of its attributes."""
        attribute = self.attributes.get(meaning)
        return nodes.split_tokens(attribute.arguments) if attribute and attribute.arguments else []

    def options(self, meaning: Meaning) -> dict[str, list[Node]]:
        """The `key = value` arguments of one of its attributes."""
        runs = self.arguments(meaning)
        return {nodes.text(run[0]): run[2:] for run in runs if len(run) > 2 and run[1].type == "="}

    @property
    def is_unchecked(self) -> bool:
        """Its own indexing has no bounds checks."""
        return any(nodes.run_text(run) == _UNCHECKED for run in self.arguments(Meaning.KERNEL))

    @property
    def instantiations(self) -> list[str]:
        """The types in `#[kernel(f32, i32)]`."""
        if not self.is_generic:
            return []
        types = []
        for run in self.arguments(Meaning.KERNEL):
            is_option = any(token.type == "=" for token in run) or nodes.run_text(run) == _UNCHECKED
            if not is_option:
                types.append(nodes.run_text(run))
        return types


def attributes_of(item: Item, resolver: Resolver) -> dict[Meaning, Attribute]:
    """The attributes of the GPU APIs that apply to an item."""
    by_meaning = {}
    for attribute in item.declaration.attributes:
        if resolver.holds(item.scope.crate, attribute.condition) is False:
            continue
        if (meaning := resolver.attribute(item.scope, attribute)) is not None:
            by_meaning[meaning] = attribute
    return by_meaning


_AttributeMeanings = dict[tuple[str, str, Path], tuple[Api | None, Condition]]
"""By the root of a crate, the key of a scope and the path of an attribute."""


class KernelFinder:
    """Finds the kernels of successive versions of a program, those that a `cfg` switches off included."""

    def __init__(self) -> None:
        self._digests: object = None
        self._kernels: dict[Crate, list[Kernel]] = {}
        self._meanings: _AttributeMeanings = {}

    def find(self, program: Program) -> list[Kernel]:
        if program.digests != self._digests:  # more than the body of a function has changed
            self._kernels = {}
            self._meanings = {}
        self._digests = program.digests
        earlier = self._kernels
        self._kernels = {}
        reader = _AttributeReader(program, self._meanings)
        for crate in program.crates:
            self._kernels[crate] = earlier[crate] if crate in earlier else reader.kernels_of(crate)
        return [kernel for kernels in self._kernels.values() for kernel in kernels]


class _AttributeReader:
    """Tells which functions are kernels, also where a `cfg` switches off the import of `#[kernel]`."""

    def __init__(self, program: Program, meanings: _AttributeMeanings) -> None:
        self._resolver = Resolver(program)
        self._any_cfg_resolver = Resolver(program, in_any_configuration=True)
        self._meanings = meanings

    def kernels_of(self, crate: Crate) -> list[Kernel]:
        kernels = []
        for function in crate.functions:
            is_candidate = function.name and function.declaration.attributes and function.owner is None
            if is_candidate and (kernel := self._kernel(function)):
                kernels.append(kernel)
        return kernels

    def _kernel(self, item: Item) -> Kernel | None:
        for attribute in item.declaration.attributes:
            api, import_condition = self._api(item.scope, attribute.path)
            if api is not None and api.meaning is Meaning.KERNEL:
                condition = conditions.both(item.condition, conditions.both(attribute.condition, import_condition))
                attributes = self._api_attributes(item) | {Meaning.KERNEL: attribute}
                return Kernel(item, attributes, self._in_cuda_module(item.scope), api.toolchain, condition)
        return None

    def _api_attributes(self, item: Item) -> dict[Meaning, Attribute]:
        by_meaning = {}
        for attribute in item.declaration.attributes:
            api, _ = self._api(item.scope, attribute.path)
            if api is not None and self._resolver.holds(item.scope.crate, attribute.condition) is not False:
                by_meaning[api.meaning] = attribute
        return by_meaning

    def _in_cuda_module(self, scope: Scope) -> bool:
        module = scope.item
        if module is None:
            return False
        for attribute in module.declaration.attributes:
            api, _ = self._api(module.scope, attribute.path)
            if api is not None and api.meaning is Meaning.MODULE:
                return True
        return self._in_cuda_module(module.scope)

    def _api(self, scope: Scope, path: Path) -> tuple[Api | None, Condition]:
        """What an attribute means, and the condition of the import that gives it this meaning."""
        key = (scope.crate.spec.root, scope.key, path)
        if key not in self._meanings:
            self._meanings[key] = self._look_up(scope, path)
        return self._meanings[key]

    def _look_up(self, scope: Scope, path: Path) -> tuple[Api | None, Condition]:
        if path in BUILT_IN_ATTRIBUTES:
            return None, ALWAYS
        api = self._resolver.macro_api(scope, path)
        imports = scope.imports.get(path[0], []) if len(path) == 1 else []
        if api is not None and all(entry.statement.condition is ALWAYS for entry in imports):
            return api, ALWAYS

        apis_by_condition = {}
        for entry in imports:
            target = self._any_cfg_resolver.resolve(scope, entry.path, Space.MACRO)
            if imported := self._any_cfg_resolver.api(target):
                apis_by_condition[entry.statement.condition] = imported
        if apis_by_condition:
            first_imported = next(iter(apis_by_condition.values()))
            return api or first_imported, AnyOf(tuple(apis_by_condition))
        return api or self._any_cfg_resolver.macro_api(scope, path), ALWAYS
