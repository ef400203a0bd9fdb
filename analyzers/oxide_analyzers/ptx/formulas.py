"""What an arithmetic instruction computes, as a function on arrays with a value for each thread."""

import operator
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from oxide_analyzers.ptx.datatypes import Array, DataType
from oxide_analyzers.ptx.modifiers import Mnemonic

ArrayFunction = Callable[..., Array]

COMPARISONS: dict[str, ArrayFunction] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}
LOGIC: dict[str, ArrayFunction] = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}


@dataclass(frozen=True, slots=True)
class Formula:
    compute: ArrayFunction
    """It takes and gives arrays of its types' dtypes, so floats are their bits."""
    source_types: tuple[DataType, ...]
    result_type: DataType


FormulaRow = Callable[[Mnemonic], Formula | None]
"""Gives None for a combination of modifiers that it does not cover, so that no modifier is ever ignored."""


def select(condition: Array, if_true: Array, if_false: Array) -> Array:
    return np.where(condition, if_true, if_false)


def uniform_formula(compute: ArrayFunction, datatype: DataType, arity: int) -> Formula:
    """A formula whose sources and result all have one type."""
    return Formula(compute, (datatype,) * arity, datatype)


def comparison_formula(mnemonic: Mnemonic, test: ArrayFunction) -> Formula:
    """The formula of a `setp`, which may combine its test with a further predicate, as in `setp.lt.and`."""
    compared = (mnemonic.type, mnemonic.type)
    combine = next((LOGIC[flag] for flag in mnemonic.flags if flag in LOGIC), None)
    if combine is None:
        return Formula(test, compared, DataType.PRED)
    return Formula(lambda a, b, other: combine(test(a, b), other), (*compared, DataType.PRED), DataType.PRED)
