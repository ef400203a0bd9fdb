"""A variable for each of the kernel's inputs, and what a load from its parameters gives."""

from collections.abc import Iterator, Sequence

from oxide_analyzers.prover.preconditions import Precondition
from oxide_analyzers.prover.problem import KernelInput, PointerInput, ScalarInput, ScalarKind
from oxide_analyzers.prover.smt.arithmetic import floor_divide
from oxide_analyzers.prover.smt.expressions import ZERO, Expr, Taint, VariableRole, variable
from oxide_analyzers.prover.smt.ranges import ZERO_OR_ONE, IntRange
from oxide_analyzers.prover.symbolic.machine_integers import SMALL_SIZE, MachineInt
from oxide_analyzers.prover.symbolic.precondition_formulas import narrowed_range
from oxide_analyzers.ptx.datatypes import DataType
from oxide_analyzers.ptx.syntax import PtxFunction

GLOBAL_ADDRESSES = IntRange(2**40, 2**48)
_SLICE_LENGTHS = IntRange(0, 2**47)
_POINTER_BYTES = 8


class SymbolicParameters:
    def __init__(
        self, entry: PtxFunction, inputs: Sequence[KernelInput] | None, preconditions: Sequence[Precondition]
    ) -> None:
        self.is_typed = inputs is not None
        """If not, the inputs are guessed from the PTX, and any of 64 bits may be a pointer."""
        self.inputs: dict[str, KernelInput] = {}
        self.values: dict[str, Expr] = {}
        """By each input's name."""
        self._preconditions = preconditions
        for kernel_input in _untyped_inputs(entry) if inputs is None else inputs:
            self._add(kernel_input)

    def inputs_in(self, parameter: int) -> list[KernelInput]:
        return [kernel_input for kernel_input in self.inputs.values() if kernel_input.parameter == parameter]

    def load(self, parameter: int, offset: int, datatype: DataType) -> Expr | None:
        """The bytes at an offset in a PTX parameter. None unless they are whole inputs, or a part of one."""
        end = offset + datatype.size
        overlapping = []
        for kernel_input in self.inputs_in(parameter):
            if kernel_input.offset < end and offset < _end_of(kernel_input):
                overlapping.append(kernel_input)
        if not overlapping and not self.is_typed:
            # The fields of a struct show only as they are loaded.
            field = _untyped_scalar(f"p{parameter}.at{offset}", parameter, offset, datatype)
            self._add(field)
            return self.values[field.name]
        match overlapping:
            case [whole] if whole.offset <= offset and end <= _end_of(whole):
                return floor_divide(self.values[whole.name], 256 ** (offset - whole.offset))
        return self._concatenated(overlapping, offset, end)

    def _concatenated(self, pieces: Sequence[KernelInput], start: int, end: int) -> Expr | None:
        """Neighbouring inputs that one instruction loads. A negative one would spill into the next."""
        if sum(piece.size for piece in pieces) != end - start:
            return None
        result = ZERO
        for piece in pieces:
            value = self.values[piece.name]
            if piece.offset < start or _end_of(piece) > end or value.range.low < 0:
                return None
            result += value * 256 ** (piece.offset - start)
        return result

    def _add(self, kernel_input: KernelInput) -> None:
        self.inputs[kernel_input.name] = kernel_input
        if isinstance(kernel_input, PointerInput) and kernel_input.same_as in self.values:
            self.values[kernel_input.name] = self.values[kernel_input.same_as]
        elif isinstance(kernel_input, PointerInput):
            self.values[kernel_input.name] = variable(VariableRole.UNIFORM, GLOBAL_ADDRESSES, taints=Taint.POINTER)
        else:
            self.values[kernel_input.name] = self._scalar_variable(kernel_input)

    def _scalar_variable(self, scalar: ScalarInput) -> Expr:
        values = narrowed_range(scalar.name, _range_of(scalar), self._preconditions)
        if scalar.kind is ScalarKind.FLOAT:
            return variable(VariableRole.UNIFORM, values)
        smallest = values.nearest_to(0)
        small_values = IntRange(values.nearest_to(smallest - SMALL_SIZE), values.nearest_to(smallest + SMALL_SIZE))
        may_be_pointer = not self.is_typed and scalar.size == _POINTER_BYTES
        return variable(VariableRole.UNIFORM, values, small_values, Taint.POINTER if may_be_pointer else Taint.NONE)


def _end_of(kernel_input: KernelInput) -> int:
    return kernel_input.offset + kernel_input.size


def _range_of(scalar: ScalarInput) -> IntRange:
    if scalar.kind is ScalarKind.SLICE_LENGTH:
        return _SLICE_LENGTHS
    if scalar.kind is ScalarKind.BOOL:
        return ZERO_OR_ONE
    return MachineInt(8 * scalar.size, is_signed=scalar.kind is ScalarKind.SIGNED).range


def _untyped_inputs(entry: PtxFunction) -> Iterator[ScalarInput]:
    for index, parameter in enumerate(entry.parameters):
        if parameter.count == 1:
            yield _untyped_scalar(f"p{index}", index, 0, parameter.type)


def _untyped_scalar(name: str, parameter: int, offset: int, datatype: DataType) -> ScalarInput:
    """Compilers declare signed integers as unsigned too, so any integer may be negative."""
    kind = ScalarKind.FLOAT if datatype.is_float else ScalarKind.SIGNED
    return ScalarInput(name, parameter, offset, datatype.size, kind)
