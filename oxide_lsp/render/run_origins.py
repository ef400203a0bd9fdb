"""The sentence for where a NaN or an infinity was made."""

import math

import numpy as np

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.emulator.origins.births import Birth, Number
from oxide_analyzers.emulator.origins.search import NonFiniteOutput
from oxide_analyzers.ptx.datatypes import DataType
from oxide_lsp.executors.findings import UntracedNonFinite
from oxide_lsp.render.run_summary import exact_text

_FORMULAS = {
    "add": "{} + {}",
    "sub": "{} - {}",
    "mul": "{} * {}",
    "div": "{} / {}",
    "fma": "{} * {} + {}",
    "mad": "{} * {} + {}",
    "rcp": "1 / {}",
    "ex2": "exp2({})",
    "lg2": "log2({})",
}
_NUMPY_TYPES: dict[DataType, type[np.generic]] = {
    DataType.F16: np.float16,
    DataType.BF16: np.float32,
    DataType.F32: np.float32,
}


def describe_origin(finding: NonFiniteOutput, grid: Dim3, block: Dim3) -> str:
    first, *later = finding.births
    value = _value(finding.value)
    sentence = f"{first.thread.within(grid, block)} {_deed(first, value if not later else 'an infinity')}"
    for birth in later:
        subject = "it" if birth.thread == first.thread else birth.thread.within(grid, block)
        sentence += f"; then {subject} {_deed(birth, value)}"
    return f"{sentence}, which reaches `{finding.buffer}[{finding.index}]`"


def describe_untraced(finding: UntracedNonFinite) -> str:
    what = f"`{finding.buffer}[{finding.index}]` is {_value(finding.value)}, which no input has"
    return f"{what}, and the emulator could not repeat that in time; a smaller launch on the CPU names the line"


def _deed(birth: Birth, value: str) -> str:
    """What a thread did. `value` stands in for a result that the birth lacks."""
    operands = [_number(operand) for operand in birth.operands]
    if birth.opcode == "atom":
        return f"adds {operands[0]} atomically, and the sum is {value}"
    if birth.result is None and birth.opcode is not None:
        return f"gets {value} from this `{birth.opcode}`"
    if birth.result is None:
        return f"stores {value} that no arithmetic has made"
    result = _number(birth.result)
    if birth.is_constant:
        return f"takes the constant {result}"
    if birth.opcode is None:
        return f"makes {result} from {' and '.join(map(_number, birth.inputs))}"
    if birth.is_first_use:
        return f"is the first to compute with {result}, in {_formula(birth, operands)}"
    return f"computes {_formula(birth, operands)} = {result}"


def _formula(birth: Birth, operands: list[str]) -> str:
    assert birth.opcode is not None and birth.result is not None
    if birth.opcode in ("add", "sub", "mul", "div"):
        operands = [operands[0], f"({operands[1]})" if operands[1].startswith("-") else operands[1]]
    if birth.opcode in _FORMULAS:
        return _FORMULAS[birth.opcode].format(*operands)
    if birth.opcode == "cvt":
        return f"{' and '.join(dict.fromkeys(operands))} as {birth.result.type}"
    return f"{birth.opcode}({', '.join(operands)})"


def _number(number: Number) -> str:
    if math.isnan(number.value):
        return "NaN"
    return exact_text(np.array(number.value, _NUMPY_TYPES.get(number.type, np.float64)).flat[0])


def _value(value: float) -> str:
    return "NaN" if math.isnan(value) else str(value)
