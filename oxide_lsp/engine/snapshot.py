"""What is known of one project at one moment."""

import contextlib
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from oxide_analyzers.analysis import Analysis, Unchecked
from oxide_analyzers.diagnostics import Diagnostic, Severity
from oxide_analyzers.model.dialect import Toolchain
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.program import Crate
from oxide_analyzers.text import Span
from oxide_lsp.compile.cuda_cpp import symbols
from oxide_lsp.compile.embedded.units import instance_name
from oxide_lsp.compile.result import Compilation, Entry
from oxide_lsp.engine import instances, known_bugs, violations
from oxide_lsp.engine.instances import Generics
from oxide_lsp.errors import ToolError
from oxide_lsp.proving.proofs import KernelProofs
from oxide_lsp.workspace.loading import LoadContext
from oxide_lsp.workspace.project import Project
from oxide_lsp.workspace.runs import SavedRun

_RUST_ERROR = re.compile(r"rustc|E\d+")


@dataclass(frozen=True, eq=False)
class Snapshot:
    """It never changes. A new result makes a new snapshot, with the same `project` while the text is the same."""

    path: Path
    context: LoadContext
    """With `path`, what it was loaded from."""
    project: Project
    analysis: Analysis
    asked_instances: tuple[tuple[str, Generics], ...] = ()
    """Instances that the user wants besides those of the launches, each with its kernel's key."""
    compilation: Compilation | None = None
    """None until the compiler has answered for exactly this text."""
    earlier: Mapping[str, list[Entry]] = field(default_factory=dict)
    """The PTX of an earlier text, to be shown only as such."""
    built: Compilation | None = None
    """What the project's own toolchain made of exactly this text."""
    observed: Mapping[tuple[str, str], Sequence[Diagnostic]] = field(default_factory=dict)
    """What the last run of each kernel by each tool found in exactly this text."""
    proofs: Mapping[str, KernelProofs] = field(default_factory=dict)
    """For each kernel that the prover has come to."""

    # Findings

    @cached_property
    def diagnostics(self) -> list[Diagnostic]:
        settings = self.project.settings
        diagnostics = [problem.diagnostic for problem in self.project.problems]
        from_rules = violations.merged(self.analysis, self.proofs)
        for diagnostic in (*from_rules, *known_bugs.warnings(self.project, self.analysis), *self._hints()):
            level = settings.rules.get(diagnostic.code)
            if level is None:
                diagnostics.append(diagnostic)
            elif level != "off":
                diagnostics.append(replace(diagnostic, severity=Severity(level)))
        for of_one_run in self.observed.values():
            diagnostics += of_one_run
        for diagnostic in self.compiler_diagnostics:
            if settings.compile.rust_errors or not _RUST_ERROR.fullmatch(diagnostic.code):
                diagnostics.append(diagnostic)
        return diagnostics

    @property
    def compiler_diagnostics(self) -> list[Diagnostic]:
        """Where cargo-oxide has built the text without an error, an error of the preview's is none."""
        previewed = self.compilation.diagnostics if self.compilation else []
        if self.built is None:
            return previewed
        line_of = self.project.program.line
        taken_lines = {line_of(diagnostic.span) for diagnostic in self.built.diagnostics}
        diagnostics = list(self.built.diagnostics)
        for diagnostic in previewed:
            is_refuted = diagnostic.severity is Severity.ERROR and not taken_lines
            if not is_refuted and line_of(diagnostic.span) not in taken_lines:
                diagnostics.append(diagnostic)
        return diagnostics

    def _hints(self) -> list[Diagnostic]:
        by_kernel: dict[str, list[Diagnostic]] = {}
        for compilation in filter(None, (self.compilation, self.built)):
            by_kernel |= compilation.hints
        return list({(hint.span, hint.code): hint for hints in by_kernel.values() for hint in hints}.values())

    def missing_kernels(self, path: str) -> Unchecked | None:
        """A note at the top of a file that may have more kernels than we show."""
        reason = self.project.doubt(path)
        return Unchecked(Span(path, 0, 0), f"kernels may be missing: {reason}") if reason else None

    # PTX

    def entries(self, kernel: Kernel, with_lines: bool = False) -> list[Entry]:
        """The PTX of exactly this text: that of the project's own toolchain, else the preview's."""
        built = self.built.entries.get(kernel.key, []) if self.built else []
        if built and (not with_lines or any(entry.has_lines for entry in built)):
            return built
        return self.compilation.entries.get(kernel.key, []) if self.compilation else []

    def crates_to_compile(self, also: Kernel | None = None) -> tuple[Crate, ...]:
        """Those with kernels or instances of them, or with a syntax error that may have swallowed a kernel."""
        analysis = self.analysis
        program = analysis.program
        wanted = set()
        for kernel in analysis.kernels:
            launches = analysis.launches.get(kernel.key, ())
            if kernel.toolchain is not Toolchain.CUDA_CPP or kernel is also or launches:
                wanted.add(kernel.crate)
        for crate in program.crates:
            unit = self.project.cuda.get(crate.spec.root)
            if (unit is not None and unit.is_wanted) or _may_have_swallowed_kernel(crate):
                wanted.add(crate)
        wanted = {crate for crate in wanted if not self.project.origin(crate).is_only_for_launches}
        for launches_of_one in analysis.launches.values():
            wanted.update(
                program.items[launch.site.anchor].scope.crate for launch in launches_of_one if launch.instance
            )
        return tuple(crate for crate in program.crates if crate in wanted)

    # Kernels by name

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

    def uses(self, toolchain: Toolchain) -> bool:
        return any(kernel.toolchain is toolchain for kernel in self.analysis.kernels)

    # Instances

    def asking_for(self, path: str, name: str | None) -> "Snapshot":
        """With the instance that a name such as `sgemm::<8>` spells out. If that is new, it is yet to be compiled."""
        if name is None or "<" not in name:
            return self
        kernel = self.kernel(path, name)
        if entries := self._entries_named(kernel, name):
            raise ToolError(f"name the instance `{name}` by its entry here: {', '.join(entries)}")
        generics = instances.split(name)[1] or ()
        instances.check(kernel, generics, self.analysis, self.asked_instances)
        if (kernel.key, generics) in self.asked_instances:
            return self
        return replace(self, asked_instances=(*self.asked_instances, (kernel.key, generics)), compilation=None)

    def asked_generics(self, kernel: Kernel, entry: str) -> Generics | None:
        """The generic arguments of an entry that the user has asked for."""
        for key, generics in self.asked_instances:
            if key == kernel.key and instance_name(kernel, generics) == entry:
                return generics
        return None

    def instance_label(self, kernel: Kernel, entry: str) -> str:
        """A name that finds an entry again, also after a restart."""
        if (generics := self.asked_generics(kernel, entry)) is not None:
            return instances.spelled(self.label(kernel), generics)
        return entry if kernel.is_generic else self.label(kernel)

    def latest_entries(self, kernel: Kernel) -> list[Entry]:
        """The preview's, for this text or else for the last one that was compiled."""
        return (self.compilation.entries if self.compilation else self.earlier).get(kernel.key, [])


def _may_have_swallowed_kernel(crate: Crate) -> bool:
    return any(b"#[kernel" in crate.sources[span.path].data for span in crate.broken)


def _matching(kernels: Sequence[Kernel], name: str | None) -> list[Kernel]:
    matching = [kernel for kernel in kernels if name is None or name in kernel.names]
    # Of kernels that exclude each other by `cfg`, the one that is compiled is meant.
    matching = [kernel for kernel in matching if not kernel.is_switched_off] or matching
    if matching or name is None:
        return matching
    # An instance is named after its kernel and its generic arguments.
    generic = [kernel for kernel in kernels if kernel.is_generic and name.startswith(f"{kernel.name}_")]
    return sorted(generic, key=lambda kernel: len(kernel.name))[-1:]
