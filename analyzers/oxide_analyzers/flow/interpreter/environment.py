"""What the names mean at a point in the code, and where its jumps go."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from tree_sitter import Node

from oxide_analyzers.flow.interpreter.state import PathEnd
from oxide_analyzers.flow.values import Variable
from oxide_analyzers.model.program import Item, Scope, Site
from oxide_analyzers.syntax.macros import Fragment


@dataclass(slots=True)
class JumpTarget:
    """A loop or a labelled block, with the paths that have come to a `break` or a `continue` of it."""

    label: str | None
    is_loop: bool
    breaks: list[PathEnd] = field(default_factory=list)
    continues: list[PathEnd] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class MacroArgument:
    """An expression that was given to a macro. It is evaluated at each use, among the names of the caller."""

    node: Node
    env: "Environment"


@dataclass(frozen=True, slots=True)
class CapturedSyntax:
    """Syntax, with what its names meant when the interpreter came by."""

    node: Node
    env: "Environment"
    time: int
    """A later `let` of the same name changes the environment, and this tells the two apart."""

    def at(self, node: Node) -> "CapturedSyntax":
        """Other syntax that stands in the same surroundings."""
        return CapturedSyntax(node, self.env, self.time)


@dataclass(slots=True)
class Environment:
    item: Item
    """The function, or the constant, whose code this is."""
    scope: Scope
    """Where the names of items are looked up."""
    locate: Callable[[int, int], Site]
    """From byte offsets in the syntax to a site. What a macro expands to has offsets of its own."""
    names: dict[str, Variable | MacroArgument] = field(default_factory=dict)
    returns: list[PathEnd] = field(default_factory=list)
    """The paths that have come to a `return` of this function."""
    jump_targets: list[JumpTarget] = field(default_factory=list)
    """Innermost last."""
    rewrites_indices: bool = False
    """`#[kernel]` or `#[device]` sees this code, so index functions work in it."""
    in_macro: bool = False
    generics: Mapping[str, CapturedSyntax] = field(default_factory=dict)
    """The generic arguments that the caller wrote out."""

    @staticmethod
    def of_item(item: Item) -> "Environment":
        return Environment(item, item.scope, item.site_at)

    @staticmethod
    def located_at(site: Site, item: Item, scope: Scope) -> "Environment":
        """For syntax from elsewhere, such as a type alias, all of which is to count as written at one site."""
        return Environment(item, scope, lambda _start, _end: site)

    def nested(self) -> "Environment":
        """For a nested scope: the names that it binds stay in it."""
        # This runs for every block, and `dataclasses.replace` is slow.
        return Environment(
            self.item,
            self.scope,
            self.locate,
            dict(self.names),
            self.returns,
            self.jump_targets,
            self.rewrites_indices,
            self.in_macro,
            self.generics,
        )

    def for_fragment(self, fragment: Fragment) -> "Environment":
        """For arguments of a macro call that were parsed on their own."""
        locate = self.locate
        shift = fragment.shift
        return replace(self, locate=lambda start, end: locate(start + shift, end + shift), in_macro=True)

    def names_bound_since(self, earlier: Mapping[str, Variable | MacroArgument]) -> list[str]:
        """`earlier` is a copy of `names`."""
        return [name for name, binding in self.names.items() if earlier.get(name) is not binding]
