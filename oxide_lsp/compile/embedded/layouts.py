"""What is inside a parameter's type, from rustc's debug information. rustc may put fields in any order."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice

from oxide_lsp.compile.embedded import ir
from oxide_lsp.compile.result import Element, Field, Kind, Parameter, Part

SIZES = {
    **dict.fromkeys(("u8", "i8", "bool"), 1),
    **dict.fromkeys(("u16", "i16", "f16"), 2),
    **dict.fromkeys(("u32", "i32", "f32", "char"), 4),
    **dict.fromkeys(("u64", "i64", "f64", "usize", "isize"), 8),
}
"""The primitive types that a user can give a value of, with their sizes in bytes."""

_MAX_FIELDS = 1024
_ATTRIBUTE = re.compile(r'(\w+): ("[^"]*"|[^,)]+)')
# The user names the value inside these, and not their field.
_TRANSPARENT_WRAPPER = re.compile(r"(?:Uniform|ConstantMemory|UnsafeCell|ManuallyDrop|Wrapping|NonNull)<|\w*Atomic\w+$")


@dataclass(frozen=True, slots=True)
class TypeLayout:
    size: int
    align: int


def number(name: str) -> Element:
    """The element that is one number of a primitive type."""
    return Element(SIZES[name], (Field("", name),))


@dataclass(frozen=True, slots=True)
class DebugNode:
    """A type, or a member of one, in LLVM's debug information. That leaves out what is zero or empty."""

    metadata: Mapping[str, str]
    key: str

    def text(self, attribute: str) -> str:
        attributes = dict(_ATTRIBUTE.findall(self.metadata.get(self.key, "")))
        return ir.unescaped(attributes.get(attribute, "").strip('"')).decode(errors="replace")

    def link(self, attribute: str) -> "DebugNode":
        """The node that an attribute refers to."""
        return DebugNode(self.metadata, self.text(attribute).removeprefix("!"))

    def listed(self, attribute: str = "elements") -> list["DebugNode"]:
        """The nodes in the list that an attribute refers to."""
        keys = re.findall(r"!(\d+)", self.metadata.get(self.link(attribute).key, ""))
        return [DebugNode(self.metadata, key) for key in keys]

    @property
    def name(self) -> str:
        return self.text("name")

    @property
    def label(self) -> str:
        """A member's name as the user writes it: `0` for rustc's `__0`, and a closure's capture without its prefix."""
        return re.sub(r"^__(?=\d)|^_ref__", "", self.name)

    @property
    def size(self) -> int:
        return int(self.text("size") or 0) // 8

    @property
    def offset(self) -> int:
        return int(self.text("offset") or 0) // 8

    @property
    def base_type(self) -> "DebugNode":
        """The type of a member, of what a pointer points to, or of an array's elements."""
        return self.link("baseType")

    @property
    def tag(self) -> str:
        return self.text("tag").removeprefix("DW_TAG_").removesuffix("_type")

    @property
    def members(self) -> list["DebugNode"]:
        """The fields that take room."""
        return [member for member in self.listed() if member.tag == "member" and member.size]

    @property
    def variant_part(self) -> "DebugNode | None":
        """The variants, if it is an enum with fields."""
        return next((part for part in self.listed() if part.tag == "variant_part"), None)

    @property
    def flattened(self) -> tuple["DebugNode", int]:
        """What it is an array of, and how many, through every dimension. Any other type is one of itself."""
        if self.tag != "array":
            return self, 1
        item, count = self.base_type.flattened
        extents = [int(extent.text("count") or 0) for extent in self.listed()]
        return item, count * math.prod(extents)


def described(parameter: Parameter, type_: DebugNode) -> Parameter:
    """A parameter with the parts that a user gives values to."""
    parts = list(_parts(type_, Part(parameter.name, Kind.SCALAR, number("u8"))))
    if parameter.kind is not Kind.AGGREGATE:
        parts = [replace(part, kind=parameter.kind, is_output=parameter.is_output) for part in parts]
    members = type_.members if type_.tag == "structure" else []
    extents = sorted((member.offset, member.size) for member in members)
    return replace(parameter, parts=tuple(parts), members=tuple(extents))


def _parts(type_: DebugNode, place: Part) -> Iterator[Part]:
    """The parts of a value. `place` gives its name and offset, and the variants that it is inside."""
    if buffer := _buffer_part(type_, place):
        yield buffer
    elif (variant_part := type_.variant_part) is not None:
        yield from _enum_parts(variant_part, place)
    elif type_.tag == "structure":
        for member in type_.members:
            name = place.name if _TRANSPARENT_WRAPPER.match(type_.name) else f"{place.name}.{member.label}"
            yield from _parts(member.base_type, replace(place, name=name, offset=place.offset + member.offset))
    else:
        yield _plain_part(type_, place)


def _buffer_part(type_: DebugNode, place: Part) -> Part | None:
    """The part of a pointer, a reference or a slice."""
    is_output = type_.name.startswith(("&mut ", "*mut ", "DisjointSlice<"))
    if type_.tag == "pointer" and type_.base_type.size:
        item, count = type_.base_type.flattened
        is_count_promised = type_.name.startswith("&") or count > 1
        promised = count if is_count_promised else 0
        return replace(place, kind=Kind.POINTER, element=_element(item), is_output=is_output, count=promised)
    members = type_.members
    if type_.name.startswith("DisjointSlice<") or [member.label for member in members] == ["data_ptr", "length"]:
        kind = Kind.SLICE if type_.size == 16 else Kind.MATRIX
        pointer = members[0].base_type
        return replace(place, kind=kind, element=_element(pointer.base_type), is_output=is_output)
    return None


def _plain_part(type_: DebugNode, place: Part) -> Part:
    """The part of a number, an array or an enum without fields. Any other type is bytes of zero."""
    if type_.tag == "enumeration":
        tags = tuple((variant.name, int(variant.text("value"))) for variant in type_.listed())
        return replace(place, element=_tag_element(type_.size), variants=tags)
    if type_.tag == "array":
        item, count = type_.flattened
        return replace(place, kind=Kind.AGGREGATE, element=_element(item), count=count)
    if type_.name in SIZES:
        return replace(place, element=number(type_.name))
    if type_.name in ("u128", "i128"):
        return replace(place, kind=Kind.AGGREGATE, element=number("u64"), count=2)
    zero_byte = Element(1, (Field("", "u8", fixed=0),))
    return replace(place, kind=Kind.AGGREGATE, element=zero_byte, count=type_.size)


def _tag_element(size: int) -> Element:
    return number(f"u{min(size, 8) * 8}")


def _enum_parts(variant_part: DebugNode, place: Part) -> Iterator[Part]:
    """The tag of an enum with fields, and then the fields of each variant."""
    tag = variant_part.link("discriminator")
    variants = [variant for variant in variant_part.listed() if variant.tag == "member"]
    tags = tuple((variant.label, _tag_value(variant)) for variant in variants)
    yield replace(place, element=_tag_element(tag.size or 1), offset=place.offset + tag.offset, variants=tags)
    for variant in variants:
        within = (*place.within, (place.name, variant.label))
        yield from _parts(variant.base_type, replace(place, name=f"{place.name}.{variant.label}", within=within))


def _tag_value(variant: DebugNode) -> int | None:
    """None for the variant that is told by its contents."""
    value = variant.text("extraData").rpartition(" ")[2]
    return int(value) if value else None


def _element(type_: DebugNode) -> Element:
    """The numbers in one element of a buffer or an array."""
    fields = tuple(islice(_fields(type_, "", 0), _MAX_FIELDS + 1))
    if not 0 < len(fields) <= _MAX_FIELDS:
        fields = tuple(_zero_words("", 0, min(type_.size, 8) or 1))
    return Element(type_.size, fields)


def _fields(type_: DebugNode, path: str, offset: int) -> Iterator[Field]:
    size = type_.size
    if type_.name in SIZES:
        yield Field(path, type_.name, offset)
    elif type_.tag == "enumeration" and size <= 8:
        first_variant = int(type_.listed()[0].text("value"))
        yield Field(path, f"u{size * 8}", offset, fixed=first_variant % 256**size)
    elif type_.tag == "array":
        item, count = type_.flattened
        for index in range(count if size else 0):
            yield from _fields(item, f"{path}[{index}]", offset + index * size // count)
    elif type_.tag == "structure" and type_.variant_part is None:
        for member in type_.members:
            yield from _fields(member.base_type, f"{path}.{member.label}".lstrip("."), offset + member.offset)
    else:
        yield from _zero_words(path, offset, size)


def _zero_words(path: str, offset: int, size: int) -> Iterator[Field]:
    """The fields for bytes whose meaning is not known."""
    word = math.gcd(size, 8)
    for index in range(size // word):
        yield Field(f"{path}#{index}", f"u{word * 8}", offset + index * word, fixed=0)
