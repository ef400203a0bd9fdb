"""The conditions of `#[cfg(...)]`, and of Cargo's `[target.'cfg(...)']` tables."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

_TOKEN = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:[^"\\]|\\.)*"|(?:r#)?\w+|\S', re.DOTALL)
_MAX_DEPTH = 64


@dataclass(frozen=True, slots=True)
class Option:
    """A configuration option, such as `unix` or `feature = "gpu"`."""

    name: str
    value: str | None = None

    def __str__(self) -> str:
        return self.name if self.value is None else f'{self.name} = "{self.value}"'


@dataclass(frozen=True, slots=True)
class AllOf:
    parts: tuple["Condition", ...]

    def __str__(self) -> str:
        return f"all({', '.join(map(str, self.parts))})"


@dataclass(frozen=True, slots=True)
class AnyOf:
    parts: tuple["Condition", ...]

    def __str__(self) -> str:
        return f"any({', '.join(map(str, self.parts))})"


@dataclass(frozen=True, slots=True)
class Not:
    part: "Condition"

    def __str__(self) -> str:
        return f"not({self.part})"


Condition = Option | AllOf | AnyOf | Not

ALWAYS = AllOf(())
NEVER = AnyOf(())
TEST = Option("test")
_LITERALS: dict[str, Condition] = {"true": ALWAYS, "false": NEVER}


def feature(name: str) -> Option:
    return Option("feature", name)


def both(first: Condition, second: Condition) -> Condition:
    if first is ALWAYS or first == second:
        return second
    if second is ALWAYS:
        return first
    return AllOf((first, second))


def holds(condition: Condition, is_set: Callable[[Option], bool | None]) -> bool | None:
    """Evaluates a condition. None stands for "not known", in the answers of `is_set` and in the result."""
    if isinstance(condition, Option):
        return is_set(condition)
    if isinstance(condition, Not):
        inner = holds(condition.part, is_set)
        return None if inner is None else not inner
    deciding_value = isinstance(condition, AnyOf)
    values = [holds(part, is_set) for part in condition.parts]
    if deciding_value in values:
        return deciding_value
    return None if None in values else not deciding_value


def options_in(condition: Condition) -> Iterator[Option]:
    if isinstance(condition, Option):
        yield condition
    elif isinstance(condition, Not):
        yield from options_in(condition.part)
    else:
        for part in condition.parts:
            yield from options_in(part)


@lru_cache(maxsize=4096)
def parse(text: str) -> Condition:
    """Reads what stands inside `cfg(...)`. Text that is no condition counts as true, so that rustc gets to judge it."""
    tokens = [token for token in _TOKEN.findall(text) if not token.startswith(("//", "/*"))]
    tokens.reverse()
    try:
        condition = _take_condition(tokens, depth=0)
    except (IndexError, ValueError):
        return ALWAYS
    return condition if tokens in ([], [","]) else ALWAYS


def _take_condition(tokens: list[str], depth: int) -> Condition:
    """Takes one condition off the end of the reversed tokens."""
    name = tokens.pop().removeprefix("r#")
    if not name.isidentifier() or depth > _MAX_DEPTH:
        raise ValueError(name)
    following = tokens[-1] if tokens else ""
    if following == "=":
        tokens.pop()
        return Option(name, _unquoted(tokens.pop()))
    if following != "(":
        return _LITERALS.get(name) or Option(name)
    parts = _take_list(tokens, depth + 1)
    if name == "all":
        return AllOf(parts)
    if name == "any":
        return AnyOf(parts)
    if name == "not" and len(parts) == 1:
        return Not(parts[0])
    raise ValueError(name)


def _take_list(tokens: list[str], depth: int) -> tuple[Condition, ...]:
    tokens.pop()
    parts = []
    while tokens[-1] != ")":
        parts.append(_take_condition(tokens, depth))
        if tokens[-1] == ",":
            tokens.pop()
    tokens.pop()
    return tuple(parts)


def _unquoted(token: str) -> str:
    if len(token) < 2 or not token.startswith('"'):
        raise ValueError(token)
    return token[1:-1]
