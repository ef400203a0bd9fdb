"""What each instruction of a debug build is in the user's source: its line, and the calls that were inlined there."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from oxide_analyzers.debugger.errors import DebugError
from oxide_analyzers.debugger.sources import SourcePlace, UserSources
from oxide_analyzers.ptx import control_flow, dwarf, effects, listing
from oxide_analyzers.ptx.dwarf import DebugEntry, DwarfAttribute, DwarfTag, LabelRange
from oxide_analyzers.ptx.syntax import Instruction, PtxFunction, PtxModule

_LOC = re.compile(r"\s*\.loc\s+(\d+)\s+(\d+)\s+(\d+)")
_INNER_BLOCK_SUFFIX = re.compile(r"\$\d+$")
_NOWHERE = SourcePlace("", 0)


@dataclass(frozen=True, slots=True)
class SourceCall:
    """One of the user's functions, which has got as far as `place`."""

    function: DebugEntry
    """Its own entry, or that of the copy which was inlined here."""
    blocks: tuple[DebugEntry, ...]
    """Those that are open, from the outermost."""
    place: SourcePlace


@dataclass(frozen=True, slots=True)
class InstructionFacts:
    position: int
    """Its index in its function."""
    calls: tuple[SourceCall, ...] = ()
    """From the outermost. There are none in a library's function."""
    is_statement: bool = False
    """Whether a step or a breakpoint may stop before it."""


@dataclass(frozen=True, slots=True)
class LineCode:
    """Where threads enter a line."""

    place: SourcePlace
    instruction_starts: frozenset[int]


class DebugProgram:
    def __init__(self, ptx: str, module: PtxModule, sources: UserSources) -> None:
        self.module = module
        self.sources = sources
        try:
            self.entries = dwarf.entries(ptx)
        except dwarf.DwarfError as error:
            raise DebugError(f"the kernel's debug information cannot be read ({error})") from None
        self._paths = {number: posixpath.normpath(path) for number, path in listing.files(ptx).items()}
        self._label_positions = {
            _INNER_BLOCK_SUFFIX.sub("", label): position
            for function in module.functions.values()
            for label, position in function.labels.items()
        }
        self._facts: dict[int, InstructionFacts] = {}
        """By `Instruction.start`."""
        self.entry_of_function = dict(self._described_functions())
        ptx_lines = ptx.split("\n")
        for function in module.functions.values():
            self._describe(function, self._written_places(function, ptx_lines))

    def facts(self, instruction: Instruction) -> InstructionFacts:
        return self._facts[instruction.start]

    def covers(self, labels: LabelRange, position: int) -> bool:
        return self._label_positions.get(labels.start, 0) <= position < self._label_positions.get(labels.stop, 0)

    def declared_at(self, entry: DebugEntry) -> SourcePlace:
        declaration = entry.declaration
        file = self._paths.get(declaration.number(DwarfAttribute.DECLARATION_FILE) or 0, "")
        return SourcePlace(file, declaration.number(DwarfAttribute.DECLARATION_LINE) or 0)

    @property
    def files(self) -> list[str]:
        """The user's files that have code in the kernel."""
        return list(dict.fromkeys(call.place.file for call, _ in self._line_entrances))

    @property
    def functions(self) -> list[DebugEntry]:
        """The user's functions, with each copy that was inlined."""
        return list(dict.fromkeys(call.function for call, _ in self._line_entrances))

    def code_of_line(self, file: str, line: int) -> LineCode | None:
        """For a line with no code, that of the next one in its function."""
        in_file = [(call, start) for call, start in self._line_entrances if call.place.file == file]
        later_lines = [
            call.place.line
            for call, _ in in_file
            if line == call.place.line or self.declared_at(call.function).line <= line < call.place.line
        ]
        if not later_lines:
            return None
        starts = frozenset(start for call, start in in_file if call.place.line == min(later_lines))
        return LineCode(SourcePlace(file, min(later_lines)), starts)

    def code_of_functions(self, functions: list[DebugEntry]) -> LineCode:
        """Their first statements."""
        firsts = [next(each for each in self._line_entrances if each[0].function is function) for function in functions]
        return LineCode(firsts[0][0].place, frozenset(start for _, start in firsts))

    @cached_property
    def _line_entrances(self) -> list[tuple[SourceCall, int]]:
        """The first statement of each line of each function in the order of flow, with its instruction's start."""
        entrances: dict[tuple[DebugEntry, str, int], tuple[SourceCall, int]] = {}
        for function in self.entry_of_function:
            statements = [each for each in function.instructions if self.facts(each).is_statement]
            ranks = control_flow.reconvergence_ranks(function) if statements else []
            for instruction in sorted(statements, key=lambda each: ranks[self.facts(each).position]):
                for call in self.facts(instruction).calls:
                    entrances.setdefault((call.function, call.place.file, call.place.line), (call, instruction.start))
        return list(entrances.values())

    # Reading the tables

    def _described_functions(self) -> Iterator[tuple[PtxFunction, DebugEntry]]:
        owners = {label: function for function in self.module.functions.values() for label in function.labels}
        for entry in self.entries:
            if entry.tag == DwarfTag.FUNCTION and entry.code and entry.code[0].start in owners:
                yield owners[entry.code[0].start], entry

    def _written_places(self, function: PtxFunction, ptx_lines: list[str]) -> list[SourcePlace]:
        """What the last `.loc` before each instruction says."""
        place = _NOWHERE
        by_line = {}
        for number in function.lines:
            if loc := _LOC.match(ptx_lines[number]):
                place = SourcePlace(self._paths.get(int(loc[1]), ""), int(loc[2]), int(loc[3]))
            by_line[number] = place
        return [by_line[instruction.line] for instruction in function.instructions]

    def _describe(self, function: PtxFunction, places: list[SourcePlace]) -> None:
        entry = self.entry_of_function.get(function)
        latest_places: dict[DebugEntry, SourcePlace] = {}
        is_prologue = True
        described = []
        for position, place in enumerate(places):
            is_prologue = is_prologue and place.column == 0
            calls = []
            has_own_line = False
            for call in self._calls_at(entry, position, place) if entry else []:
                declared = self.declared_at(call.function)
                if declared.file not in self.sources:
                    continue
                has_own_line = call.place.line > 0 and call.place.file in self.sources
                if has_own_line:
                    latest_places[call.function] = call.place
                calls.append(replace(call, place=latest_places.get(call.function, declared)))
            described.append(InstructionFacts(position, tuple(calls), has_own_line and not is_prologue))
        for instruction, facts in zip(function.instructions, _without_bare_jumps(function, described), strict=True):
            self._facts[instruction.start] = facts

    def _calls_at(self, function: DebugEntry, position: int, place: SourcePlace) -> list[SourceCall]:
        """A function, and those that are inlined in it at an instruction."""
        blocks: list[DebugEntry] = []
        inlined = None
        for scope in self._scopes_at(function, position):
            if scope.tag == DwarfTag.BLOCK:
                blocks.append(scope)
            else:
                inlined = scope
        if inlined is None:
            return [SourceCall(function, tuple(blocks), place)]
        call_site = SourcePlace(
            self._paths.get(inlined.number(DwarfAttribute.CALL_FILE) or 0, ""),
            inlined.number(DwarfAttribute.CALL_LINE) or 0,
            inlined.number(DwarfAttribute.CALL_COLUMN) or 0,
        )
        return [SourceCall(function, tuple(blocks), call_site), *self._calls_at(inlined, position, place)]

    def _scopes_at(self, scope: DebugEntry, position: int) -> Iterator[DebugEntry]:
        """The blocks around an instruction, each before those in it, and any call that is inlined there."""
        for child in scope.children_with(DwarfTag.BLOCK, DwarfTag.INLINED_CALL):
            if any(self.covers(labels, position) for labels in child.code):
                yield child
                if child.tag == DwarfTag.BLOCK:
                    yield from self._scopes_at(child, position)


def _without_bare_jumps(function: PtxFunction, described: list[InstructionFacts]) -> list[InstructionFacts]:
    """The jump that ends a block has the line of its `if` or `for`. It is a statement only if it is all of a line."""

    def is_jump(facts: InstructionFacts) -> bool:
        instruction = function.instructions[facts.position]
        return isinstance(instruction.effect, effects.DirectBranch) and instruction.guard is None

    def line_of(facts: InstructionFacts) -> tuple[str, int]:
        place = facts.calls[-1].place
        return place.file, place.line

    working_lines = {line_of(facts) for facts in described if facts.is_statement and not is_jump(facts)}
    return [
        replace(facts, is_statement=False)
        if facts.is_statement and is_jump(facts) and line_of(facts) in working_lines
        else facts
        for facts in described
    ]


def path_of(entry: DebugEntry) -> tuple[str, ...]:
    """The modules, types and functions around an item, and then its own name."""
    names = []
    around: DebugEntry | None = entry.declaration
    while around is not None and around.parent is not None:  # the outermost is the compilation unit
        names.append(around.declaration.name)
        around = around.parent
    return tuple(reversed(names))
