"""Give each large parameter of a debug build a copy in its function's own frame.

rustc passes a struct by value as a pointer to it, and describes the variable as being at that pointer. On a GPU
that is a generic address in a register, where cuda-gdb finds no value, or a wrong one.
"""

import re
from collections.abc import Mapping

from oxide_lsp.compile.embedded.layouts import DebugNode

_DECLARATION = re.compile(r"(?m)^ *#dbg_declare\(ptr %(?P<name>[A-Za-z_][\w.]*), !(?P<variable>\d+), !DIExpression\(\)")
_FIRST_LABEL = "start:\n"
_ALIGNMENT = re.compile(r" align (\d+)")


def with_copies(parameters: list[str], body: str, metadata: Mapping[str, str]) -> tuple[list[str], str]:
    """A function's new parameters and body. Each copy takes the name that its parameter had."""
    positions = {parameter.rpartition(" %")[2]: position for position, parameter in enumerate(parameters)}
    renamed = list(parameters)
    allocations = []

    def after_copying(declaration: re.Match[str]) -> str:
        name = declaration["name"]
        variable = DebugNode(metadata, declaration["variable"])
        size = variable.link("type").size
        if name not in positions or not (variable.name and variable.text("arg") and size):
            return declaration[0]
        position = positions.pop(name)
        alignment = _ALIGNMENT.search(parameters[position])
        aligned = f"align {alignment[1] if alignment else 1}"
        renamed[position] += ".given"
        allocations.append(f"  %{name} = alloca [{size} x i8], {aligned}\n")
        arguments = f"ptr {aligned} %{name}, ptr {aligned} %{name}.given, i64 {size}, i1 false"
        return f"  call void @llvm.memcpy.p0.p0.i64({arguments})\n{declaration[0]}"

    body = _DECLARATION.sub(after_copying, body)
    return renamed, body.replace(_FIRST_LABEL, _FIRST_LABEL + "".join(allocations), 1)
