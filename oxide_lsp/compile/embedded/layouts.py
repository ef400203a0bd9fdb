"""What is inside a parameter's type, from rustc's debug information. rustc may put fields in any order."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from oxide_lsp.compile.embedded import ir
from oxide_lsp.compile.result import Element, Field, Kind, Parameter, Part

SIZES = {
    **{f"{letter}{bits}": bits // 8 for letter in "uif" for bits in (8, 16, 32, 64) if (letter, bits) != ("f", 8)},
    "bool": 1,
    "char": 4,
    "usize": 8,
    "isize": 8,
}
_MAX_FIELDS = 1024
_ATTRIBUTE = re.compile(r'(\w+): ("[^"]*"|[^,)]+)')
_WRAPPERS = re.compile(r"(?:Uniform|UnsafeCell|ManuallyDrop|Wrapping|NonNull)<|\w*Atomic\w+$")


def number(name: str) -> Element:
    return Element(SIZES[name], (Field("", name),))


@dataclass(frozen=True, slots=True)
class _Node:
    metadata: Mapping[str, str]
    key: str

    def text(self, attribute: str) -> str:
        found = dict(_ATTRIBUTE.findall(self.metadata.get(self.key, "")))
        return ir.unescaped(found.get(attribute, "").strip('"')).decode(errors="replace")

    def bytes(self, attribute: str) -> int:
        return int(self.text(attribute) or 0) // 8

    def link(self, attribute: str) -> "_Node":
        return _Node(self.metadata, self.text(attribute).removeprefix("!"))

    def listed(self, attribute: str = "elements") -> list["_Node"]:
        entries = re.findall(r"!(\d+)", self.metadata.get(self.link(attribute).key, ""))
        return [_Node(self.metadata, key) for key in entries]

    @property
    def tag(self) -> str:
        return self.text("tag").removeprefix("DW_TAG_").removesuffix("_type")

    @property
    def members(self) -> list["_Node"]:
        """Those that take room."""
        return [one for one in self.listed() if one.tag == "member" and one.bytes("size")]

    @property
    def choice(self) -> "_Node | None":
        """The variants, if it is an enum with fields."""
        return next((one for one in self.listed() if one.tag == "variant_part"), None)

    @property
    def items(self) -> tuple["_Node", int]:
        """What it is an array of, through every dimension."""
        if self.tag != "array":
            return self, 1
        item, count = self.link("baseType").items
        return item, count * math.prod(int(extent.text("count") or 0) for extent in self.listed())


def described(parameter: Parameter, metadata: Mapping[str, str], subprogram: str) -> Parameter:
    """`subprogram` is that of a function that returns the parameter's type."""
    type_ = _Node(metadata, subprogram).link("type").listed("types")[0]
    parts = list(_parts(type_, Part(parameter.name, Kind.SCALAR, number("u8"))))
    if parameter.kind is not Kind.AGGREGATE:
        parts = [replace(part, kind=parameter.kind, is_output=parameter.is_output) for part in parts]
    members = sorted((one.bytes("offset"), one.bytes("size")) for one in type_.members if type_.tag == "structure")
    return replace(parameter, parts=tuple(parts), members=tuple(members))


def _label(member: _Node) -> str:
    return re.sub(r"^__(?=\d)|^_ref__", "", member.text("name"))


def _parts(type_: _Node, at: Part) -> Iterator[Part]:
    name, members = type_.text("name"), type_.members
    is_output = name.startswith(("&mut ", "*mut ", "DisjointSlice<"))
    if type_.tag == "pointer" and type_.link("baseType").bytes("size"):
        item, count = type_.link("baseType").items
        is_exact = name.startswith("&") or count > 1
        yield replace(at, kind=Kind.POINTER, element=_element(item), is_output=is_output, count=count * is_exact)
    elif name.startswith("DisjointSlice<") or [_label(one) for one in members] == ["data_ptr", "length"]:
        kind, item = Kind.SLICE if type_.bytes("size") == 16 else Kind.MATRIX, members[0].link("baseType")
        yield replace(at, kind=kind, element=_element(item.link("baseType")), is_output=is_output)
    elif type_.tag == "enumeration":
        tags = tuple((one.text("name"), int(one.text("value"))) for one in type_.listed())
        yield replace(at, element=number(f"u{min(type_.bytes('size'), 8) * 8}"), variants=tags)
    elif (choice := type_.choice) is not None:
        yield from _variants(choice, at)
    elif type_.tag == "structure":
        for one in members:
            inner = at.name if _WRAPPERS.match(name) else f"{at.name}.{_label(one)}"
            yield from _parts(one.link("baseType"), replace(at, name=inner, offset=at.offset + one.bytes("offset")))
    elif type_.tag == "array":
        item, count = type_.items
        yield replace(at, kind=Kind.AGGREGATE, element=_element(item), count=count)
    elif name in SIZES:
        yield replace(at, element=number(name))
    elif name in ("u128", "i128"):
        yield replace(at, kind=Kind.AGGREGATE, element=number("u64"), count=2)
    else:
        yield replace(at, kind=Kind.AGGREGATE, element=Element(1, (Field("", "u8", 0, 0),)), count=type_.bytes("size"))


def _variants(choice: _Node, at: Part) -> Iterator[Part]:
    tag, variants = choice.link("discriminator"), [one for one in choice.listed() if one.tag == "member"]
    values = [one.text("extraData").rpartition(" ")[2] for one in variants]
    tags = tuple((_label(one), int(value) if value else None) for one, value in zip(variants, values, strict=True))
    element = number(f"u{min(tag.bytes('size') or 1, 8) * 8}")
    yield replace(at, element=element, offset=at.offset + tag.bytes("offset"), variants=tags)
    for one in variants:
        inner = replace(at, name=f"{at.name}.{_label(one)}", within=(*at.within, (at.name, _label(one))))
        yield from _parts(one.link("baseType"), inner)


def _element(type_: _Node) -> Element:
    size = type_.bytes("size")
    fields = tuple(field for field, _ in zip(_fields(type_, "", 0), range(_MAX_FIELDS + 1), strict=False))
    return Element(size, fields if 0 < len(fields) <= _MAX_FIELDS else tuple(_opaque("", 0, min(size, 8) or 1)))


def _fields(type_: _Node, path: str, offset: int) -> Iterator[Field]:
    name, size = type_.text("name"), type_.bytes("size")
    if name in SIZES:
        yield Field(path, name, offset)
    elif type_.tag == "enumeration" and size <= 8:
        yield Field(path, f"u{size * 8}", offset, int(type_.listed()[0].text("value")) % 256**size)
    elif type_.tag == "array":
        item, count = type_.items
        for index in range(count if size else 0):
            yield from _fields(item, f"{path}[{index}]", offset + index * size // count)
    elif type_.tag == "structure" and type_.choice is None:
        for one in type_.members:
            yield from _fields(one.link("baseType"), f"{path}.{_label(one)}".lstrip("."), offset + one.bytes("offset"))
    else:
        yield from _opaque(path, offset, size)


def _opaque(path: str, offset: int, size: int) -> Iterator[Field]:
    """As words of zeros."""
    word = math.gcd(size, 8)
    return (Field(f"{path}#{at // word}", f"u{word * 8}", offset + at, 0) for at in range(0, size, word))
