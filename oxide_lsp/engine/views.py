"""A kernel's PTX or SASS as it is now, for a document that follows the source."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from oxide_analyzers.model.kernels import Kernel
from oxide_lsp.compile import policy
from oxide_lsp.compile.result import Entry
from oxide_lsp.engine import instances
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.errors import ToolError
from oxide_lsp.render import documents
from oxide_lsp.render.documents import Document

if TYPE_CHECKING:
    from oxide_lsp.engine.tools import Tools

Form = Literal["ptx", "sass"]


@dataclass(frozen=True, slots=True)
class View:
    """What the user has asked to see. It holds no result, so it can be rendered again after each edit."""

    path: str
    kernel: str | None
    form: Form = "ptx"
    arch: str | None = None
    compiler: Literal["auto", "embedded", "cargo-oxide"] = "auto"
    is_saved: bool = False
    """It is of the files on disk, whatever the editor holds."""


@dataclass(frozen=True, slots=True)
class Shown:
    """A rendered view, with the entries that are in it."""

    document: Document
    entries: list[Entry]


async def render(tools: "Tools", snapshot: Snapshot, view: View) -> Shown:
    """The snapshot's preview must have answered."""
    kernel = snapshot.kernel(view.path, view.kernel)
    entries = await _entries(tools, snapshot, kernel, view)
    remarks = documents.heading(entries)
    if not any(entry.has_lines for entry in entries):
        remarks.append("This build gives no source lines. The preview's PTX has them.")
    if view.form == "ptx":
        return Shown(documents.of(remarks, documents.ptx_rows(entries), snapshot.project), entries)
    timeout = snapshot.project.settings.compile.timeout
    rows = [row for entry in entries for row in await documents.sass_rows(entry, timeout)]
    return Shown(documents.of(remarks, rows, snapshot.project), entries)


async def _entries(tools: "Tools", snapshot: Snapshot, kernel: Kernel, view: View) -> list[Entry]:
    """Those of the project's own build if it has what the view asks for, and else the preview's."""
    if view.compiler != "embedded":
        built = policy.built_entries(snapshot.built, kernel, lambda entry: view.arch in (None, entry.arch))
        if built := instances.selected(kernel, built, view.kernel):
            return built
    if view.compiler == "cargo-oxide":
        failure = snapshot.built.failures.get(kernel.key) if snapshot.built else None
        raise ToolError(failure or "cargo-oxide has not built this text for this architecture; save the file")
    preview = snapshot.compilation
    if preview is None or any(view.arch not in (None, entry.arch) for entry in preview.entries.get(kernel.key, ())):
        preview = await tools.compile(snapshot, view.arch, only=kernel)
    return instances.required(kernel, preview, view.kernel)
