"""Put terms in the place of others, and simplify what that makes constant."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.trace import Argument, Launch, LaunchConfig, WrittenOperation
from oxide_analyzers.flow.values import Choice, OptionValue, Pointer, Record, Value, merge

_BUILDERS: dict[Op, Callable[..., Term]] = {
    Op.PRODUCT: Term.__mul__,
    Op.LESS: terms.less,
    Op.EQUAL: terms.equal,
    Op.NOT: terms.negate,
    Op.ALL: terms.both,
    Op.IF: terms.if_then_else,
}
_BINARY = (Op.DIV, Op.REM, Op.SHL, Op.SHR, Op.AND, Op.OR, Op.XOR, Op.MIN, Op.MAX)


class TermSubstitution:
    """All the replacements are made at once, so a replacement is not itself rewritten."""

    def __init__(self, replacements: Mapping[Term, Term]) -> None:
        self._results = dict(replacements)
        self._least_loop_depth = min((term.loop_depth for term in replacements), default=math.inf)

    def in_term(self, term: Term) -> Term:
        if term.loop_depth < self._least_loop_depth:  # so it has none of them in it
            return term
        if term not in self._results:
            self._results[term] = self._rebuilt(term)
        return self._results[term]

    def _rebuilt(self, term: Term) -> Term:
        inputs = tuple(map(self.in_term, term.inputs))
        if inputs == term.inputs:
            return term
        if term.op is Op.SUM:
            return self._rebuilt_sum(term)
        if term.op in _BUILDERS:
            return _BUILDERS[term.op](*inputs)
        if term.op in _BINARY:
            return terms.binary(term.op, *inputs)
        arguments = [self.in_term(argument) if isinstance(argument, Term) else argument for argument in term.args]
        return terms.make(term.op, *arguments)

    def _rebuilt_sum(self, term: Term) -> Term:
        total = terms.ZERO
        for factors, coefficient in terms.monomials(term):
            product = terms.const(coefficient)
            for factor in factors:
                replaced = self.in_term(factor)
                product *= replaced if replaced.value is None else replaced.value  # a truth value counts as 0 or 1
            total += product
        return total

    def in_value(self, value: Value) -> Value:
        """A pointer keeps its buffer, which is what tells two arguments to be one."""
        if isinstance(value, Term):
            return self.in_term(value)
        if isinstance(value, Pointer):
            length = value.length and self.in_term(value.length)
            return replace(value, offset=self.in_term(value.offset), length=length)
        if isinstance(value, Record):
            return replace(value, fields={name: self.in_value(field) for name, field in value.fields.items()})
        if isinstance(value, OptionValue):
            return replace(value, is_some=self.in_term(value.is_some), payload=self.in_value(value.payload))
        if isinstance(value, Choice):
            return merge(self.in_term(value.condition), self.in_value(value.then), self.in_value(value.otherwise))
        return value

    def in_launch(self, launch: Launch) -> Launch:
        path = replace(
            launch.path,
            conditions=tuple(map(self.in_term, launch.path.conditions)),
            choices=tuple(map(self.in_term, launch.path.choices)),
        )
        arguments = launch.arguments and tuple(map(self._in_argument, launch.arguments))
        return replace(launch, config=self._in_config(launch.config), arguments=arguments, path=path)

    def _in_argument(self, argument: Argument) -> Argument:
        return replace(argument, value=self.in_value(argument.value))

    def _in_config(self, config: LaunchConfig) -> LaunchConfig:
        grid_x, grid_y, grid_z = map(self._in_u32, config.grid)
        block_x, block_y, block_z = map(self._in_u32, config.block)
        return replace(
            config,
            grid=(grid_x, grid_y, grid_z),
            block=(block_x, block_y, block_z),
            shared=self._in_u32(config.shared),
            divisions=tuple(division and self._in_operation(division) for division in config.divisions),
        )

    def _in_u32(self, term: Term) -> Term:
        """Terms have no width, so a new constant may still have bits that a cast took off."""
        replaced = self.in_term(term)
        return replaced if term is replaced or replaced.value is None else terms.const(replaced.value % 2**32)

    def _in_operation(self, operation: WrittenOperation) -> WrittenOperation:
        result, left, right = map(self.in_term, (operation.result, operation.left, operation.right))
        return replace(operation, result=result, left=left, right=right)
