"""The CUDA C++ files of a project as crates: how each is compiled, what is known of its kernels, and its sketch."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from oxide_analyzers.diagnostics import Severity
from oxide_analyzers.model.program import Program
from oxide_analyzers.syntax import cpp, cpp_sketch
from oxide_analyzers.syntax.cpp_sketch import CppKernel
from oxide_analyzers.syntax.parse import Parsed, RefusedError, check_nesting
from oxide_analyzers.text import Source
from oxide_lsp.workspace import cuda_headers, cuda_kernels, features, forge, platforms
from oxide_lsp.workspace.cargo import DEFAULT_FEATURE, Package
from oxide_lsp.workspace.cuda_kernels import KernelOutline
from oxide_lsp.workspace.feature_choice import FeatureChoice
from oxide_lsp.workspace.features import BuildPlan
from oxide_lsp.workspace.files import UNREADABLE, Files, Problem, key, problem
from oxide_lsp.workspace.forge import CudaBuild
from oxide_lsp.workspace.questions import CudaAnswer, CudaAnswers, CudaQuestion
from oxide_lsp.workspace.settings import Cuda

SUFFIX = ".cu"

_NOT_COMPILED = "only a compiler finds those of headers, macros and templates, and this file was not compiled"
_LOOKED_UP_NAME = re.compile(rb'get_function\(\s*"(\w+)"|\.\s*(\w+)\s*<<<')


@dataclass(frozen=True, slots=True)
class CudaUnit:
    """A translation unit: a `.cu` file with its headers."""

    question: CudaQuestion
    answer: CudaAnswer | None
    """For exactly this text."""
    is_listed: bool
    """A build script or `cuda.sources` names it."""
    is_wanted: bool = False
    """It is open, was asked for, or may have a kernel that Rust launches. Of hundreds, only these are compiled."""
    doubt: str | None = None
    """Why a wanted file may have more kernels than we show."""


@dataclass(frozen=True, slots=True)
class _Sketched:
    inputs: tuple[object, ...]
    """All that it was made from."""
    parsed: Parsed
    kernels: Sequence[tuple[CppKernel, KernelOutline]] = ()


class CudaLoader:
    """Loads the C++ files of successive versions of one project."""

    def __init__(self) -> None:
        self.units: dict[str, CudaUnit] = {}
        self.problems: list[Problem] = []
        self._sketches: dict[str, _Sketched] = {}
        self._last_kernels: dict[str, CudaAnswer] = {}
        """Each file's latest answer that was no failure."""

    def load(
        self,
        builds: Mapping[str, CudaBuild],
        files: Files,
        answers: CudaAnswers,
        arch: str | None,
        timeout: float,
        is_listed: bool,
    ) -> None:
        self.units = {}
        self.problems = []
        for path, build in builds.items():
            source = _readable(path, files)
            if isinstance(source, Source):
                question = _question(source, build, arch, timeout, files)
                self.units[path] = CudaUnit(question, answers.get(question), is_listed)
            elif source is not None:
                # No build is known to need an unlisted file, so it fails no check.
                severity = Severity.ERROR if is_listed else Severity.INFO
                self.problems.append(Problem(source.source, replace(source.diagnostic, severity=severity)))
        sketches: dict[str, _Sketched] = {}
        for unit in self.units.values():
            sketches |= {header.path: self._header_sketch(header) for header in self._own_headers(unit)}
        sketches |= {path: self._unit_sketch(path, unit) for path, unit in self.units.items()}
        self._sketches = sketches

    def sketch(self, path: str) -> Parsed | None:
        """What stands for a C++ file or a header in the program. None for any other file."""
        sketched = self._sketches.get(path)
        return sketched.parsed if sketched else None

    def _own_headers(self, unit: CudaUnit) -> list[Source]:
        """One that is compiled by itself too is in the program already."""
        return [header for header in unit.question.headers.sources if header.path not in self.units]

    def _header_sketch(self, header: Source) -> _Sketched:
        """It is empty. A header's kernels are in the sketch of each file that is compiled with them."""
        earlier = self._sketches.get(header.path)
        if earlier is not None and earlier.inputs == (header,):
            return earlier
        return _Sketched((header,), cpp_sketch.sketch(header, ()))

    def _unit_sketch(self, path: str, unit: CudaUnit) -> _Sketched:
        if unit.answer is not None and unit.answer.failure is None:
            self._last_kernels[path] = unit.answer
        answer = self._last_kernels.get(path)
        header_paths = [header.path for header in self._own_headers(unit)]
        inputs = (unit.question, answer, header_paths)
        earlier = self._sketches.get(path)
        if earlier is not None and earlier.inputs == inputs:
            return earlier
        kernels = cuda_kernels.kernels_of(unit.question, answer)
        parsed = cpp_sketch.sketch(unit.question.source, [kernel for kernel, _ in kernels], header_paths)
        return _Sketched(inputs, parsed, kernels)

    def outlines(self, program: Program, units: Mapping[str, CudaUnit]) -> dict[str, KernelOutline]:
        """By each kernel's key. `units` are those of `with_wanted`."""
        outlines = {}
        for crate in program.crates:
            path = crate.spec.root
            if path in units:
                for function, (_, outline) in zip(crate.functions, self._sketches[path].kernels, strict=True):
                    outlines[function.key] = replace(outline, is_wanted=units[path].is_wanted)
        return outlines

    def with_wanted(self, paths: Collection[str], program: Program) -> dict[str, CudaUnit]:
        """The units, of which those are wanted that show these files or that Rust's launches may need."""
        wanted = self.units.keys() & paths
        for path in sorted(paths):
            includers = [root for root, unit in self.units.items() if path in unit.question.headers.entrances]
            if includers and wanted.isdisjoint(includers):
                wanted.add(includers[0])
        for name in self._looked_up_names(program):
            wanted.update(self._possible_homes(name))
        units = dict(self.units)
        for path in wanted:
            units[path] = replace(units[path], is_wanted=True, doubt=_doubt(units[path]))
        return units

    def _looked_up_names(self, program: Program) -> set[str]:
        """The kernels that Rust code asks a module for."""
        names = set()
        for path, source in program.sources.items() if self.units else ():
            if path not in self._sketches and (b"get_function" in source.data or b"<<<" in source.data):
                names |= {(call[1] or call[2]).decode() for call in _LOOKED_UP_NAME.finditer(source.data)}
        return names

    def _possible_homes(self, name: str) -> list[str]:
        """The files that have a kernel of this name, or else mention it, or else may paste it together in a macro."""
        homes = [path for path in self.units if any(kernel.name == name for kernel, _ in self._sketches[path].kernels)]
        if homes:
            return homes
        sources = {path: unit.question.sources.values() for path, unit in self.units.items()}
        mentioning = [path for path in sources if any(name.encode() in source.data for source in sources[path])]
        return mentioning or [path for path in sources if any(map(_pastes_kernel_names, sources[path]))]


def _doubt(unit: CudaUnit) -> str | None:
    if unit.answer is not None and unit.answer.failure is None:
        return unit.answer.omission
    if not cuda_kernels.may_hide_kernels(unit.question):
        return None
    return unit.answer.failure if unit.answer else _NOT_COMPILED


def _pastes_kernel_names(source: Source) -> bool:
    return b"##" in source.data and b"__global__" in source.data


def _readable(path: str, files: Files) -> Source | Problem | None:
    source = files.source(path)
    if isinstance(source, Source):
        try:
            check_nesting(source.data)
        except RefusedError as error:
            return problem(Source(path, b""), UNREADABLE, str(error))
    return source


def _question(source: Source, build: CudaBuild, arch: str | None, timeout: float, files: Files) -> CudaQuestion:
    def headers() -> cuda_headers.Headers:
        files.stamp(source.path)
        return cuda_headers.headers_of(source, build, files)

    return CudaQuestion(
        source, files.remembered(("headers", source.path, build), headers), build, arch or build.arch, timeout
    )


# Files that no build script is known to list


@dataclass(frozen=True, slots=True)
class UnlistedBuild:
    build: CudaBuild
    is_listed_with_some_features: bool = False


def build_on_its_own(
    path: Path, package: Package | None, choice: FeatureChoice, files: Files, settings: Cuda, env: Mapping[str, str]
) -> UnlistedBuild:
    """The flags under the features that make the script list a file, or else those of its computed sources."""
    plain = CudaBuild(package.folder if package else path.parent, settings.flags, is_exact=bool(settings.flags))
    if package is None or not forge.is_used(package.folder, files):
        return UnlistedBuild(plain)
    readings = []
    for enabled in _feature_sets(package, choice):
        readings.append(forge.read(package.folder, files, enabled, settings, env))
        if build := readings[-1].listed.get(key(path)):
            return UnlistedBuild(replace(build, is_exact=bool(settings.flags)), is_listed_with_some_features=True)
    likely = next(filter(None, (reading.likely_build(path) for reading in readings)), None)
    return UnlistedBuild(likely or plain)


def _feature_sets(package: Package, choice: FeatureChoice) -> Iterator[set[str]]:
    """The chosen features, and then those with each other one added."""
    plan = BuildPlan(package, {}, platforms.likely_host())
    others = ([name] for name in package.features if name != DEFAULT_FEATURE)
    for added in ([], *others):
        yield features.resolve(plan, [*choice.requested, *added]).features[package.folder]


# Headers


def possible_includers(header: Source, known: Iterable[str], package: Package | None, files: Files) -> Iterator[Path]:
    """The `.cu` files that may include a header: the known ones, and then those nearby that name it.

    A header that only other headers name is reached through those.
    """
    yield from (Path(path) for path in known if path.endswith(SUFFIX))
    if b"__global__" not in header.data and b"__device__" not in header.data:
        return
    top = package.folder if package else Path(header.path).parent
    if package is None and top.name in cuda_headers.USUAL_FOLDERS:
        top = top.parent
    suffixes = (SUFFIX, *cuda_headers.HEADER_SUFFIXES)
    nearby = [entry for folder in cuda_headers.folders_below(top, files) for entry in files.listing(folder)]
    sources = [files.source(key(entry)) for entry in nearby if entry.suffix in suffixes]
    includers = [source for source in sources if isinstance(source, Source)]
    reached = [Path(header.path)]
    for file in reached:
        for source in includers:
            if file.name.encode() in source.data and Path(source.path) not in reached and _names(source, file):
                reached.append(Path(source.path))
                if source.path.endswith(SUFFIX):
                    yield Path(source.path)


def _names(source: Source, header: Path) -> bool:
    return any(line.name.rpartition("/")[2] == header.name for line in cpp.includes(source))
