"""Read Rust's v0 symbol names, which spell out a function's path and generic arguments."""

import re
import string
from dataclasses import dataclass
from functools import lru_cache

_BASIC_TYPES = dict(
    zip(
        "abcdefhijlmnostuvxyzp",
        "i8 bool char f64 str f32 u8 isize usize i32 u32 i128 u128 i16 u16 () ... i64 u64 ! _".split(),
        strict=True,
    )
)
_POINTERS = {"R": "&", "Q": "&mut ", "P": "*const ", "O": "*mut "}
_BASE62 = string.digits + string.ascii_lowercase + string.ascii_uppercase


@dataclass(frozen=True, slots=True)
class Name:
    """A path or a type. A method's arguments start with those of the type that it is on."""

    path: str
    arguments: tuple["Name | int", ...] = ()

    @property
    def last(self) -> str:
        return self.path.rpartition("::")[2]

    @property
    def is_pointer(self) -> bool:
        return self.path in _POINTERS.values()

    def type_argument(self, index: int = 0) -> "Name":
        argument = self.arguments[index]
        assert isinstance(argument, Name)
        return argument

    def __str__(self) -> str:
        inner = [str(argument) for argument in self.arguments]
        if self.is_pointer:
            return self.path + inner[0]
        if self.path in ("[]", "[;]"):
            return f"[{'; '.join(inner)}]"
        if self.path == "()":
            return f"({', '.join(inner)})"
        return f"{self.last}<{', '.join(inner)}>" if inner else self.last


@lru_cache(maxsize=8192)
def demangle(symbol: str) -> Name:
    """The name in a symbol. One that is not mangled, or that we cannot read, is its own path."""
    if not symbol.startswith("_R"):
        return Name(symbol)
    try:
        return _SymbolReader(symbol[2:]).path()
    except (IndexError, ValueError, RecursionError):
        return Name(symbol)


class _SymbolReader:
    """A recursive descent over the grammar of v0 symbols. Text that does not fit raises IndexError or ValueError."""

    def __init__(self, text: str, position: int = 0) -> None:
        self.text = text
        self.position = position

    def take(self) -> str:
        self.position += 1
        return self.text[self.position - 1]

    def eat(self, letter: str) -> bool:
        """Takes the next letter if it is this one."""
        is_next = self.text[self.position] == letter
        if is_next:
            self.position += 1
        return is_next

    def number(self) -> int:
        """In base 62, ended by `_`. The digits give one less than the number, and zero has none."""
        if self.eat("_"):
            return 0
        value = 0
        while not self.eat("_"):
            value = value * 62 + _BASE62.index(self.take())
        return value + 1

    def skip(self, tag: str) -> None:
        """An optional tagged number: a disambiguator, a lifetime or a binder."""
        if self.eat(tag):
            self.number()

    def identifier(self) -> str:
        self.skip("s")
        is_punycode = self.eat("u")
        start = self.position
        if self.take() != "0":
            while self.text[self.position].isdigit():
                self.position += 1
        length = int(self.text[start : self.position])
        if self.text.startswith("_", self.position):
            self.position += 1
        self.position += length
        name = self.text[self.position - length : self.position]
        return "-".join(name.rsplit("_", 1)).encode().decode("punycode") if is_punycode else name

    def back_reference(self) -> "_SymbolReader":
        here = self.position
        target = self.number()
        if target >= here - 1:
            raise ValueError("a back reference must point back")
        return _SymbolReader(self.text, target)

    def path(self) -> Name:
        tag = self.take()
        if tag == "C":
            return Name(self.identifier())
        if tag == "N":
            self.take()
            parent = self.path()
            return Name(f"{parent.path}::{self.identifier() or '{closure}'}", parent.arguments)
        if tag in "MXY":
            if tag != "Y":
                self.skip("s")
                self.path()
            owner = self.type()
            if tag != "M":
                self.path()
            return owner
        if tag == "I":
            generic = self.path()
            return Name(generic.path, generic.arguments + self.arguments())
        if tag == "B":
            return self.back_reference().path()
        raise ValueError(tag)

    def arguments(self) -> tuple[Name | int, ...]:
        arguments: list[Name | int] = []
        while not self.eat("E"):
            if self.text[self.position] == "L":
                self.skip("L")
            else:
                arguments.append(self.constant() if self.eat("K") else self.type())
        return tuple(arguments)

    def type(self) -> Name:
        tag = self.take()
        if tag in _BASIC_TYPES:
            return Name(_BASIC_TYPES[tag])
        if tag in _POINTERS:
            self.skip("L")
            return Name(_POINTERS[tag], (self.type(),))
        if tag == "S":
            return Name("[]", (self.type(),))
        if tag == "A":
            return Name("[;]", (self.type(), self.constant()))
        if tag == "T":
            return Name("()", self.arguments())
        if tag == "F":
            return self.function()
        if tag == "D":
            return self.trait_object()
        if tag == "B":
            return self.back_reference().type()
        self.position -= 1
        return self.path()

    def function(self) -> Name:
        self.skip("G")
        self.eat("U")
        if self.eat("K") and not self.eat("C"):
            self.identifier()
        return Name("fn", (*self.arguments(), self.type()))

    def trait_object(self) -> Name:
        self.skip("G")
        while not self.eat("E"):
            self.path()
            while self.eat("p"):
                self.identifier()
                self.type()
        self.skip("L")
        return Name("dyn")

    def constant(self) -> int:
        if self.eat("B"):
            return self.back_reference().constant()
        if self.take() == "p":
            return 0
        sign = -1 if self.eat("n") else 1
        start = self.position
        self.position = self.text.index("_", start) + 1
        return sign * int(self.text[start : self.position - 1] or "0", 16)


def variable_name(symbol: str) -> str:
    """A variable's name as its source has it."""
    if symbol.startswith("_ZZ"):  # C++ puts the name of a function's static last, after its length
        for ending in re.finditer(r"E(?P<length>\d+)(?=(?P<name>\w+)$)", symbol):
            if int(ending["length"]) == len(ending["name"]):
                return ending["name"]
    # LLVM numbers the pieces that it splits a variable into with `.0`, which PTX spells `_$_0`.
    return re.sub(r"(?:_\d+)?(?:_\$_\d+)*$", "", demangle(symbol).last, count=1)
