"""Which generations of the API a crate can be written for."""

import re

from oxide_analyzers.model.dialect import Generation
from oxide_analyzers.model.program import Crate
from oxide_analyzers.syntax.parse import Parsed, per_file

_V1, _V2, _LATEST = Generation.V0_1, Generation.V0_2, Generation.LATEST
_LAUNCH = re.compile(rb"cuda_launch!")


def _spelling(pattern: str) -> re.Pattern[bytes]:
    """A space in the pattern stands for any white space and comments."""
    return re.compile(pattern.replace(" ", r"(?:\s|//.*|/\*[\s\S]*?\*/)*+").encode())


# Spellings that only some generations accept, strongest first. Each starts with a literal, which
# keeps the search fast.
_EVIDENCE: list[tuple[re.Pattern[bytes], tuple[Generation, ...]]] = [
    (_spelling(r"index_2d \( [^)]"), (_V1,)),
    (_spelling(r"index_2d_runtime \( [^)&]"), (_V2, _LATEST)),
    (_spelling(r"index_2d_runtime \( &"), (_LATEST,)),
    (_spelling(r"launch_cont(?:ract \(|ext =)"), (_LATEST,)),
    (_spelling(r"RowWidth::new"), (_LATEST,)),
    (_spelling(r"index_2d :: <"), (_LATEST, _V2)),
    (_spelling(r"cuda_module \]"), (_LATEST, _V2)),
    (_spelling(r"get_mut_indexed \("), (_LATEST, _V2)),
]


def generations(crate: Crate) -> tuple[Generation, ...]:
    """The generations that fit, the likeliest first. One alone means that it is certain."""
    if crate.spec.generation is not None:
        return (crate.spec.generation,)
    seen = [_evidence(parsed) for parsed in crate.files.values()]
    for index, (_, allowed) in enumerate(_EVIDENCE):
        if any(index in found for found in seen):
            later = [fits for i, (_, fits) in enumerate(_EVIDENCE) if any(i in found for found in seen)]
            return tuple(g for g in allowed if all(g in fits for fits in later)) or allowed
    # The launch macros need `unsafe` only in the latest generation.
    return (_V1, _V2, _LATEST) if any(-1 in found for found in seen) else (_LATEST, _V2, _V1)


@per_file
def _evidence(parsed: Parsed) -> frozenset[int]:
    """The indices into `_EVIDENCE` that a file shows, and -1 for a launch macro in safe code."""
    root, data = parsed.tree.root_node, parsed.source.data

    def first_in_code(pattern: re.Pattern[bytes]) -> int | None:
        for match in pattern.finditer(data):
            node = root.named_descendant_for_byte_range(match.start(), match.start() + 1)
            if node is not None and node.type in ("identifier", "field_identifier", "type_identifier"):
                return match.start()
        return None

    found = {index for index, (pattern, _) in enumerate(_EVIDENCE) if first_in_code(pattern) is not None}
    launch = first_in_code(_LAUNCH)
    if launch is not None and b"unsafe" not in data[max(0, launch - 80) : launch]:
        found.add(-1)
    return frozenset(found)
