"""A kernel's signature, and the PTX entry that passes its parameters as cuda-oxide does."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from oxide_analyzers.ptx.symbols import Name
from oxide_analyzers.syntax.nodes import FLOAT_TYPES, INTEGER_TYPES
from oxide_lsp.compile.constant_memory import constant_name
from oxide_lsp.compile.embedded import ir, layouts
from oxide_lsp.compile.embedded.layouts import DebugNode, TypeLayout
from oxide_lsp.compile.embedded.source import SUPPORT_CRATE, HostIr
from oxide_lsp.compile.embedded.statics import CONSTANT_SECTION
from oxide_lsp.compile.result import Kind, Parameter, Part, Signature
from oxide_lsp.errors import ToolError

_PRIMITIVES = INTEGER_TYPES | FLOAT_TYPES | {"bool", "char"}
_LLVM_FLOATS = {"f16": "half", "f32": "float", "f64": "double"}
_LLVM_WORDS = {Kind.POINTER: ["ptr"], Kind.SLICE: ["ptr", "i64"], Kind.MATRIX: ["ptr", "i64", "i32"]}
# Above the metadata of any line table, and of one crate's debug information.
_ANNOTATION_NUMBER = 9_999_999


def signature(
    host: HostIr, shims: Sequence[str], entry_name: str, parameter_names: Sequence[str], grid_constants: Collection[str]
) -> Signature:
    """Reads the parameters' types from the `parameter` markers that the shims call."""
    markers = {}
    for shim in shims:
        for used in host.uses(shim):
            name = host.markers.get(used)
            if name is not None and name.path == f"{SUPPORT_CRATE}::parameter":
                markers[name.arguments[1]] = used
    parameters = []
    for index, parameter_name in enumerate(parameter_names):
        if index not in markers:
            raise ir.not_found(f"the type of `{parameter_name}`", entry_name)
        read = _grid_constant if parameter_name in grid_constants else _parameter
        parameters.append(read(host, parameter_name, markers[index]))
    return Signature(entry_name, tuple(parameters))


def _parameter(host: HostIr, name: str, marker: str) -> Parameter:
    parameter = _from_type_name(name, host.markers[marker].type_argument(), host.layout(marker))
    if parameter.parts is None and host.inputs.purpose.has_debug_information:
        return layouts.described(parameter, _result_type(host, marker))
    return parameter


def _grid_constant(host: HostIr, name: str, marker: str) -> Parameter:
    """To the host it is the value that the reference points to, passed as bytes."""
    referent_marker = next((used for used in host.uses(marker) if host.name(used).last == "mark_referent"), None)
    if referent_marker is None or not host.uses(referent_marker):
        raise ToolError(f"its parameter `{name}` is a `#[grid_constant]`, so it must be a `&T` with a sized `T`")
    layout = host.layout(referent_marker)
    if layout.size == 0:
        raise ToolError(f"its parameter `{name}` is a `#[grid_constant]`, so its value cannot be empty")
    referent = host.markers[marker].type_argument().type_argument()
    parameter = Parameter(name, str(referent), Kind.AGGREGATE, None, False, layout.size, layout.align)
    if host.inputs.purpose.has_debug_information:
        return layouts.described(parameter, _result_type(host, marker).base_type)
    return parameter


def constants(host: HostIr, symbols: Iterable[str]) -> tuple[Parameter, ...]:
    """Those of a kernel's globals that are in constant memory. Only debug information has more than their names."""
    parameters = []
    for symbol in symbols:
        definition = host.module.variables.get(symbol, "")
        if f'section "{CONSTANT_SECTION}"' not in definition:
            continue
        constant = Parameter(constant_name(symbol), "", Kind.AGGREGATE, None, False, 0, 1)
        if host.inputs.purpose.has_debug_information:
            constant = _described_constant(host, constant, definition)
        parameters.append(constant)
    return tuple(parameters)


def _described_constant(host: HostIr, constant: Parameter, definition: str) -> Parameter:
    attachment = re.search(r"!dbg !(\d+)", definition)
    if attachment is None:  # it is of a crate that was built without debug information
        return replace(constant, parts=())
    type_ = DebugNode(host.module.metadata, attachment[1]).link("var").link("type")
    return layouts.described(replace(constant, type=type_.name, size=type_.size), type_)


def _result_type(host: HostIr, marker: str) -> DebugNode:
    subprogram = host.module.functions[marker].subprogram
    if subprogram is None:
        raise ir.not_found("debug information", str(host.markers[marker]))
    return DebugNode(host.module.metadata, subprogram).link("type").listed("types")[0]


def _from_type_name(name: str, rust_type: Name, layout: TypeLayout) -> Parameter:
    """All that the name of its type tells. That leaves out what is inside a struct."""
    kind, element_type, is_output = _classified(rust_type, layout.size)
    element = element_type.path if element_type else ""
    if element.startswith("cuda_device::atomic::"):  # `DeviceAtomicU32` is a `u32` that is written through `&`
        element = element[-3:].lower()
        is_output = True
    primitive = element if element in _PRIMITIVES else None
    parameter = Parameter(name, str(rust_type), kind, primitive, is_output, layout.size, layout.align)
    if kind is Kind.EMPTY:
        return replace(parameter, parts=())
    # A reference promises a number of elements, which only debug information gives.
    is_reference = kind is Kind.POINTER and not rust_type.path.startswith("*")
    if element not in layouts.SIZES or is_reference:
        return parameter
    return replace(parameter, parts=(Part(name, kind, layouts.number(element), is_output=is_output),))


def _classified(rust_type: Name, size: int) -> tuple[Kind, Name | None, bool]:
    """How a type is passed, the type of what it holds, and whether the kernel may write that."""
    if size == 0:
        return Kind.EMPTY, None, False
    if rust_type.path == "cuda_device::disjoint::DisjointSlice":
        kind = Kind.SLICE if size == 16 else Kind.MATRIX
        return kind, rust_type.type_argument(), True
    if rust_type.is_pointer:
        kind = Kind.POINTER if size == 8 else Kind.SLICE
        element = rust_type.type_argument()
        if element.path in ("[]", "[;]"):
            element = element.type_argument()
        return kind, element, "mut" in rust_type.path
    if rust_type.path == "cuda_device::uniform::Uniform":
        rust_type = rust_type.type_argument()
    if rust_type.path in _PRIMITIVES and size <= 8:
        return Kind.SCALAR, rust_type, False
    return Kind.AGGREGATE, None, False


def entry(signature: Signature, shim: str, grid_constants: Collection[str]) -> tuple[str, str]:
    """The header and body of an entry that calls the shim with a table of its parameters' addresses."""
    declarations: list[str] = []
    body = [f"%table = alloca [{len(signature.parameters)} x ptr], align 8"]
    for index, parameter in enumerate(signature.parameters):
        room = "ptr" if parameter.name in grid_constants else f"[{parameter.size} x i8], align {parameter.align}"
        body.append(f"%p{index} = alloca {room}")
    for index, parameter in enumerate(signature.parameters):
        receive = _received_as_bytes if parameter.kind is Kind.AGGREGATE else _received_as_words
        if parameter.name in grid_constants:
            receive = _received_in_place
        declared, instructions = receive(parameter, f"%a{index}", f"%p{index}")
        declarations += declared
        body += instructions
        body.append(f"%slot{index} = getelementptr inbounds ptr, ptr %table, i64 {index}")
        body.append(f"store ptr %p{index}, ptr %slot{index}")
    body += [f"call void @{shim}(ptr %table)", "ret void"]
    header = f"define ptx_kernel void @{signature.entry}({', '.join(declarations)}) convergent nounwind"
    return header, "".join(f"  {line}\n" for line in body)


def annotations(signature: Signature, grid_constants: Collection[str]) -> list[str]:
    """The metadata that lets the entry take its grid constants' addresses without copying them."""
    positions = []
    position = 1  # among the PTX parameters
    for parameter in signature.parameters:
        if parameter.name in grid_constants:
            positions.append(f"i32 {position}")
        position += 1 if parameter.kind is Kind.AGGREGATE else len(_word_types(parameter))
    if not positions:
        return []
    annotation = f'!{{ptr @{signature.entry}, !"grid_constant", !{{{", ".join(positions)}}}}}'
    return [f"!nvvm.annotations = !{{!{_ANNOTATION_NUMBER}}}", f"!{_ANNOTATION_NUMBER} = {annotation}"]


def _by_value(parameter: Parameter, argument: str) -> str:
    return f"ptr byval([{parameter.size} x i8]) align {parameter.align} {argument}"


def _received_in_place(parameter: Parameter, argument: str, copy: str) -> tuple[list[str], list[str]]:
    """The one PTX parameter of a grid constant, and the instruction that makes the reference to it."""
    return [_by_value(parameter, argument)], [f"store ptr {argument}, ptr {copy}"]


def _received_as_bytes(parameter: Parameter, argument: str, copy: str) -> tuple[list[str], list[str]]:
    """The one PTX parameter of an aggregate, and the instruction that copies it."""
    size, align = parameter.size, parameter.align
    operands = f"ptr align {align} {copy}, ptr align {align} {argument}, i64 {size}, i1 false"
    return [_by_value(parameter, argument)], [f"call void @llvm.memcpy.p0.p0.i64({operands})"]


def _received_as_words(parameter: Parameter, argument: str, copy: str) -> tuple[list[str], list[str]]:
    """The PTX parameters of a scalar, pointer or slice, and the instructions that store them 8 bytes apart."""
    declarations = []
    instructions = []
    for index, llvm_type in enumerate(_word_types(parameter)):
        # Without it, every `Option<&mut T>` from a slice is tested for null.
        promise = " nonnull" if llvm_type == "ptr" and parameter.kind is not Kind.POINTER else ""
        declarations.append(f"{llvm_type}{promise} {argument}.{index}")
        instructions.append(f"{copy}.{index} = getelementptr inbounds i8, ptr {copy}, i64 {8 * index}")
        instructions.append(f"store {llvm_type} {argument}.{index}, ptr {copy}.{index}")
    return declarations, instructions


def _word_types(parameter: Parameter) -> list[str]:
    if parameter.kind is Kind.EMPTY:
        return []
    if parameter.kind is Kind.SCALAR:
        return [_LLVM_FLOATS.get(parameter.element or "", f"i{parameter.size * 8}")]
    return _LLVM_WORDS[parameter.kind]
