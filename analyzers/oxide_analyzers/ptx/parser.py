"""Parse PTX into functions, instructions and variables. What an instruction means is not known here."""

import re
from dataclasses import dataclass, field

_COMMENT = re.compile(r'"[^"\n]*"|//[^\n]*|/\*.*?\*/', re.DOTALL)
_NAME = r"[%$\w][\w$]*"
_LINKAGE = r"(?:\.(?:visible|extern|weak|common)\s+)*"
_STATEMENT = re.compile(
    rf"""\s*+(?:
        (?P<line>\.(?:version|target|address_size|file|loc)\b[^\n]*)
      | (?P<section>\.section\s[^{{]*\{{[^}}]*\}})
      | (?P<function>{_LINKAGE}\.(?:entry|func)\b[^{{;]*[{{;])
      | (?P<label>{_NAME})\s*:(?!:)
      | (?P<brace>[{{}}])
      | (?P<other>(?:"[^"\n]*"|[^;"])*+);
    )""",
    re.VERBOSE,
)
_HEADER = re.compile(rf"\.(entry|func)\s*(?:\(([^)]*)\))?\s*({_NAME})\s*(?:\(([^)]*)\))?(.*)", re.DOTALL)
_DECLARATION = re.compile(
    rf"({_LINKAGE})\.(reg|param|local|shared|global|const)\b((?:\s*\.[\w:]+(?:\s+\d+)?)*)\s*([^=]*)(?:=(.*))?",
    re.DOTALL,
)
_DECLARED = re.compile(rf"({_NAME})\s*(?:<(\d+)>)?((?:\s*\[\d*\])*)")
_INSTRUCTION = re.compile(rf"(?:@(!?)({_NAME})\s+)?([a-z][\w.:]*)\s*(.*)", re.DOTALL)
_OPERAND = re.compile(r"(?:\[(?:\{[^}]*\}|[^\]])*\]|\{[^}]*\}|\([^)]*\)|[^,])+")
_WORD = re.compile(rf"(?<![\w$.%]){_NAME}")
_MAX_NESTING = 64


class PtxError(ValueError):
    """The text is not PTX. The message names the line."""


@dataclass(slots=True)
class Instruction:
    line: int
    """From 0."""
    opcode: str
    modifiers: tuple[str, ...]
    operands: tuple[str, ...]
    guard: str | None = None
    is_negated: bool = False

    @property
    def name(self) -> str:
        return ".".join((self.opcode, *self.modifiers))


@dataclass(frozen=True, slots=True)
class Variable:
    name: str
    space: str
    type: str
    count: int
    """Of elements. An array of unknown length has none."""
    align: int
    initializer: str | None
    lines: range

    @property
    def size(self) -> int:
        return self.count * type_bytes(self.type)


@dataclass(slots=True)
class Function:
    name: str
    is_entry: bool
    results: list[Variable]
    parameters: list[Variable]
    directives: dict[str, tuple[int, ...]]
    lines: range
    has_body: bool
    instructions: list[Instruction] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)
    """The index of the instruction that each is on."""
    tables: dict[str, list[str]] = field(default_factory=dict)
    """The labels in each list of branch targets."""
    variables: dict[str, Variable] = field(default_factory=dict)
    """Its own, apart from registers. A name from an inner block has `$` and that block's number added."""
    registers: dict[str, str] = field(default_factory=dict)
    """The type of each as it is declared: `%r` for `%r<9>`."""

    def type_of(self, name: str) -> str | None:
        """None if it is not a register."""
        plain, block = re.fullmatch(r"(.*?)(\$\d+)?", name).groups("")  # type: ignore[union-attr]
        return self.registers.get(name) or self.registers.get(plain.rstrip("0123456789") + block)


@dataclass(slots=True)
class Module:
    version: str = ""
    target: str = ""
    functions: dict[str, Function] = field(default_factory=dict)
    variables: dict[str, Variable] = field(default_factory=dict)


def type_bytes(name: str) -> int:
    bits = re.fullmatch(r"[a-z]+(\d+)(x2)?", name)
    return int(bits[1]) // 8 * (2 if bits[2] else 1) if bits else 1


def names_in(operand: str) -> list[str]:
    return _WORD.findall(operand)


def instruction(text: str, line: int = 0) -> Instruction | None:
    """One instruction, without its semicolon."""
    match = _INSTRUCTION.fullmatch(text.strip())
    if match is None:
        return None
    opcode, *modifiers = match[3].split(".")
    operands = tuple("".join(operand.split()) for operand in _OPERAND.findall(match[4]))
    return Instruction(line, opcode, tuple(modifiers), operands, match[2], bool(match[1]))


def parse(text: str) -> Module:
    return _Parser(_COMMENT.sub(lambda m: m[0] if m[0][0] == '"' else "\n" * m[0].count("\n"), text)).module()


@dataclass(slots=True)
class _Block:
    number: int
    first: int
    """Its first instruction."""
    names: set[str] = field(default_factory=set)
    families: set[str] = field(default_factory=set)
    """`%r` for `%r<9>`."""


class _Parser:
    def __init__(self, text: str) -> None:
        self._text, self._module = text, Module()
        self._function: Function | None = None
        self._blocks: list[_Block] = []
        self._count = 0

    def module(self) -> Module:
        text, at, line = self._text, 0, 0
        while match := _STATEMENT.match(text, at):
            kind = match.lastgroup or ""
            first = line + text.count("\n", at, match.start(kind))
            line += text.count("\n", at, match.end())
            at = match.end()
            try:
                self._statement(kind, match[kind], range(first, line + 1))
            except (IndexError, ValueError):
                raise PtxError(f"line {first + 1} is not PTX: {' '.join(match[kind].split())[:60]}") from None
        if text[at:].strip() or self._blocks:
            raise PtxError(f"the PTX ends in the middle of a statement, after line {line + 1}")
        return self._module

    def _statement(self, kind: str, text: str, lines: range) -> None:
        function = self._function
        if kind == "line" and (setting := re.match(r"\.(version|target)\s+([\w.]+)", text)):
            setattr(self._module, setting[1], setting[2])
        elif kind == "function":
            self._header(text, lines)
        elif kind == "brace":
            self._open() if text == "{" else self._close(lines)
        elif kind == "label" and function is not None:
            function.labels[self._own(text)] = len(function.instructions)
        elif kind == "other" and function is not None and text.startswith(".branchtargets") and function.labels:
            function.tables[function.labels.popitem()[0]] = names_in(text)
        elif kind == "other" and (declaration := _DECLARATION.match(text)):
            self._declare(declaration, lines)
        elif kind == "other" and text and not text.startswith("."):
            if function is None or (found := instruction(text, lines[0])) is None:
                raise ValueError(text)
            function.instructions.append(found)

    def _header(self, text: str, lines: range) -> None:
        match = _HEADER.search(text)
        if match is None or self._blocks:
            raise ValueError(text)
        kind, results, name, parameters, rest = match.groups("")
        listed = [
            [v for one in some.split(",") if (m := _DECLARATION.search(one)) for v in _variables(m, lines)]
            for some in (results, parameters)
        ]
        directives = {
            word: tuple(map(int, re.findall(r"\d+", values))) for word, values in re.findall(r"\.(\w+)([\d\s,]*)", rest)
        }
        function = Function(name, kind == "entry", listed[0], listed[1], directives, lines, text.endswith("{"))
        if function.has_body or name not in self._module.functions:
            self._module.functions[name] = function
        if function.has_body:
            self._function = function
            self._open()

    def _declare(self, declaration: re.Match[str], lines: range) -> None:
        for variable in _variables(declaration, lines):
            if self._function is None:
                self._module.variables[variable.name] = variable
            elif variable.space != "reg":
                self._function.variables[self._own(variable.name)] = variable
            else:
                self._function.registers[self._own(variable.name)] = variable.type
        if self._blocks[1:]:
            self._blocks[-1].families.update(re.findall(rf"({_NAME})\s*<", declaration[4]))

    def _own(self, name: str) -> str:
        """Declares a name in the current block."""
        block = self._blocks[-1]
        block.names.add(name)
        return f"{name}${block.number}" if self._blocks[1:] else name

    def _open(self) -> None:
        if self._function is None or len(self._blocks) > _MAX_NESTING:
            raise ValueError("{")
        self._count += 1
        self._blocks.append(_Block(self._count, len(self._function.instructions)))

    def _close(self, lines: range) -> None:
        block, function = self._blocks.pop(), self._function
        assert function is not None
        if not self._blocks:
            function.lines, self._function = range(function.lines.start, lines.stop), None
            return

        def renamed(match: re.Match[str]) -> str:
            is_own = match[0] in block.names or match[0].rstrip("0123456789") in block.families
            return f"{match[0]}${block.number}" if is_own else match[0]

        for one in function.instructions[block.first :] if block.names else ():
            one.operands = tuple(_WORD.sub(renamed, operand) for operand in one.operands)
            one.guard = one.guard and _WORD.sub(renamed, one.guard)


def _variables(declaration: re.Match[str], lines: range) -> list[Variable]:
    _, space, words, names, initializer = declaration.groups()
    kind = re.search(r"\.(pred|b?[bsuf]\d+(?:x2)?)\b", words)
    # In `.ptr .align 1` the alignment is that of what it points to.
    align, width = (re.search(pattern, words.partition(".ptr")[0]) for pattern in (r"\.align\s+(\d+)", r"\.v(\d)"))
    found = []
    for name, _, extents in _DECLARED.findall(names):
        count = int(width[1]) if width else 1
        for extent in re.findall(r"\[(\d*)\]", extents):
            count *= int(extent or 0)
        element = kind[1] if kind else "b8"
        found.append(
            Variable(name, space, element, count, int(align[1]) if align else type_bytes(element), initializer, lines)
        )
    return found
