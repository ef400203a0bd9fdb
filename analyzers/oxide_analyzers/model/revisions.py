"""Where a pinned revision of cuda-oxide stands in its history.

`revisions.txt` lists the commits of its main branch, oldest first, up to the last one that matters
here. Any other revision is taken to be newer. Its home is `cuda-oxide/` in https://github.com/NVIDIA/cuda-rust.
"""

from functools import cache
from importlib.resources import files

from oxide_analyzers.model.dialect import Generation

_TAGS = {"v0.1.0": "4a56e42", "v0.2.0": "faea395", "v0.2.1": "4514af2"}
_HASH_LENGTH = 7
_FIRST_TO_FUSE = "81cf422"


@cache
def _positions() -> dict[str, int]:
    """The position in the history of each listed commit."""
    commits = files(__package__).joinpath("revisions.txt").read_text().split()
    return {commit: position for position, commit in enumerate(commits)}


def is_before(revision: str | None, commit: str) -> bool:
    """Whether a tag or a commit is known to be older than a listed commit."""
    if revision is None:
        return False
    short_hash = _TAGS.get(revision, revision)[:_HASH_LENGTH].lower()
    position = _positions().get(short_hash)
    return position is not None and position < _positions()[commit]


def fuses(revision: str | None, generation: Generation) -> bool:
    """Whether it makes one `fma` instruction of a multiplication and an addition."""
    last_listed = next(reversed(_positions()))
    if is_before(revision, last_listed):
        return not is_before(revision, _FIRST_TO_FUSE)
    return generation is Generation.LATEST
