"""Records that both Python and machine code read and write. Each field has 64 bits: a number, or an address."""

import ctypes
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from oxide_analyzers.ptx.datatypes import Array

_Struct = TypeVar("_Struct", bound="Struct")


class Struct:
    """It keeps alive whatever its fields point to."""

    field_count: ClassVar[int] = 0

    def __init__(self, **fields: Any) -> None:
        self.words = (ctypes.c_int64 * self.field_count)()
        self.address = ctypes.addressof(self.words)
        self.targets: dict[int, Any] = {}
        """By the index of a field."""
        for name, value in fields.items():
            setattr(self, name, value)

    def __reduce__(self) -> str:
        raise TypeError("a copy of a struct would point to the original's memory")


class Field:
    def __set_name__(self, owner: type[Struct], name: str) -> None:
        self.index = owner.field_count
        owner.field_count += 1


class Integer(Field):
    def __get__(self, struct: Struct, owner: type) -> int:
        number: int = struct.words[self.index]
        return number

    def __set__(self, struct: Struct, number: int) -> None:
        struct.words[self.index] = number


class ArrayOf(Field):
    def __init__(self, dtype: DTypeLike) -> None:
        self.dtype = np.dtype(dtype)

    def __get__(self, struct: Struct, owner: type) -> Array:
        array: Array = struct.targets[self.index]
        return array

    def __set__(self, struct: Struct, array: Array) -> None:
        if struct.targets.get(self.index) is not array:
            assert array.dtype == self.dtype and array.flags.c_contiguous
            struct.targets[self.index] = array
            struct.words[self.index] = array.ctypes.data


class One(Field, Generic[_Struct]):
    """Points to another struct."""

    def __init__(self, kind: type[_Struct]) -> None:
        self.kind = kind

    def __get__(self, struct: Struct, owner: type) -> _Struct:
        target: _Struct = struct.targets[self.index]
        return target

    def __set__(self, struct: Struct, target: _Struct) -> None:
        struct.targets[self.index] = target
        struct.words[self.index] = target.address


class ListOf(Field, Generic[_Struct]):
    """Points to the addresses of other structs."""

    def __init__(self, kind: type[_Struct]) -> None:
        self.kind = kind

    def __get__(self, struct: Struct, owner: type) -> list[_Struct]:
        items: list[_Struct] = struct.targets[self.index][0]
        return items

    def __set__(self, struct: Struct, items: list[_Struct]) -> None:
        addresses = np.array([item.address for item in items], np.int64)
        struct.targets[self.index] = (items, addresses)
        struct.words[self.index] = addresses.ctypes.data
