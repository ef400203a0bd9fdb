"""Guess formulas for registers that go round, like a stage that wraps to 0 and the phase that flips when it does."""

from collections.abc import Iterator, Mapping, Sequence, Set

from oxide_analyzers.prover.smt.arithmetic import floor_divide, modulo
from oxide_analyzers.prover.smt.expressions import Expr, VariableExpr, constant
from oxide_analyzers.prover.smt.substitution import VariableSubstitution
from oxide_analyzers.prover.symbolic.state import RegisterId

_LONGEST_PERIOD = 16


def cyclic_formulas(
    wanted: Set[RegisterId],
    initial: Mapping[RegisterId, Expr],
    placeholders: Mapping[RegisterId, Expr],
    end: Mapping[RegisterId, Expr],
    counter: Expr,
) -> dict[RegisterId, Expr]:
    """For those of the wanted registers that seem to repeat. `end` is after an iteration on the placeholders."""
    formulas = {}
    for register, values in _first_values(wanted, initial, placeholders, end).items():
        if formula := next(_formulas_for(values, counter), None):
            formulas[register] = formula
    return formulas


def _first_values(
    wanted: Set[RegisterId],
    initial: Mapping[RegisterId, Expr],
    placeholders: Mapping[RegisterId, Expr],
    end: Mapping[RegisterId, Expr],
) -> dict[RegisterId, list[int]]:
    """Enough for two of the longest periods, of the registers that stay constants when only they are followed."""
    current = {register: initial[register] for register in wanted}
    histories: dict[RegisterId, list[int]] = {register: [] for register in wanted}
    for _ in range(2 * _LONGEST_PERIOD):
        known = {register: value.constant for register, value in current.items() if value.constant is not None}
        replacements: dict[VariableExpr, Expr] = {}
        for register, number in known.items():
            histories[register].append(number)
            replacements |= dict.fromkeys(placeholders[register].varying, constant(number))
        after_iteration = VariableSubstitution(replacements)
        followed = [register for register in known if end[register].varying <= replacements.keys()]
        current = {register: after_iteration(end[register]) for register in followed}
    return {register: histories[register] for register in current}


def _formulas_for(values: Sequence[int], counter: Expr) -> Iterator[Expr]:
    """Of the form `lowest + step * ((counter + start) / repeats % levels)`."""
    lowest, *higher = sorted(set(values))
    levels = 1 + len(higher)
    if not higher:
        return
    step = higher[0] - lowest
    for repeats in range(1, _LONGEST_PERIOD // levels + 1):
        for start in range(repeats * levels):
            expected = [lowest + step * ((number + start) // repeats % levels) for number in range(len(values))]
            if expected == values:
                yield modulo(floor_divide(counter + start, repeats), levels) * step + lowest
