"""What cuda-oxide's attribute macros do to a function, as edits of its text in the device view."""

import re
from dataclasses import dataclass

from tree_sitter import Node

from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.program import Item
from oxide_analyzers.syntax import nodes

_UNROLL = re.compile(rb"#\s*\[\s*unroll\b[^\]]*\]")


@dataclass(frozen=True, slots=True, order=True)
class Edit:
    """Blanks the bytes from `start` to `end`, and puts `text` after them. The text has no line break."""

    start: int
    end: int
    text: str = ""


def edits(item: Item, kernel: Kernel | None, has_macros: bool) -> list[Edit]:
    """The edits of one item that the view keeps.

    `has_macros` says that the project's own `cuda-device` is linked, so the real `#[kernel]` runs.
    """
    if has_macros:
        return []
    attributes = _UNROLL.finditer(item.source.data, item.node.start_byte, item.node.end_byte)
    changes = [Edit(*attribute.span()) for attribute in attributes]
    if kernel is not None:
        changes += _kernel_options(kernel)
    return changes


def _kernel_options(kernel: Kernel) -> list[Edit]:
    """The statements that the options of `#[kernel(...)]` put at the start of the body."""
    statements = []
    if kernel.is_unchecked:
        statements.append("cuda_device::thread::__unchecked_indexing_config::<true>();")
    if name := kernel.options(Meaning.KERNEL).get("launch_context"):
        statements.append(f"let {nodes.run_text(name)} = cuda_device::thread::__LAUNCH_CONTEXT;")
    if not statements:
        return []
    return [_at_start_of(nodes.field(kernel.item.node, "body"), " ".join(statements))]


def _at_start_of(block: Node, statements: str) -> Edit:
    """Statements must follow a block's inner attributes."""
    inner_attributes = [child for child in block.children if child.type == "inner_attribute_item"]
    offset = inner_attributes[-1].end_byte if inner_attributes else block.start_byte + 1
    return Edit(offset, offset, statements)
