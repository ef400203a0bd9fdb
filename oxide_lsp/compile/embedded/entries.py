"""A kernel's signature, and the PTX entry that passes its parameters as cuda-oxide does."""

from dataclasses import replace

from oxide_analyzers.ptx.symbols import Name
from oxide_analyzers.syntax.nodes import FLOAT_TYPES, INTEGER_TYPES
from oxide_lsp.compile.embedded import layouts
from oxide_lsp.compile.result import Kind, Parameter, Part, Signature

_PRIMITIVES = INTEGER_TYPES | FLOAT_TYPES | {"bool", "char"}
_FLOATS = {"f16": "half", "f32": "float", "f64": "double"}
_ATOMIC = "cuda_device::atomic::"


def parameter(name: str, type_: Name, size: int, align: int) -> Parameter:
    def made(kind: Kind, element: Name | None, is_output: bool = False) -> Parameter:
        held = element.path if element else ""
        if held.startswith(_ATOMIC):  # `DeviceAtomicU32` is a `u32` that is written through `&`
            held, is_output = held[-3:].lower(), True
        whole = Parameter(name, str(type_), kind, held if held in _PRIMITIVES else None, is_output, size, align)
        if held not in layouts.SIZES or (kind is Kind.POINTER and not type_.path.startswith("*")):
            return replace(whole, parts=() if kind is Kind.EMPTY else None)
        return replace(whole, parts=(Part(name, kind, layouts.number(held), is_output=is_output),))

    if size == 0:
        return made(Kind.EMPTY, None)
    if type_.path == "cuda_device::disjoint::DisjointSlice":
        return made(Kind.SLICE if size == 16 else Kind.MATRIX, type_.type_argument(), is_output=True)
    if type_.is_pointer:
        target = type_.type_argument()
        held = target.type_argument() if target.path in ("[]", "[;]") else target
        return made(Kind.POINTER if size == 8 else Kind.SLICE, held, "mut" in type_.path)
    plain = type_.type_argument() if type_.path == "cuda_device::uniform::Uniform" else type_
    return made(Kind.SCALAR, plain) if plain.path in _PRIMITIVES and size <= 8 else made(Kind.AGGREGATE, None)


def _fields(one: Parameter) -> list[str]:
    """The LLVM types of its PTX parameters. In memory they are 8 bytes apart."""
    if one.kind is Kind.SCALAR:
        return [_FLOATS.get(one.element or "", f"i{one.size * 8}")]
    return {Kind.SLICE: ["ptr", "i64"], Kind.MATRIX: ["ptr", "i64", "i32"], Kind.POINTER: ["ptr"]}.get(one.kind, [])


def entry(signature: Signature, shim: str) -> tuple[str, str]:
    """The header and body of an entry that calls the shim with a table of its parameters' addresses."""
    declared, body = [], [f"%table = alloca [{len(signature.parameters)} x ptr], align 8"]
    body += [f"%p{i} = alloca [{one.size} x i8], align {one.align}" for i, one in enumerate(signature.parameters)]
    for i, one in enumerate(signature.parameters):
        if one.kind is Kind.AGGREGATE:
            declared.append(f"ptr byval([{one.size} x i8]) align {one.align} %a{i}")
            operands = f"ptr align {one.align} %p{i}, ptr align {one.align} %a{i}, i64 {one.size}, i1 false"
            body.append(f"call void @llvm.memcpy.p0.p0.i64({operands})")
        for j, kind in enumerate(_fields(one)):
            # Without it, every `Option<&mut T>` from a slice is tested for null.
            promise = " nonnull" if kind == "ptr" and one.kind is not Kind.POINTER else ""
            declared.append(f"{kind}{promise} %a{i}.{j}")
            body.append(f"%p{i}.{j} = getelementptr inbounds i8, ptr %p{i}, i64 {8 * j}")
            body.append(f"store {kind} %a{i}.{j}, ptr %p{i}.{j}")
        body.append(f"%slot{i} = getelementptr inbounds ptr, ptr %table, i64 {i}")
        body.append(f"store ptr %p{i}, ptr %slot{i}")
    body += [f"call void @{shim}(ptr %table)", "ret void"]
    header = f"define ptx_kernel void @{signature.entry}({', '.join(declared)}) convergent nounwind"
    return header, "".join(f"  {line}\n" for line in body)
