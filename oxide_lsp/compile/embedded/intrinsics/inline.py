"""`ptx_asm!`. Its macro calls a stub with the template, the constraints and the options, then the inputs."""

import re

from oxide_analyzers.ptx.symbols import Name
from oxide_lsp.compile.embedded.intrinsics.assembly import Body
from oxide_lsp.compile.embedded.intrinsics.table import Stub, row

_REGISTERS = {"h": "i16", "r": "i32", "l": "i64", "q": "i128", "f": "float", "d": "double"}
_SPECIAL = {"bool": "i8", "char": "i32", "usize": "i64", "isize": "i64", "f16": "half", "f32": "float", "f64": "double"}
_BITS = {"half": 16, "float": 32, "double": 64, "ptr": 64}


@row("ptx_asm_(?:out|void)_\\d+", constants=True)
def _inline(stub: Stub) -> str | None:
    template, written, options = stub.constants[:3]
    if not (isinstance(template, bytes) and isinstance(written, bytes)):
        return None
    body, operands, kept = Body(), [], list[str]()
    constraints = [one for one in written.decode().split(",") if one]
    results = [_REGISTERS[one[-1]] for one in constraints if one[0] == "="]
    places: list[str] = []
    """What each operand's number stands for in the template."""
    for constraint in constraints:
        index = 3 + len(places) - len(results)
        if constraint == "C":  # text, which goes into the template
            text = stub.constants[index]
            if not isinstance(text, bytes):
                return None
            places.append(text.rstrip(b"\0").decode().replace("$", "$$"))
            continue
        places.append(f"${len(kept)}")
        kept.append(constraint)
        if constraint[0] not in "=~":
            kind = stub.parameters[index]
            wanted = results[int(constraint)] if constraint.isdigit() else _REGISTERS.get(constraint, kind)
            operands.append(f"{wanted} {_converted(body, kind, f'%a{index}', wanted)}")
    filled = re.sub(r"\$\$|\$(\d+)", lambda match: places[int(match[1])] if match[1] else match[0], template.decode())
    # `register_only` alone still may not be moved into or out of a branch.
    made = body.assembly(filled, kept, results, operands, pure=isinstance(options, bytes) and b"diverge" in options)
    if len(made) > 1:
        return _tuple(body, stub, list(zip(results, made, strict=True)))
    return body.returning(stub.result, *(_converted(body, results[0], value, stub.result) for value in made))


def _bits(kind: str) -> int:
    return _BITS.get(kind) or int(kind[1:])


def _converted(body: Body, kind: str, value: str, to: str) -> str:
    """The same bits as another type, cut or padded to fit."""
    if kind == to:
        return value
    value = body.value(f"{'ptrtoint' if kind == 'ptr' else 'bitcast'} {kind} {value} to i{_bits(kind)}")
    if _bits(kind) != _bits(to):
        value = body.value(f"{'zext' if _bits(kind) < _bits(to) else 'trunc'} i{_bits(kind)} {value} to i{_bits(to)}")
    return body.value(f"{'inttoptr' if to == 'ptr' else 'bitcast'} i{_bits(to)} {value} to {to}")


def _field_type(field: Name | int) -> str:
    assert isinstance(field, Name)
    return "ptr" if field.is_pointer else _SPECIAL.get(field.path) or f"i{int(field.path[1:])}"


def _tuple(body: Body, stub: Stub, made: list[tuple[str, str]]) -> str:
    """Returns several results. rustc lays a tuple out by falling alignment, but leaves the last field last."""
    kinds = [_field_type(field) for field in stub.name.type_argument().arguments]
    if stub.result.startswith("{"):
        pair = "poison"
        for index, kind in enumerate(stub.result.strip("{ }").split(", ")):
            pair = body.value(
                f"insertvalue {stub.result} {pair}, {kind} {_converted(body, *made[index], kind)}, {index}"
            )
        return body.returning(stub.result, pair)
    place, offset = "%out" if stub.returns_in_memory else body.value("alloca i128, align 16"), 0
    for index in [*sorted(range(len(kinds) - 1), key=lambda i: -_bits(kinds[i])), len(kinds) - 1]:
        kind, size = kinds[index], _bits(kinds[index]) // 8
        offset += -offset % size
        body.lines.append(f"store {kind} {_converted(body, *made[index], kind)}, ptr {body.at(place, offset)}")
        offset += size
    return body.returning(
        stub.result, None if stub.returns_in_memory else body.value(f"load {stub.result}, ptr {place}")
    )
