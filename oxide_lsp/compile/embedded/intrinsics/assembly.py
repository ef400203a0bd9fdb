"""Make a stub's body from a *form*: PTX in which `$r` is the result and `$0`, `$1`, ... are the arguments.

    $0:s    the pointer as an address in shared memory      $0:4r   an array, as a list of four 32-bit registers
    $0:g    the same in global memory                       $0:2l   the same with 64-bit registers
    $0:n    a constant                                      $0:4x   a list behind a pointer, read and written

`$r:4r` is a list too. Arrays come as the host passes them: in one integer, or behind a pointer.
"""

import re
from collections.abc import Sequence

from oxide_lsp.compile.embedded.intrinsics.table import Stub, row

CLASSES = {"i1": "b", "i16": "h", "half": "h", "i32": "r", "i64": "l", "ptr": "l", "float": "f", "double": "d"}
_OPERAND = re.compile(r"\$(r|\d+)(?::(\d*)([sgnrlx]))?")
_SPACES = {"s": 3, "g": 1}


def give(stub: Stub, call: str) -> str:
    if stub.result == "void":
        return f"call void {call}\nret void"
    return f"%r = call {stub.result} {call}\nret {stub.result} %r"


def escaped(text: str) -> str:
    return "".join(
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\@!' else f"\\{byte:02X}" for byte in text.encode()
    )


class Body:
    """Instructions in order, each with a fresh name."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def value(self, instruction: str) -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def at(self, pointer: str, offset: int) -> str:
        return self.value(f"getelementptr inbounds i8, ptr {pointer}, i64 {offset}")

    def assembly(
        self, text: str, constraints: Sequence[str], results: Sequence[str], operands: Sequence[str], pure: bool
    ) -> list[str]:
        """Calls inline PTX, and returns its results."""
        effects, attributes = ("", "willreturn memory(none)") if pure else ("sideeffect ", "convergent")
        kind = "void" if not results else results[0] if len(results) == 1 else f"{{ {', '.join(results)} }}"
        call = f'asm {effects}"{escaped(text)}", "{",".join(constraints)}"({", ".join(operands)}) nounwind {attributes}'
        if not results:
            self.lines.append(f"call void {call}")
            return []
        made = self.value(f"call {kind} {call}")
        return (
            [made]
            if len(results) == 1
            else [self.value(f"extractvalue {kind} {made}, {i}") for i in range(len(results))]
        )

    def split(self, kind: str, name: str, count: int, word: str) -> list[str]:
        if kind == "ptr":
            return [self.value(f"load {word}, ptr {self.at(name, i * _bytes(word))}, align 4") for i in range(count)]
        vector = self.value(f"bitcast {kind} {name} to <{count} x {word}>")
        return [self.value(f"extractelement <{count} x {word}> {vector}, i32 {i}") for i in range(count)]

    def store(self, pointer: str, word: str, values: Sequence[str]) -> None:
        for index, value in enumerate(values):
            self.lines.append(f"store {word} {value}, ptr {self.at(pointer, index * _bytes(word))}, align 4")

    def joined(self, kind: str, word: str, values: Sequence[str]) -> str:
        vector, shape = "poison", f"<{len(values)} x {word}>"
        for index, value in enumerate(values):
            vector = self.value(f"insertelement {shape} {vector}, {word} {value}, i32 {index}")
        return self.value(f"bitcast {shape} {vector} to {kind}")

    def returning(self, kind: str, value: str | None = None) -> str:
        return "\n".join([*self.lines, "ret void" if kind == "void" else f"ret {kind} {value}"])


def _bytes(word: str) -> int:
    return int(word[1:]) // 8


def _word(letter: str) -> str:
    return "i64" if letter == "l" else "i32"


def assemble(stub: Stub, form: str, pure: bool = False) -> str:
    body = Body()
    uses = list(dict.fromkeys(_OPERAND.findall(form)))
    results: list[str] = []
    constraints: list[str] = []
    operands: list[str] = []
    numbers: dict[tuple[str, str, str], range] = {}
    # Inline assembly numbers its results first.
    output = next((use for use in uses if use[0] == "r" or use[2] == "x"), None)
    if output is not None:
        results = [_word(output[2])] * int(output[1]) if output[1] else [stub.result]
        constraints, numbers[output] = [f"={CLASSES[kind]}" for kind in results], range(len(results))
    for use in (use for use in uses if use[0] != "r"):
        added = _inputs(body, stub, *use)
        numbers.setdefault(use, range(len(constraints), len(constraints) + len(added)))
        constraints += [constraint for constraint, _ in added]
        operands += [operand for _, operand in added]

    def numbered(match: re.Match[str]) -> str:
        listed = ", ".join(f"${number}" for number in numbers[match[1], match[2] or "", match[3] or ""])
        return f"{{{listed}}}" if match[2] else listed

    made = body.assembly(
        _OPERAND.sub(numbered, form), constraints + ["~{memory}"] * (not pure), results, operands, pure
    )
    if output is None or not output[1]:
        return body.returning(stub.result, *made)
    if stub.result != "void":
        return body.returning(stub.result, body.joined(stub.result, results[0], made))
    body.store("%out" if output[0] == "r" else f"%a{output[0]}", results[0], made)
    return body.returning("void")


def _inputs(body: Body, stub: Stub, index: str, count: str, letter: str) -> list[tuple[str, str]]:
    """The constraints and operands for one use of an argument."""
    kind, name = stub.parameters[int(index)], f"%a{index}"
    if count:
        words = body.split(kind, name, int(count), _word(letter))
        return [(str(i) if letter == "x" else letter, f"{_word(letter)} {word}") for i, word in enumerate(words)]
    if letter in _SPACES:
        space = f"ptr addrspace({_SPACES[letter]})"
        return [("l", f"{space} {body.value(f'addrspacecast ptr {name} to {space}')}")]
    return [(letter or CLASSES[kind], f"{kind} {name}")]


def forms(rows: dict[str, str], pure: bool = False) -> None:
    """Adds rows that are only a form. `\\1` in one is a group of its pattern, with dots for its underscores."""
    for pattern, form in rows.items():

        def lowering(stub: Stub, *groups: str, form: str = form) -> str:
            return assemble(stub, re.sub(r"\\(\d)", lambda m: groups[int(m[1]) - 1].replace("_", "."), form), pure)

        row(pattern)(lowering)


def arguments(first: int, end: int) -> str:
    return ", ".join(f"${index}" for index in range(first, end))
