"""What the macros of cuda-oxide and Rust-CUDA do to a function, as edits of its text in the device view."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from oxide_analyzers.model import grid_constants
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.program import Item
from oxide_analyzers.syntax import nodes
from oxide_lsp.compile.embedded import loop_attributes, print_macros
from oxide_lsp.compile.embedded.loop_attributes import LoopAttribute
from oxide_lsp.compile.embedded.print_macros import PrintCall

_MARKERS = "cuda_device::thread"
_DEVICE_ATTRIBUTE = re.compile(rb"#\s*\[\s*(?:(?:::)?cuda_(?:device|macros)::)?device\s*\]")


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
    changes = [edit for attribute in loop_attributes.find(item) for edit in _loop_edits(attribute, has_macros)]
    if has_macros:
        return changes
    if kernel is not None:
        changes += _kernel_edits(kernel)
    if item.kind in ("macro_definition", "macro_invocation"):  # the view sees no attributes among their tokens
        matches = _DEVICE_ATTRIBUTE.finditer(item.source.data, item.node.start_byte, item.node.end_byte)
        changes += [Edit(*match.span()) for match in matches]
    for call in print_macros.find(item, kernel):
        changes += _print_edits(call)
    return changes


def _loop_edits(attribute: LoopAttribute, has_macros: bool) -> Iterator[Edit]:
    """The attribute becomes a marker in the loop's body. One that cuda-oxide would not act on just goes."""
    if attribute.is_refused or not has_macros:
        yield Edit(attribute.start, attribute.end)
    if attribute.is_refused or has_macros or attribute.body is None:
        return
    if attribute.keeps_rolled:
        marker = f"{_MARKERS}::__nounroll_config();"
    else:
        marker = f"{_MARKERS}::__unroll_factor_config(const {{ {attribute.factor or 0} }});"
    yield _at_start_of(attribute.body, marker)


def _kernel_edits(kernel: Kernel) -> Iterator[Edit]:
    for parameter in kernel.parameters:
        if attribute := grid_constants.attribute_of(parameter):
            yield Edit(*attribute.byte_range)

    body = nodes.field(kernel.item.node, "body")
    opening = []
    if kernel.is_unchecked:
        opening.append(f"{_MARKERS}::__unchecked_indexing_config::<true>();")
    if name := kernel.options(Meaning.KERNEL).get("launch_context"):
        opening.append(f"let {nodes.run_text(name)} = {_MARKERS}::__LAUNCH_CONTEXT;")
    if any(attribute.path[-1:] == ("verify",) for attribute in kernel.item.declaration.attributes):
        # It lets safe code use the shared memory that it proves things of.
        opening.append("unsafe {")
        yield Edit(body.end_byte - 1, body.end_byte - 1, "}")
    if opening:
        yield _at_start_of(body, " ".join(opening))


def _print_edits(call: PrintCall) -> Iterator[Edit]:
    """A `macro_rules!` macro cannot read names from a string, so those become named arguments."""
    yield Edit(*call.path, f"cuda_std::__{call.name}")
    if call.captured:
        yield Edit(call.arguments_end, call.arguments_end, "".join(f", {name} = {name}" for name in call.captured))


def _at_start_of(block: Node, statements: str) -> Edit:
    """Statements must follow a block's inner attributes."""
    inner_attributes = [child for child in block.children if child.type == "inner_attribute_item"]
    offset = inner_attributes[-1].end_byte if inner_attributes else block.start_byte + 1
    return Edit(offset, offset, statements)
