"""Parse one file, reusing the tree of its previous version."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import Any, TypeVar

import numpy as np
import tree_sitter_rust
from tree_sitter import Language, Node, Parser, Tree

from oxide_analyzers.syntax.declarations import Declarations, declarations
from oxide_analyzers.text import Source

MAX_BYTES = 4 * 1024 * 1024
MAX_NESTING = 128

RUST = Language(tree_sitter_rust.language())
# Comments, strings and characters, also those that the file ends in.
_NOT_CODE = re.compile(rb'//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:[^"\\]|\\.)*+"?|\'[^\'\\]\'', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"([{}])"))
_DEPTH_STEP = np.zeros(256, np.int8)
_DEPTH_STEP[list(b"([{")] = 1
_DEPTH_STEP[list(b")]}")] = -1


class RefusedError(Exception):
    """A file cannot be analysed. The message names the cause and the cure."""


@dataclass(frozen=True, eq=False)
class Parsed:
    """One version of one file, with its syntax tree."""

    source: Source
    tree: Tree
    original: Source | None = None
    """The file of another language that this Rust stands for."""
    derived: dict[object, Any] = field(default_factory=dict, repr=False)
    """What `per_file` functions have worked out."""

    @cached_property
    def declarations(self) -> Declarations:
        return declarations(self.tree.root_node)


Result = TypeVar("Result")


def per_file(compute: Callable[[Parsed], Result]) -> Callable[[Parsed], Result]:
    """Makes a function run once for each version of a file, so that an edit costs only the file that it changed."""

    @wraps(compute)
    def remembered(parsed: Parsed) -> Result:
        if compute not in parsed.derived:
            parsed.derived[compute] = compute(parsed)
        result: Result = parsed.derived[compute]
        return result

    return remembered


def has_surplus_closing_brace(data: bytes) -> bool:
    """Whether some code closes more braces than it opens, comments and strings aside."""
    code = _NOT_CODE.sub(b"", data)
    return code.count(b"}") > code.count(b"{")


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise RefusedError(
            f"this file has {size / 2**20:.1f} MiB, and files over {MAX_BYTES >> 20} MiB are not analysed; "
            "move the kernels to a smaller file"
        )


def check_nesting(data: bytes) -> None:
    """Refuses text that is too large, or nested too deeply for the recursive walks over its tree."""
    check_size(len(data))
    # Brackets in comments and strings do not nest, but cutting those out is the slower test.
    if _depth(data) > MAX_NESTING and _depth(_NOT_CODE.sub(b"", data)) > MAX_NESTING:
        raise RefusedError(
            f"brackets nest more than {MAX_NESTING} deep, so this file is not analysed; "
            "close them, or split the expression with `let`"
        )


def parse(source: Source, previous: Parsed | None = None) -> Parsed:
    """`previous` only makes it faster. It raises `RefusedError` for a file that cannot be analysed."""
    check_nesting(source.data)
    parser = Parser(RUST)
    # Error recovery depends on the old tree, and a result must depend on the text alone.
    if previous is not None and not previous.tree.root_node.has_error:
        tree = parser.parse(source.data, _edited(previous, source.data))
        if not tree.root_node.has_error:
            return Parsed(source, tree)
    return Parsed(source, parser.parse(source.data))


def parse_fragment(text: bytes) -> Node | None:
    """The block in `text`, which is `{ ... }`, or None if it is not valid Rust."""
    root = Parser(RUST).parse(text).root_node
    return None if root.has_error else root.named_children[0].named_children[0]


def _depth(data: bytes) -> int:
    """How deeply its brackets nest."""
    brackets = data.translate(None, _NOT_BRACKETS)
    return int(_DEPTH_STEP[np.frombuffer(brackets, np.uint8)].cumsum().max(initial=0))


def _edited(previous: Parsed, new: bytes) -> Tree:
    """A copy of the old tree, told of the one range that differs in the new text."""
    old = previous.source.data
    start = _shared_prefix(old, new)
    shared_suffix = _shared_prefix(old[start:][::-1], new[start:][::-1])
    old_end = len(old) - shared_suffix
    new_end = len(new) - shared_suffix
    tree = previous.tree.copy()
    tree.edit(start, old_end, new_end, _point(old, start), _point(old, old_end), _point(new, new_end))
    return tree


def _shared_prefix(first: bytes, second: bytes) -> int:
    """The length of what both start with."""
    size = min(len(first), len(second))
    differences = np.flatnonzero(np.frombuffer(first, np.uint8, size) != np.frombuffer(second, np.uint8, size))
    return int(differences[0]) if differences.size else size


def _point(data: bytes, offset: int) -> tuple[int, int]:
    """The row and the column of an offset, as tree-sitter counts them."""
    line_start = data.rfind(b"\n", 0, offset) + 1
    return data.count(b"\n", 0, offset), offset - line_start
