"""The types of variables, as the debug information lays them out."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache, partial
from typing import Any

import numpy as np

from oxide_analyzers.ptx.dwarf import DebugEntry, DwarfAttribute, DwarfTag

ADDRESS_BYTES = 8

_QUALIFIERS = (DwarfTag.TYPEDEF, DwarfTag.CONST, DwarfTag.VOLATILE, DwarfTag.RESTRICT)
_RECORDS = (DwarfTag.STRUCTURE, DwarfTag.CLASS, DwarfTag.UNION)
_SLICE_NAME = re.compile(r"(?:&(?:mut )?|\*const |\*mut )(?:\[.*\]|str)$|DisjointSlice<")
_WRAPPER_NAME = re.compile(r"(?:UnsafeCell|ConstantMemory)<|(?:Device|Block|System)?Atomic(?:[UIF]\d+$|<)")
"""Types that are shown as the value that they hold."""
_MODULE_PATH = re.compile(r"\b(?:\w+::)+(?=\w)")


class NumberKind(Enum):
    SIGNED = "i"
    UNSIGNED = "u"
    FLOAT = "f"
    BOOL = "b"
    CHARACTER = "c"


# By DWARF's encodings. The others are unsigned.
_NUMBER_KINDS = {
    2: NumberKind.BOOL,
    4: NumberKind.FLOAT,
    5: NumberKind.SIGNED,
    6: NumberKind.SIGNED,
    16: NumberKind.CHARACTER,
}


@dataclass(frozen=True, eq=False)
class ValueType:
    """By itself, a type whose values cannot be looked into, such as `()` or `void`."""

    name: str
    size: int


@dataclass(frozen=True, eq=False)
class NumberType(ValueType):
    kind: NumberKind

    @property
    def is_integer(self) -> bool:
        return self.kind in (NumberKind.SIGNED, NumberKind.UNSIGNED, NumberKind.CHARACTER)

    @property
    def dtype(self) -> np.dtype[Any] | None:
        """None for one of 128 bits, which NumPy lacks."""
        letter = "u" if self.kind is NumberKind.CHARACTER else self.kind.value
        return np.dtype(f"{letter}{self.size}") if self.size <= 8 else None


@dataclass(frozen=True, eq=False)
class PointerType(ValueType):
    target: Callable[[], ValueType]
    """Worked out on demand, since a type may point to itself."""
    is_reference: bool


@dataclass(frozen=True, eq=False)
class ArrayType(ValueType):
    element: ValueType
    length: int | None
    """None for one that fills its memory, as dynamic shared memory does."""


@dataclass(frozen=True)
class Member:
    name: str
    type: ValueType
    offset: int


@dataclass(frozen=True, eq=False)
class RecordType(ValueType):
    """A struct, a tuple, a union or a closure."""

    members: tuple[Member, ...]


@dataclass(frozen=True, eq=False)
class SliceType(RecordType):
    """Its first two members are a pointer and a length."""


@dataclass(frozen=True)
class Variant:
    name: str
    discriminant: int | None
    """Its bits. None for the variant that all other values stand for."""
    members: tuple[Member, ...] = ()


@dataclass(frozen=True, eq=False)
class EnumType(ValueType):
    discriminant: Member | None
    """None if only one variant can exist."""
    variants: tuple[Variant, ...]


VOID = ValueType("void", 0)
BOOL = NumberType("bool", 1, NumberKind.BOOL)
USIZE = NumberType("usize", 8, NumberKind.UNSIGNED)


def number_type(dtype: np.dtype[Any]) -> NumberType:
    if dtype.kind == "b":
        return BOOL
    return NumberType(f"{dtype.kind}{8 * dtype.itemsize}", dtype.itemsize, NumberKind(dtype.kind))


def type_of_dtype(dtype: np.dtype[Any]) -> ValueType:
    """That of the elements of a buffer, by how NumPy holds them."""
    if dtype.kind in "iufb":
        return number_type(dtype)
    fields = dict(dtype.fields or {})
    members = tuple(Member(name, type_of_dtype(field[0]), field[1]) for name, field in fields.items())
    return RecordType("element", dtype.itemsize, members)


def array_of(element: ValueType, length: int | None) -> ArrayType:
    name = f"[{element.name}]" if length is None else f"[{element.name}; {length}]"
    return ArrayType(name, element.size * (length or 0), element, length)


def pointer_to(target: ValueType) -> PointerType:
    return PointerType(f"*const {target.name}", ADDRESS_BYTES, lambda: target, is_reference=False)


def slice_of(element: ValueType) -> SliceType:
    members = (Member("data_ptr", pointer_to(element), 0), Member("length", USIZE, ADDRESS_BYTES))
    return SliceType(f"&[{element.name}]", 2 * ADDRESS_BYTES, members)


def shared_array_type(entry: DebugEntry, size: int) -> ValueType:
    """cuda-oxide's `SharedArray` has no size of its own, so it takes that of its memory. Other types are as usual."""
    parameters = entry.children_with(DwarfTag.TYPE_PARAMETER)
    if not entry.name.startswith("SharedArray<") or not parameters:
        return type_of(entry)
    element = type_of(parameters[0].type)
    length = size // max(element.size, 1)
    return ArrayType(f"SharedArray<{element.name}, {length}>", size, element, length)


@lru_cache(maxsize=4096)
def type_of(entry: DebugEntry | None) -> ValueType:
    if entry is None:
        return VOID
    if entry.tag in _QUALIFIERS:
        return type_of(entry.type)
    name = _MODULE_PATH.sub("", entry.name)
    size = entry.number(DwarfAttribute.BYTE_SIZE) or 0
    match entry.tag:
        case DwarfTag.BASE_TYPE if size:
            encoding = entry.number(DwarfAttribute.ENCODING) or 0
            return NumberType(name, size, _NUMBER_KINDS.get(encoding, NumberKind.UNSIGNED))
        case DwarfTag.POINTER | DwarfTag.REFERENCE:
            is_reference = entry.tag == DwarfTag.REFERENCE or name.startswith("&")
            return PointerType(name or _spelled(entry), ADDRESS_BYTES, partial(type_of, entry.type), is_reference)
        case DwarfTag.ARRAY:
            return _array(entry)
        case DwarfTag.ENUMERATION:
            return _plain_enum(entry, name, size)
        case tag if tag in _RECORDS:
            return _record(entry, name, size)
    return ValueType(name or "?", size)


def _spelled(entry: DebugEntry | None) -> str:
    """The name of a type of C++, whose pointers have none in the debug information."""
    if entry is None:
        return "void"
    if entry.name:
        return entry.name
    inner = _spelled(entry.type)
    forms: dict[str, str] = {DwarfTag.POINTER: "{} *", DwarfTag.REFERENCE: "{} &", DwarfTag.CONST: "const {}"}
    return forms.get(entry.tag, "{}").format(inner)


def _array(entry: DebugEntry) -> ValueType:
    array = type_of(entry.type)
    for dimension in reversed(entry.children_with(DwarfTag.SUBRANGE)):
        last = dimension.number(DwarfAttribute.UPPER_BOUND)
        array = array_of(array, dimension.number(DwarfAttribute.COUNT) if last is None else last + 1)
    return array


def _record(entry: DebugEntry, name: str, size: int) -> ValueType:
    if name == "__half":
        return NumberType(name, size, NumberKind.FLOAT)
    for variant_part in entry.children_with(DwarfTag.VARIANT_PART):
        return _enum_with_fields(variant_part, name, size)
    members = _members(entry)
    if _WRAPPER_NAME.match(name) and members and members[0].type.size == size:
        return members[0].type
    if name == "Barrier" and entry.parent is not None and entry.parent.name == "barrier":
        return ValueType("Barrier", size)  # its state is not in its bytes
    is_slice = _SLICE_NAME.match(name) and len(members) >= 2 and isinstance(members[0].type, PointerType)
    return SliceType(name, size, members) if is_slice else RecordType(name, size, members)


def _members(record: DebugEntry | None) -> tuple[Member, ...]:
    children = record.children_with(DwarfTag.MEMBER, DwarfTag.INHERITANCE) if record else []
    is_union = record is not None and record.tag == DwarfTag.UNION
    return tuple(_member(child) for child in children if is_union or child.offset is not None)


def _member(entry: DebugEntry) -> Member:
    member_type = type_of(entry.type)
    if DwarfAttribute.BIT_SIZE in entry.values:
        member_type = ValueType("bit-field", member_type.size)
    name = re.sub(r"^__(?=\d+$)", "", entry.name)  # a tuple's fields are `__0`, `__1` and so on
    return Member(name or member_type.name, member_type, entry.offset or 0)


def _plain_enum(entry: DebugEntry, name: str, size: int) -> EnumType:
    variants = tuple(
        Variant(enumerator.name, _bits(enumerator, DwarfAttribute.CONST_VALUE, size))
        for enumerator in entry.children_with(DwarfTag.ENUMERATOR)
    )
    stored_as = type_of(entry.type) if entry.type else NumberType("int", size, NumberKind.SIGNED)
    return EnumType(name, size, Member("", stored_as, 0) if size else None, variants)


def _enum_with_fields(variant_part: DebugEntry, name: str, size: int) -> EnumType:
    tag = variant_part.links.get(DwarfAttribute.DISCRIMINANT)
    discriminant = _member(tag) if tag else None
    variants = []
    for variant in variant_part.children_with(DwarfTag.VARIANT):
        bits = _bits(variant, DwarfAttribute.DISCRIMINANT_VALUE, discriminant.type.size) if discriminant else None
        for content in variant.children_with(DwarfTag.MEMBER):
            variants.append(Variant(content.name, bits, _members(content.type)))
    return EnumType(name, size, discriminant, tuple(variants))


def _bits(entry: DebugEntry, attribute: DwarfAttribute, size: int) -> int | None:
    """At most the lowest 64 are compared."""
    value = entry.values.get(attribute)
    if isinstance(value, bytes):
        value = int.from_bytes(value, "little")
    return None if value is None else value % 2 ** (8 * min(size, 8))
