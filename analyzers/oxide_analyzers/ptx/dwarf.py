"""Read the DWARF debug information that LLVM, `nvcc -G` and NVRTC write into a PTX module as rows of numbers.

We assemble the rows into bytes, and pyelftools reads those. Where DWARF has an address, PTX has the name of a label
or a variable, and so has what is read here.
"""

import inspect
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from oxide_analyzers.ptx.operands import Symbol

_SECTION = re.compile(r"\.section\s+\.(\w+)\s*\{([^}]*)\}")
_ROW = re.compile(r"\.b(?P<bits>8|16|32|64)\s+(?P<values>[^\n/]+)|(?P<label>[\w$]+):")
_ADDRESS = re.compile(r"(?P<name>[\w$.%]+)(?:\+(?P<offset>\d+))?")
_OFFSET_BITS = 32
_REFERENCE_FORMS = ("DW_FORM_ref1", "DW_FORM_ref2", "DW_FORM_ref4", "DW_FORM_ref8", "DW_FORM_ref_addr")


class DwarfError(Exception):
    """The debug information is cut short, or has a form that cannot be read."""


class DwarfTag(StrEnum):
    ARRAY = "DW_TAG_array_type"
    BASE_TYPE = "DW_TAG_base_type"
    BLOCK = "DW_TAG_lexical_block"
    CLASS = "DW_TAG_class_type"
    CONST = "DW_TAG_const_type"
    ENUMERATION = "DW_TAG_enumeration_type"
    ENUMERATOR = "DW_TAG_enumerator"
    FUNCTION = "DW_TAG_subprogram"
    INHERITANCE = "DW_TAG_inheritance"
    INLINED_CALL = "DW_TAG_inlined_subroutine"
    MEMBER = "DW_TAG_member"
    PARAMETER = "DW_TAG_formal_parameter"
    POINTER = "DW_TAG_pointer_type"
    REFERENCE = "DW_TAG_reference_type"
    RESTRICT = "DW_TAG_restrict_type"
    STRUCTURE = "DW_TAG_structure_type"
    SUBRANGE = "DW_TAG_subrange_type"
    TYPE_PARAMETER = "DW_TAG_template_type_param"
    TYPEDEF = "DW_TAG_typedef"
    UNION = "DW_TAG_union_type"
    VARIABLE = "DW_TAG_variable"
    VARIANT = "DW_TAG_variant"
    VARIANT_PART = "DW_TAG_variant_part"
    VOLATILE = "DW_TAG_volatile_type"


class DwarfAttribute(StrEnum):
    ABSTRACT_ORIGIN = "DW_AT_abstract_origin"
    BIT_SIZE = "DW_AT_bit_size"
    BYTE_SIZE = "DW_AT_byte_size"
    CALL_COLUMN = "DW_AT_call_column"
    CALL_FILE = "DW_AT_call_file"
    CALL_LINE = "DW_AT_call_line"
    CONST_VALUE = "DW_AT_const_value"
    COUNT = "DW_AT_count"
    DECLARATION_FILE = "DW_AT_decl_file"
    DECLARATION_LINE = "DW_AT_decl_line"
    DISCRIMINANT = "DW_AT_discr"
    DISCRIMINANT_VALUE = "DW_AT_discr_value"
    ENCODING = "DW_AT_encoding"
    HIGH_ADDRESS = "DW_AT_high_pc"
    LINKAGE_NAME = "DW_AT_linkage_name"
    LOCATION = "DW_AT_location"
    LOW_ADDRESS = "DW_AT_low_pc"
    MEMBER_LOCATION = "DW_AT_data_member_location"
    MIPS_LINKAGE_NAME = "DW_AT_MIPS_linkage_name"
    NAME = "DW_AT_name"
    RANGES = "DW_AT_ranges"
    SPECIFICATION = "DW_AT_specification"
    TYPE = "DW_AT_type"
    UPPER_BOUND = "DW_AT_upper_bound"


class LabelRange(NamedTuple):
    """The instructions from one label up to another."""

    start: str
    stop: str


class Operation(NamedTuple):
    """One step of a DWARF expression, such as `DW_OP_plus_uconst 8`."""

    name: str
    arguments: tuple[Any, ...]
    """That of `DW_OP_addr` is a `Symbol`."""


class VariableLocation(NamedTuple):
    expression: tuple[Operation, ...]
    valid_in: LabelRange | None = None
    """None for the variable's whole scope."""


@dataclass(eq=False, repr=False, slots=True)
class DebugEntry:
    """A function, a block, a variable, a type or a member."""

    tag: str
    parent: "DebugEntry | None" = None
    values: dict[str, int | bytes] = field(default_factory=dict)
    links: dict[str, "DebugEntry"] = field(default_factory=dict)
    """The attributes that refer to another entry."""
    children: list["DebugEntry"] = field(default_factory=list)
    code: tuple[LabelRange, ...] = ()
    """The instructions of a function or a block."""
    locations: tuple[VariableLocation, ...] = ()
    offset: int | None = None
    """That of a member or a base class. None if it has no fixed place in its object."""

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
    def symbol(self) -> str:
        return self.text(DwarfAttribute.MIPS_LINKAGE_NAME) or self.text(DwarfAttribute.LINKAGE_NAME) or self.name

    @property
    def type(self) -> "DebugEntry | None":
        """That of a parameter or a member, or what a type is made from. None is `void`."""
        return self.links.get(DwarfAttribute.TYPE)

    @property
    def is_global_variable(self) -> bool:
        is_local = self.parent and self.parent.tag in (DwarfTag.FUNCTION, DwarfTag.BLOCK, DwarfTag.INLINED_CALL)
        return self.tag == DwarfTag.VARIABLE and not is_local

    @property
    def declaration(self) -> "DebugEntry":
        """The entry that has its name, its type and its line. A method or an inlined copy only refers to that."""
        origin = self.links.get(DwarfAttribute.ABSTRACT_ORIGIN) or self.links.get(DwarfAttribute.SPECIFICATION)
        return self if origin is None else origin.declaration


def functions(ptx: str) -> dict[str, DebugEntry]:
    """Each function that the module describes, by its symbol."""
    return {entry.symbol: entry for entry in entries(ptx) if entry.tag == DwarfTag.FUNCTION}


def global_variables(ptx: str) -> dict[str, DebugEntry]:
    """Each variable outside a function that the module describes, by its symbol."""
    return {entry.symbol: entry for entry in entries(ptx) if entry.is_global_variable}


def entries(ptx: str) -> list[DebugEntry]:
    """All of them, each before its children."""
    sections = _Sections(ptx)
    if "debug_info" not in sections.data:
        return []
    try:
        return _EntryReader(sections).read()
    except ImportError:
        raise
    except Exception as error:  # on damaged data pyelftools raises all kinds
        raise DwarfError(str(error)) from error


class _Sections:
    """The bytes of each section. Each label and variable of the code gets an address that stands for its name."""

    def __init__(self, ptx: str) -> None:
        self._names: list[str] = []
        self._section_offsets: dict[str, int] = {}
        self._references: list[tuple[bytearray, slice, str]] = []
        self.data = {name: self._assembled(rows) for name, rows in _SECTION.findall(ptx)}
        for data, place, text in self._references:
            size = place.stop - place.start
            data[place] = (self._address_of(text) % 256**size).to_bytes(size, "little")

    def symbol_at(self, address: int) -> Symbol:
        number, offset = divmod(address, 2**_OFFSET_BITS)
        return Symbol(self._names[number - 1] if 0 < number <= len(self._names) else "", offset)

    def _assembled(self, rows: str) -> bytearray:
        data = bytearray()
        for bits, values, label in _ROW.findall(rows):
            if label:
                self._section_offsets[label] = len(data)
                continue
            size = int(bits) // 8
            for text in map(str.strip, values.split(",")):
                is_number = text.removeprefix("-").isdecimal()
                if not is_number:
                    self._references.append((data, slice(len(data), len(data) + size), text))
                data += (int(text) % 256**size if is_number else 0).to_bytes(size, "little")
        return data

    def _address_of(self, text: str) -> int:
        address = _ADDRESS.fullmatch(text)
        if address is None:  # the distance between two labels, which only ptxas knows
            return 0
        name: str = address["name"]
        offset = int(address["offset"] or 0)
        if name.startswith(".") or name in self._section_offsets:
            return self._section_offsets.get(name, 0) + offset
        self._names.append(name)
        return (len(self._names) << _OFFSET_BITS) + offset


class _EntryReader:
    """Turns the entries of pyelftools into ours."""

    def __init__(self, sections: _Sections) -> None:
        from elftools.dwarf.dwarf_expr import DWARFExprParser  # most commands need not wait for it to load

        self._sections = sections
        self._dwarf = _opened(sections.data)
        self._expressions = DWARFExprParser(self._dwarf.structs)

    def read(self) -> list[DebugEntry]:
        by_position: dict[int, DebugEntry] = {}
        references = []
        for die in self._dies():
            parent = die.get_parent()
            entry = by_position[die.offset] = DebugEntry(die.tag, parent and by_position[parent.offset])
            if entry.parent is not None:
                entry.parent.children.append(entry)
            for name, attribute in die.attributes.items():
                if attribute.form in _REFERENCE_FORMS:
                    base = 0 if attribute.form == "DW_FORM_ref_addr" else die.cu.cu_offset
                    references.append((entry, name, base + attribute.value))
                else:
                    self._set(entry, name, attribute.value)
            entry.code = self._code(entry)
        for entry, name, position in references:
            if position in by_position:
                entry.links[name] = by_position[position]
        return list(by_position.values())

    def _dies(self) -> Iterator[Any]:
        for unit in self._dwarf.iter_CUs():
            yield from (die for die in unit.iter_DIEs() if not die.is_null())

    def _set(self, entry: DebugEntry, name: str, value: Any) -> None:
        is_block = isinstance(value, list)
        if name == DwarfAttribute.LOCATION:
            entry.locations = (VariableLocation(self._expression(value)),) if is_block else self._location_list(value)
        elif name == DwarfAttribute.MEMBER_LOCATION:
            entry.offset = _constant_offset(self._expression(value)) if is_block else value
        else:
            entry.values[name] = bytes(value) if is_block else value

    def _expression(self, block: list[int]) -> tuple[Operation, ...]:
        operations = []
        for operation in self._expressions.parse_expr(block):
            arguments: tuple[Any, ...] = tuple(operation.args)
            if operation.op_name == "DW_OP_addr":
                arguments = (self._sections.symbol_at(arguments[0]),)
            operations.append(Operation(operation.op_name, arguments))
        return tuple(operations)

    def _location_list(self, position: int) -> tuple[VariableLocation, ...]:
        lists = self._dwarf.location_lists()
        rows = lists.get_location_list_at_offset(position) if lists else []
        return tuple(
            VariableLocation(self._expression(row.loc_expr), self._labels(row.begin_offset, row.end_offset))
            for row in rows
            if hasattr(row, "loc_expr")
        )

    def _code(self, entry: DebugEntry) -> tuple[LabelRange, ...]:
        low = entry.number(DwarfAttribute.LOW_ADDRESS)
        high = entry.number(DwarfAttribute.HIGH_ADDRESS)
        if low is not None and high is not None:
            return (self._labels(low, high),)
        position = entry.number(DwarfAttribute.RANGES)
        lists = None if position is None else self._dwarf.range_lists()
        rows = lists.get_range_list_at_offset(position) if lists else []
        return tuple(self._labels(row.begin_offset, row.end_offset) for row in rows if hasattr(row, "end_offset"))

    def _labels(self, start: int, stop: int) -> LabelRange:
        return LabelRange(self._sections.symbol_at(start).name, self._sections.symbol_at(stop).name)


def _constant_offset(expression: tuple[Operation, ...]) -> int | None:
    match expression:
        case [Operation("DW_OP_plus_uconst", [int(offset)])]:
            return offset
    return None


def _opened(sections: dict[str, bytearray]) -> Any:
    """pyelftools asks for every section that its version knows, by a parameter such as `debug_info_sec`."""
    from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DwarfConfig, DWARFInfo

    descriptors: dict[str, Any] = {}
    for parameter in inspect.signature(DWARFInfo).parameters.keys() - {"config"}:
        name = parameter.removesuffix("_sec")
        data = sections.get(name)
        descriptors[parameter] = DebugSectionDescriptor(io.BytesIO(data), name, None, len(data), 0) if data else None
    return DWARFInfo(DwarfConfig(little_endian=True, machine_arch="x64", default_address_size=8), **descriptors)
