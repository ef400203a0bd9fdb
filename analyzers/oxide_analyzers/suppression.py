"""Comments that switch a rule off for a line or an item: `// oxide-lsp: allow(rule): reason`."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from oxide_analyzers.diagnostics import Diagnostic, Severity
from oxide_analyzers.model.program import Program
from oxide_analyzers.rules import ALL_RULES
from oxide_analyzers.syntax.parse import Parsed
from oxide_analyzers.text import Span

INVALID = "invalid-suppression"
_COMMENT = re.compile(rb"oxide-lsp:[ \t]*allow\(([^)\n]*)\)[ \t:-]*([^\r\n]*)")


class Allowed:
    """What a program's comments allow."""

    def __init__(self, program: Program) -> None:
        self.faults: list[Diagnostic] = []
        """A warning for each comment that cannot work."""
        self._places: list[tuple[Span, str]] = []
        files = {path: parsed for crate in program.crates for path, parsed in crate.files.items()}
        for parsed in (files[path] for path in program.sources):
            for comment, names, reason in _comments(parsed):
                if unknown := [name for name in names if name not in ALL_RULES]:
                    message = f"`{unknown[0]}` is not a rule; `oxide-lsp explain` lists them"
                elif not reason:
                    message = f"this has no effect without a reason; write `allow({', '.join(names)}): why it is right`"
                else:
                    self._places += [(_covered(parsed, comment), name) for name in names]
                    continue
                self.faults.append(
                    Diagnostic(parsed.source.span(*comment.byte_range), Severity.WARNING, INVALID, message)
                )

    def covers(self, one: Diagnostic) -> bool:
        return any(name == one.code and span.holds(one.span.path, one.span.start) for span, name in self._places)


def _comments(parsed: Parsed) -> Iterator[tuple[Node, list[str], str]]:
    for match in _COMMENT.finditer(parsed.source.data):
        node = parsed.tree.root_node.descendant_for_byte_range(match.start(), match.start() + 1)
        if node is not None and node.type == "line_comment":
            yield node, [name.strip() for name in match[1].decode().split(",")], match[2].decode().strip()


def _covered(parsed: Parsed, comment: Node) -> Span:
    """After code, its line. On a line of its own, the statement or item that follows."""
    source = parsed.source
    if source.before(comment.start_byte).strip():
        return Span(source.path, source.line_starts[source.line_of(comment.start_byte)], comment.start_byte)
    following = comment.next_sibling
    while following is not None and (following.is_extra or following.type == "attribute_item"):
        following = following.next_sibling
    if following is None:
        return Span(source.path, comment.start_byte, comment.end_byte)
    line = source.line_of(following.start_byte)  # inside a macro call there are only tokens, so take their line
    return Span(
        source.path,
        comment.end_byte,
        max(following.end_byte, source.line_starts[line] + len(source.line(line).encode())) - 1,
    )
