"""Cut a module that an outside compiler made into an entry for each kernel."""

import re
from collections.abc import Callable, Iterator, Sequence

from oxide_analyzers.model.dialect import Toolchain
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.ptx import listing, parser
from oxide_analyzers.text import Source
from oxide_lsp.compile.result import Entry, Signature

# What each generation adds to the name of a generic kernel: a hash, the types, or a closure's place.
_INSTANCE = r"_TID_[0-9a-f]{32}|__\w+|_L\d+C\d+"


def entries(
    ptx: str, label: str, kernels: Sequence[Kernel], find: Callable[[str], Source | None]
) -> Iterator[tuple[Kernel, Entry]]:
    """`find` gives the source that the line tables mean by a name."""
    sources = {number: source for number, name in listing.files(ptx).items() if (source := find(name))}
    whole = listing.without_line_tables(ptx)
    module = parser.parse(whole.text)
    for name in (name for name, function in module.functions.items() if function.is_entry):
        named = [kernel for kernel in kernels if name in kernel.names] or [k for k in kernels if _may_be(name, k)]
        own = listing.only(whole, module, name)
        origins = tuple(
            tuple(
                (sources[file].path, line - 1)
                for file, line in places
                if file in sources and 0 < line <= len(sources[file].line_starts)
            )
            for places in own.places
        )
        if name.startswith("_Z") and named[1:]:  # overloads
            places = {(sources[file], line - 1) for some in own.places for file, line in some if file in sources}
            named = [
                k for k in named if any(k.item.span(k.item.node).holds(s.path, s.code_on(n).start) for s, n in places)
            ]
        if named:
            text = listing.readable(own.text)
            yield named[0], Entry(Signature(name, ()), text, origins, label, module.target, is_preview=False)


def _may_be(entry: str, kernel: Kernel) -> bool:
    if kernel.toolchain is Toolchain.CUDA_CPP:
        return entry.startswith("_Z") and f"{len(kernel.name)}{kernel.name}" in entry
    return kernel.is_generic and re.fullmatch(f"{re.escape(kernel.name)}(?:{_INSTANCE})", entry) is not None
