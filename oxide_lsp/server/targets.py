"""The argument of a command."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from oxide_analyzers.diagnostics import Dim3, Thread
from oxide_lsp.errors import ToolError
from oxide_lsp.run.plan import Choices
from oxide_lsp.workspace import runs


@dataclass(frozen=True, slots=True)
class Target:
    uri: str
    kernel: str | None = None
    run: str | None = None
    grid: Any = None
    block: Any = None
    shared: int | None = None
    args: Any = field(default_factory=dict)
    on: Literal["auto", "gpu", "cpu"] | None = None
    out: str | None = None
    name: str | None = None
    expect: bool = False
    quiet: bool = False
    thread: Thread | None = None
    stop: str | None = None
    line: int | None = None
    arch: str | None = None
    compiler: Literal["auto", "embedded", "cargo-oxide"] = "auto"

    def choices(self, folder: Path) -> Choices:
        if not isinstance(self.args or {}, dict) or (self.shared or 0) < 0:  # Lua's empty table is a list
            raise ToolError("`args` maps names to values, and `shared` is a number of bytes")
        return Choices(_extents("grid", self.grid), _extents("block", self.block), self.shared, self.args or {}, folder)


def _extents(name: str, given: object) -> Dim3 | None:
    try:
        return None if given is None else runs.extents(given)
    except ValueError:
        raise ToolError(f"`{name}` cannot be {given!r}; give one to three numbers, each 1 or more") from None
