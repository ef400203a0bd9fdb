"""Find the calls of Rust-CUDA's `print!` and `println!`.

Our `cuda_std` exports the standard macros under those names, since any others would be ambiguous after
a glob import in a view that links `std`. The calls are then redirected to macros that work on a GPU.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from oxide_analyzers.model.dialect import KernelToolchain
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.program import Item
from oxide_analyzers.syntax import nodes

_CALL = re.compile(
    rb"(?<![\w:$])(?P<path>(?P<crate>(?:::)?cuda_std::(?:prelude::)?)?(?P<name>print(?:ln)?))\s*!\s*[(\[{]"
)
_NAMED_PLACEHOLDER = re.compile(r"\{\{|\\u\{|\{([^\W\d]\w*)\s*[:}]")


@dataclass(frozen=True, slots=True)
class PrintCall:
    path: tuple[int, int]
    """The bytes that name the macro."""
    name: str
    arguments_end: int
    """Where the last argument ends."""
    captured: tuple[str, ...]
    """The variables that only the format names, as in `{x}`."""


def find(item: Item, kernel: Kernel | None) -> Iterator[PrintCall]:
    for match in _CALL.finditer(item.source.data, item.node.start_byte, item.node.end_byte):
        name = match["name"].decode()
        bracket = item.node.descendant_for_byte_range(match.end() - 1, match.end())
        arguments = bracket.parent if bracket is not None and not bracket.is_named else None
        if arguments is None or arguments.type != "token_tree":  # in a comment or a string
            continue
        if match["crate"] or _means_rust_cuda(name, item, kernel):
            runs = nodes.split_tokens(arguments)
            end = runs[-1][-1].end_byte if runs else match.end()
            yield PrintCall(match.span("path"), name, end, _captured(runs))


def _means_rust_cuda(name: str, item: Item, kernel: Kernel | None) -> bool:
    """A crate that Rust-CUDA builds has no `std`, so the name is `cuda_std`'s unless the crate defines it."""
    crate = item.scope.crate
    if name in crate.macros:
        return False
    if kernel is not None:
        return kernel.toolchain is KernelToolchain.RUST_CUDA
    return any("cuda_std" in imported.path[:2] for _, _, imported in crate.imports)


def _captured(arguments: list[list[Node]]) -> tuple[str, ...]:
    if not arguments or arguments[0][0].type not in ("string_literal", "raw_string_literal"):
        return ()
    given = {nodes.text(run[0]) for run in arguments[1:] if len(run) > 2 and run[1].type == "="}
    named = _NAMED_PLACEHOLDER.findall(nodes.text(arguments[0][0]))
    return tuple(dict.fromkeys(name for name in named if name and name not in given))
