"""A program while its parts are being written, and once it is whole."""

import random
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field

from tests.truth.hosts import Launch
from tests.truth.labels import Fault

MAX_LAUNCHES = 20
"""Roughly. All of a program's launches are emulated."""

_HOST_TYPES = {"&[u32]": "&DeviceBuffer<u32>", "DisjointSlice<u32>": "&mut DeviceBuffer<u32>"}


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    argument: str
    """What the host passes."""

    @property
    def is_slice(self):
        return self.type in _HOST_TYPES

    @property
    def host_type(self):
        return _HOST_TYPES.get(self.type, self.type)

    @property
    def declaration(self):
        binding = f"mut {self.name}" if self.type.startswith("DisjointSlice") else self.name
        return f"{binding}: {self.type}"


@dataclass(frozen=True)
class Plant:
    """A mistake that was made on purpose. It is a fault only if the host can make a launch that reaches it."""

    mistake: str
    fault: Fault
    is_reached: Callable[[Launch], bool]


@dataclass(frozen=True)
class Program:
    name: str
    """Also that of its kernel."""
    device: str
    host: str
    parameters: tuple[Parameter, ...]
    inputs: tuple[tuple[str, ...], ...]
    """The values to try for each argument of the command line."""
    has_all_inputs: bool
    """Whether other values would give no other launches."""
    plant: Plant | None

    @property
    def source(self):
        return f"{self.device}\n{self.host}"


@dataclass
class Draft:
    rng: random.Random
    device_items: list[str] = field(default_factory=list)
    kernel: list[str] = field(default_factory=list)
    parameters: list[Parameter] = field(default_factory=list)
    host_items: list[str] = field(default_factory=list)
    host: list[str] = field(default_factory=list)
    """The statements before the launch. They may open loops and branches, which end after it."""
    after_launch: list[str] = field(default_factory=list)
    inputs: list[tuple[str, ...]] = field(default_factory=list)
    has_all_inputs: bool = True
    values: dict[str, list[int]] = field(default_factory=dict)
    """What each number of the host may be."""
    flags: list[str] = field(default_factory=list)
    launches_left: int = MAX_LAUNCHES
    """The factor by which further choices of the host may multiply its launches."""
    grid: str = ""
    grid_rows: str = "1"
    shared_bytes: str = "0"
    tile_count: int = 0
    is_culprit: bool = False
    """Whether the part that is being written is to make a mistake."""
    plant: Plant | None = None
    _mistake: str | None = None

    def pick(self, *choices):
        return self.rng.choice(choices)

    def mistake(self, *mistakes):
        """The one of these that this part makes, or None if it is to be right."""
        self._mistake = self.pick(*mistakes) if self.is_culprit else None
        return self._mistake

    def expect(self, fault, is_reached=lambda launch: True):
        """Says what the mistake leads to, and in which launches."""
        self.plant = Plant(self._mistake, fault, is_reached)

    def write(self, text):
        """Adds statements to the kernel."""
        self.kernel += textwrap.dedent(text).strip().splitlines()

    def command_line_argument(self, values):
        """An expression for a further argument of the command line, as a `Result`."""
        self.inputs.append(tuple(map(str, values)))
        return f"std::env::args().nth({len(self.inputs)}).unwrap().parse()"

    def scalar(self, name, rust_type="u32"):
        """Passes the host's variable of this name to the kernel."""
        argument = name if rust_type == "u32" else f"{name} as {rust_type}"
        self.parameters.append(Parameter(name, rust_type, argument))

    def allocate(self, name, length):
        length = f"{length} as usize" if length.isalnum() else f"({length}) as usize"
        zeroed = f"DeviceBuffer::<u32>::zeroed(&stream, {length})?"
        copied = f"DeviceBuffer::from_host(&stream, &vec![1u32; {length}])?"
        self.host.append(f"let mut {name} = {self.pick(zeroed, zeroed, copied)};")

    def input(self, name, length):
        self.allocate(name, length)
        self.parameters.append(Parameter(name, "&[u32]", f"&{name}"))

    def output(self, name, length):
        self.allocate(name, length)
        self.parameters.append(Parameter(name, "DisjointSlice<u32>", f"&mut {name}"))
