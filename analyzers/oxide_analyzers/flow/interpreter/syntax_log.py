"""Where each variable and closure of a host function was written, for `instances` to write them out again."""

import itertools
from dataclasses import dataclass

from tree_sitter import Node

from oxide_analyzers.flow.interpreter.environment import CapturedSyntax, Environment, MacroArgument
from oxide_analyzers.flow.values import FunctionValue, Value, Variable


@dataclass(frozen=True, slots=True)
class _VariableOrigin:
    pattern: CapturedSyntax
    shadowed: Variable | MacroArgument | None
    """What its name meant before."""


class SyntaxLog:
    def __init__(self, is_enabled: bool) -> None:
        """It is needed only in a program that has a generic kernel. If not enabled, it keeps nothing."""
        self._is_enabled = is_enabled
        self._clock = itertools.count(1)
        self._variables: dict[Variable, _VariableOrigin] = {}
        self._functions: dict[FunctionValue, CapturedSyntax] = {}

    def capture(self, node: Node, env: Environment) -> CapturedSyntax | None:
        return CapturedSyntax(node, env, next(self._clock)) if self._is_enabled else None

    def add_variable(
        self, variable: Variable, pattern: CapturedSyntax, shadowed: Variable | MacroArgument | None
    ) -> None:
        self._variables[variable] = _VariableOrigin(pattern, shadowed)

    def add_function(self, function: FunctionValue, node: Node, env: Environment) -> None:
        """`node` is a closure, or the path of a function."""
        if captured := self.capture(node, env):
            self._functions[function] = captured

    def pattern_of(self, variable: Variable) -> CapturedSyntax | None:
        origin = self._variables.get(variable)
        return origin.pattern if origin else None

    def syntax_of(self, value: Value | None) -> CapturedSyntax | None:
        """Where a function or a closure was written. None for any other value."""
        return self._functions.get(value) if isinstance(value, FunctionValue) else None

    def look_up(self, name: str, user: CapturedSyntax) -> Variable | MacroArgument | None:
        """What a name meant when some syntax was captured. None also for a variable that no pattern declares."""
        binding = user.env.names.get(name)
        while isinstance(binding, Variable):
            origin = self._variables.get(binding)
            if origin is None:
                return None
            if origin.pattern.time < user.time:
                break
            binding = origin.shadowed
        return binding
