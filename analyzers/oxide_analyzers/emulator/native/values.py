"""Values that stand in for NumPy arrays, and write down as LLVM IR whatever is computed with them."""

import struct
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from oxide_analyzers.ptx import floats

_FLOAT_TYPES = {2: "half", 4: "float", 8: "double"}
_INTEGER_OPERATORS = {
    np.add: "add",
    np.subtract: "sub",
    np.multiply: "mul",
    np.bitwise_and: "and",
    np.bitwise_or: "or",
    np.bitwise_xor: "xor",
}
_FLOAT_OPERATORS = {np.add: "fadd", np.subtract: "fsub", np.multiply: "fmul", np.true_divide: "fdiv"}
_COMPARISONS = {
    np.equal: "eq",
    np.not_equal: "ne",
    np.less: "lt",
    np.less_equal: "le",
    np.greater: "gt",
    np.greater_equal: "ge",
}
_FLOAT_INTRINSICS = {
    np.absolute: "fabs",
    np.copysign: "copysign",
    np.sqrt: "sqrt",
    np.rint: "rint",
    np.trunc: "trunc",
    np.floor: "floor",
    np.ceil: "ceil",
    np.exp2: "exp2",
    np.log2: "log2",
    np.sin: "sin",
    np.cos: "cos",
}


class UntraceableError(Exception):
    """A formula does something with an array that a `Value` cannot."""


class Listing:
    """The IR of one function, as it is written."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.declarations: set[str] = set()

    def value(self, instruction: str, dtype: DTypeLike, width: int = 1) -> "Value":
        """Adds an instruction that has a result."""
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return Value(self, name, np.dtype(dtype), width)

    def constant(self, number: Any, dtype: DTypeLike = np.int64, width: int = 1) -> "Value":
        dtype = np.dtype(dtype)
        typed: Any = np.asarray(number).astype(dtype).item()
        text = "0x" + struct.pack(">d", typed).hex() if dtype.kind == "f" else str(int(typed))
        if width > 1:
            text = "<" + ", ".join([f"{llvm_type(dtype)} {text}"] * width) + ">"
        return Value(self, text, dtype, width)

    def counting(self, width: int) -> "Value":
        """The vector 0, 1, 2 and so on."""
        items = ", ".join(f"i64 {number}" for number in range(width))
        return Value(self, f"<{items}>", np.dtype(np.int64), width)

    def converted(self, operand: Any, dtype: DTypeLike, width: int) -> "Value":
        """A value or a number, with this type and width."""
        if isinstance(operand, Value):
            return operand.astype(dtype).repeated(width)
        return self.constant(operand, dtype, width)

    def intrinsic(self, name: str, *operands: "Value") -> "Value":
        """Calls one whose result has the type of its first operand."""
        first = operands[0]
        suffix = f"f{first.bits}" if first.dtype.kind == "f" else f"i{first.bits}"
        if first.width > 1:
            suffix = f"v{first.width}{suffix}"
        function = f"{first.type} @llvm.{name}.{suffix}"
        self.declarations.add(f"declare {function}({', '.join(operand.type for operand in operands)})")
        return first.like(f"call {function}({', '.join(map(str, operands))})")


def llvm_type(dtype: np.dtype[Any], width: int = 1) -> str:
    if dtype.kind == "f":
        element = _FLOAT_TYPES[dtype.itemsize]
    else:
        element = "i1" if dtype.kind == "b" else f"i{8 * dtype.itemsize}"
    return element if width == 1 else f"<{width} x {element}>"


class Value(NDArrayOperatorsMixin):
    """A number, or a vector of `width` numbers, that the machine code will have. NumPy's rules for types apply."""

    def __init__(self, listing: Listing, name: str, dtype: np.dtype[Any], width: int) -> None:
        self.listing = listing
        self.name = name
        self.dtype = dtype
        self.width = width
        self.type = llvm_type(dtype, width)
        self.bits = 1 if dtype.kind == "b" else 8 * dtype.itemsize

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def like(self, instruction: str, dtype: DTypeLike | None = None) -> "Value":
        """The result of an instruction, with this one's width and by default its type."""
        return self.listing.value(instruction, self.dtype if dtype is None else dtype, self.width)

    def astype(self, dtype: DTypeLike, copy: bool = True) -> "Value":
        target = np.dtype(dtype)
        if target == self.dtype:
            return self
        if target.kind == "b":
            return _apply(np.not_equal, [self, 0])
        if llvm_type(target) == llvm_type(self.dtype):
            return self.view(target)
        return self.like(f"{_cast(self, target)} {self} to {llvm_type(target, self.width)}", target)

    def view(self, dtype: DTypeLike) -> "Value":
        target = np.dtype(dtype)
        if 8 * target.itemsize != self.bits:
            raise UntraceableError("a view of another size")
        if llvm_type(target) == llvm_type(self.dtype):
            return Value(self.listing, self.name, target, self.width)
        return self.like(f"bitcast {self} to {llvm_type(target, self.width)}", target)

    def repeated(self, width: int) -> "Value":
        if width == self.width:
            return self
        vector = llvm_type(self.dtype, width)
        first = self.listing.value(f"insertelement {vector} poison, {self}, i32 0", self.dtype, width)
        return first.like(f"shufflevector {first}, {vector} poison, <{width} x i32> zeroinitializer")

    def item(self, index: int) -> "Value":
        return self.listing.value(f"extractelement {self}, i32 {index}", self.dtype)

    def any(self) -> "Value":
        """Of booleans."""
        return self if self.width == 1 else self.packed().astype(bool)

    def packed(self) -> "Value":
        """Eight booleans as a byte, with the first in its lowest bit."""
        return self.listing.value(f"bitcast {self} to i8", np.uint8)

    def unpacked(self) -> "Value":
        return self.listing.value(f"bitcast {self} to <8 x i1>", bool, 8)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> "Value":
        """A value never changes, so `a |= b` binds `a` to a new one."""
        if method != "__call__" or options.keys() - {"out"}:
            raise UntraceableError(f"{ufunc.__name__}.{method}")
        return _apply(ufunc, operands)

    def __array_function__(self, function: Any, types: Any, operands: Sequence[Any], options: Any) -> "Value":
        if function is not np.where:
            raise UntraceableError(function.__name__)
        return where(*operands)

    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise UntraceableError("its items are not known yet")

    __array__ = __bool__ = __len__ = __getitem__ = _refuse


def where(condition: Any, if_true: Any, if_false: Any) -> Value:
    listing, width = _setting([condition, if_true, if_false])
    dtype = _common_dtype([if_true, if_false])
    first = listing.converted(if_true, dtype, width)
    second = listing.converted(if_false, dtype, width)
    return first.like(f"select {listing.converted(condition, bool, width)}, {first}, {second}")


def _setting(operands: Sequence[Any]) -> tuple[Listing, int]:
    """The listing that an operation goes into, and the width of its result."""
    values = [operand for operand in operands if isinstance(operand, Value)]
    return values[0].listing, max(value.width for value in values)


def _common_dtype(operands: Sequence[Any]) -> np.dtype[Any]:
    return np.result_type(*(np.zeros(1, item.dtype) if isinstance(item, Value) else item for item in operands))


def _cast(value: Value, target: np.dtype[Any]) -> str:
    is_signed = value.dtype.kind == "i"
    is_wider = 8 * target.itemsize > value.bits
    if value.dtype.kind != "f":
        if target.kind == "f":
            return "sitofp" if is_signed else "uitofp"
        extension = "sext" if is_signed else "zext"
        return extension if is_wider else "trunc"
    if target.kind != "f":
        return "fptosi" if target.kind == "i" else "fptoui"
    if {value.dtype.itemsize, target.itemsize} == {2, 8}:
        raise UntraceableError("few processors convert between halves and doubles")
    return "fpext" if is_wider else "fptrunc"


def _apply(ufunc: Any, operands: Sequence[Any]) -> Value:
    listing, width = _setting(operands)
    dtype = _common_dtype(operands)
    values = [listing.converted(operand, dtype, width) for operand in operands]
    first = values[0]
    last = values[-1]
    if ufunc in _COMPARISONS:
        return _compare(_COMPARISONS[ufunc], first, last)
    if dtype.kind == "f" and ufunc in _FLOAT_INTRINSICS:
        return listing.intrinsic(_FLOAT_INTRINSICS[ufunc], *values)
    operators = _FLOAT_OPERATORS if dtype.kind == "f" else _INTEGER_OPERATORS
    if ufunc in operators:
        return first.like(f"{operators[ufunc]} {first}, {last.name}")
    composites = _FLOAT_COMPOSITES if dtype.kind == "f" else _INTEGER_COMPOSITES
    if ufunc not in composites:
        raise UntraceableError(ufunc.__name__)
    return composites[ufunc](*values)


def _compare(test: str, a: Value, b: Value) -> Value:
    if a.dtype.kind == "f":
        instruction = "fcmp une" if test == "ne" else f"fcmp o{test}"
    elif test in ("eq", "ne"):
        instruction = f"icmp {test}"
    else:
        instruction = f"icmp s{test}" if a.dtype.kind == "i" else f"icmp u{test}"
    return a.like(f"{instruction} {a}, {b.name}", bool)


def _shift(instruction: str, a: Value, count: Value) -> Value:
    """NumPy shifts all the bits out where LLVM's result is undefined."""
    is_too_far = count.view(f"u{count.dtype.itemsize}") >= a.bits
    if instruction == "ashr":
        count = where(is_too_far, count.dtype.type(a.bits - 1), count)
        return a.like(f"ashr {a}, {count.name}")
    return where(is_too_far, a.dtype.type(0), a.like(f"{instruction} {a}, {count.name}"))


def _floor_divide(a: Value, b: Value) -> Value:
    if a.dtype.kind != "u":
        raise UntraceableError("a signed division")
    divisor = where(b == 0, b.dtype.type(1), b)
    return where(b == 0, b, a.like(f"udiv {a}, {divisor.name}"))


_INTEGER_COMPOSITES: dict[Any, Callable[..., Value]] = {
    np.invert: lambda a: a ^ ~a.dtype.type(0),
    np.negative: lambda a: 0 - a,
    np.absolute: lambda a: where(a < 0, -a, a),
    np.minimum: lambda a, b: where(a < b, a, b),
    np.maximum: lambda a, b: where(a > b, a, b),
    np.left_shift: lambda a, count: _shift("shl", a, count),
    np.right_shift: lambda a, count: _shift("ashr" if a.dtype.kind == "i" else "lshr", a, count),
    np.floor_divide: _floor_divide,
}
_FLOAT_COMPOSITES: dict[Any, Callable[..., Value]] = {
    np.negative: lambda a: a.like(f"fneg {a}"),
    np.minimum: lambda a, b: where((a < b) | np.isnan(a), a, b),
    np.maximum: lambda a, b: where((a > b) | np.isnan(a), a, b),
    np.isnan: lambda a: a != a,
    np.isinf: lambda a: abs(a) == np.inf,
    np.isfinite: lambda a: abs(a) < np.inf,
    np.signbit: lambda a: a.view(f"i{a.dtype.itemsize}") < 0,
}


@floats.fused_multiply_add.register
def _fused_multiply_add(a: Value, b: Value, c: Value) -> Value:
    return a.listing.intrinsic("fma", a, b, c)
