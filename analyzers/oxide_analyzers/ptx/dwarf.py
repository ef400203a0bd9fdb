"""Read the DWARF debug information that `nvcc -G` and NVRTC write into a PTX module as rows of numbers."""

import re
from dataclasses import dataclass, field
from enum import IntEnum

_DATA = re.compile(r"\.b(8|16|32|64)\s+([^\n/]+)")
_HEADER_BYTES = 11


class DwarfError(Exception):
    """The debug information is cut short, or has a form that we do not read."""


class DwarfTag(IntEnum):
    """The kinds of entry that describe parameters and their types."""

    ARRAY = 0x01
    CLASS = 0x02
    ENUMERATION = 0x04
    PARAMETER = 0x05
    MEMBER = 0x0D
    POINTER = 0x0F
    REFERENCE = 0x10
    STRUCTURE = 0x13
    TYPEDEF = 0x16
    UNION = 0x17
    INHERITANCE = 0x1C
    SUBRANGE = 0x21
    BASE_TYPE = 0x24
    CONST = 0x26
    ENUMERATOR = 0x28
    FUNCTION = 0x2E
    VOLATILE = 0x35
    RESTRICT = 0x37


class DwarfAttribute(IntEnum):
    NAME = 0x03
    BYTE_SIZE = 0x0B
    BIT_SIZE = 0x0D
    CONST_VALUE = 0x1C
    UPPER_BOUND = 0x2F
    ABSTRACT_ORIGIN = 0x31
    COUNT = 0x37
    MEMBER_LOCATION = 0x38
    ENCODING = 0x3E
    TYPE = 0x49
    LINKAGE_NAME = 0x6E
    MIPS_LINKAGE_NAME = 0x2007


# The forms that a value can have, by their codes. Addresses have 64 bits, and this is version 2 of DWARF.
_NUMBER_SIZES = {0x01: 8, 0x05: 2, 0x06: 4, 0x07: 8, 0x0B: 1, 0x0C: 1, 0x0E: 4, 0x17: 4}
_REFERENCE_SIZES = {0x11: 1, 0x12: 2, 0x13: 4, 0x14: 8}
_BLOCK_LENGTH_SIZES = {0x03: 2, 0x04: 4, 0x0A: 1}
_STRING, _BLOCK, _SIGNED, _UNSIGNED, _PRESENT = 0x08, 0x09, 0x0D, 0x0F, 0x19
_PLUS_CONSTANT = b"\x23"


@dataclass(eq=False, slots=True)
class DebugEntry:
    """A function, a parameter, a type or a member."""

    tag: int
    values: dict[int, int | bytes] = field(default_factory=dict)
    links: dict[int, "DebugEntry"] = field(default_factory=dict)
    """The attributes that refer to another entry."""
    children: list["DebugEntry"] = field(default_factory=list)

    def text(self, attribute: DwarfAttribute) -> str:
        value = self.values.get(attribute)
        return value.decode(errors="replace") if isinstance(value, bytes) else ""

    def number(self, attribute: DwarfAttribute) -> int | None:
        value = self.values.get(attribute)
        return value if isinstance(value, int) else None

    def children_with(self, *tags: DwarfTag) -> list["DebugEntry"]:
        return [child for child in self.children if child.tag in tags]

    @property
    def name(self) -> str:
        return self.text(DwarfAttribute.NAME)

    @property
    def type(self) -> "DebugEntry | None":
        """That of a parameter or a member, or what a type is made from. None is `void`."""
        return self.links.get(DwarfAttribute.TYPE)

    @property
    def offset(self) -> int | None:
        """That of a member or a base class. None if it has no fixed place in its object."""
        location = self.values.get(DwarfAttribute.MEMBER_LOCATION)
        if not isinstance(location, bytes):
            return location
        return _Cursor(location[1:]).unsigned() if location.startswith(_PLUS_CONSTANT) else None


def functions(ptx: str) -> dict[str, DebugEntry]:
    """Each function that the module describes, by its symbol."""
    by_symbol = {}
    for entry in _entries(_section(ptx, "debug_info"), _section(ptx, "debug_abbrev")):
        if entry.tag == DwarfTag.FUNCTION:
            symbol = entry.text(DwarfAttribute.MIPS_LINKAGE_NAME) or entry.text(DwarfAttribute.LINKAGE_NAME)
            by_symbol[symbol or entry.name] = entry
    return by_symbol


def _section(ptx: str, name: str) -> bytes:
    """The bytes of a section. The address of a label is known only to ptxas, so it is zero here."""
    section = re.search(rf"\.section\s+\.{name}\s*\{{([^}}]*)\}}", ptx)
    data = bytearray()
    for bits, values in _DATA.findall(section[1] if section else ""):
        size = int(bits) // 8
        for value in values.split(","):
            number = int(value) if re.fullmatch(r"\s*-?[0-9]+\s*", value) else 0
            data += (number % 256**size).to_bytes(size, "little")
    return bytes(data)


class _Cursor:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self.position = 0

    @property
    def is_at_end(self) -> bool:
        return self.position >= len(self._data)

    def take(self, size: int) -> bytes:
        if self.position + size > len(self._data):
            raise DwarfError("it ends too soon")
        self.position += size
        return self._data[self.position - size : self.position]

    def fixed(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def string(self) -> bytes:
        end = self._data.find(b"\0", self.position)
        if end < 0:
            raise DwarfError("it ends too soon")
        return self.take(end + 1 - self.position)[:-1]

    def unsigned(self) -> int:
        """A number in LEB128: seven bits to a byte, the lowest first."""
        value = shift = 0
        while True:
            byte = self.fixed(1)
            value |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return value

    def signed(self) -> int:
        start = self.position
        value = self.unsigned()
        bits = 7 * (self.position - start)
        return value - (1 << bits) if value >> (bits - 1) else value


@dataclass(frozen=True, slots=True)
class _Abbreviation:
    """What all entries with one code have in common."""

    tag: int
    has_children: bool
    forms: tuple[tuple[int, int], ...]
    """Each attribute, with the form of its value."""


def _abbreviations(section: bytes) -> dict[int, _Abbreviation]:
    cursor = _Cursor(section)
    by_code = {}
    while not cursor.is_at_end and (code := cursor.unsigned()):
        tag = cursor.unsigned()
        has_children = bool(cursor.fixed(1))
        forms = []
        while (form := (cursor.unsigned(), cursor.unsigned())) != (0, 0):
            forms.append(form)
        by_code[code] = _Abbreviation(tag, has_children, tuple(forms))
    return by_code


def _entries(info: bytes, abbreviation_section: bytes) -> list[DebugEntry]:
    """Those of the first compilation unit, which is the only one of a CUDA C++ file."""
    if not info:
        return []
    abbreviations = _abbreviations(abbreviation_section)
    cursor = _Cursor(info)
    cursor.take(_HEADER_BYTES)
    by_position: dict[int, DebugEntry] = {}
    references: list[tuple[DebugEntry, int, int]] = []
    parents: list[DebugEntry] = []
    while parents or not by_position:
        position = cursor.position
        code = cursor.unsigned()
        if code == 0 and parents:
            parents.pop()
            continue
        if code not in abbreviations:
            raise DwarfError(f"it has no abbreviation {code}")
        abbreviation = abbreviations[code]
        entry = by_position[position] = DebugEntry(abbreviation.tag)
        for attribute, form in abbreviation.forms:
            if form in _REFERENCE_SIZES:
                references.append((entry, attribute, cursor.fixed(_REFERENCE_SIZES[form])))
            else:
                entry.values[attribute] = _value(cursor, form)
        if parents:
            parents[-1].children.append(entry)
        if abbreviation.has_children:
            parents.append(entry)
    for entry, attribute, position in references:
        if position in by_position:
            entry.links[attribute] = by_position[position]
    return list(by_position.values())


def _value(cursor: _Cursor, form: int) -> int | bytes:
    if form in _NUMBER_SIZES:
        return cursor.fixed(_NUMBER_SIZES[form])
    if form in _BLOCK_LENGTH_SIZES:
        return cursor.take(cursor.fixed(_BLOCK_LENGTH_SIZES[form]))
    if form == _BLOCK:
        return cursor.take(cursor.unsigned())
    if form == _STRING:
        return cursor.string()
    if form == _SIGNED:
        return cursor.signed()
    if form == _UNSIGNED:
        return cursor.unsigned()
    if form == _PRESENT:
        return 1
    raise DwarfError(f"it has a value of the form {form:#x}")
