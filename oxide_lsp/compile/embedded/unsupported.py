"""Say why a kernel's PTX calls a function that nothing defines."""

import re
from collections.abc import Mapping, Sequence

from oxide_analyzers.diagnostics import Severity
from oxide_lsp.compile.embedded.lower import Calls
from oxide_lsp.compile.embedded.reuse import Failure
from oxide_lsp.compile.result import Remark

NOT_ON_DEVICE = "not-on-device"
# cuda-oxide cannot compile these either, so they are the user's errors: what is needed, and the cure.
_HOST_ONLY = [
    (r"std::", "the operating system, through `std`", "Use `core`, or `gpu_printf!` to print"),
    (r"core::fmt::|alloc::fmt::", "Rust's formatting", "Use `gpu_printf!`, or format on the host"),
    (r"__rustc::__rust_|alloc::", "the heap", "Use an array, shared memory or a buffer from the host"),
]
_ASIDE = re.compile(r"dealloc|drop|error|shim")
_SHOWN = 6


def failure(kernel: str, external: Sequence[str], missing: Mapping[str, Calls]) -> Failure:
    """`external` are the symbols that are left after optimising."""
    chains = [missing.get(symbol, ((symbol, ()),)) for symbol in external]
    chains.sort(key=lambda calls: any(_ASIDE.search(name) for name, _ in calls))
    for pattern, needed, cure in _HOST_ONLY:
        for calls in (calls for calls in chains if re.match(pattern, calls[-1][0])):
            own = [index for index, (_, lines) in enumerate(calls) if lines]
            if own:
                path = " → ".join(f"`{name}`" for name in _shortened(kernel, calls))
                message = f"this needs {needed}, which a GPU kernel does not have: {path}. {cure}"
                lines = tuple(line for _, chain in reversed(calls) for line in chain)
                return Failure(f"it needs {needed}", Remark(Severity.ERROR, NOT_ON_DEVICE, message, lines))
    name = chains[0][-1][0]
    if "::" in name:
        return Failure(f"it calls `{name}`, which is not supported by the preview")
    return Failure(f"it calls `{name}`, which is external device code that the preview does not link")


def _shortened(kernel: str, calls: Calls) -> list[str]:
    names = [kernel, *("::".join(name.split("::")[-2:]) for name, _ in calls if not name.endswith(kernel))]
    return names if len(names) <= _SHOWN else [*names[: _SHOWN - 2], "...", names[-1]]
