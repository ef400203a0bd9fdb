"""The rules' pages as files that a diagnostic can link to, with no network."""

import contextlib
from functools import cache
from pathlib import Path

from oxide_analyzers.rules import ALL_RULES
from oxide_lsp.workspace import folders


@cache
def page(code: str) -> Path | None:
    with contextlib.suppress(OSError):  # a diagnostic is worth showing without its link
        if code in ALL_RULES:
            path = folders.cache() / "rules" / f"{code}.md"
            path.parent.mkdir(exist_ok=True)
            path.write_text(f"# {code}\n\n{ALL_RULES[code].page}\n", encoding="utf-8")
            return path
    return None
