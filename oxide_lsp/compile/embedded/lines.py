"""Replace rustc's line tables with small ones that name only the user's lines.

Library functions lose their debug information, so LLVM gives their inlined code the line of the
user's call. Each distinct chain of user lines gets a number, counted from 1 in each kernel, and
that number stands as the line. So a kernel's IR, and its cached PTX, survive edits above it.
"""

import posixpath
import re
from collections.abc import Mapping
from functools import cache
from pathlib import PurePath

from oxide_lsp.compile.embedded import ir
from oxide_lsp.compile.result import Line

_FIELD = {name: re.compile(rf"{name}: !?(\d+)") for name in ("line", "scope", "inlinedAt", "file")}
_FILE = re.compile(r'filename: "([^"]*)", directory: "([^"]*)"')
_LOCATION = re.compile(r", !dbg !(\d+)")
_BARE_CALL = re.compile(r"^(  (?:\S+ = )?(?:tail )?call (?!.*!dbg ).*)$", re.MULTILINE)
_FIRST_FREE_NUMBER = 10

Chain = tuple[Line, ...]
Files = Mapping[str, tuple[Line | None, ...] | None]
"""The user's files. One that we derived comes with the real line behind each of its own."""


def _unescape(path: str) -> str:
    return PurePath(ir.unescaped(path).decode(errors="replace")).as_posix()


class Locations:
    """The user's lines behind each location of a module."""

    def __init__(self, metadata: Mapping[str, str], files: Files) -> None:
        self._metadata, self._files = metadata, files
        self._chains: dict[str, Chain] = {}
        self._paths: dict[str, str] = {}

    def chain(self, node: str | None) -> Chain:
        """For a location or a subprogram: the user's lines, innermost first."""
        if node is None:
            return ()
        if node not in self._chains:
            line = self._users_line(node)
            callers = self.chain(self._field(node, "inlinedAt"))
            self._chains[node] = (line, *callers) if line else callers
        return self._chains[node]

    def _users_line(self, node: str) -> Line | None:
        """The line that a node itself is on, unless that is in a library or in text of ours."""
        path = self._path(node)
        if path not in self._files:
            return None
        number = int(self._field(node, "line") or 0)
        if number == 0:
            return None
        real_lines = self._files[path]
        if real_lines is None:
            return path, number - 1
        return real_lines[min(number, len(real_lines)) - 1]

    def inlined(self, node: str) -> Chain:
        """The same without the line in the function that it is finally part of."""
        outermost = node
        while outer := self._field(outermost, "inlinedAt"):
            outermost = outer
        chain = self.chain(node)
        return chain[: len(chain) - len(self.chain(outermost))]

    def _field(self, node: str, name: str) -> str | None:
        after_strings = self._metadata.get(node, "").rpartition('"')[2]
        match = _FIELD[name].search(after_strings)
        return match[1] if match else None

    def _path(self, node: str) -> str:
        if node not in self._paths:
            if file := _FILE.search(self._metadata.get(node, "")):
                self._paths[node] = posixpath.normpath(posixpath.join(_unescape(file[2]), _unescape(file[1])))
            else:
                outer = self._field(node, "file") or self._field(node, "scope")
                self._paths[node] = self._path(outer) if outer else ""
        return self._paths[node]


class LineTable:
    """The new debug information of one kernel's module."""

    def __init__(self, locations: Locations) -> None:
        self._locations = locations
        self.chains: dict[Chain, int] = {(): 0}
        self._nodes: dict[str, int] = {}

    def function(self, body: str, subprogram: str | None, added_at: Chain = ()) -> tuple[str, str]:
        """A body with its locations replaced, and what goes at the end of its header.

        A function that we added counts as `added_at`, except for the user's code inlined in it.
        """
        locations = self._locations
        defined_at = added_at or locations.chain(subprogram)
        if not defined_at and not any(locations.chain(node) for node in _LOCATION.findall(body)):
            return _LOCATION.sub("", body), ""
        line = self._number(defined_at)
        scope = self._node(
            f'distinct !DISubprogram(name: "f{len(self._nodes)}", scope: !1, file: !1, type: !2, '
            f"line: {line}, scopeLine: {line}, spFlags: DISPFlagDefinition, unit: !0)"
        )

        @cache
        def location(chain: Chain) -> str:
            node = self._node(f"!DILocation(line: {self._number(chain)}, scope: !{scope})")
            return f", !dbg !{node}"

        def relocated(match: re.Match[str]) -> str:
            if added_at:
                return location(locations.inlined(match[1]) or added_at)
            return location(locations.chain(match[1]))

        body = _LOCATION.sub(relocated, body)
        # LLVM requires a location on each call in a function that has debug information.
        body = _BARE_CALL.sub(lambda call: call[1] + location(defined_at), body)
        return body, f" !dbg !{scope}"

    def text(self) -> str:
        """The metadata that the functions refer to."""
        return "\n".join(
            [
                "!llvm.dbg.cu = !{!0}",
                "!llvm.module.flags = !{!4, !5}",
                "!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, isOptimized: true, "
                "emissionKind: DebugDirectivesOnly)",
                '!1 = !DIFile(filename: "kernel.rs", directory: "")',
                "!2 = !DISubroutineType(types: !3)",
                "!3 = !{}",
                '!4 = !{i32 2, !"Debug Info Version", i32 3}',
                '!5 = !{i32 2, !"Dwarf Version", i32 2}',
                *(f"!{number} = {text}" for text, number in self._nodes.items()),
            ]
        )

    def _number(self, chain: Chain) -> int:
        return self.chains.setdefault(chain, len(self.chains))

    def _node(self, text: str) -> int:
        return self._nodes.setdefault(text, _FIRST_FREE_NUMBER + len(self._nodes))


def full_debug_information(module: ir.IrModule) -> str:
    """rustc's own metadata, as the DWARF 2 that ptxas reads."""
    metadata = module.metadata
    free = max(map(int, metadata), default=0) + 1
    return "\n".join(
        [
            f"!llvm.dbg.cu = !{{{', '.join(module.units)}}}",
            f"!llvm.module.flags = !{{!{free}, !{free + 1}}}",
            f'!{free} = !{{i32 2, !"Debug Info Version", i32 3}}',
            f'!{free + 1} = !{{i32 2, !"Dwarf Version", i32 2}}',
            *(f"!{number} = {text}" for number, text in metadata.items()),
        ]
    )
