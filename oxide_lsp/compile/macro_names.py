"""The names that cuda-oxide's attribute macros give to functions."""

import re

# Users may not start a name with `cuda_oxide_`. What follows differs between revisions, and ends in a hash.
_PREFIX = re.compile(r"^cuda_oxide_\w*?_[0-9a-f]{8}_")


def written_name(path: str) -> str:
    """The name that the user gave the function at a path."""
    return _PREFIX.sub("", path.rpartition("::")[2])
