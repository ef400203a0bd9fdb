"""What loading a project would ask of Cargo, of build scripts and of a C++ compiler, and the forms of their answers.

Loading runs nothing. It goes by the answers that it is given, and lists the questions that are still open.
A question holds all that its answer depends on, so an answer is never out of date for its question.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from oxide_analyzers.syntax.conditions import Option
from oxide_analyzers.text import Source
from oxide_lsp.workspace.cargo import Dependency, Package
from oxide_lsp.workspace.cuda_headers import Headers
from oxide_lsp.workspace.feature_choice import FeatureChoice
from oxide_lsp.workspace.files import Stamps
from oxide_lsp.workspace.forge import CudaBuild
from oxide_lsp.workspace.platforms import Platform


@dataclass(frozen=True, slots=True)
class MetadataQuestion:
    """How does Cargo read this package, and those around it?"""

    folder: Path
    workspace: Path
    inputs: int
    """A hash of the manifests, the lock file, Cargo's configuration, and what has been fetched."""


@dataclass(frozen=True, slots=True)
class Metadata:
    packages: Mapping[Path, Package] = field(default_factory=dict)
    """Those on a path, by folder. Empty if Cargo could not tell."""
    is_resolved: bool = False
    """Cargo has all dependencies at hand, and has said which package each is."""
    host: Platform | None = None


@dataclass(frozen=True, slots=True)
class FeatureQuestion:
    """Which features does this build turn on, in all of its packages?"""

    metadata: MetadataQuestion
    choice: FeatureChoice
    has_dev_dependencies: bool


FeatureAnswer = Mapping[tuple[str, str], frozenset[str]]
"""By each package's name and version. Empty if Cargo could not tell."""


@dataclass(frozen=True, slots=True)
class ScriptQuestion:
    """What does this package's build script make?"""

    package: Package
    features: frozenset[str]
    build_dependencies: tuple[Dependency, ...]
    """Those that are on, with the features that they are asked for."""
    options: frozenset[Option]
    """Those of `--cfg` flags."""
    environment: tuple[tuple[str, str], ...]


@dataclass(frozen=True, slots=True)
class ScriptOutcome:
    options: frozenset[Option] = frozenset()
    environment: Mapping[str, str] = field(default_factory=dict)
    """With `OUT_DIR`."""
    failure: str | None = None
    """What went wrong, and the cure: a sentence without its subject."""
    needs_fetch: bool = False
    watched: Stamps = field(default_factory=dict)
    """A change to one of these files calls for another run."""


Question = MetadataQuestion | FeatureQuestion | ScriptQuestion


@dataclass(frozen=True, slots=True, eq=False)
class Answers:
    """All that is known at one moment. A new answer makes a new object."""

    metadata: Mapping[MetadataQuestion, Metadata] = field(default_factory=dict)
    features: Mapping[FeatureQuestion, FeatureAnswer] = field(default_factory=dict)
    scripts: Mapping[ScriptQuestion, ScriptOutcome] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class CudaQuestion:
    """Which kernels does this CUDA C++ file have?"""

    source: Source
    headers: Headers
    build: CudaBuild
    arch: str | None
    """None if neither the user nor the project names one."""
    timeout: float

    @property
    def sources(self) -> dict[str, Source]:
        """The file and its headers, by their paths."""
        return {source.path: source for source in (self.source, *self.headers.sources)}


@dataclass(frozen=True, slots=True)
class CompiledEntry:
    """One `.entry` of a CUDA C++ file's PTX."""

    symbol: str
    name: str
    """Its function's, such as `scale`."""
    full_name: str
    """With its namespaces and template arguments, such as `ops::scale<float, 2>`."""
    line: tuple[str, int] | None
    """The file, and the line from 0, of its name or of the macro that makes it. None if that is in a library."""
    parameter_count: int
    max_threads: int | None
    expansion: Source | None = None
    """What the preprocessor makes of its declaration, if the text does not show that plainly."""


@dataclass(frozen=True, slots=True, eq=False)
class CudaAnswer:
    question: CudaQuestion
    entries: tuple[CompiledEntry, ...] = ()
    failure: str | None = None
    """Why the file was not compiled."""
    omission: str | None = None
    """Why the project's own build may have more entries."""


CudaAnswers = Mapping[CudaQuestion, CudaAnswer]
