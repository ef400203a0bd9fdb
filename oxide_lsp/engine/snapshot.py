"""What is known of one project at one moment."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from oxide_analyzers.analysis import Analysis
from oxide_analyzers.diagnostics import Diagnostic, Severity
from oxide_analyzers.model.dialect import Toolchain
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.program import Crate
from oxide_lsp.compile.embedded.units import instance_name
from oxide_lsp.compile.result import Compilation, Entry
from oxide_lsp.engine import instances, known_bugs, violations
from oxide_lsp.engine.instances import Generics
from oxide_lsp.engine.proofs import Proof
from oxide_lsp.errors import ToolError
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
    proofs: Mapping[str, tuple[list[Proof], list[Diagnostic]]] = field(default_factory=dict)
    """For each kernel that the prover has come to."""

    # Findings

    @cached_property
    def diagnostics(self) -> list[Diagnostic]:
        settings = self.project.settings
        diagnostics = [problem.diagnostic for problem in self.project.problems]
        from_rules = violations.merged(self, self.analysis.diagnostics)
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
            is_open_cuda_file = crate.spec.root in self.project.cuda and crate.spec.root in self.project.wanted
            if (is_open_cuda_file and crate.files) or _may_have_swallowed_kernel(crate):
                wanted.add(crate)
        wanted = {crate for crate in wanted if not self.project.origin(crate).is_only_for_launches}
        for launches_of_one in analysis.launches.values():
            wanted.update(
                program.items[launch.site.anchor].scope.crate for launch in launches_of_one if launch.instance
            )
        return tuple(crate for crate in program.crates if crate in wanted)

    # Kernels by name

    def kernels_in(self, path: str) -> list[Kernel]:
        """A file that several crates share has each kernel once."""
        return self._kernels_by_file.get(path, [])

    @cached_property
    def _kernels_by_file(self) -> dict[str, list[Kernel]]:
        by_span = {kernel.name_span: kernel for kernel in reversed(self.analysis.kernels)}
        by_file: dict[str, list[Kernel]] = {}
        for span in sorted(by_span):
            by_file.setdefault(span.path, []).append(by_span[span])
        return by_file

    def kernel(self, path: str, name: str | None) -> Kernel:
        """A kernel by its name or that of an instance: the file's own if it has one, else the project's."""
        plain_name = name and instances.split(name)[0]
        in_file = self.kernels_in(path)
        for candidates in (in_file, self.analysis.kernels):
            matching = _matching(candidates, plain_name)
            if len(matching) == 1:
                return matching[0]
            if matching:
                choices = ", ".join(kernel.name if name is None else kernel.qualified_name for kernel in matching)
                raise ToolError(f"there are several kernels; name one of: {choices}")
        names = ", ".join(dict.fromkeys(kernel.name for kernel in in_file or self.analysis.kernels))
        raise ToolError(f"there is no kernel `{name}`; there is: {names}" if names else f"{path} has no `#[kernel]`")

    def label(self, kernel: Kernel) -> str:
        """The shortest name that finds it in its file."""
        namesakes = [other for other in self.kernels_in(kernel.name_span.path) if other.name == kernel.name]
        return kernel.qualified_name if len(namesakes) > 1 else kernel.name

    def runs_of(self, kernel: Kernel) -> list[SavedRun]:
        runs = []
        for run in self.project.runs:
            with contextlib.suppress(ToolError):
                if run.path == kernel.name_span.path and self.kernel(run.path, run.kernel) is kernel:
                    runs.append(run)
        return runs

    def uses(self, toolchain: Toolchain) -> bool:
        return any(kernel.toolchain is toolchain for kernel in self.analysis.kernels)

    # Instances

    def asking_for(self, path: str, name: str | None) -> "Snapshot":
        """With the instance that a name such as `sgemm::<8>` spells out. If that is new, it is yet to be compiled."""
        generics = instances.split(name)[1] if name else None
        if generics is None:
            return self
        kernel = self.kernel(path, name)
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
