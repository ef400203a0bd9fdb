"""What baracuda-forge's `KernelBuilder` is told in `build.rs`: the CUDA C++ sources, and how to compile each."""

import glob
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from tree_sitter import Node

from oxide_analyzers.diagnostics import Diagnostic, Severity
from oxide_analyzers.syntax import conditions, nodes, scripts
from oxide_analyzers.syntax.conditions import Condition, Option
from oxide_analyzers.syntax.parse import Parsed, per_file
from oxide_analyzers.syntax.scripts import ComputedError
from oxide_analyzers.text import Source, Span
from oxide_lsp.workspace.files import Files, Problem, key
from oxide_lsp.workspace.settings import Cuda

MISSING, CLASH, COMPUTED = "forge-missing-source", "forge-same-name", "forge-computed"

_SOURCE_METHODS = ("source_files", "source_dir", "source_glob")
_FLAG_FORMATS = {"arg": "{}", "args": "{}", "include_path": "-I{}", "cpp_std": "-std={}"}
_ARCH_METHODS = (
    "compute_cap",
    "compute_cap_arch",
    "set_compute_cap",
    "with_compute_override",
    "with_compute_override_arch",
)
_FETCHING_METHODS = ("with_cutlass", "with_git_dependency")
_KNOWN_METHODS = (*_SOURCE_METHODS, *_FLAG_FORMATS, *_ARCH_METHODS, *_FETCHING_METHODS, "exclude", "build_ptx")
_DEFAULT_SOURCES = "src/**/*.cu"
# A script that looks at the disk, or writes to it, may deal with a source that is not there.
_HANDLES_FILES = re.compile(rb"\.exists\(|\.is_file\(|\.is_dir\(|fs::|File::create|Command::")


@dataclass(frozen=True, slots=True)
class CudaBuild:
    """How a CUDA C++ file is compiled."""

    folder: Path
    """Where relative paths start."""
    flags: tuple[str, ...]
    arch: str | None = None
    is_exact: bool = False
    """Whether these are all of its flags. If not, an error may be ours."""
    is_by_forge: bool = False
    """baracuda-forge has defaults of its own."""


@dataclass(slots=True)
class ForgeReading:
    listed: dict[str, CudaBuild] = field(default_factory=dict)
    """By each source's path."""
    problems: list[Problem] = field(default_factory=list)
    computed: "list[_Builder]" = field(default_factory=list)
    """The builders that have more sources than could be read."""

    def likely_build(self, path: Path) -> CudaBuild | None:
        """How an unlisted file is compiled, if it is among the sources that the script computes."""
        if not self.computed:
            return None
        builder = self.computed[0]
        return replace(builder.build_of(path), is_exact=bool(builder.settings.flags))


def is_used(folder: Path, files: Files) -> bool:
    script = files.source(key(folder / "build.rs"))
    return isinstance(script, Source) and b"KernelBuilder" in script.data


def read(folder: Path, files: Files, features: Collection[str], settings: Cuda, env: Mapping[str, str]) -> ForgeReading:
    """What the build script of the package in a folder does with these features."""
    reading = ForgeReading()
    script = files.rust(key(folder / "build.rs")) if is_used(folder, files) else None
    if not isinstance(script, Parsed):
        return reading

    def is_set(option: Option) -> bool | None:
        return option.value in features if option.name == "feature" else None

    for calls in _calls_by_builder(script):
        builder = _Builder(folder, script.source, settings, env.get("CUDA_COMPUTE_CAP"))
        for call in calls:
            is_made = conditions.holds(call.condition, is_set)
            if is_made is not False:
                builder.take(call, is_certain=bool(is_made))
        reading.listed |= {key(path): builder.build_of(path) for path in builder.finished_sources()}
        reading.problems += builder.problems
        if builder.has_computed_sources:
            reading.computed.append(builder)
    return reading


# The calls in the script


@dataclass(frozen=True, slots=True)
class _BuilderCall:
    method: str
    span: Span
    condition: Condition
    values: tuple[str, ...]
    obstacle: str | None = None
    """The part of its arguments that only running the script would tell."""


@per_file
def _calls_by_builder(script: Parsed) -> list[list[_BuilderCall]]:
    """For each `KernelBuilder::new()`, the calls of its methods in the order in which they are made."""
    calls = [node for node in nodes.descendants(script.tree.root_node) if node.type == "call_expression"]
    constructors = [call for call in calls if _is_constructor(call)]
    by_constructor: dict[Node, list[_BuilderCall]] = {constructor: [] for constructor in constructors}
    for call in sorted(calls, key=lambda call: call.end_byte):
        method = nodes.field(call, "function").child_by_field_name("field")
        if method is None or nodes.text(method) not in _KNOWN_METHODS:
            continue
        if constructor := _constructor_of(call, constructors):
            by_constructor[constructor].append(_read_call(script.source, call, method, constructor))
    return list(by_constructor.values())


def _is_constructor(call: Node) -> bool:
    return nodes.path_of(nodes.field(call, "function"))[-2:] == ("KernelBuilder", "new")


def _constructor_of(call: Node, constructors: Sequence[Node]) -> Node | None:
    """The `KernelBuilder::new()` that a chain of calls starts from, directly or through a variable."""
    start = call
    while start not in constructors and start.type in ("call_expression", "field_expression", "try_expression"):
        start = start.children[0]
    if start in constructors:
        return start
    return next((constructor for constructor in reversed(constructors) if _is_bound_to(constructor, start)), None)


def _is_bound_to(constructor: Node, variable: Node) -> bool:
    binding = constructor.parent
    while binding is not None and binding.type != "let_declaration":
        binding = binding.parent
    if binding is None or binding.parent is None:
        return False
    is_in_scope = binding.end_byte <= variable.start_byte < binding.parent.end_byte
    return is_in_scope and nodes.field(binding, "pattern").text == variable.text


def _read_call(script: Source, call: Node, method: Node, constructor: Node) -> _BuilderCall:
    span = Span(script.path, method.start_byte, call.end_byte)
    without_values = _BuilderCall(nodes.text(method), span, scripts.condition_of(call, constructor), ())
    values = []
    try:
        for argument in nodes.operands(nodes.field(call, "arguments")):
            values += scripts.strings(argument, key(Path(script.path).parent))
    except ComputedError as error:
        return replace(without_values, obstacle=error.args[0])
    return replace(without_values, values=tuple(values))


# What they come to


@dataclass(eq=False)
class _Builder:
    """One `KernelBuilder`, as its calls leave it."""

    folder: Path
    script: Source
    settings: Cuda
    arch: str | None
    sources: dict[Path, Span] = field(default_factory=dict)
    """Each with the call that names it."""
    flags: list[str] = field(default_factory=list)
    excluded: list[str] = field(default_factory=list)
    arch_overrides: list[tuple[str, ...]] = field(default_factory=list)
    """Each is a pattern for a file's name, and an architecture."""
    problems: list[Problem] = field(default_factory=list)
    methods: set[str] = field(default_factory=set)
    has_computed_sources: bool = False
    has_computed_flags: bool = False

    def take(self, call: _BuilderCall, is_certain: bool) -> None:
        """A source counts even if its call may be skipped. A flag does not."""
        method = call.method
        self.methods.add(method)
        if method == "build_ptx":
            return
        if call.obstacle is not None or method in _FETCHING_METHODS or not (is_certain or method in _SOURCE_METHODS):
            self._leave_out(call)
        elif method in _SOURCE_METHODS:
            for value in call.values:
                self.sources |= dict.fromkeys(self._files_named(call, value, is_certain), call.span)
        elif method in _FLAG_FORMATS:
            self.flags += map(_FLAG_FORMATS[method].format, call.values)
        elif method == "exclude":
            self.excluded += call.values
        elif len(call.values) == 2:
            self.arch_overrides.append(call.values)
        elif call.values:
            self.arch = call.values[0]

    def _report(self, span: Span, severity: Severity, code: str, message: str) -> None:
        self.problems.append(Problem(self.script, Diagnostic(span, severity, code, message)))

    def _leave_out(self, call: _BuilderCall) -> None:
        if call.method in _SOURCE_METHODS:
            self.has_computed_sources = True
            setting, configured = "cuda.sources", self.settings.sources
        elif call.method in _ARCH_METHODS:
            setting, configured = "compile.arch", ()
        else:
            self.has_computed_flags = True
            setting, configured = "cuda.flags", self.settings.flags
        if configured:
            return
        unknown = f"what this `{call.method}` adds"
        if call.obstacle is not None:
            unknown = f"what `{' '.join(call.obstacle.split())[:60]}` is"
        message = f"only running this script would tell {unknown}, so oxide-lsp leaves it out; set `{setting}`"
        self._report(call.span, Severity.INFO, COMPUTED, message)

    def _files_named(self, call: _BuilderCall, value: str, is_certain: bool) -> list[Path]:
        if call.method == "source_glob":
            return self._matching(value)
        path = Path(os.path.normpath(self.folder / value))
        if path.exists():
            return sorted(path.rglob("*.cu")) if call.method == "source_dir" else [path]
        message = f"`{value}` does not exist in {self.folder.name}, so the build fails"
        if is_certain and not _HANDLES_FILES.search(self.script.data):
            self._report(call.span, Severity.ERROR, MISSING, message)
        else:
            self._report(call.span, Severity.WARNING, MISSING, f"{message} unless it is made or skipped")
        return []

    def _matching(self, pattern: str) -> list[Path]:
        names = glob.glob(pattern, root_dir=self.folder, recursive=True)  # noqa: PTH207  (it may be absolute)
        return sorted(Path(os.path.normpath(self.folder / name)) for name in names if name.endswith(".cu"))

    def _is_excluded(self, path: Path) -> bool:
        """A pattern such as `tests/*` is about a folder below the first one. Any other is about the file's name."""
        below_first_folder = "/" + os.path.relpath(path, self.folder).split("/", 1)[-1]
        for pattern in self.excluded:
            if re.fullmatch(r"[^/]+/\*", pattern):
                if f"/{pattern[:-1]}" in below_first_folder:
                    return True
            elif _name_matches(path.name, pattern):
                return True
        return False

    def finished_sources(self) -> Iterator[Path]:
        """Its own, or else the default ones, and those of the settings."""
        patterns = list(self.settings.sources)
        if self.methods.isdisjoint(_SOURCE_METHODS):
            patterns.append(_DEFAULT_SOURCES)
        spans = {path: Span(self.script.path, 0, 0) for pattern in patterns for path in self._matching(pattern)}
        spans |= self.sources
        by_stem: dict[str, Path] = {}
        for path in sorted(spans):
            if self._is_excluded(path):
                continue
            namesake = by_stem.setdefault(path.stem, path)
            if namesake != path and "build_ptx" in self.methods:
                self._report_clash(namesake, path, spans[path])
            yield path

    def _report_clash(self, first: Path, second: Path, span: Span) -> None:
        names = " and ".join(f"`{os.path.relpath(path, self.folder)}`" for path in (first, second))
        message = f"{names} are both compiled to `{first.stem}.ptx`, so one is lost; rename either"
        self._report(span, Severity.ERROR, CLASH, message)

    def build_of(self, path: Path) -> CudaBuild:
        overrides = (arch for pattern, arch in self.arch_overrides if _name_matches(path.name, pattern))
        return CudaBuild(
            self.folder,
            (*self.flags, *self.settings.flags),
            _architecture(next(overrides, self.arch) or ""),
            is_exact=not self.has_computed_flags or bool(self.settings.flags),
            is_by_forge=True,
        )


def _name_matches(name: str, pattern: str) -> bool:
    """Only a single `*` is special."""
    if pattern.count("*") != 1:
        return name == pattern
    return fnmatchcase(name, re.sub(r"[?\[]", r"[\g<0>]", pattern))


def _architecture(capability: str) -> str | None:
    """`sm_90a` for `90` or `9.0`: baracuda-forge adds the suffix that a recent GPU's own features need."""
    parts = re.fullmatch(r"(?:sm_)?(\d+)\.?(\d)([af]?)", capability)
    if parts is None:
        return None
    number = int(parts[1] + parts[2])
    suffix = parts[3]
    if not suffix and number >= 90:
        suffix = "f" if number >= 120 else "a"
    return f"sm_{number}{suffix}"
