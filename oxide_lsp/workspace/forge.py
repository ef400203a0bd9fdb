"""What baracuda-forge's `KernelBuilder` is told in `build.rs`: the CUDA C++ sources, and how to compile each."""

import glob
import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from tree_sitter import Node

from oxide_analyzers.diagnostics import Diagnostic, Severity
from oxide_analyzers.syntax import nodes, scripts
from oxide_analyzers.syntax.parse import Parsed
from oxide_analyzers.syntax.scripts import ComputedError
from oxide_analyzers.text import Source, Span
from oxide_lsp.workspace.files import Files, Problem, key
from oxide_lsp.workspace.settings import Cuda

MISSING, CLASH, COMPUTED = "forge-missing-source", "forge-same-name", "forge-computed"
_SOURCES = ("source_files", "source_dir", "source_glob")
_FLAGS = {"arg": "{}", "args": "{}", "include_path": "-I{}", "cpp_std": "-std={}"}
_ARCHES = ("compute_cap", "compute_cap_arch", "set_compute_cap", "with_compute_override", "with_compute_override_arch")
_INCLUDE = re.compile(rb'#\s*include\s*["<]([^">\n]+)')
_FETCHED = ("with_cutlass", "with_git_dependency")
# A script that looks at the disk, or writes to it, may deal with a source that is not there.
_HANDLES_FILES = re.compile(rb"\.exists\(|\.is_file\(|\.is_dir\(|fs::|File::create|Command::")


@dataclass(frozen=True, slots=True)
class CudaFile:
    folder: Path
    """The package's, where relative paths start."""
    flags: tuple[str, ...]
    arch: str | None
    is_exact: bool
    """Whether these are all of its flags. If not, an error may be ours."""


def is_used(folder: Path, files: Files) -> bool:
    script = files.source(key(folder / "build.rs"))
    return isinstance(script, Source) and b"KernelBuilder" in script.data


def read(
    folder: Path, files: Files, features: Collection[str], given: Cuda, env: Mapping[str, str]
) -> tuple[dict[str, CudaFile], list[Problem]]:
    script = files.rust(key(folder / "build.rs")) if is_used(folder, files) else None
    if not isinstance(script, Parsed):
        return {}, []
    calls = [one for one in nodes.descendants(script.tree.root_node) if one.type == "call_expression"]
    starts = [one for one in calls if nodes.path_of(nodes.field(one, "function"))[-2:] == ("KernelBuilder", "new")]
    builders = [_Builder(folder, script.source, given, env.get("CUDA_COMPUTE_CAP")) for _ in starts]
    for builder, start in zip(builders, starts, strict=True):
        for call in sorted((one for one in calls if _origin(one, starts) == start != one), key=lambda c: c.end_byte):
            builder.take(call, scripts.happens(call, start, features))
    found = {path: file for builder in builders for path, file in builder.finished()}
    return found, [one for builder in builders for one in builder.problems]


def headers(sources: Mapping[str, CudaFile], files: Files) -> dict[str, list[str]]:
    """Reading them makes a change to one outdate the project."""

    @cache
    def included(path: str, roots: tuple[Path, ...]) -> list[str]:
        source = files.source(path)
        names = _INCLUDE.findall(source.data) if isinstance(source, Source) else []
        places = ((os.path.normpath(root / name.decode()) for root in (Path(path).parent, *roots)) for name in names)
        return list(filter(None, (next(filter(files.source, some), None) for some in places)))

    found = {}
    for path, file in sources.items():
        roots, reached = tuple(file.folder / flag[2:] for flag in file.flags if flag.startswith("-I")), [path]
        for one in reached:
            reached += [other for other in included(one, roots) if other not in reached]
        found[path] = reached[1:]
    return found


def _origin(node: Node, starts: list[Node]) -> Node | None:
    """The `KernelBuilder::new()` that a chain of calls starts from, directly or through a variable."""
    while node not in starts and node.type in ("call_expression", "field_expression", "try_expression"):
        node = node.children[0]
    for start in reversed(starts) if node.type == "identifier" else ():
        holder = start.parent
        while holder is not None and holder.type != "let_declaration":
            holder = holder.parent
        is_visible = holder and holder.parent and holder.end_byte <= node.start_byte < holder.parent.end_byte
        if holder and is_visible and nodes.field(holder, "pattern").text == node.text:
            return start
    return node if node in starts else None


def _matches(name: str, pattern: str) -> bool:
    """Only `*` is special, and it is about the file's name alone."""
    return fnmatchcase(name, re.sub(r"[?\[]", r"[\g<0>]", pattern)) if pattern.count("*") == 1 else name == pattern


def _arch(given: str) -> str | None:
    found = re.fullmatch(r"(?:sm_)?(\d+)\.?(\d)([af]?)", given)
    number = int(found[1] + found[2]) if found else 0
    return found and f"sm_{number}{found[3] or ('f' if number >= 120 else 'a' * (number >= 90))}"


@dataclass(eq=False)
class _Builder:
    folder: Path
    script: Source
    given: Cuda
    arch: str | None
    sources: dict[Path, Span] = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)
    excluded: list[str] = field(default_factory=list)
    overrides: list[list[str]] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    methods: set[str] = field(default_factory=set)
    is_exact: bool = True

    def _report(self, span: Span, severity: Severity, code: str, message: str) -> None:
        self.problems.append(Problem(self.script, Diagnostic(span, severity, code, message)))

    def take(self, call: Node, happens: bool | None) -> None:
        method = nodes.field(call, "function").child_by_field_name("field")
        name = nodes.text(method) if method and happens is not False else ""
        self.methods.add(name)
        if method is None or name not in (*_SOURCES, *_FLAGS, *_ARCHES, *_FETCHED, "exclude"):
            return None
        span = Span(self.script.path, method.start_byte, call.end_byte)
        try:
            arguments = nodes.operands(nodes.field(call, "arguments"))
            values = [one for node in arguments for one in scripts.strings(node, key(self.folder))]
            if name in _FETCHED or not (happens or name in _SOURCES):
                raise ComputedError
        except ComputedError as error:
            return self._computed(name, span, error)
        if name in _SOURCES:
            self.sources |= {path: span for value in values for path in self._named(name, value, span, happens)}
        elif name in _FLAGS:
            self.flags += map(_FLAGS[name].format, values)
        elif name == "exclude":
            self.excluded += values
        elif len(values) == 2:
            self.overrides.append(values)
        elif values:
            self.arch = values[0]
        return None

    def _computed(self, name: str, span: Span, error: ComputedError) -> None:
        setting = "cuda.sources" if name in _SOURCES else "compile.arch" if name in _ARCHES else "cuda.flags"
        self.is_exact &= setting != "cuda.flags"
        if not {"cuda.sources": self.given.sources, "cuda.flags": self.given.flags}.get(setting):
            why = f"what `{' '.join(error.args[0].split())[:60]}` is" if error.args else f"what this `{name}` adds"
            message = f"only running this script would tell {why}, so oxide-lsp leaves it out; set `{setting}`"
            self._report(span, Severity.INFO, COMPUTED, message)

    def _named(self, method: str, value: str, span: Span, happens: bool | None) -> list[Path]:
        path = Path(os.path.normpath(self.folder / value))
        if method == "source_glob":
            return self._globbed(value)
        if path.exists():
            return sorted(path.rglob("*.cu")) if method == "source_dir" else [path]
        is_sure = happens and not _HANDLES_FILES.search(self.script.data)
        message = (
            f"`{value}` does not exist in {self.folder.name}, so the build fails"
            + " unless it is made or skipped" * (not is_sure)
        )
        self._report(span, Severity.ERROR if is_sure else Severity.WARNING, MISSING, message)
        return []

    def _globbed(self, pattern: str) -> list[Path]:
        found = glob.glob(pattern, root_dir=self.folder, recursive=True)  # noqa: PTH207  (it may be absolute)
        return sorted(Path(os.path.normpath(self.folder / one)) for one in found if one.endswith(".cu"))

    def _is_excluded(self, path: Path) -> bool:
        inside = f"/{os.path.relpath(path, self.folder)}".split("/", 2)[-1]
        return any(
            f"/{one[:-1]}" in f"/{inside}" if re.fullmatch(r"[^/]+/\*", one) else _matches(path.name, one)
            for one in self.excluded
        )

    def finished(self) -> Iterator[tuple[str, CudaFile]]:
        patterns = [*self.given.sources, *["src/**/*.cu"] * self.methods.isdisjoint(_SOURCES)]
        listed = {path: None for pattern in patterns for path in self._globbed(pattern)} | self.sources
        stems: dict[str, Path] = {}
        for path, span in sorted(one for one in listed.items() if not self._is_excluded(one[0])):
            if (other := stems.setdefault(path.stem, path)) != path and "build_ptx" in self.methods:
                a, b = (os.path.relpath(one, self.folder) for one in (other, path))
                message = f"`{a}` and `{b}` are both compiled to `{path.stem}.ptx`, so one is lost; rename either"
                self._report(span or Span(self.script.path, 0, 0), Severity.ERROR, CLASH, message)
            arch = next((own for pattern, own in self.overrides if _matches(path.name, pattern)), self.arch)
            flags = (*self.flags, *self.given.flags)
            yield key(path), CudaFile(self.folder, flags, _arch(arch or ""), self.is_exact or bool(self.given.flags))
