"""Make a stub's body from a *form*: PTX in which `$r` is the result and `$0`, `$1`, ... are the arguments.

    $0:s    the pointer as an address in shared memory      $0:4r   an array, as a list of four 32-bit registers
    $0:g    the same in global memory                       $0:2l   the same with 64-bit registers
    $0:n    a constant                                      $0:4x   a list behind a pointer, read and written

`$r:4r` is a list too. Arrays come as the host passes them: in one integer, or behind a pointer.
"""

import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from oxide_lsp.compile.embedded.intrinsics.table import Stub, row

_CONSTRAINTS = {"i1": "b", "i16": "h", "half": "h", "i32": "r", "i64": "l", "ptr": "l", "float": "f", "double": "d"}
_PLACEHOLDER = re.compile(r"\$(r|\d+)(?::(\d*)([sgnrlx]))?")
_ADDRESS_SPACES = {"s": 3, "g": 1}


class _Placeholder(NamedTuple):
    """A `$...` of a form, in its three parts. One that is left out is empty."""

    source: str
    """`r`, or the number of an argument."""
    length: str
    letter: str

    @property
    def is_output(self) -> bool:
        return self.source == "r" or self.letter == "x"

    @property
    def register_type(self) -> str:
        """Of each register of a list."""
        return "i64" if self.letter == "l" else "i32"


def forwarding(stub: Stub, function: str) -> str:
    """A body that passes its arguments to another function, and returns what that does."""
    typed = ", ".join(f"{kind} %a{index}" for index, kind in enumerate(stub.parameters))
    if stub.result == "void":
        return f"call void @{function}({typed})\nret void"
    return f"%r = call {stub.result} @{function}({typed})\nret {stub.result} %r"


def _escaped(text: str) -> str:
    """As the contents of an LLVM string, in which no pattern of ours can find a global or metadata."""

    def written(byte: int) -> str:
        is_plain = 32 <= byte < 127 and byte not in b'"\\@!'
        return chr(byte) if is_plain else f"\\{byte:02X}"

    return "".join(map(written, text.encode()))


class IrBuilder:
    """The instructions of a stub's body in order, each with a fresh name."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def value(self, instruction: str) -> str:
        """Adds an instruction, and returns the name of its result."""
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def at(self, pointer: str, offset: int) -> str:
        return self.value(f"getelementptr inbounds i8, ptr {pointer}, i64 {offset}")

    def assembly(
        self, text: str, constraints: Sequence[str], results: Sequence[str], operands: Sequence[str], pure: bool
    ) -> list[str]:
        """Calls inline PTX, and returns its results. LLVM may move or delete a `pure` one."""
        effects = "" if pure else "sideeffect "
        attributes = "willreturn memory(none)" if pure else "convergent"
        callee = f'asm {effects}"{_escaped(text)}", "{",".join(constraints)}"'
        call = f"{callee}({', '.join(operands)}) nounwind {attributes}"
        if not results:
            self.lines.append(f"call void {call}")
            return []
        if len(results) == 1:
            return [self.value(f"call {results[0]} {call}")]
        struct_type = f"{{ {', '.join(results)} }}"
        struct = self.value(f"call {struct_type} {call}")
        return [self.value(f"extractvalue {struct_type} {struct}, {index}") for index in range(len(results))]

    def split(self, kind: str, name: str, count: int, word: str) -> list[str]:
        """A value of type `kind`, or what a pointer points to, as `count` values of the integer type `word`."""
        if kind == "ptr":
            return [self.value(f"load {word}, ptr {self.at(name, i * _bytes(word))}, align 4") for i in range(count)]
        vector = self.value(f"bitcast {kind} {name} to <{count} x {word}>")
        return [self.value(f"extractelement <{count} x {word}> {vector}, i32 {i}") for i in range(count)]

    def store(self, pointer: str, word: str, values: Sequence[str]) -> None:
        for index, value in enumerate(values):
            self.lines.append(f"store {word} {value}, ptr {self.at(pointer, index * _bytes(word))}, align 4")

    def joined(self, kind: str, word: str, values: Sequence[str]) -> str:
        """The reverse of `split`."""
        vector_type = f"<{len(values)} x {word}>"
        vector = "poison"
        for index, value in enumerate(values):
            vector = self.value(f"insertelement {vector_type} {vector}, {word} {value}, i32 {index}")
        return self.value(f"bitcast {vector_type} {vector} to {kind}")

    def returning(self, kind: str, value: str | None = None) -> str:
        """The finished body."""
        return "\n".join([*self.lines, "ret void" if kind == "void" else f"ret {kind} {value}"])


def _bytes(word: str) -> int:
    return int(word[1:]) // 8


def assemble(stub: Stub, form: str, pure: bool = False) -> str:
    """The body that runs a form as inline PTX."""
    builder = IrBuilder()
    placeholders = [_Placeholder(*parts) for parts in dict.fromkeys(_PLACEHOLDER.findall(form))]
    output = next((placeholder for placeholder in placeholders if placeholder.is_output), None)
    result_types = _result_types(stub, output)

    # Inline assembly numbers its results first, and then its inputs.
    constraints = [f"={_CONSTRAINTS[kind]}" for kind in result_types]
    numbers = {output: range(len(result_types))} if output else {}
    operands = []
    for placeholder in placeholders:
        if placeholder.source == "r":
            continue
        first = len(constraints)
        for constraint, operand in _inputs(builder, stub, placeholder):
            constraints.append(constraint)
            operands.append(operand)
        numbers.setdefault(placeholder, range(first, len(constraints)))
    if not pure:
        constraints.append("~{memory}")

    def numbered(match: re.Match[str]) -> str:
        placeholder = _Placeholder(*match.groups(""))
        listed = ", ".join(f"${number}" for number in numbers[placeholder])
        return f"{{{listed}}}" if placeholder.length else listed

    results = builder.assembly(_PLACEHOLDER.sub(numbered, form), constraints, result_types, operands, pure)
    if output is None or not output.length:
        return builder.returning(stub.result, *results)
    return _returning_list(builder, stub, output, results)


def _result_types(stub: Stub, output: _Placeholder | None) -> list[str]:
    if output is None:
        return []
    if output.length:
        return [output.register_type] * int(output.length)
    return [stub.result]


def _inputs(builder: IrBuilder, stub: Stub, placeholder: _Placeholder) -> list[tuple[str, str]]:
    """The constraints and operands for one use of an argument."""
    kind = stub.parameters[int(placeholder.source)]
    name = f"%a{placeholder.source}"
    letter = placeholder.letter
    if placeholder.length:
        registers = builder.split(kind, name, int(placeholder.length), placeholder.register_type)
        operands = [f"{placeholder.register_type} {register}" for register in registers]
        if letter == "x":  # each is tied to the result of the same number
            return [(str(number), operand) for number, operand in enumerate(operands)]
        return [(letter, operand) for operand in operands]
    if letter in _ADDRESS_SPACES:
        pointer_type = f"ptr addrspace({_ADDRESS_SPACES[letter]})"
        pointer = builder.value(f"addrspacecast ptr {name} to {pointer_type}")
        return [("l", f"{pointer_type} {pointer}")]
    return [(letter or _CONSTRAINTS[kind], f"{kind} {name}")]


def _returning_list(builder: IrBuilder, stub: Stub, output: _Placeholder, registers: list[str]) -> str:
    """The host returns a small array as one integer, and a larger one through a pointer."""
    if stub.result != "void":
        return builder.returning(stub.result, builder.joined(stub.result, output.register_type, registers))
    pointer = "%out" if output.source == "r" else f"%a{output.source}"
    builder.store(pointer, output.register_type, registers)
    return builder.returning("void")


def forms(rows: dict[str, str], pure: bool = False) -> None:
    """Adds rows that are only a form. `\\1` in one is a group of its pattern, with dots for its underscores."""
    for pattern, form in rows.items():
        row(pattern)(partial(_filled_form, form, pure))


def _filled_form(form: str, pure: bool, stub: Stub, *groups: str) -> str:
    filled = re.sub(r"\\(\d)", lambda reference: dotted(groups[int(reference[1]) - 1]), form)
    return assemble(stub, filled, pure)


def dotted(modifiers: str) -> str:
    """Part of a stub's name as PTX writes it: `_rn_ftz` is `.rn.ftz`."""
    return modifiers.replace("_", ".")


def arguments(first: int, end: int) -> str:
    """The placeholders of the arguments from `first` up to, and not including, `end`."""
    return ", ".join(f"${index}" for index in range(first, end))
