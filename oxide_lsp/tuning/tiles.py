"""How many elements of a problem one block takes along each axis of the grid, as its indices show."""

from collections.abc import Iterator
from dataclasses import dataclass

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.flow import geometry, terms
from oxide_analyzers.flow.guesses import GeometryGuesser
from oxide_analyzers.flow.terms import Op
from oxide_analyzers.flow.trace import Trace, terms_of
from oxide_analyzers.ptx.operands import Immediate, Operand, Register, SpecialRegister
from oxide_analyzers.ptx.syntax import PtxFunction


@dataclass(frozen=True, slots=True)
class AxisTiling:
    """`blockIdx * factor`, or `blockIdx * blockDim * factor`."""

    factor: int
    """0 if the kernel does not read its block's index along this axis."""
    grows_with_block: bool = False


@dataclass(frozen=True, slots=True)
class Tiling:
    axes: tuple[AxisTiling, ...]

    def tile(self, block: Dim3) -> Dim3:
        pairs = zip(self.axes, block, strict=True)
        x, y, z = (axis.factor * (extent if axis.grows_with_block else 1) for axis, extent in pairs)
        return x, y, z

    @property
    def constant_tile(self) -> Dim3:
        """0 along the axes where the tile is not constant."""
        return self.tile((0, 0, 0))


def of_trace(trace: Trace) -> Tiling:
    """For a kernel whose whole body was followed. Unlike the PTX, a trace tells a tile from a row's constant width."""
    read_axes = GeometryGuesser(trace).block_axes
    products = [term for term in terms.subterms(*terms_of(trace.accesses)) if term.op in (Op.SUM, Op.PRODUCT)]
    monomials = [factors for term in products for factors, _ in terms.monomials(term)]
    with_extents = [factors for factors in monomials if any(factor.op is Op.BLOCK_SIZE for factor in factors)]
    axes = []
    for axis in range(3):
        factor = geometry.block_share(trace, axis, 1) if axis in read_axes else 0
        axes.append(AxisTiling(factor, any(terms.BLOCK[axis] in factors for factors in with_extents)))
    return Tiling(tuple(axes))


def of_ptx(entry: PtxFunction) -> Tiling:
    """By what the block's index is first multiplied with."""
    copies: dict[Operand, Operand] = {}
    for instruction in entry.instructions:
        if instruction.mnemonic.opcode in ("mov", "cvt"):
            target, source, *_ = instruction.operands
            source = copies.get(source, source)
            if isinstance(target, Register) and isinstance(source, SpecialRegister):
                copies[target] = source
    products = [[copies.get(factor, factor) for factor in factors] for factors in _products_in(entry)]
    axes = []
    for axis in range(3):
        block_index = SpecialRegister("%ctaid", axis)
        factors = [factor for product in products if block_index in product for factor in product]
        if SpecialRegister("%ntid", axis) in factors:
            axes.append(AxisTiling(1, grows_with_block=True))
        else:
            numbers = [factor.value for factor in factors if isinstance(factor, Immediate) and factor.value > 0]
            axes.append(AxisTiling(min(numbers, default=1 if block_index in copies.values() else 0)))
    return Tiling(tuple(axes))


def _products_in(entry: PtxFunction) -> Iterator[tuple[Operand, ...]]:
    for instruction in entry.instructions:
        match instruction.mnemonic.opcode, instruction.operands[1:3]:
            case (("mul" | "mad"), factors):
                yield factors
            case ("shl", (shifted, Immediate(bits))) if bits < 32:
                yield shifted, Immediate(2**bits)
