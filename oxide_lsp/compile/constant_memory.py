"""The statics in constant memory: their names, and a crate whose statics do not fit."""

import re
from collections import defaultdict
from collections.abc import Iterator

from oxide_analyzers.diagnostics import Diagnostic, Severity
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.program import Crate
from oxide_analyzers.ptx import parser
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.ptx.symbols import demangle, variable_name
from oxide_analyzers.ptx.syntax import PtxVariable
from oxide_analyzers.rules.launch_limits import launch_limits
from oxide_lsp.compile.result import Compilation, Entry, Request

_MAX_BYTES = 64 * 1024
# Without its initial values, which are slow to parse.
_DECLARATION = re.compile(r"^(?:\.\w+ )?\.const [^=;\n]*", re.MULTILINE)
# cuda-oxide's `#[constant]` exports a static under its name after this.
_EXPORT_PREFIX = re.compile(r"^cuda_oxide_const_[0-9a-f]+_")
_CPP_NAME_LENGTH = re.compile(r"\D*(\d+)")


def constant_name(symbol: str) -> str:
    """What the source calls a variable in constant memory. Each compiler has another symbol for it."""
    if not symbol.startswith("_Z"):
        return _EXPORT_PREFIX.sub("", demangle(symbol).last)
    # C++ lists the namespaces and then the name, each after its length.
    name = symbol
    position = 0
    while length := _CPP_NAME_LENGTH.match(symbol, position):
        position = length.end() + int(length[1])
        name = symbol[length.end() : position]
    return name


def excesses(request: Request, compilation: Compilation) -> Iterator[Diagnostic]:
    """The kernels of a crate are one module, so they share the limit. The error is on the one that passes it."""
    sizes_by_crate: dict[Crate, dict[str, int]] = defaultdict(dict)
    for kernel in request.kernels:
        sizes = sizes_by_crate[kernel.crate]
        has_fitted = sum(sizes.values()) <= _MAX_BYTES
        for entry in compilation.entries.get(kernel.key, ()):
            sizes |= _constants_of(entry)
        if has_fitted and sum(sizes.values()) > _MAX_BYTES:
            yield _excess(kernel, sizes)


def _constants_of(entry: Entry) -> dict[str, int]:
    """The bytes of each variable in constant memory, by its symbol."""
    return {variable.name: variable.size for variable in declared_in(entry.ptx)}


def declared_in(ptx: str) -> list[PtxVariable]:
    """The variables that a module has in constant memory, without their initial values."""
    if ".const " not in ptx:
        return []
    declarations = "".join(f"{declaration};\n" for declaration in _DECLARATION.findall(ptx))
    try:
        variables = parser.parse(declarations).variables.values()
    except parser.PtxError:  # inline PTX can be anything
        return []
    return [variable for variable in variables if variable.space is StateSpace.CONST]


def _excess(kernel: Kernel, sizes: dict[str, int]) -> Diagnostic:
    largest_first = sorted(sizes, key=sizes.__getitem__, reverse=True)
    listed = ", ".join(f"`{variable_name(symbol)}` {sizes[symbol]}" for symbol in largest_first[:3])
    message = (
        f"with `{kernel.name}`, its module needs {sum(sizes.values())} bytes of constant memory ({listed}), and the "
        f"limit is {_MAX_BYTES}; move a table to global memory"
    )
    return Diagnostic(kernel.name_span, Severity.ERROR, launch_limits.name, message)
