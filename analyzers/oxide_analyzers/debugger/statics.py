"""The shared arrays and other statics of a kernel, with their types."""

from dataclasses import dataclass

from oxide_analyzers.debugger import value_types
from oxide_analyzers.debugger.program import DebugProgram, path_of
from oxide_analyzers.debugger.value_types import ValueType
from oxide_analyzers.ptx.dwarf import DebugEntry
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.ptx.operands import Symbol
from oxide_analyzers.ptx.symbols import variable_name
from oxide_analyzers.ptx.syntax import PtxVariable

_STATIC_SPACES = (StateSpace.SHARED, StateSpace.GLOBAL, StateSpace.CONST)


@dataclass(frozen=True, slots=True)
class StaticVariable:
    path: tuple[str, ...]
    symbol: str
    """Its name in the PTX."""
    type: ValueType
    is_shared: bool

    @property
    def name(self) -> str:
        return self.path[-1]

    def nearness(self, function: tuple[str, ...]) -> tuple[int, int]:
        """Of several with one name, the function means that for which this is greatest."""
        return _nearness(self.path, function)


def statics_of(program: DebugProgram) -> list[StaticVariable]:
    """Those that the user has declared."""
    declared = [
        entry
        for entry in program.entries
        if entry.is_global_variable and program.declared_at(entry).file in program.sources
    ]
    statics = []
    for variable in program.module.all_variables:
        entry = _declaration_of(variable, declared, program) if variable.space in _STATIC_SPACES else None
        if entry is not None and entry.type is not None:
            value_type = value_types.shared_array_type(entry.type, variable.size)
            statics.append(
                StaticVariable(path_of(entry), variable.name, value_type, variable.space is StateSpace.SHARED)
            )
    return statics


def _declaration_of(variable: PtxVariable, declared: list[DebugEntry], program: DebugProgram) -> DebugEntry | None:
    """The preview renames a private static, so that is known only by its name and by the functions that use it."""
    for entry in declared:
        if entry.symbol == variable.name:
            return entry
    namesakes = [entry for entry in declared if entry.name == variable_name(variable.name)]
    if len(namesakes) < 2:
        return namesakes[0] if namesakes else None
    for function in program.entry_of_function:
        for instruction in function.instructions:
            calls = program.facts(instruction).calls
            if calls and any(isinstance(each, Symbol) and each.name == variable.name for each in instruction.operands):
                user = path_of(calls[-1].function)
                return max(namesakes, key=lambda entry: _nearness(path_of(entry), user))
    return None


def _nearness(static: tuple[str, ...], function: tuple[str, ...]) -> tuple[int, int]:
    """How much of its path a static shares with a function, and then how little it has besides."""
    plain_names = [name.partition("<")[0] for name in function]
    common = 0
    while common < min(len(static) - 1, len(plain_names)) and static[common] == plain_names[common]:
        common += 1
    return common, -len(static)
