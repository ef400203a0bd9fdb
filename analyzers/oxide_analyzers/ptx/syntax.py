"""A parsed module of PTX: its variables, functions and instructions."""

from dataclasses import dataclass, field, fields
from functools import cached_property

from oxide_analyzers.ptx import instruction_table
from oxide_analyzers.ptx.datatypes import DataType
from oxide_analyzers.ptx.effects import Effect
from oxide_analyzers.ptx.modifiers import Mnemonic, StateSpace
from oxide_analyzers.ptx.operand_parser import parse_initializer
from oxide_analyzers.ptx.operands import InitialValue, Operand, Register, registers_in


@dataclass
class Instruction:
    mnemonic: Mnemonic
    operands: tuple[Operand, ...]
    guard: Operand | None = None
    """The predicate after `@`. Only the threads in which it is true run the instruction."""
    line: int = 0
    """Of the PTX, from 0."""
    start: int = 0
    """The index of its first character in the PTX."""
    calls: tuple["Instruction", ...] = field(default=(), compare=False)
    """Only the copy in a finding has them: the calls that led to it in that run, innermost first."""

    @cached_property
    def effect(self) -> Effect:
        """What it reads, writes and orders."""
        return instruction_table.effect_of(self.mnemonic, self.operands)

    @property
    def registers_read(self) -> list[Register]:
        guards = () if self.guard is None else (self.guard,)
        addresses = (access.address for access in self.effect.accesses)
        return registers_in((*guards, *self.effect.sources, *addresses))

    @property
    def registers_written(self) -> list[Register]:
        return registers_in(self.effect.results)

    def __getstate__(self) -> dict[str, object]:
        """Leaves out the cached effect, which may hold a function that cannot be pickled."""
        return {attribute.name: getattr(self, attribute.name) for attribute in fields(self)}


@dataclass(frozen=True, eq=False)
class PtxVariable:
    name: str
    space: StateSpace
    type: DataType
    count: int
    """Of elements. An array of unknown length has none."""
    align: int
    initializer: str
    lines: range

    @property
    def size(self) -> int:
        """In bytes."""
        return self.count * self.type.size

    @cached_property
    def initial_values(self) -> tuple[InitialValue, ...]:
        """Parsed on demand, because tables can be large and only a run needs them."""
        return parse_initializer(self.initializer)


@dataclass(slots=True, eq=False)
class PtxFunction:
    name: str
    is_entry: bool
    results: list[PtxVariable]
    parameters: list[PtxVariable]
    directives: dict[str, tuple[int, ...]]
    """Such as `maxntid`, with their numbers."""
    lines: range
    has_body: bool
    instructions: list[Instruction] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)
    """The index of the instruction that each label is on."""
    branch_tables: dict[str, list[str]] = field(default_factory=dict)
    """The labels in each `.branchtargets` list."""
    variables: dict[str, PtxVariable] = field(default_factory=dict)
    """Those that its body declares, apart from registers, by the name that a `Symbol` has for them."""


@dataclass(slots=True, eq=False)
class PtxModule:
    version: str = ""
    target: str = ""
    functions: dict[str, PtxFunction] = field(default_factory=dict)
    variables: dict[str, PtxVariable] = field(default_factory=dict)

    @property
    def instructions(self) -> list[Instruction]:
        """Of all its functions."""
        return [instruction for function in self.functions.values() for instruction in function.instructions]

    @property
    def all_variables(self) -> list[PtxVariable]:
        """Its own, and then those of its functions."""
        nested = (variable for function in self.functions.values() for variable in function.variables.values())
        return [*self.variables.values(), *nested]
