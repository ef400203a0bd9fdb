"""Comments that switch a rule off for a line or an item: `// oxide-lsp: allow(rule): reason`."""

import re
from dataclasses import dataclass

from tree_sitter import Node

from oxide_analyzers.diagnostics import Diagnostic, Severity
from oxide_analyzers.model.program import Program
from oxide_analyzers.rules import ALL_RULES
from oxide_analyzers.syntax.parse import Parsed, per_file
from oxide_analyzers.text import Span

INVALID = "invalid-suppression"
_COMMENT = re.compile(rb"oxide-lsp:[ \t]*allow\((?P<rules>[^)\n]*)\)[ \t:-]*(?P<reason>[^\r\n]*)")


@dataclass(frozen=True, slots=True)
class _AllowComment:
    comment: Node
    rules: list[str]
    reason: str


class Suppressions:
    """What a program's comments allow."""

    def __init__(self, program: Program) -> None:
        self.faults: list[Diagnostic] = []
        """A warning for each comment that cannot work."""
        self._covered: list[tuple[Span, str]] = []
        """Each range with a rule that is switched off in it."""
        files = {path: parsed for crate in program.crates for path, parsed in crate.files.items()}
        for path in program.sources:
            for suppression in _suppressions(files[path]):
                self._add(files[path], suppression)

    def _add(self, parsed: Parsed, suppression: _AllowComment) -> None:
        if fault := _fault(suppression):
            span = parsed.source.span(*suppression.comment.byte_range)
            self.faults.append(Diagnostic(span, Severity.WARNING, INVALID, fault))
        else:
            covered = _covered_by(parsed, suppression.comment)
            self._covered += [(covered, rule) for rule in suppression.rules]

    def allows(self, rule: str, span: Span) -> bool:
        return any(name == rule and covered.holds(span.path, span.start) for covered, name in self._covered)

    def covers(self, diagnostic: Diagnostic) -> bool:
        return self.allows(diagnostic.code, diagnostic.span)


def _fault(suppression: _AllowComment) -> str | None:
    """Why a comment cannot work, if it cannot."""
    for rule in suppression.rules:
        if rule not in ALL_RULES:
            return f"`{rule}` is not a rule; `oxide-lsp explain` lists them"
    if not suppression.reason:
        return f"this has no effect without a reason; write `allow({', '.join(suppression.rules)}): why it is right`"
    return None


@per_file
def _suppressions(parsed: Parsed) -> list[_AllowComment]:
    suppressions = []
    for match in _COMMENT.finditer(parsed.source.data):
        node = parsed.tree.root_node.descendant_for_byte_range(match.start(), match.start() + 1)
        if node is not None and node.type == "line_comment":
            rules = [name.strip() for name in match["rules"].decode().split(",")]
            suppressions.append(_AllowComment(node, rules, match["reason"].decode().strip()))
    return suppressions


def _covered_by(parsed: Parsed, comment: Node) -> Span:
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
    line_end = source.line_starts[line] + len(source.line(line).encode())
    return Span(source.path, comment.end_byte, max(following.end_byte, line_end) - 1)
