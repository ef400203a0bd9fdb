"""Whether a program's host code may ask the driver for more shared memory than a block gets by default."""

from oxide_analyzers.model.program import Program

# The names of the function attribute in the APIs, and of the calls that can set it by its number.
_WORDS = (b"MAX_DYNAMIC_SHARED", b"MaxDynamicShared", b"max_dynamic_shared", b"FuncSetAttribute", b"set_attribute(")


def may_opt_in(program: Program) -> bool:
    """We do not follow for which function it asks, or for how much."""
    return any(_is_in_code(word, source.data) for source in program.sources.values() for word in _WORDS)


def _is_in_code(word: bytes, text: bytes) -> bool:
    """Whether it stands anywhere but in a line comment."""
    position = text.find(word)
    while position >= 0:
        line_start = text.rfind(b"\n", 0, position) + 1
        if b"//" not in text[line_start:position]:
            return True
        position = text.find(word, position + 1)
    return False
