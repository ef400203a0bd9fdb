"""Kernels, and what their attributes promise."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from tree_sitter import Node

from oxide_analyzers.model.dialect import Api, Meaning, Toolchain
from oxide_analyzers.model.names import Resolver
from oxide_analyzers.model.program import Crate, Item, Program, Scope
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.declarations import Attribute
from oxide_analyzers.text import Span

_UNCHECKED = "unchecked_indexing"


@dataclass(frozen=True, eq=False)
class Kernel:
    item: Item
    attributes: dict[Meaning, Attribute]
    typed: bool
    """It is inside a `#[cuda_module]`, so the host has launch methods for it."""
    toolchain: Toolchain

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

    @property
    def name_span(self) -> Span:
        return self.item.span(nodes.field(self.item.node, "name"))

    @cached_property
    def parameters(self) -> list[Node]:
        listed = nodes.parts(nodes.field(self.item.node, "parameters"))
        return [parameter for parameter in listed if parameter.type == "parameter"]

    @cached_property
    def parameter_names(self) -> list[str]:
        patterns = [nodes.field(parameter, "pattern") for parameter in self.parameters]
        return [nodes.name(p) if p.type == "identifier" else f"arg{i}" for i, p in enumerate(patterns)]

    @property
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
        runs = self.arguments(Meaning.KERNEL) if self.is_generic else []
        written = [nodes.run_text(run) for run in runs if all(token.type != "=" for token in run)]
        return [name for name in written if name != _UNCHECKED]


def attributes_of(item: Item, resolver: Resolver) -> dict[Meaning, Attribute]:
    meanings = ((resolver.attribute(item.scope, a), a) for a in item.declaration.attributes)
    return {meaning: attribute for meaning, attribute in meanings if meaning is not None}


class KernelFinder:
    """Finds the kernels of successive versions of a program. What an attribute means is kept while no name changes."""

    def __init__(self) -> None:
        self._digests: Mapping[str, int] = {}
        self._meanings: dict[str, list[Api | None]] = {}

    def find(self, program: Program) -> list[Kernel]:
        if program.digests != self._digests:
            self._digests, self._meanings = dict(program.digests), {}
        resolver, kernels = Resolver(program), []
        for item in (item for crate in program.crates for item in crate.functions() if item.declaration.attributes):
            pairs = zip(self._of(item, resolver), item.declaration.attributes, strict=True)
            known = {api.meaning: (api, attribute) for api, attribute in pairs if api}
            if Meaning.KERNEL in known and item.owner is None and item.name:
                attributes = {meaning: attribute for meaning, (_, attribute) in known.items()}
                toolchain = Toolchain(known[Meaning.KERNEL][0].detail)
                kernels.append(Kernel(item, attributes, self._in_cuda_module(item.scope, resolver), toolchain))
        return kernels

    def _of(self, item: Item, resolver: Resolver) -> list[Api | None]:
        if item.key not in self._meanings:
            self._meanings[item.key] = [resolver.macro_api(item.scope, a.path) for a in item.declaration.attributes]
        return self._meanings[item.key]

    def _in_cuda_module(self, scope: Scope, resolver: Resolver) -> bool:
        if scope.item is None:
            return False
        return Api(Meaning.MODULE) in self._of(scope.item, resolver) or self._in_cuda_module(scope.item.scope, resolver)
