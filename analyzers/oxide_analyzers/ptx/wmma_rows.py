"""The row of the instruction table for `wmma`, which is what `nvcuda::wmma` in CUDA C++ becomes.

PTX does not say which lane holds which element of its fragments. They get the layouts of `mma`.
"""

from dataclasses import replace

from oxide_analyzers.ptx import async_effects
from oxide_analyzers.ptx.datatypes import DataType
from oxide_analyzers.ptx.effects import Effect, MemoryOperand
from oxide_analyzers.ptx.fragments import ElementType, ProductForm
from oxide_analyzers.ptx.matrix_rows import registers_of, shapes_in, types_in
from oxide_analyzers.ptx.modifiers import Mnemonic
from oxide_analyzers.ptx.operands import Address, Immediate, Operand

Operands = tuple[Operand, ...]


def effect_of(mnemonic: Mnemonic, operands: Operands) -> Effect | None:
    """None for elements of under 8 bits, and for a form that is malformed."""
    shapes = shapes_in(mnemonic)
    types = types_in(mnemonic)
    if len(shapes) != 1 or not types or any(element.bits < 8 for element in types):
        return None
    match mnemonic.flags, operands:
        case ("mma", *_), (_, _, _, _):
            return _product(mnemonic, shapes[0], types, operands)
        case ("load", matrix, *_), (fragment, Address() as address, *stride):
            return _access(mnemonic, matrix, fragment, address, stride)
        case ("store", matrix, *_), (Address() as address, fragment, *stride):
            return _access(mnemonic, matrix, fragment, address, stride)
    return None


def _product(
    mnemonic: Mnemonic, shape: tuple[int, int, int], types: list[ElementType], operands: Operands
) -> Effect | None:
    if len(types) == 2:  # halves go without saying
        types = [types[0], ElementType.F16, ElementType.F16, types[1]]
    if len(types) != 4 or {"rz", "rm", "rp"} & set(mnemonic.flags):
        return None
    d_type, a_type, b_type, c_type = types
    passes = 2 if a_type is ElementType.TF32 else 1
    form = ProductForm(*shape, a_type, b_type, c_type, d_type, saturates="satfinite" in mnemonic.flags, passes=passes)
    d, a, b, c = map(registers_of, operands)
    a = a[: form.a_layout.register_count]
    b = b[: form.b_layout.register_count]
    layouts = (form.d_layout, form.a_layout, form.b_layout, form.c_layout)
    if [len(d), len(a), len(b), len(c)] != [layout.register_count for layout in layouts]:
        return None
    return async_effects.MatrixProduct(results=d, sources=(*a, *b, *c), is_pure=False, form=form, a=a, b=b, c=c)


def _access(
    mnemonic: Mnemonic, matrix: str, fragment: Operand, address: Address, given_stride: list[Operand]
) -> Effect | None:
    element = types_in(mnemonic)[0]
    form = ProductForm(*shapes_in(mnemonic)[0], element, element, element, element)
    layout = form.a_layout if matrix == "a" else form.b_layout if matrix == "b" else form.c_layout
    if "col" in mnemonic.flags:
        layout = layout.transposed()
    registers = registers_of(fragment)
    if len(registers) % layout.register_count:
        return None
    stride = given_stride[0] if given_stride else Immediate(layout.shape[1])
    piece = MemoryOperand(address=address, space=mnemonic.space, type=DataType(f"b{element.bits}"))
    effect = async_effects.FragmentAccess(registers=registers, element=element, layout=layout, stride=stride)
    if matrix == "d":
        return replace(effect, sources=(*registers, stride), accesses=(replace(piece, writes=True),))
    return replace(effect, results=registers, sources=(stride,), accesses=(replace(piece, reads=True),))
