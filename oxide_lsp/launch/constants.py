"""Values for constant memory. A user gives them like arguments, and the executor copies them in before the launch."""

from oxide_analyzers.emulator.launch import StaticWrite
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.ptx.operands import Immediate
from oxide_analyzers.ptx.syntax import PtxVariable
from oxide_lsp.compile.constant_memory import constant_name
from oxide_lsp.compile.result import Entry, Kind, Part
from oxide_lsp.errors import ToolError
from oxide_lsp.launch import packing
from oxide_lsp.launch.prepared import PreparedLaunch, constant_parts_of


def owner_of(part: Part) -> str:
    """The name of the constant that a part is, or is a field of."""
    return part.name.partition(".")[0]


def starts_as_zero(entry: Entry, part: Part) -> bool:
    """Whether a constant waits for the host to fill it. One that has values in the source keeps them."""
    variables = _variables_of(entry.ptx, part)
    if len(variables) != 1:
        return False
    (variable,) = variables
    return all(isinstance(value, Immediate) and value.bits(variable.type) == 0 for value in variable.initial_values)


def zero_text(part: Part) -> str:
    """The argument that leaves a part as it starts."""
    if part.variants:
        return next((name for name, tag in part.variants if tag == 0), part.variants[0][0])
    return "0" if part.kind is Kind.SCALAR else f"zeros:{part.count}"


def writes(launch: PreparedLaunch) -> list[StaticWrite]:
    """What to copy into the module. A constant that this build has optimised away needs nothing."""
    static_writes = []
    for part in constant_parts_of(launch.description.signature):
        if part.name not in launch.values:
            continue
        variables = _variables_of(launch.ptx, part)
        if len(variables) > 1:
            raise ToolError(f"the kernel reads several constants called `{owner_of(part)}`; rename one to set it")
        data = packing.bytes_of(part, launch.values[part.name])
        for variable in variables:
            if part.offset + len(data) > variable.size:
                raise ToolError(f"`{part.name}` does not fit the {variable.size} bytes that the PTX has for it")
            static_writes.append(StaticWrite(variable.name, part.offset, data))
    return static_writes


def _variables_of(ptx: str, part: Part) -> list[PtxVariable]:
    variables = packing.module_of(ptx).variables.values()
    in_constant_memory = [variable for variable in variables if variable.space is StateSpace.CONST]
    return [variable for variable in in_constant_memory if constant_name(variable.name) == owner_of(part)]
