"""A call of a function or a method, with its arguments evaluated."""

from dataclasses import dataclass, field

from tree_sitter import Node

from oxide_analyzers.flow.values import Value
from oxide_analyzers.syntax import nodes


@dataclass(slots=True)
class CallExpression:
    node: Node
    callee: Node
    """All that stands before the arguments."""
    name_node: Node
    """The name of the method, or the last segment of the path."""
    argument_nodes: list[Node]
    arguments: list[Value]
    """Without the receiver."""
    name: str = field(init=False)

    def __post_init__(self) -> None:
        self.name = nodes.name(self.name_node)

    @property
    def generic_arguments(self) -> list[Node]:
        return nodes.generic_arguments(self.callee)

    @property
    def first_generic_argument(self) -> Node | None:
        return next(iter(self.generic_arguments), None)
