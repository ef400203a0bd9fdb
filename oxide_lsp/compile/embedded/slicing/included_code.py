"""The names in a file that `include!` puts in place of an expression. Such a file is no module, so it is not parsed."""

import re
from functools import lru_cache
from pathlib import Path

from oxide_analyzers.model.names import Space
from oxide_lsp.compile.embedded.slicing.mentions import Certainty, Mention, Mentions
from oxide_lsp.workspace.files import disk_stamp

_WRITTEN_PATH = re.compile(r"\b[^\W\d]\w*(?:\s*::\s*[^\W\d]\w*)*")


def mentions_in_file(path: str) -> Mentions:
    """All are guesses. A file that cannot be read has none, and rustc says why."""
    return _read(path, disk_stamp(path))


@lru_cache(maxsize=64)
def _read(path: str, stamp: object) -> Mentions:
    mentions = Mentions()
    try:
        text = Path(path).read_text(encoding="utf-8", errors="replace")
    except OSError:
        return mentions
    for written in dict.fromkeys(_WRITTEN_PATH.findall(text)):
        segments = tuple(segment.strip() for segment in written.split("::"))
        mentions.paths[Mention(segments, tuple(Space), Certainty.GUESS)] = None
        mentions.members.update(segments)
    return mentions
