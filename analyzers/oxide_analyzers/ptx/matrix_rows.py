"""The rows of the instruction table for tensor cores. Each gives None for a form that it does not cover."""

import re

from oxide_analyzers.ptx import async_effects
from oxide_analyzers.ptx.async_effects import GroupKind
from oxide_analyzers.ptx.datatypes import DataType
from oxide_analyzers.ptx.effects import Effect, MemoryOperand
from oxide_analyzers.ptx.fragments import LANES_PER_ROW, ROW_BYTES, WARPGROUP_ROWS, ElementType, ProductForm
from oxide_analyzers.ptx.modifiers import Mnemonic
from oxide_analyzers.ptx.operands import Address, Immediate, Operand, VectorOperand

Operands = tuple[Operand, ...]

_SHAPE = re.compile(r"m(\d+)n(\d+)k(\d+)")
_ELEMENT_TYPES = {element.value: element for element in ElementType}
_SPARSE = ("sp", "sp::ordered_metadata")
_PRODUCT_WORDS = ("sync", "aligned", "satfinite", "and", "xor", "popc")
_MATRIX_COUNTS = {"x1": 1, "x2": 2, "x4": 4}


def registers_of(operand: Operand) -> Operands:
    return operand.elements if isinstance(operand, VectorOperand) else (operand,)


def shapes_in(mnemonic: Mnemonic) -> list[tuple[int, int, int]]:
    """Each is m, n and k."""
    matches = filter(None, map(_SHAPE.fullmatch, mnemonic.modifiers))
    return [(int(match[1]), int(match[2]), int(match[3])) for match in matches]


def types_in(mnemonic: Mnemonic) -> list[ElementType]:
    return [_ELEMENT_TYPES[word] for word in mnemonic.modifiers if word in _ELEMENT_TYPES]


def product_form(mnemonic: Mnemonic) -> ProductForm | None:
    """The shape and the types that the name of an `mma` or a `wgmma.mma_async` gives."""
    shapes = shapes_in(mnemonic)
    types = types_in(mnemonic)
    words = [word for word in mnemonic.modifiers if word not in _ELEMENT_TYPES and not _SHAPE.fullmatch(word)]
    if mnemonic.opcode == "wgmma":
        known = {*_PRODUCT_WORDS, "mma_async"}
        types += types[:1]  # it adds to its results
    else:
        known = {*_PRODUCT_WORDS, *_SPARSE, "row", "col", "rn", "kind::f8f6f4"}
        if [word for word in words if word in ("row", "col")] != ["row", "col"]:
            return None
    if len(shapes) != 1 or len(types) != 4 or not known.issuperset(words):
        return None
    m, n, k = shapes[0]
    d_type, a_type, b_type, c_type = types
    is_sparse = any(word in _SPARSE for word in words)
    tile_columns = LANES_PER_ROW * a_type.per_register * (2 if is_sparse else 1)
    row_counts = (WARPGROUP_ROWS,) if mnemonic.opcode == "wgmma" else (8, 16)
    if m not in row_counts or n % 8 or k % tile_columns or n * k == 0 or a_type.bits != b_type.bits:
        return None  # such as Volta's m8n8k4 of halves, which is four products in one warp
    bit_operator = next((word for word in words if word in ("and", "xor")), None)
    return ProductForm(m, n, k, a_type, b_type, c_type, d_type, is_sparse, "satfinite" in words, bit_operator)


def product(mnemonic: Mnemonic, operands: Operands) -> Effect | None:
    form = product_form(mnemonic)
    if form is None or len(operands) != (6 if form.is_sparse else 4):
        return None
    d, a, b, c = map(registers_of, operands[:4])
    layouts = (form.d_layout, form.a_layout, form.b_layout, form.c_layout)
    if [len(d), len(a), len(b), len(c)] != [layout.register_count for layout in layouts]:
        return None
    metadata, selector = operands[4:] or (None, Immediate(0))
    if not isinstance(selector, Immediate):
        return None
    return async_effects.MatrixProduct(
        results=d,
        sources=(*a, *b, *c, *operands[4:]),
        is_pure=False,
        form=form,
        a=a,
        b=b,
        c=c,
        metadata=metadata,
        selector=selector.value,
    )


def transpose(mnemonic: Mnemonic, operands: Operands) -> Effect | None:
    if len(operands) != 2 or not mnemonic.has_only("sync", "aligned", "m8n8", "trans"):
        return None
    return async_effects.MatrixTranspose(results=operands[:1], sources=operands[1:], is_pure=False)


def load_or_store(mnemonic: Mnemonic, operands: Operands) -> Effect | None:
    """`ldmatrix` and `stmatrix`, of 8 x 8 matrices of 16 bits."""
    count = next((_MATRIX_COUNTS[flag] for flag in mnemonic.flags if flag in _MATRIX_COUNTS), None)
    is_plain = mnemonic.has_only("sync", "aligned", "m8n8", "trans", *_MATRIX_COUNTS)
    if count is None or not is_plain or mnemonic.types != (DataType.B16,) or len(operands) != 2:
        return None
    loads = mnemonic.opcode == "ldmatrix"
    fragment, address = operands if loads else operands[::-1]
    registers = registers_of(fragment)
    if not isinstance(address, Address) or len(registers) != count:
        return None
    words = ROW_BYTES // DataType.B32.size
    row = MemoryOperand(
        address=address, space=mnemonic.space, type=DataType.B32, count=words, reads=loads, writes=not loads
    )
    is_transposed = "trans" in mnemonic.flags
    if loads:
        return async_effects.MatrixLoad(
            results=registers, accesses=(row,), matrix_count=count, is_transposed=is_transposed
        )
    return async_effects.MatrixStore(
        sources=registers, accesses=(row,), matrix_count=count, is_transposed=is_transposed
    )


def warpgroup(mnemonic: Mnemonic, operands: Operands) -> Effect | None:
    match mnemonic.flags, operands:
        case ("fence", "sync", "aligned"), ():
            return async_effects.WarpgroupFence()
        case ("commit_group", "sync", "aligned"), ():
            return async_effects.AsyncGroup(kind=GroupKind.WGMMA, commits=True, pending=None)
        case ("wait_group", "sync", "aligned"), (Immediate(pending),):
            return async_effects.AsyncGroup(kind=GroupKind.WGMMA, commits=False, pending=pending)
        case ("mma_async", *_), (_, _, _, _, *_):
            return _warpgroup_product(mnemonic, operands)
    return None


def _warpgroup_product(mnemonic: Mnemonic, operands: Operands) -> Effect | None:
    """After the predicate come the signs of A and B, and then whether to transpose each that has a descriptor."""
    form = product_form(mnemonic)
    d, a, b_descriptor, accumulates, *constants = operands
    options = [constant.value for constant in constants if isinstance(constant, Immediate)]
    if form is None or len(options) != len(constants) or len(registers_of(d)) != form.d_layout.register_count:
        return None
    a_registers = a.elements if isinstance(a, VectorOperand) else ()
    if len(a_registers) not in (0, form.a_layout.register_count):
        return None
    signs = options[:2]
    transposes = options[2:]
    return async_effects.WarpgroupProduct(
        results=registers_of(d),
        sources=(*registers_of(d), *registers_of(a), b_descriptor, accumulates),
        form=form,
        a=a_registers,
        a_descriptor=None if a_registers else a,
        b_descriptor=b_descriptor,
        accumulates=accumulates,
        is_negated=signs.count(1) == 1,
        transposes_a=len(transposes) == 2 and transposes[0] == 1,
        transposes_b=transposes[-1:] == [1],
    )
