"""What a kernel needs of a GPU, in words: registers, memory, occupancy, and what an edit changed."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from oxide_analyzers.flow.trace import Contract, Launch
from oxide_analyzers.ptx import architecture
from oxide_lsp.compile.result import Entry

SEPARATOR = " · "
_ASSUMED_THREADS = 256
_MAX_BLOCK_SIZES = 3


@dataclass(frozen=True, slots=True)
class BlockSize:
    """A block, as far as occupancy goes."""

    threads: int
    dynamic_bytes: int | None
    is_assumed: bool = False


def block_sizes(launches: Iterable[Launch], contract: Contract) -> list[BlockSize]:
    """Those of some launches, else of the kernel's contract."""
    launched = []
    for launch in launches:
        threads = math.prod(extent.value or 0 for extent in launch.config.block)
        if threads > 0 and not launch.result.may_be_meant_to_fail:
            launched.append(BlockSize(threads, launch.config.shared.value))
    if launched:
        return list(dict.fromkeys(launched))[:_MAX_BLOCK_SIZES]
    dynamic_bytes = contract.shared[1] if contract.shared else None
    if contract.block is not None:
        return [BlockSize(math.prod(contract.block), dynamic_bytes)]
    return [BlockSize(contract.max_threads or _ASSUMED_THREADS, dynamic_bytes, is_assumed=True)]


def resources(entry: Entry, is_brief: bool = False) -> list[str]:
    """In brief, it leaves out what the kernel does not use."""
    now = entry.resources
    if now is None:
        return [f"registers, shared memory and spills are unknown: {entry.remark or 'ptxas is running'}"]
    before = entry.before or now
    parts = [f"{_change(before.registers, now.registers)} registers"]
    if now.shared_bytes or before.shared_bytes or not is_brief:
        parts.append(f"{_change(before.shared_bytes, now.shared_bytes)} bytes shared memory")
    if now.stack_bytes or before.stack_bytes:
        parts.append(f"{_change(before.stack_bytes, now.stack_bytes)} bytes local memory")
    if now.spill_store_bytes or before.spill_store_bytes:
        stored = _change(before.spill_store_bytes, now.spill_store_bytes)
        loaded = _change(before.spill_load_bytes, now.spill_load_bytes)
        parts.append(f"spills: {stored} bytes stored, {loaded} loaded")
    elif not is_brief:
        parts.append("no spills")
    return parts


def _change(old: int, new: int) -> str:
    return str(new) if old == new else f"{old} → {new}"


def occupancy(entry: Entry, block: BlockSize, is_brief: bool = False) -> str | None:
    if entry.resources is None:
        return None
    shared_bytes = entry.resources.shared_bytes + (block.dynamic_bytes or 0)
    reached = architecture.occupancy(entry.arch, block.threads, entry.resources.registers, shared_bytes)
    if reached is None:
        return None
    threads = f"an assumed {block.threads}" if block.is_assumed else block.threads
    text = f"{reached.fraction:.0%} occupancy at {threads} threads"
    if block.dynamic_bytes is None and ".extern .shared" in entry.ptx:
        text = f"at most {text}"
    if reached.limiters and not is_brief:
        text += f", limited by {' and '.join(reached.limiters)}"
    return text


def facts(entry: Entry, blocks: list[BlockSize], is_brief: bool = False) -> str:
    occupancies = filter(None, (occupancy(entry, block, is_brief) for block in blocks))
    return SEPARATOR.join([entry.arch, *resources(entry, is_brief), *occupancies])
