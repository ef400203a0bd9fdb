"""Have rustc judge text that tree-sitter could not parse, by itself.

One syntax error would stop rustc for the whole view, and it may be reported far from its cause.
"""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass

from oxide_analyzers.diagnostics import Diagnostic
from oxide_analyzers.model.program import Crate, Item
from oxide_analyzers.syntax.declarations import IMPORT_KINDS, ITEM_KINDS
from oxide_analyzers.syntax.expansions import KERNEL_ATTRIBUTE
from oxide_analyzers.syntax.parse import has_surplus_closing_brace
from oxide_analyzers.text import Source
from oxide_lsp.compile.embedded import rustc
from oxide_lsp.compile.embedded.blame import diagnostic_of
from oxide_lsp.compile.embedded.slicing.growth import Slice
from oxide_lsp.compile.embedded.slicing.view_file import ViewFile

_STARTS_NO_STATEMENT = ITEM_KINDS | IMPORT_KINDS | {"attribute_item", "macro_invocation"}
# The whole crate is switched off, so rustc only parses it.
_ONLY_PARSE = "-Zcrate-attr=cfg(any())"


@dataclass(frozen=True, slots=True)
class Suspect:
    source: Source
    start: int
    end: int
    item: Item | None
    """None for text that is no item at all."""


def suspects_in(slice_: Slice) -> Iterator[Suspect]:
    for item in slice_.items:
        if item.declaration.members is not None:
            continue
        if item.node.has_error and not _is_only_in_dropped_body(item, slice_):
            yield Suspect(item.source, item.declaration.start, item.node.end_byte, item)
        elif item in slice_.with_body and _seems_closed_early(item):
            yield Suspect(item.source, 0, len(item.source.data), item)


def swallowed_kernels(crate: Crate) -> Iterator[Suspect]:
    """Text that was meant to have a kernel, and is too broken for us to find it."""
    for span in crate.broken:
        source = crate.sources[span.path]
        after_last_item = source.data.rfind(b"}", 0, span.start) + 1
        if KERNEL_ATTRIBUTE.search(source.data, after_last_item, span.end):
            yield Suspect(source, span.start, span.end, None)


async def check(
    suspect: Suspect, edition: str, run: Callable[[rustc.Call], Awaitable[rustc.Output]]
) -> Diagnostic | None:
    """Its first syntax error. None if it is only that our grammar is older than Rust's."""
    file = ViewFile(suspect.source)
    file.keep(suspect.start, suspect.end)
    path = suspect.source.path
    flags = ("--crate-name=syntax", f"--edition={edition}", _ONLY_PARSE)
    output = await run(rustc.Call(path, ((path, file.render()),), flags))
    return next(filter(None, (diagnostic_of(error, {path: file}) for error in output.errors)), None)


def _is_only_in_dropped_body(item: Item, slice_: Slice) -> bool:
    body = item.node.child_by_field_name("body")
    return slice_.is_stub(item) and not any(child.has_error for child in item.node.children if child != body)


def _seems_closed_early(function: Item) -> bool:
    """After one `}` too many, the rest of a body stands among the items, and the function looks complete."""
    following = function.node.next_named_sibling
    while following is not None and following.type in ("line_comment", "block_comment"):
        following = following.next_named_sibling
    if following is None or following.type in _STARTS_NO_STATEMENT:
        return False
    return has_surplus_closing_brace(function.source.data)
