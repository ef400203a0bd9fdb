"""What cuda-oxide's attribute macros do to a function, as edits of its text in the device view."""

import re
from dataclasses import dataclass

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
        changes += _launch_context(kernel)
    return changes


def _launch_context(kernel: Kernel) -> list[Edit]:
    """`#[kernel(launch_context = name)]` declares that name in the body."""
    name = kernel.options(Meaning.KERNEL).get("launch_context")
    if not name:
        return []
    body_start = nodes.field(kernel.item.node, "body").start_byte + 1
    return [Edit(body_start, body_start, f"let {nodes.run_text(name)} = cuda_device::thread::__LAUNCH_CONTEXT;")]
