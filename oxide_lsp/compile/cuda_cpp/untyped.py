"""A C++ kernel's parameters by their spelling alone, without the compiler's types.

Saved runs of format 1 give their arguments in this way, and so does a user who gives a whole struct as bytes.
"""

from dataclasses import replace

from tree_sitter import Node

from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.ptx import parser
from oxide_analyzers.ptx.syntax import PtxVariable
from oxide_analyzers.syntax import nodes
from oxide_lsp.compile.embedded.layouts import SIZES, number
from oxide_lsp.compile.result import Entry, Kind, Parameter, Part

_PREFIXES_IN_RUST = {"b": "u", "s": "i"}


def entry_of(typed: Entry, kernel: Kernel) -> Entry:
    """A struct, or a buffer of anything but a built-in number, is bytes. Any other scalar has the PTX's type."""
    variables = parser.parse(typed.ptx).functions[typed.signature.entry].parameters
    if len(variables) != len(kernel.parameters):
        return typed
    sketched_types = (nodes.field(parameter, "type") for parameter in kernel.parameters)
    parameters = map(_parameter, typed.signature.parameters, kernel.parameter_names, sketched_types, variables)
    return replace(typed, signature=replace(typed.signature, parameters=tuple(parameters)))


def _parameter(typed: Parameter, name: str, sketched_type: Node, variable: PtxVariable) -> Parameter:
    is_pointer = sketched_type.type == "pointer_type"
    spelled = nodes.text(nodes.field(sketched_type, "type") if is_pointer else sketched_type)
    element = spelled if spelled in SIZES else None
    if is_pointer:
        is_output = nodes.has_child(sketched_type, "mutable_specifier")
        part = Part(name, Kind.POINTER, number(element or "u8"), is_output=is_output)
    elif variable.count == 1:
        part = Part(name, Kind.SCALAR, number(element or _in_rust(variable)))
    else:
        part = Part(name, Kind.AGGREGATE, number("u8"), count=variable.count)
    return replace(typed, name=name, kind=part.kind, element=element, is_output=part.is_output, parts=(part,))


def _in_rust(variable: PtxVariable) -> str:
    letter = variable.type.value[0]
    return f"{_PREFIXES_IN_RUST.get(letter, letter)}{8 * variable.size}"
