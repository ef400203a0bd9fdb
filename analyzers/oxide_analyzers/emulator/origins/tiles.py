"""Move stamps through the instructions that work on whole tiles: tensor cores, and asynchronous copies.

Which element goes where is followed only for a plain copy. Otherwise any stamp that a warp puts in may be on any value
that it gets out, so of several causes in one tile the wrong one may be named.
"""

import numpy as np

from oxide_analyzers.emulator.events import AccessEvent, ExecutionStep
from oxide_analyzers.emulator.geometry import Batch
from oxide_analyzers.emulator.origins import stamps
from oxide_analyzers.emulator.origins.float_bits import numbers_in
from oxide_analyzers.emulator.origins.stamps import BIRTH, Shadow
from oxide_analyzers.ptx.async_effects import MatrixProduct, WarpgroupProduct
from oxide_analyzers.ptx.datatypes import Array, DataType
from oxide_analyzers.ptx.fragments import ElementType
from oxide_analyzers.ptx.operands import Operand, flattened

Product = MatrixProduct | WarpgroupProduct

_REGISTER_TYPES = {
    ElementType.F64: DataType.F64,
    ElementType.F32: DataType.F32,
    ElementType.TF32: DataType.F32,
    ElementType.F16: DataType.F16X2,
    ElementType.BF16: DataType.BF16X2,
}


class TileFlows:
    def __init__(self, shadow: Shadow) -> None:
        self._shadow = shadow
        self._last_read: list[tuple[Array, Array | None]] = []
        """The lanes and the stamps of each part of the read that a copy has just made."""

    def start(self, step: ExecutionStep, own: Array) -> None:
        """Before an instruction runs. `own` are the stamps of values that are born in it."""
        self._last_read = []
        effect = step.instruction.effect
        if isinstance(effect, Product):
            self._multiply(step, effect, own)
        else:
            inherited = self._of_sources(step)
            for result in effect.results:
                self._shadow.write(step, result, step.lanes, inherited)

    def _of_sources(self, step: ExecutionStep) -> Array | None:
        inherited = None
        for source in flattened(step.instruction.effect.sources):
            inherited = stamps.either(inherited, self._shadow.read(step.frame, source, step.lanes))
        return _spread(step.batch, step.lanes, inherited, step.lanes)

    def _multiply(self, step: ExecutionStep, effect: Product, own: Array) -> None:
        """Its results are not known yet, so each gets a stamp. That of a finite one is ignored by whoever reads it."""
        form = effect.form
        factors = [(register, form.a_type) for register in effect.a]
        sums = effect.results
        if isinstance(effect, MatrixProduct):
            factors += [(register, form.b_type) for register in effect.b]
            sums = effect.c
        of_factors = None
        for register, element in factors:
            of_factors = stamps.either(of_factors, self._if_not_finite(step, register, element))
        fresh = stamps.either(_spread(step.batch, step.lanes, of_factors, step.lanes), own)
        of_sums = [self._if_not_finite(step, register, form.c_type) for register in sums]
        for index, result in enumerate(effect.results):
            of_sum = of_sums[index * len(sums) // len(effect.results)]
            self._shadow.write(step, result, step.lanes, stamps.either(of_sum, fresh))

    def _if_not_finite(self, step: ExecutionStep, register: Operand, element: ElementType) -> Array | None:
        inherited = self._shadow.read(step.frame, register, step.lanes)
        if inherited is None or element not in _REGISTER_TYPES:
            return inherited
        datatype = _REGISTER_TYPES[element]
        numbers = numbers_in(step.frame.read(register, datatype, step.lanes), datatype)
        return np.where(np.isfinite(numbers)[:, None], 0, inherited)

    def read(self, event: AccessEvent) -> None:
        self._last_read = [(part.lanes, self._shadow.load(part)) for part in event.in_bounds]
        if not event.instruction.effect.results:
            return
        whole_warps = np.flatnonzero(np.isin(event.batch.warps, event.batch.warps[event.lanes]))
        inherited = self._of_last_read(event.batch, whole_warps)
        for result in event.instruction.effect.results if inherited is not None else ():
            before = self._shadow.read(event.frame, result, whole_warps)
            self._shadow.write(event, result, whole_warps, stamps.either(inherited, before))

    def written(self, event: AccessEvent) -> list[Array | None]:
        """The stamps for each part of a write."""
        if [len(lanes) for lanes, _ in self._last_read] == [len(part.lanes) for part in event.in_bounds]:
            return [inherited for _, inherited in self._last_read]
        whole_warps = np.flatnonzero(np.isin(event.batch.warps, event.batch.warps[event.lanes]))
        of_warps = self._of_sources(ExecutionStep(event.instruction, event.frame, whole_warps))
        of_warps = stamps.either(of_warps, self._of_last_read(event.batch, whole_warps))
        return [_spread(event.batch, whole_warps, of_warps, part.lanes) for part in event.in_bounds]

    def _of_last_read(self, batch: Batch, to_lanes: Array) -> Array | None:
        inherited = None
        for lanes, read in self._last_read:
            inherited = stamps.either(inherited, _spread(batch, lanes, read, to_lanes))
        return inherited


def _spread(batch: Batch, lanes: Array, inherited: Array | None, to_lanes: Array) -> Array | None:
    """Each of `to_lanes` gets the stamps of one of `lanes` in its warp, if any of those has some."""
    if inherited is None:
        return None
    by_warp = stamps.blank(batch.warp_count)
    has_stamp = inherited[:, BIRTH] != 0
    by_warp[batch.warps[lanes[has_stamp]]] = inherited[has_stamp]
    return np.asarray(by_warp[batch.warps[to_lanes]])
