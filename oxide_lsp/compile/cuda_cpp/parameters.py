"""The names and types of a C++ kernel's parameters, from the debug information of an unoptimised build."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from oxide_analyzers.ptx.dwarf import DebugEntry, DwarfAttribute, DwarfTag
from oxide_analyzers.ptx.syntax import PtxVariable
from oxide_lsp.compile.constant_memory import constant_name
from oxide_lsp.compile.embedded.layouts import SIZES, number
from oxide_lsp.compile.result import Element, Field, Kind, Parameter, Part

_QUALIFIERS = (DwarfTag.TYPEDEF, DwarfTag.CONST, DwarfTag.VOLATILE, DwarfTag.RESTRICT)
_POINTERS = (DwarfTag.POINTER, DwarfTag.REFERENCE)
_RECORDS = (DwarfTag.STRUCTURE, DwarfTag.CLASS)
# By DWARF's encodings: float, signed, signed char, unsigned, unsigned char, and Unicode character.
_NUMBER_PREFIXES = {4: "f", 5: "i", 6: "i", 7: "u", 8: "u", 16: "u"}
_BOOLEAN = 2
# CUDA's own number types are structs. Those that we have no type for are given as their bits.
_CUDA_NUMBERS = {"__half": "f16", "__nv_bfloat16": "u16", "__nv_fp8_e4m3": "u8", "__nv_fp8_e5m2": "u8"}
# The front end makes a member with this prefix of each base class.
_BASE_CLASS_PREFIX = "__b_"
_MAX_FIELDS = 1024


def untyped(variables: Sequence[PtxVariable]) -> tuple[Parameter, ...]:
    """What optimised PTX tells: only their sizes."""
    return tuple(
        Parameter(f"arg{index}", "", Kind.AGGREGATE, None, False, variable.size, variable.align)
        for index, variable in enumerate(variables)
    )


def typed(
    variables: Sequence[PtxVariable], function: DebugEntry | None, written_names: Sequence[str]
) -> tuple[Parameter, ...]:
    """The debug information leaves some parameters out, such as a `__grid_constant__`. Those are bytes."""
    described = function.children_with(DwarfTag.PARAMETER) if function else []
    if len(described) == len(variables):
        names = [parameter.name for parameter in described]
        types = [parameter.type for parameter in described]
    else:
        names = list(written_names) if len(written_names) == len(variables) else [""] * len(variables)
        types_by_name = {parameter.name: parameter.type for parameter in described if parameter.name}
        types = [types_by_name.get(name) for name in names]
    # The members of a parameter pack share its name.
    unique_names = [f"{name}{index}" if names.count(name) > 1 else name for index, name in enumerate(names)]
    return tuple(
        _parameter(unique_names[index] if names[index] else f"arg{index}", types[index], variable)
        for index, variable in enumerate(variables)
    )


def constants(variables: Sequence[PtxVariable], described: Mapping[str, DebugEntry]) -> tuple[Parameter, ...]:
    """The `__constant__` variables. The compiler's own tables have no debug information, and are left out."""
    declared = [variable for variable in variables if variable.name in described]
    return tuple(_parameter(constant_name(each.name), described[each.name].type, each) for each in declared)


def _parameter(name: str, type_: DebugEntry | None, variable: PtxVariable) -> Parameter:
    bare = _bare(type_)
    if bare is not None and _size(bare) == variable.size:
        parts = tuple(_parts(bare, name, 0))
    else:
        parts = (_bytes(name, 0, variable.size),)
    is_whole = len(parts) == 1 and parts[0].name == name and parts[0].kind is not Kind.AGGREGATE
    if not is_whole:
        return Parameter(name, _spelled(type_), Kind.AGGREGATE, None, False, variable.size, variable.align, parts)
    part = parts[0]
    element = part.element.fields[0].type if len(part.element.fields) == 1 else None
    return Parameter(name, _spelled(type_), part.kind, element, part.is_output, variable.size, variable.align, parts)


def _parts(type_: DebugEntry, name: str, offset: int) -> Iterator[Part]:
    """What a user gives values to: each number, array and pointer in a value."""
    if primitive := _primitive(type_):
        yield Part(name, Kind.SCALAR, number(primitive), offset)
    elif type_.tag in _POINTERS:
        target, _ = _flattened(type_.type)
        yield Part(name, Kind.POINTER, _element(target), offset, is_output=not _is_constant(type_.type))
    elif type_.tag == DwarfTag.ARRAY:
        item, count = _flattened(type_)
        if count:
            yield Part(name, Kind.AGGREGATE, _element(item), offset, count=count)
    elif (members := _members(type_)) is not None:
        for label, member_type, member_offset in members:
            yield from _parts(member_type, name + label, offset + member_offset)
    else:
        yield _bytes(name, offset, _size(type_))


def _bytes(name: str, offset: int, size: int) -> Part:
    return Part(name, Kind.AGGREGATE, number("u8"), offset, count=size)


def _element(type_: DebugEntry | None) -> Element:
    """The numbers in one element of a buffer or an array. `void`, and a type that is only declared, is a byte."""
    fields = tuple(islice(_fields(type_, "", 0), _MAX_FIELDS + 1)) if type_ else ()
    if type_ is None or not 0 < len(fields) <= _MAX_FIELDS:
        return number("u8")
    return Element(_size(type_), fields)


def _fields(type_: DebugEntry, path: str, offset: int) -> Iterator[Field]:
    if primitive := _primitive(type_):
        yield Field(path.lstrip("."), primitive, offset)
    elif type_.tag in _POINTERS:  # there is no buffer for it to point to
        yield Field(path.lstrip("."), "u64", offset, fixed=0)
    elif type_.tag == DwarfTag.ARRAY:
        item, count = _flattened(type_)
        for index in range(count):
            yield from _fields(item, f"{path}[{index}]", offset + index * _size(item)) if item else ()
    elif (members := _members(type_)) is not None:
        for label, member_type, member_offset in members:
            yield from _fields(member_type, path + label, offset + member_offset)
    else:
        yield from (Field(f"{path.lstrip('.')}#{index}", "u8", offset + index) for index in range(_size(type_)))


# Types


def _bare(type_: DebugEntry | None) -> DebugEntry | None:
    """Without `typedef`, `const` and the like."""
    while type_ is not None and type_.tag in _QUALIFIERS:
        type_ = type_.type
    return type_


def _is_constant(type_: DebugEntry | None) -> bool:
    while type_ is not None and type_.tag in (*_QUALIFIERS, DwarfTag.ARRAY):
        if type_.tag == DwarfTag.CONST:
            return True
        type_ = type_.type
    return False


def _flattened(type_: DebugEntry | None) -> tuple[DebugEntry | None, int]:
    """What a type is an array of, and how many, through every dimension. Any other type is one of itself."""
    type_ = _bare(type_)
    if type_ is None or type_.tag != DwarfTag.ARRAY:
        return type_, 1
    item, count = _flattened(type_.type)
    return item, count * math.prod(map(_extent, type_.children_with(DwarfTag.SUBRANGE)))


def _extent(dimension: DebugEntry) -> int:
    last = dimension.number(DwarfAttribute.UPPER_BOUND)
    return dimension.number(DwarfAttribute.COUNT) or 0 if last is None else last + 1


def _size(type_: DebugEntry) -> int:
    if type_.tag in _POINTERS:
        return 8
    if type_.tag == DwarfTag.ARRAY:
        item, count = _flattened(type_)
        return count * _size(item) if item else 0
    return type_.number(DwarfAttribute.BYTE_SIZE) or 0


def _primitive(type_: DebugEntry) -> str | None:
    """Its Rust name, if it is a number. An enum is an integer, as C++ lets it hold other values than its own."""
    if type_.tag in _RECORDS:
        return _CUDA_NUMBERS.get(type_.name)
    encoding = type_.number(DwarfAttribute.ENCODING)
    if encoding == _BOOLEAN:
        return "bool"
    prefix = "i" if type_.tag == DwarfTag.ENUMERATION else _NUMBER_PREFIXES.get(encoding or 0)
    name = f"{prefix}{8 * _size(type_)}"
    return name if name in SIZES else None


def _members(type_: DebugEntry) -> list[tuple[str, DebugEntry, int]] | None:
    """Each with what it adds to a name, and its offset. None for a union, or a struct that has bit-fields."""
    if type_.tag not in _RECORDS:
        return None
    members: list[tuple[str, DebugEntry, int]] = []
    for member in type_.children_with(DwarfTag.MEMBER, DwarfTag.INHERITANCE):
        member_type = _bare(member.type)
        if DwarfAttribute.BIT_SIZE in member.values:
            return None
        if member_type is not None and member.offset is not None:
            is_base = member.tag == DwarfTag.INHERITANCE or member.name.startswith(_BASE_CLASS_PREFIX)
            label = "" if is_base else f".{member.name or len(members)}"
            members.append((label, member_type, member.offset))
    return members


def _spelled(type_: DebugEntry | None) -> str:
    """About as the source has it."""
    if type_ is None:
        return "void"
    if type_.name:
        return type_.name
    inner = _spelled(type_.type)
    if type_.tag == DwarfTag.CONST:
        return f"const {inner}"
    return f"{inner} *" if type_.tag in _POINTERS else inner
