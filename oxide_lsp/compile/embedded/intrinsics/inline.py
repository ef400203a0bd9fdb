"""`ptx_asm!`. Its macro calls a stub with the template, the constraints and the options, then the inputs."""

import re
from typing import NamedTuple

from oxide_analyzers.ptx.symbols import Name
from oxide_lsp.compile.embedded.intrinsics.assembly import IrBuilder
from oxide_lsp.compile.embedded.intrinsics.table import Stub, row

_FIRST_INPUT = 3
_REGISTER_TYPES = {"h": "i16", "r": "i32", "l": "i64", "q": "i128", "f": "float", "d": "double"}
# The LLVM type of each Rust type whose name does not end in its width as an integer.
_LLVM_TYPES = {
    "bool": "i8",
    "char": "i32",
    "usize": "i64",
    "isize": "i64",
    "f16": "half",
    "f32": "float",
    "f64": "double",
}
_BITS = {"half": 16, "float": 32, "double": 64, "ptr": 64}


class _TypedValue(NamedTuple):
    llvm_type: str
    name: str


@row("ptx_asm_(?:out|void)_\\d+", constants=True)
def _inline(stub: Stub) -> str | None:
    template, constraint_list, options = stub.constants[:_FIRST_INPUT]
    if not (isinstance(template, bytes) and isinstance(constraint_list, bytes)):
        return None
    builder = IrBuilder()
    constraints = [constraint for constraint in constraint_list.decode().split(",") if constraint]
    result_types = [_REGISTER_TYPES[constraint[-1]] for constraint in constraints if constraint[0] == "="]
    llvm_constraints: list[str] = []
    operands = []
    substitutes = []  # what each operand's number stands for in the template
    for number, constraint in enumerate(constraints):
        argument = _FIRST_INPUT + number - len(result_types)
        if constraint == "C":  # text, which goes into the template
            text = stub.constants[argument]
            if not isinstance(text, bytes):
                return None
            substitutes.append(text.rstrip(b"\0").decode().replace("$", "$$"))
            continue
        substitutes.append(f"${len(llvm_constraints)}")
        llvm_constraints.append(constraint)
        if constraint[0] not in "=~":
            given = _TypedValue(stub.parameters[argument], f"%a{argument}")
            operands.append(_input_operand(builder, given, constraint, result_types))

    def substituted(match: re.Match[str]) -> str:
        return substitutes[int(match[1])] if match[1] else match[0]

    filled = re.sub(r"\$\$|\$(\d+)", substituted, template.decode())
    # `register_only` alone still may not be moved into or out of a branch.
    is_pure = isinstance(options, bytes) and b"diverge" in options
    names = builder.assembly(filled, llvm_constraints, result_types, operands, is_pure)
    return _returning(builder, stub, list(map(_TypedValue, result_types, names)))


def _input_operand(builder: IrBuilder, given: _TypedValue, constraint: str, result_types: list[str]) -> str:
    """An argument in the type of its register. A number ties it to that result's."""
    wanted = _REGISTER_TYPES.get(constraint, given.llvm_type)
    if constraint.isdigit():
        wanted = result_types[int(constraint)]
    return f"{wanted} {_converted(builder, given, wanted)}"


def _bits(llvm_type: str) -> int:
    return _BITS.get(llvm_type) or int(llvm_type[1:])


def _converted(builder: IrBuilder, value: _TypedValue, target: str) -> str:
    """The same bits as another type, cut or padded to fit."""
    source, name = value
    if source == target:
        return name
    source_bits = _bits(source)
    target_bits = _bits(target)
    to_integer = "ptrtoint" if source == "ptr" else "bitcast"
    name = builder.value(f"{to_integer} {source} {name} to i{source_bits}")
    if source_bits != target_bits:
        resize = "zext" if source_bits < target_bits else "trunc"
        name = builder.value(f"{resize} i{source_bits} {name} to i{target_bits}")
    from_integer = "inttoptr" if target == "ptr" else "bitcast"
    return builder.value(f"{from_integer} i{target_bits} {name} to {target}")


def _returning(builder: IrBuilder, stub: Stub, results: list[_TypedValue]) -> str:
    """Several results are a tuple, which the host returns as a pair, as one integer or through a pointer."""
    if not results:
        return builder.returning(stub.result)
    if len(results) == 1:
        return builder.returning(stub.result, _converted(builder, results[0], stub.result))
    if stub.result.startswith("{"):
        return builder.returning(stub.result, _pair(builder, stub.result, results))
    field_types = [_llvm_type(field) for field in stub.name.type_argument().arguments]
    if stub.returns_in_memory:
        _store_tuple(builder, "%out", field_types, results)
        return builder.returning(stub.result)
    scratch = builder.value("alloca i128, align 16")
    _store_tuple(builder, scratch, field_types, results)
    return builder.returning(stub.result, builder.value(f"load {stub.result}, ptr {scratch}"))


def _pair(builder: IrBuilder, pair_type: str, results: list[_TypedValue]) -> str:
    pair = "poison"
    for index, field_type in enumerate(pair_type.strip("{ }").split(", ")):
        field = _converted(builder, results[index], field_type)
        pair = builder.value(f"insertvalue {pair_type} {pair}, {field_type} {field}, {index}")
    return pair


def _llvm_type(rust_type: Name | int) -> str:
    assert isinstance(rust_type, Name)
    if rust_type.is_pointer:
        return "ptr"
    return _LLVM_TYPES.get(rust_type.path) or f"i{int(rust_type.path[1:])}"


def _store_tuple(builder: IrBuilder, pointer: str, field_types: list[str], results: list[_TypedValue]) -> None:
    """rustc lays a tuple out by falling alignment, but leaves the last field last."""
    *leading, last = range(len(field_types))
    leading.sort(key=lambda index: -_bits(field_types[index]))
    offset = 0
    for index in [*leading, last]:
        field_type = field_types[index]
        size = _bits(field_type) // 8
        offset += -offset % size
        field = _converted(builder, results[index], field_type)
        builder.lines.append(f"store {field_type} {field}, ptr {builder.at(pointer, offset)}")
        offset += size
