"""Read the errors that rustc prints as JSON."""

import codecs
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from oxide_analyzers.text import Source

_SUMMARY = re.compile(r"aborting due to|Some errors have detailed|For more information about")

Finder = Callable[[str], Source | None]
"""Gives the user's file that rustc means by a name."""
Point = tuple[int, int]
"""A line and a byte column, both from 0."""


@dataclass(frozen=True, slots=True)
class Label:
    path: str
    start: Point
    end: Point
    text: str


@dataclass(frozen=True, slots=True)
class Error:
    code: str | None
    message: str
    place: Label | None
    others: tuple[Label, ...]
    notes: tuple[str, ...]
    has_suggestion: bool
    call: Label | None = None
    """For an error in a macro's text, the outermost call in the user's files that leads there."""

    @property
    def text(self) -> str:
        detail = self.place.text if self.place and self.place.text not in self.message else ""
        return "\n".join(line for line in (self.message, detail, *self.notes) if line)


def error(message: Mapping[str, Any], find: Finder) -> Error | None:
    """None for a warning or a summary."""
    if not str(message.get("level")).startswith("error") or _SUMMARY.match(message["message"]):
        return None
    spans = sorted(message["spans"], key=lambda span: not span["is_primary"])
    helps = [child for child in message["children"] if child["level"] in ("help", "note")]
    labels = [label for span in spans if (label := _label(span, find))]
    # An error inside a library's generic code is placed where the user's code asked for it.
    spans_of_helps = [span for child in helps for span in child["spans"]]
    if not labels:
        labels = [label for span in spans_of_helps if (label := _label(span, find))]
    notes = tuple(_note(child) for child in helps if child["level"] == "help")
    return Error(
        code=(message["code"] or {}).get("code"),
        message=message["message"],
        place=labels[0] if labels else None,
        others=tuple(label for label in labels[1:] if label.text),
        notes=notes,
        has_suggestion=any(span["suggested_replacement"] for span in spans_of_helps),
        call=_outermost_call(spans[0], find) if spans else None,
    )


def _outermost_call(span: Mapping[str, Any], find: Finder) -> Label | None:
    call = None
    while span["expansion"]:
        is_include = span["expansion"]["macro_decl_name"] == "include!" and find(span["file_name"]) is not None
        if is_include:
            break
        span = span["expansion"]["span"]
        if find(span["file_name"]) is not None:
            call = _label(span, find)
    return call


def _note(child: Mapping[str, Any]) -> str:
    suggestions = [text.strip() for span in child["spans"] if (text := span["suggested_replacement"])]
    note = f"help: {child['message']}"
    return f"{note}: `{suggestions[0]}`" if len(suggestions) == 1 else note


def _label(span: Mapping[str, Any], find: Finder) -> Label | None:
    """A span in the user's files: itself, or the macro call that it was expanded from."""
    text = span["label"] or ""
    while (source := find(span["file_name"])) is None:
        if not span["expansion"]:
            return None
        span = span["expansion"]["span"]

    # Byte offsets count a byte-order mark, which our text of a file may lack. Columns count characters.
    def point(edge: str) -> Point:
        line = min(span[f"line_{edge}"], len(source.line_starts)) - 1
        characters = span[f"column_{edge}"] - 1
        if line == 0 and source.data.startswith(codecs.BOM_UTF8):
            characters += 1
        return line, len(source.line(line)[:characters].encode())

    return Label(source.path, point("start"), point("end"), text)
