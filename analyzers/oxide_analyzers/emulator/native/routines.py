"""Write a function of machine code by running Python: its branches and loops, its variables, and its memory.

Python's own `if` and `for` run while the routine is written, and `with code.when(...)` and `with code.loop()` when it
is called. All that a routine takes and gives are 64-bit integers.
"""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from oxide_analyzers.emulator.native import structs
from oxide_analyzers.emulator.native.values import Listing, Value, llvm_type

_numbers = itertools.count()


class Definition(NamedTuple):
    text: str
    """The IR of a function, from its list of parameters on."""
    declarations: set[str]
    callees: list["Routine"]


class Routine:
    def __init__(self, write: Callable[..., Any], parameters: tuple[type[structs.Struct] | type[int], ...]) -> None:
        """`write` is called once, with a `Code` and the parameters. It may return the routine's result."""
        self.name = f"{write.__name__}.{next(_numbers)}"
        self._write = write
        self._parameters = parameters

    @cached_property
    def definition(self) -> Definition:
        code = Code()
        values = [Value(code, f"%p{index}", np.dtype(np.int64), 1) for index in range(len(self._parameters))]
        arguments = []
        for kind, value in zip(self._parameters, values, strict=True):
            arguments.append(Record(kind, value) if issubclass(kind, structs.Struct) else value)
        result = self._write(code, *arguments)
        code.finish(0 if result is None else result)
        header = f"({', '.join(map(str, values))}) #0 {{"
        text = "\n".join([header, *code.allocations, *code.lines, "unreachable", "}"])
        return Definition(text, code.declarations, code.callees)


def routine(*parameters: type[structs.Struct] | type[int]) -> Callable[[Callable[..., Any]], Routine]:
    """Makes a routine of the function that writes it."""
    return lambda write: Routine(write, parameters)


class Code(Listing):
    def __init__(self) -> None:
        super().__init__()
        self.allocations: list[str] = []
        self.callees: list[Routine] = []
        self._labels = (f"label{number}" for number in itertools.count())

    def finish(self, result: Any) -> None:
        """Returns from the routine."""
        self.lines += [f"ret {self.converted(result, np.int64, 1)}", f"{next(self._labels)}:"]

    def finish_if(self, condition: Any, result: Any) -> None:
        with self.when(condition):
            self.finish(result)

    def call(self, callee: Routine | Value, *arguments: Any) -> Any:
        """Calls a routine, or the one at an address."""
        if isinstance(callee, Routine):
            self.callees.append(callee)
            function = f"@{callee.name}"
        else:
            function = _pointer(callee)
        numbers = [argument.address if isinstance(argument, Record) else argument for argument in arguments]
        listed = ", ".join(str(self.converted(number, np.int64, 1)) for number in numbers)
        return self.value(f"call i64 {function}({listed})", np.int64)

    @contextlib.contextmanager
    def when(self, condition: Any) -> Iterator[None]:
        body = next(self._labels)
        end = next(self._labels)
        self.lines += [f"br {condition.astype(bool)}, label %{body}, label %{end}", f"{body}:"]
        yield
        self.lines += [f"br label %{end}", f"{end}:"]

    @contextlib.contextmanager
    def loop(self) -> Iterator[Callable[[Any], None]]:
        """Repeats for ever. It gives a function that leaves the loop if its condition holds."""
        start = next(self._labels)
        end = next(self._labels)

        def leave_if(condition: Any) -> None:
            rest = next(self._labels)
            self.lines += [f"br {condition}, label %{end}, label %{rest}", f"{rest}:"]

        self.lines += [f"br label %{start}", f"{start}:"]
        yield leave_if
        self.lines += [f"br label %{start}", f"{end}:"]

    @contextlib.contextmanager
    def count(self, stop: Any, start: Any = 0) -> Iterator[Any]:
        """Like `for index in range(start, stop)`."""
        counter = self.variable(start)
        with self.loop() as leave_if:
            index = counter.value
            leave_if(index >= stop)
            yield index
            counter.value = index + 1

    def lowest_bit(self, mask: Any) -> Any:
        """The number of the lowest bit that is set. There must be one."""
        return self.intrinsic("cttz", mask.astype(np.int64), self.constant(True, bool))

    def variable(self, initial: Any, dtype: DTypeLike = np.int64, width: int = 1) -> "Variable":
        variable = Variable(self, f"%variable{len(self.allocations)}", np.dtype(dtype), width)
        self.allocations.append(f"{variable.name} = alloca {llvm_type(variable.dtype, width)}")
        variable.value = initial
        return variable


@dataclass
class Variable:
    """Unlike a Python name, it can be set in a branch or a loop and be read after it."""

    code: Code
    name: str
    dtype: np.dtype[Any]
    width: int

    @property
    def value(self) -> Any:
        return self.code.value(f"load {llvm_type(self.dtype, self.width)}, ptr {self.name}", self.dtype, self.width)

    @value.setter
    def value(self, value: Any) -> None:
        self.code.lines.append(f"store {self.code.converted(value, self.dtype, self.width)}, ptr {self.name}")


class Span(NamedTuple):
    """As an index, it stands for `width` consecutive items, which are read and written as one vector."""

    start: Any
    width: int


class Table:
    """An array in memory. Nothing checks its indices."""

    def __init__(self, address: Any, dtype: DTypeLike) -> None:
        self.address = address
        self._dtype = np.dtype(dtype)

    def __getitem__(self, index: Any) -> Any:
        pointer, width = self._locate(index)
        instruction = f"load {llvm_type(self._dtype, width)}, ptr {pointer}, align 1"
        return self.address.listing.value(instruction, self._dtype, width)

    def __setitem__(self, index: Any, value: Any) -> None:
        pointer, width = self._locate(index)
        listing = self.address.listing
        listing.lines.append(f"store {listing.converted(value, self._dtype, width)}, ptr {pointer}, align 1")

    def _locate(self, index: Any) -> tuple[str, int]:
        start, width = index if isinstance(index, Span) else (index, 1)
        listing = self.address.listing
        offset = listing.converted(start, np.int64, 1)
        instruction = f"getelementptr {llvm_type(self._dtype)}, ptr {_pointer(self.address)}, {offset}"
        return listing.value(instruction, np.int64).name, width


class Record:
    """A `Struct` as machine code sees it. Each use of a field reads or writes memory."""

    address: Any
    _kind: type[structs.Struct]

    def __init__(self, kind: type[structs.Struct], address: Any) -> None:
        self.__dict__.update(_kind=kind, address=address)

    def __getattr__(self, name: str) -> Any:
        field = vars(self._kind)[name]
        word = Table(self.address, np.int64)[field.index]
        if isinstance(field, structs.ArrayOf):
            return Table(word, field.dtype)
        if isinstance(field, structs.One):
            return Record(field.kind, word)
        if isinstance(field, structs.ListOf):
            return _Records(field.kind, Table(word, np.int64))
        return word

    def __setattr__(self, name: str, value: Any) -> None:
        word = value.address if isinstance(value, Record) else value
        Table(self.address, np.int64)[vars(self._kind)[name].index] = word


@dataclass(frozen=True)
class _Records:
    kind: type[structs.Struct]
    addresses: Table

    def __getitem__(self, index: Any) -> Record:
        return Record(self.kind, self.addresses[index])


def _pointer(address: Value) -> str:
    return address.listing.value(f"inttoptr {address} to ptr", np.int64).name
