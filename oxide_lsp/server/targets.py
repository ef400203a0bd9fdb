"""The argument of a command."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from oxide_analyzers.diagnostics import Dim3, Thread
from oxide_lsp.debug.emulator_job import BufferElement
from oxide_lsp.engine.live_views import LastSeen
from oxide_lsp.errors import ToolError
from oxide_lsp.launch import literals
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.tuning.sweep import SweepRequest
from oxide_lsp.workspace import runs


@dataclass(frozen=True, slots=True)
class CommandTarget:
    """The fields of all commands; each reads those that docs/protocol.md lists for it."""

    uri: str
    kernel: str | None = None
    """A kernel's name, or that of one instance, such as `sgemm::<8>`."""
    run: str | None = None
    """The saved run to start from."""
    grid: Any = None
    block: Any = None
    shared: Any = None
    """Each of these three may be the text that the user typed."""
    args: Any = field(default_factory=dict)
    on: Literal["auto", "gpu", "cpu"] | None = None
    out: str | None = None
    """The folder to write a run's outputs to."""
    name: str | None = None
    """The name to save a run under, or that of an output."""
    replace: bool = False
    """It replaces any run or file of that name, and the user is not asked."""
    expect: bool = False
    """A run is saved with its outputs, as the expected ones."""
    quiet: bool = False
    """The client shows the answer itself, so no message or event is sent."""
    job: str | None = None
    """The client's own name for a run, by which it can stop that."""
    result: str | None = None
    """The id of a result that the server has kept."""
    index: Any = 0
    """Of an element of the output `name`: a flat one, or the text of a row and a column."""
    sweep: SweepRequest | None = None
    """What `oxide.tune` is to try."""
    thread: Thread | None = None
    last_store: BufferElement | None = None
    """The debugger is to stop where this element is last written."""
    stop: str | None = None
    """The URI of the file that `line` is in, if that is not `uri`."""
    line: int | None = None
    arch: str | None = None
    compiler: Literal["auto", "embedded", "cargo-oxide"] = "auto"
    last_seen: LastSeen | None = None
    """With this, a new server can tell that a listing's kernel was renamed while none was running."""
    saved: bool = False
    """A listing is of the files on disk."""
    listing: str = ""
    """The URI of a listing that the client holds."""

    def choices(self, folder: Path) -> LaunchOptions:
        """The launch that it asks for. Files among the arguments are named from `folder`."""
        arguments = self.args or {}  # Lua's empty table arrives as a list
        if not isinstance(arguments, dict):
            raise ToolError("`args` maps names to values")
        grid = _extents("grid", self.grid)
        block = _extents("block", self.block)
        return LaunchOptions(grid, block, _shared_bytes(self.shared), arguments, folder)


def _extents(name: str, given: object) -> Dim3 | None:
    if given is None:
        return None
    try:
        return literals.extents(given) if isinstance(given, str) else runs.extents(given)
    except ValueError:
        raise ToolError(f"`{name}` cannot be {given!r}; give one to three whole numbers, each 1 or more") from None


def _shared_bytes(given: object) -> int | None:
    try:
        return None if given is None else literals.count(str(given))
    except ValueError:
        raise ToolError(f"`shared` cannot be {given!r}; give a number of bytes, such as 1024") from None
