"""Keep each kernel's result for as long as nothing that it is made from changes.

So an edit costs rustc the time of the kernels that it touches, however many the crate has.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

from oxide_analyzers.model.program import Crate, Item, Program
from oxide_analyzers.text import Derived
from oxide_lsp.compile.result import Entry, Line, Remark


@dataclass(frozen=True, slots=True)
class Failure:
    reason: str
    remark: Remark | None = None
    """Set where it is the user's error."""


Result = list[Entry | Failure]
"""What became of each entry of a unit. A helper that compiles has an empty list."""

_MAX_KEPT = 2048


def outline(crate: Crate) -> int:
    """A number that changes with anything in the crate but the bodies of its functions."""
    pieces, at = [], dict.fromkeys(crate.files, 0)
    for item in crate.functions():
        body = item.node.child_by_field_name("body")
        if body is not None and b"impl" not in item.text:  # an `impl` in a body applies everywhere
            pieces.append(item.source.data[at[item.source.path] : body.start_byte])
            at[item.source.path] = body.end_byte
    return hash((*pieces, *(crate.files[path].source.data[start:] for path, start in at.items())))


@dataclass(frozen=True, slots=True)
class _Used:
    text: bytes
    path: str
    lines: range
    origins: object = None


def _used(item: Item) -> _Used:
    if isinstance(item.source, Derived):  # its lines move apart from each other
        return _Used(item.text, item.source.path, range(0), item.source.origins)
    first, last = (item.source.line_of(offset) for offset in (item.declaration.start, item.node.end_byte))
    return _Used(item.text, item.source.path, range(first, last + 1))


class Reuse:
    def __init__(self) -> None:
        self._kept: dict[tuple[Hashable, str], tuple[dict[str, _Used], Result]] = {}

    def put(self, context: Hashable, root: Item, needed: Iterable[Item], result: Result) -> None:
        used = {item.key: _used(item) for item in needed}
        if not any(b"line!" in one.text for one in used.values()):
            self._kept.pop((context, root.key), None)
            self._kept[context, root.key] = (used, result)
        if len(self._kept) > _MAX_KEPT:
            del self._kept[next(iter(self._kept))]

    def get(self, context: Hashable, root: Item, program: Program) -> Result | None:
        """The kept result, with its source lines moved to where they are now."""
        if (context, root.key) not in self._kept:
            return None
        used, result = self._kept[context, root.key]
        now = {key: _used(item) for key in used if (item := root if key == root.key else program.items.get(key))}
        if any(key not in now or (now[key].text, now[key].origins) != (u.text, u.origins) for key, u in used.items()):
            return None
        if now == used:
            return result

        def moved(line: Line) -> Line:
            key = next((k for k, one in used.items() if one.path == line[0] and line[1] in one.lines), None)
            return line if key is None else (line[0], line[1] - used[key].lines.start + now[key].lines.start)

        def shifted(one: Entry | Failure) -> Entry | Failure:
            if isinstance(one, Failure):
                return replace(
                    one, remark=one.remark and replace(one.remark, lines=tuple(map(moved, one.remark.lines)))
                )
            chains = {chain: tuple(map(moved, chain)) for chain in set(one.origins)}
            return replace(one, origins=tuple(chains[chain] for chain in one.origins))

        return [shifted(one) for one in result]
