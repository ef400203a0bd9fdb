"""Which generations of cuda-oxide's API a crate can be written for, where its dependencies do not say."""

import re
from dataclasses import dataclass

from oxide_analyzers.model.dialect import Generation
from oxide_analyzers.model.program import Crate
from oxide_analyzers.syntax.parse import Parsed, per_file

_OLDEST_FIRST = (Generation.V0_1, Generation.V0_2, Generation.LATEST)
_NEWEST_FIRST = _OLDEST_FIRST[::-1]

_WHITE_SPACE_AND_COMMENTS = r"(?:\s|//.*|/\*[\s\S]*?\*/)*+"
_LAUNCH_MACRO = re.compile(rb"cuda_launch!")
# How far before a launch macro its `unsafe` is looked for, in bytes.
_REACH_OF_UNSAFE = 80
_NAME_KINDS = ("identifier", "field_identifier", "type_identifier")


@dataclass(frozen=True, slots=True, eq=False)
class _Clue:
    """Code that only some generations accept."""

    pattern: re.Pattern[bytes]
    generations: tuple[Generation, ...]
    """The likeliest first."""


def _clue(pattern: str, *generations: Generation) -> _Clue:
    """A space in the pattern stands for any white space and comments."""
    return _Clue(re.compile(pattern.replace(" ", _WHITE_SPACE_AND_COMMENTS).encode()), generations)


# The strongest first. Each starts with a literal, which keeps the search fast.
_CLUES = (
    _clue(r"index_2d \( [^)]", Generation.V0_1),
    _clue(r"index_2d_runtime \( [^)&]", Generation.V0_2, Generation.LATEST),
    _clue(r"index_2d_runtime \( &", Generation.LATEST),
    _clue(r"launch_cont(?:ract \(|ext =)", Generation.LATEST),
    _clue(r"RowWidth::new", Generation.LATEST),
    _clue(r"index_2d :: <", Generation.LATEST, Generation.V0_2),
    _clue(r"cuda_module \]", Generation.LATEST, Generation.V0_2),
    _clue(r"get_mut_indexed \(", Generation.LATEST, Generation.V0_2),
)


def generations(crate: Crate) -> tuple[Generation, ...]:
    """The generations that fit, the likeliest first. One alone means that it is certain."""
    if crate.spec.generation is not None:
        return (crate.spec.generation,)

    files = crate.files.values()
    seen = {clue for parsed in files for clue in _clues_in(parsed)}
    clues = [clue for clue in _CLUES if clue in seen]
    if not clues:
        # The launch macros need `unsafe` only in the latest generation.
        return _OLDEST_FIRST if any(map(_launches_in_safe_code, files)) else _NEWEST_FIRST

    strongest = clues[0].generations
    fitting_all = tuple(generation for generation in strongest if all(generation in clue.generations for clue in clues))
    return fitting_all or strongest


@per_file
def _clues_in(parsed: Parsed) -> list[_Clue]:
    return [clue for clue in _CLUES if _first_match_in_code(parsed, clue.pattern) is not None]


@per_file
def _launches_in_safe_code(parsed: Parsed) -> bool:
    launch = _first_match_in_code(parsed, _LAUNCH_MACRO)
    if launch is None:
        return False
    return b"unsafe" not in parsed.source.data[max(0, launch - _REACH_OF_UNSAFE) : launch]


def _first_match_in_code(parsed: Parsed, pattern: re.Pattern[bytes]) -> int | None:
    """The offset of the first match that is not in a comment or a string."""
    root = parsed.tree.root_node
    for match in pattern.finditer(parsed.source.data):
        node = root.named_descendant_for_byte_range(match.start(), match.start() + 1)
        if node is not None and node.type in _NAME_KINDS:
            return match.start()
    return None
