"""Say why a kernel's PTX calls a function that nothing defines."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from oxide_analyzers.diagnostics import Severity
from oxide_lsp.compile.embedded.lower import Calls
from oxide_lsp.compile.embedded.reuse import Failure
from oxide_lsp.compile.macro_names import written_name
from oxide_lsp.compile.result import Remark

NOT_ON_DEVICE = "not-on-device"


@dataclass(frozen=True, slots=True)
class _HostFacility:
    """Something that cuda-oxide cannot compile either, so that its use is the user's error."""

    path_prefixes: tuple[str, ...]
    description: str
    cure: str


_HOST_FACILITIES = [
    _HostFacility(("std::",), "the operating system, through `std`", "Use `core`, or `gpu_printf!` to print"),
    _HostFacility(("core::fmt::", "alloc::fmt::"), "Rust's formatting", "Use `gpu_printf!`, or format on the host"),
    _HostFacility(("__rustc::__rust_", "alloc::"), "the heap", "Use an array, shared memory or a buffer from the host"),
]
# A call by way of these follows from another, which says more about what the user wrote.
_INCIDENTAL = re.compile(r"dealloc|drop|error|shim")
_MAX_NAMES_SHOWN = 6


def failure(kernel: str, external: Sequence[str], missing: Mapping[str, Calls]) -> Failure:
    """`external` are the symbols that are left after optimising."""
    call_paths = [missing.get(symbol, ((symbol, ()),)) for symbol in external]
    call_paths.sort(key=_is_incidental)
    for facility in _HOST_FACILITIES:
        for calls in call_paths:
            has_users_line = any(lines for _, lines in calls)
            if has_users_line and _callee(calls).startswith(facility.path_prefixes):
                return _not_on_device(kernel, calls, facility)
    name = _callee(call_paths[0])
    if "::" in name:
        return Failure(f"it calls `{name}`, which is not supported by the preview")
    return Failure(f"it calls `{name}`, which is external device code that the preview does not link")


def _callee(calls: Calls) -> str:
    return calls[-1][0]


def _is_incidental(calls: Calls) -> bool:
    return any(_INCIDENTAL.search(name) for name, _ in calls)


def _not_on_device(kernel: str, calls: Calls, facility: _HostFacility) -> Failure:
    path = " → ".join(f"`{name}`" for name in _shortened(kernel, calls))
    message = f"this needs {facility.description}, which a GPU kernel does not have: {path}. {facility.cure}"
    lines = tuple(line for _, chain in reversed(calls) for line in chain)
    return Failure(f"it needs {facility.description}", Remark(Severity.ERROR, NOT_ON_DEVICE, message, lines))


def _shortened(kernel: str, calls: Calls) -> list[str]:
    """The kernel, and the last two segments of each function that it calls. A long path loses its middle."""
    paths = [path for path, _ in calls if written_name(path) != kernel]
    names = [kernel, *("::".join(path.split("::")[-2:]) for path in paths)]
    if len(names) <= _MAX_NAMES_SHOWN:
        return names
    return [*names[: _MAX_NAMES_SHOWN - 2], "...", names[-1]]
