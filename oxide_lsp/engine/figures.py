"""What a kernel needs of a GPU, in words: registers, memory, occupancy, and what an edit changed."""

import math
from dataclasses import dataclass, replace

from oxide_analyzers.analysis import Analysis
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.ptx import architecture
from oxide_lsp.compile.result import Compilation, Entry, Resources

_ASSUMED_THREADS = 256
_MAX_SHAPES = 3
_MAX_REMEMBERED = 4096


@dataclass(frozen=True, slots=True)
class Shape:
    """A block, as far as occupancy goes."""

    threads: int
    dynamic_bytes: int | None
    is_assumed: bool = False


def shapes(analysis: Analysis, kernel: Kernel) -> list[Shape]:
    """Those of its launches, else of its contract."""
    contract, found = analysis.traces[kernel.key].contract, []
    for launch in (one for one in analysis.launches.get(kernel.key, ()) if not one.attempt.may_be_meant_to_fail):
        extents = [term.value or 0 for term in launch.config.block]
        found += [Shape(math.prod(extents), launch.config.shared.value)] if min(extents) > 0 else []
    threads = math.prod(contract.block) if contract.block else contract.max_threads
    stated = Shape(threads or _ASSUMED_THREADS, contract.shared[1] if contract.shared else None, contract.block is None)
    return list(dict.fromkeys(found))[:_MAX_SHAPES] or [stated]


def resources(entry: Entry) -> list[str]:
    now = entry.resources
    if now is None:
        return [f"registers, shared memory and spills are unknown: {entry.remark or 'ptxas is running'}"]
    before = entry.before or now

    def figure(name: str) -> str:
        old, new = getattr(before, name), getattr(now, name)
        return str(new) if old == new else f"{old} → {new}"

    parts = [f"{figure('registers')} registers", f"{figure('shared_bytes')} bytes shared memory"]
    parts += [f"{figure('stack_bytes')} bytes local memory"] * bool(now.stack_bytes or before.stack_bytes)
    spills = f"spills: {figure('spill_store_bytes')} bytes stored, {figure('spill_load_bytes')} loaded"
    return [*parts, spills if now.spill_store_bytes or before.spill_store_bytes else "no spills"]


def occupancy(entry: Entry, shape: Shape) -> str | None:
    used = entry.resources
    shared = used.shared_bytes + (shape.dynamic_bytes or 0) if used else 0
    found = architecture.occupancy(entry.arch, shape.threads, used.registers, shared) if used else None
    if found is None:
        return None
    is_bound = shape.dynamic_bytes is None and ".extern .shared" in entry.ptx
    block = f"{'an assumed ' * shape.is_assumed}{shape.threads} threads"
    text = f"{'at most ' * is_bound}{found.fraction:.0%} occupancy at {block}"
    return f"{text}, limited by {' and '.join(found.limiters)}" if found.limiters else text


def facts(entry: Entry, blocks: list[Shape]) -> str:
    return " · ".join([entry.arch, *resources(entry), *filter(None, (occupancy(entry, shape) for shape in blocks))])


class History:
    """Each entry's resources now, and before its code last changed."""

    def __init__(self) -> None:
        self._seen: dict[tuple[str, str, str, bool], tuple[int, Resources, Resources | None]] = {}

    def noted(self, compilation: Compilation) -> Compilation:
        entries = {key: [self._noted(key, entry) for entry in some] for key, some in compilation.entries.items()}
        while len(self._seen) > _MAX_REMEMBERED:
            del self._seen[next(iter(self._seen))]
        return replace(compilation, entries=entries)

    def _noted(self, kernel: str, entry: Entry) -> Entry:
        if entry.resources is None:
            return entry
        key, code = (kernel, entry.signature.entry, entry.arch, entry.is_preview), hash(entry.ptx)
        old_code, old, older = self._seen.pop(key, (code, entry.resources, None))
        self._seen[key] = (code, entry.resources, before := older if code == old_code else old)
        return replace(entry, before=before) if before else entry
