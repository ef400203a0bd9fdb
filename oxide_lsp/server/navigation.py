"""From launches to kernels and back, from PTX to its source, and the hints at launches."""

from dataclasses import dataclass

from lsprotocol import types

from oxide_analyzers.model.kernels import Kernel
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.features import insight
from oxide_lsp.server.features import current
from oxide_lsp.server.listings import Listing
from oxide_lsp.server.publishing import location
from oxide_lsp.server.session import Session


@dataclass(frozen=True, slots=True)
class _KernelMention:
    snapshot: Snapshot
    kernel: Kernel
    is_definition: bool


async def _kernel_at(
    ls: Session, document: types.TextDocumentIdentifier, position: types.Position
) -> _KernelMention | None:
    """The kernel whose name is here, at its definition or at a launch."""
    await ls.engine.complete(ls.positions.path(document.uri) or "")
    analysed = await current(ls, document)
    if analysed is None:
        return None
    snapshot, path = analysed
    offset = ls.positions.offset(snapshot.project.program.sources[path], position)
    named = snapshot.analysis.kernel_named_at(path, offset)
    if named is None:
        return None
    kernel, span = named
    return _KernelMention(snapshot, kernel, is_definition=span == kernel.name_span)


async def definition(ls: Session, params: types.DefinitionParams) -> types.Location | None:
    if listing := ls.listings.at(params.text_document.uri):
        return _source_of(ls, listing, params.position.line)
    mention = await _kernel_at(ls, params.text_document, params.position)
    if mention is None or mention.is_definition:
        return None
    return location(ls.positions, mention.snapshot, mention.kernel.name_span)


def _source_of(ls: Session, listing: Listing, listing_line: int) -> types.Location | None:
    """The innermost source line that a line of PTX or SASS comes from."""
    snapshot = ls.engine.latest(listing.live.view.path)
    origins = listing.document.origins
    if snapshot is None or listing_line >= len(origins) or not origins[listing_line]:
        return None
    path, line = origins[listing_line][0]
    return location(ls.positions, snapshot, snapshot.project.program.sources[path].code_on(line))


async def references(ls: Session, params: types.ReferenceParams) -> list[types.Location] | None:
    mention = await _kernel_at(ls, params.text_document, params.position)
    if mention is None:
        return None
    spans = insight.launches(mention.snapshot, mention.kernel)
    if params.context.include_declaration:
        spans.insert(0, mention.kernel.name_span)
    return [location(ls.positions, mention.snapshot, span) for span in spans]


async def inlay_hints(ls: Session, params: types.InlayHintParams) -> list[types.InlayHint]:
    analysed = await current(ls, params.text_document)
    if analysed is None:
        return []
    snapshot, path = analysed
    hints = []
    for span, label in insight.geometries(snapshot, path):
        position = location(ls.positions, snapshot, span).range.end
        if params.range.start <= position <= params.range.end:
            hints.append(types.InlayHint(position, label, padding_left=True))
    return hints
