"""What is known of one project at one moment."""

import contextlib
import re
from dataclasses import dataclass, field, replace

from oxide_analyzers.analysis import Analysis
from oxide_analyzers.diagnostics import Diagnostic, Severity
from oxide_analyzers.model.dialect import Toolchain
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.program import Crate
from oxide_lsp.compile.result import Compilation, Entry
from oxide_lsp.engine import violations
from oxide_lsp.engine.proofs import Proof
from oxide_lsp.errors import ToolError
from oxide_lsp.workspace.project import Project
from oxide_lsp.workspace.runs import SavedRun


@dataclass(eq=False)
class Snapshot:
    project: Project
    analysis: Analysis
    compilation: Compilation | None = None
    """None until the compiler has answered for exactly this text."""
    earlier: dict[str, list[Entry]] = field(default_factory=dict)
    """The PTX of an earlier text, to be shown only as such."""
    built: Compilation | None = None
    """What cargo-oxide made of exactly this text."""
    observed: dict[tuple[str, str], list[Diagnostic]] = field(default_factory=dict)
    """What the last run of each kernel by each tool found in exactly this text."""
    proofs: dict[str, tuple[list[Proof], list[Diagnostic]]] = field(default_factory=dict)
    """For each kernel that the prover has come to."""

    @property
    def diagnostics(self) -> list[Diagnostic]:
        levels = self.project.settings.rules
        found = [
            replace(one, severity=Severity(levels[one.code])) if one.code in levels else one
            for one in (*violations.merged(self, self.analysis.diagnostics), *self._hints())
            if levels.get(one.code) != "off"
        ]
        is_all = self.project.settings.compile.rust_errors
        compiled = [one for one in self.compiler_diagnostics if is_all or not re.fullmatch(r"rustc|E\d+", one.code)]
        found += [one for some in self.observed.values() for one in some]
        return [*(problem.diagnostic for problem in self.project.problems), *found, *compiled]

    @property
    def compiler_diagnostics(self) -> list[Diagnostic]:
        """Where cargo-oxide has built the text, an error of the preview's is none."""
        previewed = self.compilation.diagnostics if self.compilation else []
        if self.built is None:
            return previewed
        taken = {self.project.program.line(one.span) for one in self.built.diagnostics}
        doubtful = [one for one in previewed if one.severity is not Severity.ERROR or taken]
        return [*self.built.diagnostics, *(one for one in doubtful if self.project.program.line(one.span) not in taken)]

    def _hints(self) -> list[Diagnostic]:
        found = (self.compilation.hints if self.compilation else {}) | (self.built.hints if self.built else {})
        return list({(one.span, one.code): one for some in found.values() for one in some}.values())

    def entries(self, kernel: Kernel, with_lines: bool = False) -> list[Entry]:
        """The PTX of exactly this text: cargo-oxide's, else the preview's."""
        built = self.built.entries.get(kernel.key, []) if self.built else []
        if built and (not with_lines or any(entry.has_lines for entry in built)):
            return built
        return self.compilation.entries.get(kernel.key, []) if self.compilation else []

    def kernels_in(self, path: str) -> list[Kernel]:
        """A file that several crates share has each kernel once."""
        found = {
            kernel.name_span: kernel for kernel in reversed(self.analysis.kernels) if kernel.name_span.path == path
        }
        return [found[span] for span in sorted(found)]

    def kernel(self, path: str, name: str | None) -> Kernel:
        """A kernel by name: the file's own if it has one, else the project's."""
        own = self.kernels_in(path)
        for candidates in (own, self.analysis.kernels):
            named = [kernel for kernel in candidates if name is None or name in kernel.names]
            # An instance is named after its kernel and its generic arguments.
            generic = [k for k in candidates if k.is_generic and name and name.startswith(f"{k.name}_")]
            named = named or sorted(generic, key=lambda kernel: len(kernel.name))[-1:]
            if len(named) == 1:
                return named[0]
            if named:
                choices = ", ".join(kernel.name if name is None else kernel.qualified_name for kernel in named)
                raise ToolError(f"there are several kernels; name one of: {choices}")
        names = ", ".join(dict.fromkeys(kernel.name for kernel in own or self.analysis.kernels))
        raise ToolError(f"there is no kernel `{name}`; there is: {names}" if names else f"{path} has no `#[kernel]`")

    def label(self, kernel: Kernel) -> str:
        """The shortest name that finds it in its file."""
        same = [other for other in self.kernels_in(kernel.name_span.path) if other.name == kernel.name]
        return kernel.qualified_name if same[1:] else kernel.name

    def instances(self, kernel: Kernel) -> list[str]:
        """Their names, which for the last compiled text will do."""
        entries = (self.compilation.entries if self.compilation else self.earlier).get(kernel.key, [])
        return [entry.signature.entry for entry in entries]

    def runs_of(self, kernel: Kernel) -> list[SavedRun]:
        def is_its(run: SavedRun) -> bool:
            with contextlib.suppress(ToolError):
                return self.kernel(run.path, run.kernel) is kernel
            return False

        return [run for run in self.project.runs if run.path == kernel.name_span.path and is_its(run)]

    def uses(self, toolchain: Toolchain) -> bool:
        return any(kernel.toolchain is toolchain for kernel in self.analysis.kernels)

    def crates_to_compile(self, also: Kernel | None = None) -> tuple[Crate, ...]:
        """Those with kernels or instances of them, or with a syntax error that may have swallowed a kernel."""
        analysis, program = self.analysis, self.analysis.program
        launches = (launch for some in analysis.launches.values() for launch in some if launch.instance)
        wanted = {
            kernel.crate
            for kernel in analysis.kernels
            if kernel.toolchain is not Toolchain.CUDA_CPP or kernel is also or analysis.launches.get(kernel.key)
        }
        wanted |= {program.items[launch.site.anchor].scope.crate for launch in launches}
        asked = self.project.wanted & self.project.cuda.keys()
        wanted |= {crate for crate in program.crates if crate.files and crate.spec.root in asked}
        return tuple(
            crate
            for crate in program.crates
            if crate in wanted
            or any(
                parsed.tree.root_node.has_error and b"#[kernel" in parsed.source.data for parsed in crate.files.values()
            )
        )
