"""A project: the crates that a file is analysed with, and all that is configured for them."""

from dataclasses import dataclass, field
from pathlib import Path

from oxide_analyzers.model.program import Crate, Program
from oxide_analyzers.syntax.conditions import Option
from oxide_analyzers.text import Source
from oxide_lsp.errors import ToolError
from oxide_lsp.workspace import runs
from oxide_lsp.workspace.build_config import BuildConfig
from oxide_lsp.workspace.cargo import Package
from oxide_lsp.workspace.crates import Origin
from oxide_lsp.workspace.cuda_kernels import KernelOutline
from oxide_lsp.workspace.cuda_units import SUFFIX, CudaUnit
from oxide_lsp.workspace.feature_choice import FeatureChoice
from oxide_lsp.workspace.files import Problem, Stamps
from oxide_lsp.workspace.manifests import Patches
from oxide_lsp.workspace.questions import CudaQuestion, Question
from oxide_lsp.workspace.runs import SavedRun
from oxide_lsp.workspace.settings import Settings


@dataclass(frozen=True, eq=False)
class Project:
    """A package with its path dependencies, a loose file with its modules, or a `.cu` file by itself."""

    key: str
    folder: Path
    package: Package | None
    program: Program
    origins: dict[str, Origin]
    """By each crate's root file."""
    settings: Settings
    build: BuildConfig
    features: FeatureChoice
    options: frozenset[Option]
    """Those that `--cfg` flags set for every crate."""
    patches: Patches
    stamps: Stamps
    """The files that it was made from."""
    open_questions: tuple[Question, ...]
    """What Cargo must be asked before it is compiled."""
    problems: list[Problem] = field(default_factory=list)
    runs: list[SavedRun] = field(default_factory=list)
    cuda: dict[str, CudaUnit] = field(default_factory=dict)
    """Its CUDA C++ files, by their paths."""
    outlines: dict[str, KernelOutline] = field(default_factory=dict)
    """For the kernels that a compiler finds and names, by their keys."""

    @property
    def open_cuda_questions(self) -> list[CudaQuestion]:
        """What a C++ compiler must be asked before all kernels are known."""
        return [unit.question for unit in self.cuda.values() if unit.is_wanted and unit.answer is None]

    def doubt(self, path: str) -> str | None:
        """Why a file may have more kernels than we show."""
        if path in self.cuda:
            return self.cuda[path].doubt
        return "this file was not read" if path.endswith(SUFFIX) and path in self.origins else None

    def headers_of(self, path: str) -> list[str]:
        """The project's headers that a file includes."""
        unit = self.cuda.get(path)
        return [header.path for header in unit.question.headers.sources] if unit else []

    def origin(self, crate: Crate) -> Origin:
        return self.origins[crate.spec.root]

    def saved_run(self, name: str) -> SavedRun:
        for run in self.runs:
            if run.name == name:
                return run
        faults = [problem.diagnostic.message for problem in self.problems if problem.diagnostic.code == runs.BAD_RUNS]
        if faults:
            detail = faults[0]
        elif self.runs:
            detail = f"there is: {', '.join(run.name for run in self.runs)}"
        else:
            detail = "save one first"
        raise ToolError(f"{runs.FILE_NAME} has no usable run `{name}`; {detail}")

    @property
    def arch(self) -> str | None:
        """The architecture that the user or the project has named."""
        return self.settings.compile.arch or self.build.arch

    def source(self, path: str) -> Source | None:
        """The text of any file that a diagnostic may be in."""
        if source := self.program.sources.get(path):
            return source
        others = [problem.source for problem in self.problems]
        others += [origin.device.pin.manifest for origin in self.origins.values() if origin.device.pin]
        return next((source for source in others if source.path == path), None)

    def own_paths(self) -> set[str]:
        """Its files, without those of other packages."""
        paths = {problem.source.path for problem in self.problems}
        for crate in self.program.crates:
            package = self.origin(crate).package
            if package is None or package.folder == self.folder:
                paths |= crate.sources.keys()
        return paths
