"""Cut a module that an outside compiler made into an entry for each kernel."""

import re
from collections.abc import Callable, Iterator, Sequence

from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.ptx import listing, parser
from oxide_analyzers.ptx.listing import FileLine
from oxide_analyzers.ptx.syntax import PtxVariable
from oxide_analyzers.text import Source
from oxide_lsp.compile.result import Entry, Line, Signature

# What each generation of cuda-oxide adds to the name of a generic kernel: a hash, the types, or a closure's place.
_INSTANCE_SUFFIX = r"_TID_[0-9a-f]{32}|__\w+|_L\d+C\d+"

SourceFinder = Callable[[str], Source | None]
"""Gives the source that the line tables mean by a name, if it is the user's."""


class OutsideModule:
    """The PTX of a whole crate or file."""

    def __init__(self, ptx: str, compiler: str, find: SourceFinder) -> None:
        self._compiler = compiler
        self._sources = {number: find(name) for number, name in listing.files(ptx).items()}
        self._listing = listing.without_line_tables(ptx)
        self._module = parser.parse(self._listing.text)

    @property
    def entry_names(self) -> list[str]:
        return [name for name, function in self._module.functions.items() if function.is_entry]

    def parameters(self, name: str) -> list[PtxVariable]:
        return self._module.functions[name].parameters

    def entry(self, name: str) -> Entry:
        """A module with only this entry and what it uses."""
        cut = listing.only(self._listing, self._module, name)
        origins = tuple(tuple(self._source_lines(places)) for places in cut.places)
        text = listing.readable(cut.text)
        return Entry(Signature(name, ()), text, origins, self._compiler, self._module.target, is_preview=False)

    def _source_lines(self, places: Sequence[FileLine]) -> Iterator[Line]:
        for file, line in places:
            source = self._sources.get(file)
            if source is not None and 0 < line <= len(source.line_starts):
                yield source.path, line - 1


def entries(ptx: str, compiler: str, kernels: Sequence[Kernel], find: SourceFinder) -> Iterator[tuple[Kernel, Entry]]:
    """Each entry that belongs to one of some Rust kernels. Of namesakes, the first gets it."""
    module = OutsideModule(ptx, compiler, find)
    for name in module.entry_names:
        owners = [kernel for kernel in kernels if name in kernel.names]
        owners = owners or [kernel for kernel in kernels if _is_instance(name, kernel)]
        if owners:
            yield owners[0], module.entry(name)


def _is_instance(entry: str, kernel: Kernel) -> bool:
    return kernel.is_generic and re.fullmatch(f"{re.escape(kernel.name)}(?:{_INSTANCE_SUFFIX})", entry) is not None
