"""Work out which instance of a generic kernel a launch uses.

We have no types, and rustc cannot be given host code. So this collects just the Rust that fixes the generic
arguments: the turbofish, the element types of buffers, and the other arguments whose types matter, such as closures.
rustc then infers the rest.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tree_sitter import Node

from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.interpreter.environment import CapturedSyntax
from oxide_analyzers.flow.interpreter.excerpts import INFERRED, ExcerptWriter, words_in
from oxide_analyzers.flow.trace import Instance
from oxide_analyzers.flow.values import Pointer, Record, Value
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.syntax import nodes

# `&[T]`, `&mut [T]` or `DisjointSlice<T>`. The group is `T`.
_BUFFER_TYPE = re.compile(r"(?:&(?:'\w+)?\s*(?:mut\s*)?\[|(?:\w+::)*DisjointSlice<(?:'\w+,)?)\s*(\w+)\s*[\],>]")


@dataclass(frozen=True, slots=True)
class _PassedArgument:
    position: int
    parameter_type: str
    syntax: CapturedSyntax
    value: Value

    @property
    def element_type(self) -> str | None:
        """The name of its parameter's element type, if that is a buffer."""
        buffer = _BUFFER_TYPE.match(self.parameter_type)
        return buffer[1] if buffer else None


def instance_of(
    interp: Interpreter, kernel: Kernel, callee: CapturedSyntax | None, arguments: Sequence[tuple[Node, Value]]
) -> Instance | None:
    """`callee` has the turbofish, if there is one. None where the launch does not show enough."""
    if callee is None or not kernel.is_generic:
        return None
    writer = ExcerptWriter(interp.syntax_log)
    generics = _generics_in_turbofish(writer, kernel, callee)
    passed = _passed_arguments(interp, kernel, arguments)
    for argument in passed:
        if argument.element_type is not None and generics.get(argument.element_type) == INFERRED:
            generics[argument.element_type] = _element_of_buffer(writer, argument)

    left_open = {name for name, text in generics.items() if text == INFERRED}
    typed_arguments = []
    for argument in passed:
        if argument.element_type is None and not left_open.isdisjoint(words_in(argument.parameter_type)):
            syntax = interp.syntax_log.syntax_of(argument.value) or argument.syntax
            typed_arguments.append((argument.position, writer.expression(syntax)))
    if not writer.is_complete or (left_open and not typed_arguments):
        return None
    return Instance(tuple(generics.values()), writer.declarations(), tuple(typed_arguments))


def _generics_in_turbofish(writer: ExcerptWriter, kernel: Kernel, callee: CapturedSyntax) -> dict[str, str]:
    """The text of each generic argument, by the name of its parameter."""
    names = [nodes.declared_name(parameter) for parameter in nodes.generic_parameters(kernel.item.node)]
    generics = dict.fromkeys(names, INFERRED)
    for name, argument in zip(names, nodes.generic_arguments(callee.node), strict=False):
        generics[name] = writer.type(callee.at(argument))
    return generics


def _passed_arguments(
    interp: Interpreter, kernel: Kernel, arguments: Sequence[tuple[Node, Value]]
) -> list[_PassedArgument]:
    passed = []
    for position, (parameter, (node, value)) in enumerate(zip(kernel.parameters, arguments, strict=False)):
        if syntax := interp.capture(node):
            parameter_type = nodes.text(nodes.field(parameter, "type"))
            passed.append(_PassedArgument(position, parameter_type, syntax, interp.deref(value)))
    return passed


def _element_of_buffer(writer: ExcerptWriter, argument: _PassedArgument) -> str:
    """What a device buffer holds. The interpreter knows a primitive type, and its declaration may name any type."""
    buffer = argument.value
    if isinstance(buffer, Record):  # it may be in a `RowWidth`
        buffer = buffer.fields.get("buffer", buffer)
    if isinstance(buffer, Pointer) and buffer.buffer.element:
        return buffer.buffer.element
    for declaration in writer.declarations_of_names_in(argument.syntax):
        for node in nodes.descendants(declaration.node):
            if nodes.path_of(node)[-1:] == ("DeviceBuffer",) and (arguments := nodes.generic_arguments(node)):
                return writer.type(declaration.at(arguments[0]))
    return INFERRED
