"""The abstract state on one path through a function, and the join of several paths."""

from collections.abc import Sequence
from dataclasses import dataclass

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.terms import FALSE, Term
from oxide_analyzers.flow.values import UNIT, Value, Variable, merge


@dataclass(slots=True)
class PathState:
    condition: Term
    """The path condition: it holds for the threads that are on this path."""
    variables: dict[Variable, Value]
    """The values of those that can be assigned."""
    has_trapped: bool = False
    """Its threads abort the kernel. They are not followed, but do not count as having left."""

    @property
    def is_live(self) -> bool:
        return self.condition is not FALSE and not self.has_trapped

    def under(self, condition: Term) -> "PathState":
        """A copy, for those of its threads that meet a further condition."""
        return PathState(terms.both(self.condition, condition), dict(self.variables), self.has_trapped)


@dataclass(slots=True)
class PathEnd:
    """How one path arrives where paths meet: its state, and the value of the expression that it has evaluated."""

    state: PathState
    value: Value


def join_paths(ends: Sequence[PathEnd], variables_if_dead: dict[Variable, Value]) -> PathEnd:
    """One path for the threads of all of these. A value that differs between them becomes a conditional one."""
    condition = FALSE
    for end in reversed(ends):
        condition = terms.either(end.state.condition, condition)
    live = [end for end in ends if end.state.is_live]
    if not live:
        return PathEnd(PathState(condition, variables_if_dead, has_trapped=True), UNIT)

    *earlier, last = live
    variables = dict(last.state.variables)
    value = last.value
    on_later_path = last.state.condition
    for end in reversed(earlier):
        on_this_path = terms.without(end.state.condition, on_later_path)
        _merge_variables(variables, end.state.variables, on_this_path)
        value = merge(on_this_path, end.value, value)
        on_later_path = terms.either(end.state.condition, on_later_path)
    return PathEnd(PathState(condition, variables), value)


def _merge_variables(joined: dict[Variable, Value], incoming: dict[Variable, Value], condition: Term) -> None:
    """Gives each variable its incoming value where the condition holds."""
    for variable, value in incoming.items():
        otherwise = joined.get(variable)
        if otherwise is None:
            joined[variable] = value
        elif otherwise is not value:
            joined[variable] = merge(condition, value, otherwise)
