"""Find the launches that programs can make, by compiling their hosts and running them on each command line."""

import itertools
import json
import math
import subprocess
from dataclasses import dataclass
from pathlib import Path

_RECORDER = Path(__file__).with_name("recorder.rs")


@dataclass(frozen=True)
class Argument:
    name: str
    number: int
    """A scalar's value, or a buffer's length."""
    buffer: int | None
    """The same for two arguments that are one buffer."""


@dataclass(frozen=True)
class Launch:
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    shared_bytes: int
    arguments: tuple[Argument, ...]

    @property
    def blocks(self):
        return math.prod(self.grid)

    @property
    def block_size(self):
        return math.prod(self.block)

    @property
    def threads(self):
        return self.blocks * self.block_size

    def argument(self, name):
        return next(argument for argument in self.arguments if argument.name == name)

    def __getitem__(self, name):
        return self.argument(name).number

    def agrees_with(self, witness):
        """`witness` is as `prove` prints it, with only the arguments that matter."""
        if (tuple(witness["grid"]), tuple(witness["block"])) != (self.grid, self.block):
            return False
        return all(self[name.removesuffix(".len()")] == number for name, number in witness["args"].items())

    def __str__(self):
        numbers = ", ".join(f"{argument.name} {argument.number}" for argument in self.arguments)
        return f"grid {self.grid}, block {self.block}, {self.shared_bytes} shared bytes, {numbers}"


def launches_of(programs, folder):
    """The different launches of each program, by its name. One with an empty grid runs nothing, and is left out."""
    recorder = _compiled(programs, folder)
    command_lines = []
    for program in programs:
        for arguments in itertools.product(*program.inputs):
            command_lines.append(" ".join([program.name, *arguments]))
    done = subprocess.run([recorder], input="\n".join(command_lines), stdout=subprocess.PIPE, text=True, check=True)

    parameters = {program.name: program.parameters for program in programs}
    launches = {program.name: [] for program in programs}
    for line in done.stdout.splitlines():
        name, grid, block, shared_bytes, values = json.loads(line)
        launch = Launch(tuple(grid), tuple(block), shared_bytes, _arguments(parameters[name], values))
        if launch.blocks and launch not in launches[name]:
            launches[name].append(launch)
    return launches


def _arguments(parameters, values):
    """Buffers are numbered afresh, so that launches which differ only in their addresses are equal."""
    addresses = [address for _, address in values]
    arguments = []
    for parameter, (number, address) in zip(parameters, values, strict=True):
        buffer = None if address is None else addresses.index(address)
        arguments.append(Argument(parameter.name, number, buffer))
    return tuple(arguments)


def _compiled(programs, folder):
    parts = [_RECORDER.read_text()]
    for program in programs:
        parameters = ", ".join(f"{parameter.name}: {parameter.host_type}" for parameter in program.parameters)
        parts.append(f"mod {program.name} {{ recorded_module!({program.name}({parameters}));")
        parts.append(program.host)
        parts.append("pub fn run() { main(); } }")
    table = ", ".join(f'("{program.name}", {program.name}::run)' for program in programs)
    parts.append(f"const PROGRAMS: &[(&str, fn())] = &[{table}];")
    folder.mkdir(parents=True, exist_ok=True)
    source = folder / "recorder.rs"
    source.write_text("\n".join(parts))
    subprocess.run(["rustc", "--edition=2021", "-Ccodegen-units=1", "--out-dir", folder, source], check=True)
    return folder / "recorder"
