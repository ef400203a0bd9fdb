"""A typed value in each of some threads, and its parts."""

from dataclasses import dataclass, replace

import numpy as np

from oxide_analyzers.debugger import value_types
from oxide_analyzers.debugger.errors import DebugError
from oxide_analyzers.debugger.memory import ThreadGroup
from oxide_analyzers.debugger.value_types import (
    ArrayType,
    EnumType,
    Member,
    NumberType,
    PointerType,
    RecordType,
    SliceType,
    ValueType,
    Variant,
)
from oxide_analyzers.ptx.datatypes import Array


@dataclass(frozen=True, slots=True)
class Value:
    """It is either in memory, which is read only when needed, or held here."""

    type: ValueType
    threads: ThreadGroup
    addresses: Array | None = None
    """A generic one for each thread."""
    held: Array | None = None
    """A row of bytes for each thread."""

    @staticmethod
    def of(value_type: ValueType, threads: ThreadGroup, *fields: Array) -> "Value":
        """A value that is made of these numbers, one after the other."""
        columns = [np.broadcast_to(numbers, len(threads)).copy().view(np.uint8) for numbers in fields]
        return Value(value_type, threads, held=np.hstack([column.reshape(len(threads), -1) for column in columns]))

    def data(self) -> Array:
        if self.held is not None:
            return self.held
        assert self.addresses is not None
        return self.threads.read(self.addresses, self.type.size)

    def numbers(self) -> Array:
        """The value in each thread of a number, or of a pointer as its address."""
        dtype = np.dtype(np.uint64) if isinstance(self.type, PointerType) else getattr(self.type, "dtype", None)
        if dtype is None:
            raise DebugError(f"a `{self.type.name}` is no number that the debugger can calculate with")
        data = np.ascontiguousarray(self.data())
        return data[:, 0] != 0 if dtype.kind == "b" else data.view(dtype)[:, 0]

    def part(self, member: Member) -> "Value":
        if self.addresses is not None:
            return Value(member.type, self.threads, self.addresses + np.uint64(member.offset))
        return Value(member.type, self.threads, held=self.data()[:, member.offset : member.offset + member.type.size])

    def loaded(self) -> "Value":
        """With a number read from memory now. Anything larger stays where it is."""
        value = self.behind_references()
        return Value(value.type, self.threads, held=value.data()) if isinstance(value.type, NumberType) else value

    def of_thread(self, index: int) -> "Value":
        """That of one of its threads."""
        only = slice(index, index + 1)
        threads = ThreadGroup(self.threads.state, self.threads.lanes[only])
        if self.addresses is not None:
            return Value(self.type, threads, self.addresses[only])
        return Value(self.type, threads, held=self.data()[only])

    # Pointers

    def dereferenced(self) -> "Value":
        if not isinstance(self.type, PointerType):
            raise DebugError(f"a `{self.type.name}` is not a pointer")
        return Value(self.type.target(), self.threads, self.numbers())

    def behind_references(self) -> "Value":
        is_reference = isinstance(self.type, PointerType) and self.type.is_reference
        return self.dereferenced().behind_references() if is_reference else self

    def address(self) -> "Value":
        if self.addresses is None:
            raise DebugError("that value is not in memory, so it has no address")
        return Value.of(value_types.pointer_to(self.type), self.threads, self.addresses)

    # Structs and enums

    def field(self, name: str) -> "Value":
        """It follows pointers, and takes the field of whichever variant has one of that name."""
        if isinstance(self.type, PointerType):
            return self.dereferenced().field(name)
        members: tuple[Member, ...] = ()
        if isinstance(self.type, RecordType):
            members = self.type.members
        elif isinstance(self.type, EnumType):
            members = self._variant_with(name).members
        for member in members:
            if member.name == name:
                return self.part(member)
        names = ", ".join(f"`{member.name}`" for member in members) or "none"
        raise DebugError(f"`{self.type.name}` has no field `{name}`; it has {names}")

    def variant_indices(self) -> Array:
        """Which of an enum's variants it is in each thread. It is -1 where the bytes are those of none."""
        assert isinstance(self.type, EnumType)
        variants = self.type.variants
        if self.type.discriminant is None:
            return np.full(len(self.threads), 0 if variants else -1)
        tag = self.part(self.type.discriminant)
        size = min(tag.type.size, 8)
        bits = np.ascontiguousarray(tag.data()[:, :size]).view(f"u{size}")[:, 0]
        default = next((index for index, variant in enumerate(variants) if variant.discriminant is None), -1)
        indices = np.full(len(self.threads), default)
        for index, variant in enumerate(variants):
            if variant.discriminant is not None:
                indices[bits == variant.discriminant] = index
        return indices

    def _variant_with(self, field_name: str) -> Variant:
        assert isinstance(self.type, EnumType)
        indices = self.variant_indices()
        for index, variant in enumerate(self.type.variants):
            if any(member.name == field_name for member in variant.members) and (indices == index).any():
                self.threads.fail(indices != index, f"it is not `{variant.name}`")
                return variant
        raise DebugError(f"this variant of `{self.type.name}` has no field `{field_name}`")

    # Arrays, slices, and what raw pointers point into

    @property
    def has_elements(self) -> bool:
        return isinstance(self.type, ArrayType | SliceType)

    def lengths(self) -> Array:
        """For a raw pointer, how many elements there are from it to the end of its buffer."""
        if isinstance(self.type, SliceType):
            return self.part(self.type.members[1]).numbers().astype(np.uint64)
        if isinstance(self.type, ArrayType) and self.type.length is not None:
            return self.threads.each(self.type.length)
        first = self._first_element()
        assert first.addresses is not None
        return self.threads.bytes_left(first.addresses) // np.uint64(max(first.type.size, 1))

    def element(self, indices: Array) -> "Value":
        indices = np.broadcast_to(indices, len(self.threads)).astype(np.int64)
        if not isinstance(self.type, PointerType):
            lengths = self.lengths().astype(np.int64)
            is_outside = (indices < 0) | (indices >= lengths)
            self.threads.fail(is_outside, f"the index is {indices[0]}, but the length is {lengths[0]}")
            indices = np.where(is_outside, 0, indices)
        first = self._first_element()
        offsets = indices * first.type.size
        if first.addresses is not None:
            return replace(first, addresses=first.addresses + offsets.view(np.uint64))
        columns = offsets[:, np.newaxis] + np.arange(first.type.size)
        return replace(first, held=np.take_along_axis(self.data(), columns, axis=1))

    def elements(self, start: Array | None, stop: Array | None) -> "Value":
        """The slice `[start..stop]`."""
        lengths = self.lengths().astype(np.int64)
        start = np.zeros_like(lengths) if start is None else np.broadcast_to(start, lengths.shape).astype(np.int64)
        stop = lengths if stop is None else np.broadcast_to(stop, lengths.shape).astype(np.int64)
        is_outside = (start < 0) | (start > stop) | (stop > lengths)
        self.threads.fail(is_outside, f"the range is {start[0]}..{stop[0]}, but the length is {lengths[0]}")
        first = self._first_element()
        addresses = first.address().numbers() + (start * first.type.size).view(np.uint64)
        return Value.of(value_types.slice_of(first.type), self.threads, addresses, stop - start)

    @property
    def element_type(self) -> ValueType:
        return self._first_element().type

    def _first_element(self) -> "Value":
        match self.type:
            case ArrayType(element=element):
                return self.part(Member("", element, 0))
            case SliceType(members=members):
                return self.part(members[0]).dereferenced()
            case PointerType():
                return self.dereferenced()
        raise DebugError(f"a `{self.type.name}` has no elements")

    def as_number(self) -> "Value":
        """What a calculation takes: the number behind any references, or in a struct that holds nothing else."""
        value = self.behind_references()
        if isinstance(value.type, RecordType):
            members = [member for member in value.type.members if member.type.size]
            if len(members) == 1:
                return value.part(members[0]).as_number()
        if not isinstance(value.type, NumberType | PointerType):
            raise DebugError(f"a `{self.type.name}` is not a number")
        return value
