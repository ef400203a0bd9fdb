"""A project's kernels, by their files and by the names that a user may give."""

import contextlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from oxide_analyzers.analysis import Analysis, Unchecked
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.text import Span
from oxide_lsp.compile.cuda_cpp import symbols
from oxide_lsp.engine import instances
from oxide_lsp.errors import ToolError
from oxide_lsp.workspace.project import Project
from oxide_lsp.workspace.runs import SavedRun


@dataclass(frozen=True, eq=False)
class KernelCatalog:
    project: Project
    analysis: Analysis

    def missing_kernels(self, path: str) -> Unchecked | None:
        """A note at the top of a file that may have more kernels than we show."""
        reason = self.project.doubt(path)
        return Unchecked(Span(path, 0, 0), f"kernels may be missing: {reason}") if reason else None

    def kernels_in(self, path: str) -> list[Kernel]:
        """With those that it has from headers. A file that several crates share has each kernel once."""
        return self._kernels_by_file.get(path, [])

    @cached_property
    def _kernels_by_file(self) -> dict[str, list[Kernel]]:
        # Of the copies of a header's kernel, one that is compiled stands for all.
        idle = {key for key, outline in self.project.outlines.items() if not outline.is_wanted}
        by_place: dict[tuple[Span, Span, str], Kernel] = {}
        for kernel in sorted(self.analysis.kernels, key=lambda kernel: kernel.key in idle):
            for place in self.places(kernel):
                by_place.setdefault((place, kernel.name_span, kernel.name), kernel)
        by_file: dict[str, list[Kernel]] = {}
        for (place, _, _), kernel in sorted(by_place.items()):
            by_file.setdefault(place.path, []).append(kernel)
        return by_file

    def places(self, kernel: Kernel) -> list[Span]:
        """Its name, and for a header's kernel also where the compiled file brings it in."""
        outline = self.project.outlines.get(kernel.key)
        if outline is None or outline.place.path == kernel.name_span.path:
            return [kernel.name_span]
        return [kernel.name_span, outline.place]

    def place_in(self, path: str, kernel: Kernel) -> Span:
        return next((place for place in self.places(kernel) if place.path == path), kernel.name_span)

    def home_of(self, kernel: Kernel) -> str:
        """The file that must be compiled to have this kernel."""
        return self.places(kernel)[-1].path

    def is_shown_in(self, kernel: Kernel, paths: Collection[str]) -> bool:
        return any(place.path in paths for place in self.places(kernel))

    def full_names(self, kernel: Kernel) -> Mapping[str, str]:
        """The readable names of its entries, by their symbols, where a compiler mangles those."""
        outline = self.project.outlines.get(kernel.key)
        return outline.entries if outline else {}

    def title(self, kernel: Kernel) -> str:
        """Its name, with the template arguments of its only instance. Those tell specialisations apart."""
        full_name, *others = self.full_names(kernel).values() or [kernel.name]
        _, bracket, arguments = full_name.partition("<")
        return kernel.name if others else f"{kernel.name}{bracket}{arguments}"

    def kernel(self, path: str, name: str | None) -> Kernel:
        """A kernel by its name or that of an instance: the file's own if it has one, else the project's."""
        in_file = self.kernels_in(path)
        for candidates in (in_file, self.analysis.kernels):
            matching = [kernel for kernel in candidates if name and self._entries_named(kernel, name)]
            matching = matching or self._matching(candidates, name)
            if len(matching) == 1:
                return matching[0]
            if matching:
                choices = ", ".join(self._choice(kernel, is_named=name is not None) for kernel in matching)
                raise ToolError(f"there are several kernels; name one of: {choices}")
        raise ToolError(self._why_no_kernel(path, name))

    def _entries_named(self, kernel: Kernel, name: str) -> list[str]:
        """The entries that a symbol, or a C++ name with namespaces or template arguments, stands for."""
        if name == kernel.name:
            return []
        full_names = self.full_names(kernel)
        return [symbol for symbol in full_names if name == symbol or symbols.is_named(name, full_names[symbol])]

    def _matching(self, kernels: Sequence[Kernel], name: str | None) -> list[Kernel]:
        if name is None or "<" not in name:
            return _matching(kernels, name)
        for kernel in kernels:
            full_names = self.full_names(kernel).values()
            if any(symbols.is_named(name.partition("<")[0].rstrip(": "), full_name) for full_name in full_names):
                raise ToolError(f"there is no instance `{name}`; there is: {', '.join(full_names)}")
        return _matching(kernels, instances.split(name)[0])

    def _choice(self, kernel: Kernel, is_named: bool) -> str:
        """What to call a kernel that a name, or the lack of one, does not tell from others."""
        if not is_named:
            return kernel.name
        full_names = self.full_names(kernel)
        spelled = (f"{symbol} ({full_name})" for symbol, full_name in full_names.items())
        return ", ".join(spelled) or kernel.qualified_name

    def _why_no_kernel(self, path: str, name: str | None) -> str:
        names = ", ".join(dict.fromkeys(kernel.name for kernel in self.kernels_in(path) or self.analysis.kernels))
        notes = [note for note in self.analysis.unread_kernels if note.span.path == path]
        notes += filter(None, [self.missing_kernels(path)])
        if names:
            return "; ".join([f"there is no kernel `{name}`; there is: {names}", *(note.message for note in notes[:1])])
        if notes:
            return notes[0].message
        return f"{path} has no `#[kernel]`" if path.endswith(".rs") else f"{path} has no kernel"

    def canonical_name(self, path: str, name: str) -> str:
        """For a C++ name, the kernel's own name or the symbol of the instance, which all commands take."""
        kernels = (*self.kernels_in(path), *self.analysis.kernels)
        if not any(self._entries_named(kernel, name) for kernel in kernels):
            return name
        kernel = self.kernel(path, name)
        entries = self._entries_named(kernel, name)
        return entries[0] if len(entries) == 1 else kernel.qualified_name

    def label(self, kernel: Kernel) -> str:
        """The shortest name that finds it in its file."""
        namesakes = [other for other in self.kernels_in(self.home_of(kernel)) if other.name == kernel.name]
        if len(namesakes) <= 1:
            return kernel.name
        # The first of some overloads has no number in its qualified name, so only a symbol finds it.
        entries = list(self.full_names(kernel))
        is_ambiguous = kernel.qualified_name == kernel.name
        return entries[0] if len(entries) == 1 or (entries and is_ambiguous) else kernel.qualified_name

    def runs_of(self, kernel: Kernel) -> list[SavedRun]:
        runs = []
        for run in self.project.runs:
            with contextlib.suppress(ToolError):
                if run.path == self.home_of(kernel) and self.kernel(run.path, run.kernel) is kernel:
                    runs.append(run)
        return runs


def _matching(kernels: Sequence[Kernel], name: str | None) -> list[Kernel]:
    matching = [kernel for kernel in kernels if name is None or name in kernel.names]
    # Of kernels that exclude each other by `cfg`, the one that is compiled is meant.
    matching = [kernel for kernel in matching if not kernel.is_switched_off] or matching
    if matching or name is None:
        return matching
    # An instance is named after its kernel and its generic arguments.
    generic = [kernel for kernel in kernels if kernel.is_generic and name.startswith(f"{kernel.name}_")]
    return sorted(generic, key=lambda kernel: len(kernel.name))[-1:]
