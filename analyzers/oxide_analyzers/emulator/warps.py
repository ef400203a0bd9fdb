"""The instructions in which the lanes of a warp see each other."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from oxide_analyzers.emulator.frames import Frame
from oxide_analyzers.emulator.steps import Step
from oxide_analyzers.ptx import meanings
from oxide_analyzers.ptx.architecture import WARP
from oxide_analyzers.ptx.floats import Array
from oxide_analyzers.ptx.parser import Instruction

_BITS = np.uint32(1) << np.arange(WARP, dtype=np.uint32)
_REDUCTIONS: dict[str, np.ufunc] = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


@dataclass(frozen=True, slots=True)
class Warps:
    """For each thread of a batch, its warp there and its lane in that."""

    warp: Array
    lane: Array

    def masks(self, threads: Array, chosen: Array | bool = True) -> Array:
        """For each warp, a bit for each of these threads that is chosen."""
        weights = _BITS[self.lane[threads]] * chosen
        return np.bincount(self.warp[threads], weights, int(self.warp[-1]) + 1).astype(np.uint32)

    def table(self, threads: Array, values: Array) -> Array:
        """A row for each warp."""
        rows = np.zeros((int(self.warp[-1]) + 1, WARP), values.dtype)
        rows[self.warp[threads], self.lane[threads]] = values
        return rows


def collective(frame: Frame, warps: Warps, one: Instruction) -> Step | None:
    """For the threads that have all arrived. The mask of those that take part is the last operand."""
    form = meanings.form_of(one)
    result, _, flag = one.operands[0].partition("|")
    mode = next((word for word in form.words if word != "sync"), "")

    def operand(index: int, kind: str, threads: Array) -> Array:
        return np.broadcast_to(frame.reader(one.operands[index], kind)(threads), threads.shape)

    def members(threads: Array) -> Array:
        return np.asarray(operand(-1, "u32", threads) & warps.masks(threads)[warps.warp[threads]])

    def shuffle(threads: Array) -> tuple[Array, Array]:
        lane, by, packed = warps.lane[threads], operand(2, "s32", threads) & 31, operand(3, "s32", threads)
        fixed = packed >> 8 & 31
        last = lane & fixed | packed & 31 & ~fixed
        source = {"up": lane - by, "down": lane + by, "bfly": lane ^ by, "idx": lane & fixed | by & ~fixed}[mode]
        is_inside = source >= last if mode == "up" else source <= last
        return warps.table(threads, operand(1, "u32", threads))[
            warps.warp[threads], np.where(is_inside, source, lane)
        ], is_inside

    def vote(threads: Array) -> tuple[Array, Array]:
        mask = members(threads)
        ballot = warps.masks(threads, operand(1, "pred", threads))[warps.warp[threads]] & mask
        return {"ballot": ballot, "all": ballot == mask, "any": ballot != 0, "uni": (ballot == 0) | (ballot == mask)}[
            mode
        ], mask

    def match(threads: Array) -> tuple[Array, Array]:
        values, mask = operand(1, form.kind, threads), members(threads)
        same = ((warps.table(threads, values)[warps.warp[threads]] == values[:, None]) * _BITS).sum(
            axis=1, dtype=np.uint32
        ) & mask
        return same if mode == "any" else mask * (same == mask), same == mask

    def reduce(threads: Array) -> tuple[Array, Array]:
        values, mask = operand(1, form.kind, threads), members(threads)
        filler = values[:, None] if mode not in ("add", "xor") else values.dtype.type(0)
        rows = np.where(mask[:, None] & _BITS != 0, warps.table(threads, values)[warps.warp[threads]], filler)
        return _REDUCTIONS[mode].reduce(rows, axis=1, dtype=values.dtype), mask

    known: dict[str, tuple[Callable[[Array], tuple[Array, Array]], tuple[str, ...]]] = {
        "shfl": (shuffle, ("up", "down", "bfly", "idx")),
        "vote": (vote, ("ballot", "all", "any", "uni")),
        "match": (match, ("any", "all")),
        "redux": (reduce, tuple(_REDUCTIONS)),
    }
    if one.opcode == "bar":
        return lambda threads: None
    compute, modes = known[one.opcode]

    def run(threads: Array) -> None:
        value, second = compute(threads)
        frame.write(result, threads, value)
        if flag:
            frame.write(flag, threads, second)

    return run if mode in modes and set(form.words) == {"sync", mode} and form.kind[0] != "f" else None
