"""Where a pinned revision of cuda-oxide stands in its history.

`revisions.txt` lists the commits of its main branch, oldest first, up to the last one that matters
here. Any other revision is taken to be newer. Its home is `cuda-oxide/` in https://github.com/NVIDIA/cuda-rust.
"""

from functools import cache
from importlib.resources import files

from oxide_analyzers.model.dialect import Generation

_TAGS = {"v0.1.0": "4a56e42", "v0.2.0": "faea395", "v0.2.1": "4514af2"}
_FUSES_FROM = "81cf422"


@cache
def _history() -> dict[str, int]:
    return {
        commit: index for index, commit in enumerate(files(__package__).joinpath("revisions.txt").read_text().split())
    }


def is_before(revision: str | None, commit: str) -> bool:
    """Whether a tag or a commit is known to be older than a listed commit."""
    position = _history().get(_TAGS.get(revision or "", revision or "")[:7].lower())
    return position is not None and position < _history()[commit]


def fuses(revision: str | None, generation: Generation) -> bool:
    """Whether it makes one instruction of a multiplication and an addition."""
    is_listed = is_before(revision, next(reversed(_history())))
    return not is_before(revision, _FUSES_FROM) if is_listed else generation is Generation.LATEST
