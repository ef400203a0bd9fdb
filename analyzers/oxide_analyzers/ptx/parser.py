"""Parse the text of a PTX module into the types of `syntax`."""

import re
import string
from collections.abc import Callable
from dataclasses import dataclass, field

from oxide_analyzers.ptx.datatypes import DataType
from oxide_analyzers.ptx.modifiers import StateSpace, parse_mnemonic
from oxide_analyzers.ptx.operand_parser import NAME, parse_operand, split_operands
from oxide_analyzers.ptx.operands import Operand, Register, Symbol
from oxide_analyzers.ptx.syntax import Instruction, PtxFunction, PtxModule, PtxVariable

_STRING_OR_COMMENT = re.compile(r'"[^"\n]*"|//[^\n]*|/\*.*?\*/', re.DOTALL)
_LINKAGE = r"(?:\.(?:visible|extern|weak|common)\s+)*"
_STATEMENT = re.compile(
    rf"""\s*+(?:
        (?P<line>\.(?:version|target|address_size|file|loc)\b[^\n]*)
      | (?P<section>\.section\s[^{{]*\{{[^}}]*\}})
      | (?P<function>{_LINKAGE}\.(?:entry|func)\b[^{{;]*[{{;])
      | (?P<label>{NAME})\s*:(?!:)
      | (?P<open>\{{)
      | (?P<close>\}})
      | (?P<other>(?:"[^"\n]*"|[^;"])*+);
    )""",
    re.VERBOSE,
)
_HEADER = re.compile(
    rf"""\.(?P<kind>entry|func) \s* (?:\((?P<results>[^)]*)\))? \s* (?P<name>{NAME})
         \s* (?:\((?P<parameters>[^)]*)\))? (?P<directives>.*)""",
    re.DOTALL | re.VERBOSE,
)
_DECLARATION = re.compile(
    rf"""{_LINKAGE} \.(?P<space>reg|param|local|shared|global|const)\b (?P<attributes>(?:\s*\.[\w:]+(?:\s+\d+)?)*)
         \s* (?P<names>[^=]*) (?:=(?P<initializer>.*))?""",
    re.DOTALL | re.VERBOSE,
)
_DECLARED_NAME = re.compile(rf"(?P<name>{NAME})\s*(?P<family><\d+>)?(?P<extents>(?:\s*\[\d*\])*)")
_TYPE = re.compile(rf"\.({'|'.join(DataType)})\b")
_INSTRUCTION = re.compile(rf"(?:@(?P<guard>!?{NAME})\s+)?(?P<mnemonic>[a-z][\w.:]*)\s*(?P<operands>.*)", re.DOTALL)
_WORD = re.compile(rf"(?<![\w$.%]){NAME}")
_MAX_NESTING = 64


class PtxError(ValueError):
    """The text is not PTX. The message names the line."""


def parse(text: str) -> PtxModule:
    return _ModuleParser().parse(_STRING_OR_COMMENT.sub(_blank_comment, text))


def parse_instruction(text: str) -> Instruction | None:
    """One instruction on its own, without its semicolon. Nothing is declared, so it has no `Register`."""
    return _instruction(text, lambda operand: parse_operand(operand, lookup=lambda name: None))


def names_in(text: str) -> list[str]:
    """Every word of some PTX that may be an identifier."""
    return _WORD.findall(text)


def _blank_comment(match: re.Match[str]) -> str:
    """Spaces in place of a comment, so that all else keeps its line and its index."""
    if match[0].startswith('"'):
        return match[0]
    return "\n".join(" " * len(line) for line in match[0].split("\n"))


def _instruction(text: str, operand_of: Callable[[str], Operand]) -> Instruction | None:
    match = _INSTRUCTION.fullmatch(text.strip())
    if match is None:
        return None
    operands = tuple(map(operand_of, split_operands(match["operands"])))
    guard = operand_of(match["guard"]) if match["guard"] else None
    return Instruction(parse_mnemonic(match["mnemonic"]), operands, guard)


@dataclass(slots=True)
class _BlockScope:
    """The names that one pair of braces declares."""

    suffix: str
    """Added to each, it makes them unique in their function."""
    first_instruction: int
    names: dict[str, Register | Symbol] = field(default_factory=dict)
    register_families: dict[str, DataType] = field(default_factory=dict)
    """`%r` for `%r<9>`."""
    labels: set[str] = field(default_factory=set)
    parsed_operands: dict[str, Operand] = field(default_factory=dict)
    """A cache, since most operands are written many times."""

    def lookup(self, name: str) -> Register | Symbol | None:
        if name in self.names:
            return self.names[name]
        datatype = self.register_families.get(name.rstrip(string.digits))
        return None if datatype is None else Register(name + self.suffix, datatype, name)


class _ModuleParser:
    """Its methods raise ValueError for a statement that is not PTX."""

    def __init__(self) -> None:
        self._module = PtxModule()
        self._function: PtxFunction | None = None
        self._scopes: list[_BlockScope] = []
        self._inner_blocks = 0

    def parse(self, text: str) -> PtxModule:
        position = 0
        last_line = 0
        while match := _STATEMENT.match(text, position):
            kind = match.lastgroup or ""
            first_line = last_line + text.count("\n", position, match.start(kind))
            last_line += text.count("\n", position, match.end())
            position = match.end()
            try:
                self._statement(kind, match[kind], range(first_line, last_line + 1), match.start(kind))
            except ValueError:
                excerpt = " ".join(match[kind].split())[:60]
                raise PtxError(f"line {first_line + 1} is not PTX: {excerpt}") from None
        if text[position:].strip() or self._scopes:
            raise PtxError(f"the PTX ends in the middle of a statement, after line {last_line + 1}")
        return self._module

    def _statement(self, kind: str, text: str, lines: range, start: int) -> None:
        """`kind` names a group of `_STATEMENT`."""
        if kind == "other" and text.startswith("."):
            self._directive(text, lines)
        elif kind == "other" and text:
            self._add_instruction(text, lines.start, start)
        elif kind == "line":
            self._line_directive(text)
        elif kind == "function":
            self._start_function(text, lines)
        elif kind == "label" and self._function is not None:
            self._scopes[-1].labels.add(text)
            self._function.labels[text + self._scopes[-1].suffix] = len(self._function.instructions)
        elif kind == "open":
            self._open_block()
        elif kind == "close":
            self._close_block(lines)

    def _current_function(self) -> PtxFunction:
        if self._function is None:
            raise ValueError("outside any function")
        return self._function

    def _line_directive(self, text: str) -> None:
        if version := re.match(r"\.version\s+([\w.]+)", text):
            self._module.version = version[1]
        elif target := re.match(r"\.target\s+(\w+)", text):
            self._module.target = target[1]

    def _directive(self, text: str, lines: range) -> None:
        """A declaration or a table of branch targets. The others, such as `.pragma`, are of no interest."""
        if declaration := _DECLARATION.match(text):
            self._declare(declaration, lines)
        elif text.startswith(".branchtargets") and self._function and self._function.labels:
            name, _ = self._function.labels.popitem()  # the label before it names the table, not an instruction
            self._function.branch_tables[name] = names_in(text)

    def _add_instruction(self, text: str, line: int, start: int) -> None:
        function = self._current_function()
        instruction = _instruction(text, self._operand)
        if instruction is None:
            raise ValueError(text)
        instruction.line = line
        instruction.start = start
        function.instructions.append(instruction)

    def _operand(self, text: str) -> Operand:
        parsed = self._scopes[-1].parsed_operands
        if text not in parsed:
            parsed[text] = parse_operand(text, self._lookup)
        return parsed[text]

    def _lookup(self, name: str) -> Register | Symbol | None:
        for scope in reversed(self._scopes):
            if declared := scope.lookup(name):
                return declared
        return Symbol(name) if name in self._module.variables else None

    def _start_function(self, text: str, lines: range) -> None:
        header = _HEADER.search(text)
        if header is None or self._scopes:
            raise ValueError(text)
        function = PtxFunction(
            name=header["name"],
            is_entry=header["kind"] == "entry",
            results=_parameters(header["results"] or "", lines),
            parameters=_parameters(header["parameters"] or "", lines),
            directives=_performance_directives(header["directives"]),
            lines=lines,
            has_body=text.endswith("{"),
        )
        if function.has_body or function.name not in self._module.functions:
            self._module.functions[function.name] = function
        if function.has_body:
            names = [variable.name for variable in (*function.results, *function.parameters)]
            self._function = function
            self._scopes.append(_BlockScope("", 0, {name: Symbol(name) for name in names}))

    def _declare(self, declaration: re.Match[str], lines: range) -> None:
        for declared in _DECLARED_NAME.finditer(declaration["names"]):
            variable = _variable(declaration, declared, lines)
            if self._function is None:
                self._module.variables[variable.name] = variable
                continue
            scope = self._scopes[-1]
            scope.parsed_operands.clear()
            unique_name = variable.name + scope.suffix
            if variable.space is not StateSpace.REG:
                scope.names[variable.name] = Symbol(unique_name)
                self._function.variables[unique_name] = variable
            elif declared["family"]:
                scope.register_families[variable.name] = variable.type
            else:
                scope.names[variable.name] = Register(unique_name, variable.type, variable.name)

    def _open_block(self) -> None:
        function = self._current_function()
        if len(self._scopes) > _MAX_NESTING:
            raise ValueError("nested too deeply")
        self._inner_blocks += 1
        self._scopes.append(_BlockScope(f"${self._inner_blocks}", len(function.instructions)))

    def _close_block(self, lines: range) -> None:
        function = self._current_function()
        scope = self._scopes.pop()
        if not self._scopes:
            function.lines = range(function.lines.start, lines.stop)
            self._function = None
        elif scope.labels:
            _rename_labels(function, scope)


def _rename_labels(function: PtxFunction, scope: _BlockScope) -> None:
    """A label may be used before it is declared, so an inner block's are resolved at its end."""
    renamed: dict[Operand, Operand] = {Symbol(label): Symbol(label + scope.suffix) for label in scope.labels}
    for instruction in function.instructions[scope.first_instruction :]:
        instruction.operands = tuple(renamed.get(operand, operand) for operand in instruction.operands)
    for name in scope.labels:
        targets = function.branch_tables.get(name + scope.suffix, [])
        targets[:] = [label + scope.suffix if label in scope.labels else label for label in targets]


def _performance_directives(text: str) -> dict[str, tuple[int, ...]]:
    directives = {}
    for name, numbers in re.findall(r"\.(\w+)([\d\s,]*)", text):
        directives[name] = tuple(map(int, re.findall(r"\d+", numbers)))
    return directives


def _parameters(text: str, lines: range) -> list[PtxVariable]:
    parameters = []
    for piece in text.split(","):
        declaration = _DECLARATION.search(piece)
        if declaration and (declared := _DECLARED_NAME.search(declaration["names"])):
            parameters.append(_variable(declaration, declared, lines))
    return parameters


def _variable(declaration: re.Match[str], declared: re.Match[str], lines: range) -> PtxVariable:
    """One of the variables of a declaration, from matches of `_DECLARATION` and `_DECLARED_NAME`."""
    named_type = _TYPE.search(declaration["attributes"])
    datatype = DataType(named_type[1]) if named_type else DataType.B8
    # In `.ptr .align 1`, the alignment is that of what the variable points to.
    attributes, _, _ = declaration["attributes"].partition(".ptr")
    alignment = re.search(r"\.align\s+(\d+)", attributes)
    vector_length = re.search(r"\.v(\d)", attributes)
    count = int(vector_length[1]) if vector_length else 1
    for extent in re.findall(r"\[(\d*)\]", declared["extents"]):
        count *= int(extent or 0)
    return PtxVariable(
        name=declared["name"],
        space=StateSpace(declaration["space"]),
        type=datatype,
        count=count,
        align=int(alignment[1]) if alignment else datatype.size,
        initializer=declaration["initializer"] or "",
        lines=lines,
    )
