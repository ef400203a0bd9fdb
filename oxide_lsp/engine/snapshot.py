"""What is known of one project at one moment."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from oxide_analyzers.diagnostics import Diagnostic, Severity
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.program import Crate
from oxide_lsp.compile import policy
from oxide_lsp.compile.embedded.units import instance_name
from oxide_lsp.compile.result import Compilation, Entry, Request
from oxide_lsp.engine import instances, known_bugs, violations
from oxide_lsp.engine.instances import Generics
from oxide_lsp.engine.kernel_catalog import KernelCatalog
from oxide_lsp.engine.kernel_costs import KernelCosts
from oxide_lsp.errors import ToolError
from oxide_lsp.proving.proofs import KernelProofs
from oxide_lsp.workspace.loading import LoadContext

_RUST_ERROR = re.compile(r"rustc|E\d+")


@dataclass(frozen=True, eq=False)
class Snapshot(KernelCatalog):
    """It never changes. A new result makes a new snapshot, with the same `project` while the text is the same."""

    path: Path
    context: LoadContext
    """With `path`, what it was loaded from."""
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
    costs: Mapping[str, KernelCosts] = field(default_factory=dict)
    """For each kernel that the cost model has come to, in exactly this text."""
    earlier_costs: Mapping[str, KernelCosts] = field(default_factory=dict)
    """Those of earlier texts, to be shown only as such."""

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
        """Kernels that share a helper may each have a hint on it."""
        hints = (hint.diagnostic for costs in self.costs.values() for hint in costs.hints)
        return list({(hint.span, hint.code): hint for hint in hints}.values())

    # PTX

    def entries(self, kernel: Kernel, with_lines: bool = False) -> list[Entry]:
        """The PTX of exactly this text: that of the project's own toolchain, else the preview's."""
        if built := policy.built_entries(self.built, kernel, lambda entry: entry.has_lines or not with_lines):
            return built
        return self.compilation.entries.get(kernel.key, []) if self.compilation else []

    def crates_to_compile(self, only: Kernel | None = None) -> tuple[Crate, ...]:
        return policy.crates_to_compile(self.project, self.analysis, only)

    def request(self, arch: str, is_arch_chosen: bool, only: Kernel | None = None) -> Request:
        """What to ask a back end for all kernels, or for one."""
        return Request(
            self.project,
            self.analysis,
            self.crates_to_compile(only),
            arch,
            only=frozenset({only.key}) if only else None,
            instances=self.asked_instances,
            is_arch_chosen=is_arch_chosen,
        )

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
