"""The debugger's values as text, in Rust's notation, and the parts that an editor unfolds."""

import contextlib
from collections.abc import Iterable

import numpy as np

from oxide_analyzers.debugger.errors import DebugError
from oxide_analyzers.debugger.inspection import NamedValue
from oxide_analyzers.debugger.value_types import (
    EnumType,
    Member,
    NumberKind,
    NumberType,
    PointerType,
    RecordType,
    SliceType,
    Variant,
)
from oxide_analyzers.debugger.values import Value
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_lsp.render.run_summary import exact_text

BRIEF = 8
FULL = 200
"""How many numbers of an array or a struct are shown."""
_MAX_DEPTH = 6
_MAX_TEXT_BYTES = 200


def describe(value: Value | DebugError, limit: int = BRIEF, is_hex: bool = False) -> str:
    """The value of one thread."""
    return f"<{value}>" if isinstance(value, DebugError) else _Writer(limit, is_hex).text(value, 0)


def element_count(value: Value) -> int | None:
    """For what unfolds as a list. A raw pointer does, as far as its buffer goes."""
    with contextlib.suppress(DebugError):
        value = value.behind_references()
        if value.has_elements or _points_into_buffer(value):
            return int(value.lengths()[0])
    return None


def elements(value: Value, indices: range) -> list[NamedValue]:
    sequence = value.behind_references()
    return [NamedValue(f"[{index}]", sequence.element(np.array(index))) for index in indices]


def fields(value: Value) -> list[NamedValue]:
    """Those of a struct or of an enum's variant, or what a pointer points to, as `*`."""
    with contextlib.suppress(DebugError):
        value = value.behind_references()
        if isinstance(value.type, PointerType):
            target = value.dereferenced()
            target.data()
            return [NamedValue("*", target)] if target.type.size else []
        return [NamedValue(member.name, value.part(member)) for member in _members(value)]
    return []


def _members(value: Value) -> list[Member]:
    """Without markers such as `PhantomData`."""
    members: tuple[Member, ...] = ()
    if isinstance(value.type, RecordType):
        members = value.type.members
    elif isinstance(value.type, EnumType) and (variant := _variant(value)):
        members = variant.members
    return [member for member in members if member.type.size]


def _variant(value: Value) -> Variant | None:
    assert isinstance(value.type, EnumType)
    index = value.variant_indices()[0]
    return value.type.variants[index] if index >= 0 else None


def _points_into_buffer(value: Value) -> bool:
    if not isinstance(value.type, PointerType) or value.type.target().size == 0:
        return False
    region = value.threads.region_at(int(value.numbers()[0]))
    return region is not None and region.space not in (StateSpace.LOCAL, StateSpace.PARAM)


class _Writer:
    def __init__(self, limit: int, is_hex: bool) -> None:
        self._numbers_left = limit
        self._is_hex = is_hex

    def text(self, value: Value, depth: int) -> str:
        if depth > _MAX_DEPTH:
            return "..."
        try:
            return self._text(value, depth + 1)
        except DebugError as error:
            self._numbers_left = 0
            return f"<{error}>"

    def _text(self, value: Value, depth: int) -> str:
        match value.type:
            case NumberType():
                self._numbers_left -= 1
                return self._number(value, value.type)
            case PointerType(is_reference=True):
                return f"&{self.text(value.dereferenced(), depth)}"
            case PointerType():
                self._numbers_left -= 1
                return _pointer(value)
            case SliceType(name=name) if name.endswith("str"):
                return _string(value)
            case _ if value.has_elements:
                return self._list(value, depth)
            case RecordType(name=name):
                return self._record("" if name.startswith("(") else name.partition("<")[0], value, depth)
            case EnumType():
                variant = _variant(value)
                return self._record(variant.name, value, depth) if variant else self._stray_enum(value, depth)
        return "()" if value.type.size == 0 else f"<a {value.type.name}>"

    def _number(self, value: Value, number_type: NumberType) -> str:
        kind = number_type.kind
        data = value.data()[0].tobytes()
        if self._is_hex:
            return hex(int.from_bytes(data, "little"))
        if kind is NumberKind.FLOAT:
            return exact_text(value.numbers()[0]).replace("nan", "NaN")
        integer = int.from_bytes(data, "little", signed=kind is NumberKind.SIGNED)
        if kind is NumberKind.BOOL:
            return "true" if integer else "false"
        return repr(chr(integer)) if kind is NumberKind.CHARACTER and integer <= 0x10FFFF else str(integer)

    def _list(self, value: Value, depth: int) -> str:
        length = int(value.lengths()[0])
        items = (value.element(np.array(index)) for index in range(min(length, FULL)))
        shown = self._while_room((("", item) for item in items), depth)
        if len(shown) == length:
            return f"[{', '.join(shown)}]"
        return f"[{', '.join([*shown, '...'])}] ({length} elements)"

    def _record(self, name: str, value: Value, depth: int) -> str:
        members = _members(value)
        if not members:
            return name or "()"
        is_tuple = members[0].name.isdigit()
        labelled = (("" if is_tuple else f"{member.name}: ", value.part(member)) for member in members)
        shown = self._while_room(labelled, depth)
        content = ", ".join(shown if len(shown) == len(members) else [*shown, "..."])
        return f"{name}({content})" if is_tuple else f"{name} {{ {content} }}"

    def _stray_enum(self, value: Value, depth: int) -> str:
        """C++ lets an enum hold any number."""
        assert isinstance(value.type, EnumType)
        tag = value.type.discriminant
        return f"{value.type.name}({self.text(value.part(tag), depth)})" if tag else value.type.name

    def _while_room(self, labelled: Iterable[tuple[str, Value]], depth: int) -> list[str]:
        shown = []
        for label, part in labelled:
            if self._numbers_left <= 0:
                break
            shown.append(label + self.text(part, depth))
        return shown


def _pointer(value: Value) -> str:
    """The emulator's addresses mean nothing to the user, so it names the element where it can."""
    address = int(value.numbers()[0])
    if address == 0:
        return "null"
    region = value.threads.region_at(address)
    if region is None or not (region.name or region.space is StateSpace.SHARED):
        return hex(address)
    name = region.name or "dynamic shared memory"
    offset = address - region.generic_address
    size = region.element_size or value.element_type.size
    if region.name and size and offset % size == 0:
        return f"&{name}[{offset // size}]"
    return f"byte {offset} of {name}"


def _string(value: Value) -> str:
    length = int(value.lengths()[0])
    data = bytes(int(value.element(np.array(index)).data()[0, 0]) for index in range(min(length, _MAX_TEXT_BYTES)))
    text = data.decode(errors="replace").replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{text}"' if length <= _MAX_TEXT_BYTES else f'"{text}"...'
