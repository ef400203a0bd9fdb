"""The observer that stamps each NaN and infinity where it is made, and moves the stamp with it.

PTX moves floats as untyped bits, so a move carries its stamps whatever the value is. A stamp on a finite value does
no harm, since arithmetic looks only at those of its operands that are not finite.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from oxide_analyzers.emulator import warps
from oxide_analyzers.emulator.events import (
    AccessEvent,
    BarrierEvent,
    ExecutionStep,
    LineEvent,
    Observer,
    RegionAccess,
    RegionWrite,
)
from oxide_analyzers.emulator.geometry import Batch
from oxide_analyzers.emulator.origins import stamps
from oxide_analyzers.emulator.origins.float_bits import constant_in, numbers_in
from oxide_analyzers.emulator.origins.stamps import BIRTH, ROOT, Shadow
from oxide_analyzers.emulator.origins.tiles import TileFlows
from oxide_analyzers.ptx import effects
from oxide_analyzers.ptx.datatypes import Array, DataType
from oxide_analyzers.ptx.operands import Operand

_PLAIN_ACCESSES = (effects.MemoryLoad, effects.MemoryStore, effects.AtomicUpdate)


@dataclass(frozen=True, slots=True)
class GivenValues:
    """Which kinds the launch was given. A value with no stamp may then be one of those, and no line is to blame."""

    has_nan: bool = False
    has_infinity: bool = False


class NonFiniteTracer(Observer):
    def __init__(self, given: GivenValues, outputs: Collection[str]) -> None:
        """`outputs` names the buffers whose stamps will be asked for."""
        self.shadow = Shadow()
        self._tiles = TileFlows(self.shadow)
        self._given = given
        self._outputs = outputs
        self._step_number = 0

    def on_batch(self, batch: Batch) -> None:
        self.shadow.start_batch()

    def on_line(self, event: LineEvent) -> None:
        self._step_number += 1
        effect = event.instruction.effect
        if not len(event.active_lanes) or _is_shuffle(effect):
            return
        step = ExecutionStep(event.instruction, event.frame, event.active_lanes)
        if isinstance(effect, effects.Arithmetic):
            self.shadow.write(step, effect.results[0], step.lanes, self._of_arithmetic(step, effect))
        elif (effect.results or effect.accesses) and not isinstance(effect, _PLAIN_ACCESSES):
            self._tiles.start(step, stamps.of_step(self._step_number, step.lanes))

    def _write_results(self, step: ExecutionStep, carried: Array | None) -> None:
        for result in step.instruction.effect.results:
            self.shadow.write(step, result, step.lanes, carried)

    def _of_source(self, step: ExecutionStep, source: Operand, datatype: DataType) -> Array | None:
        if constant_in(source, datatype) is not None:
            return stamps.of_step(self._step_number, step.lanes)
        return self.shadow.read(step.frame, source, step.lanes)

    # Arithmetic

    def _of_arithmetic(self, step: ExecutionStep, effect: effects.Arithmetic) -> Array | None:
        formula = effect.formula
        typed_sources = list(zip(effect.sources, formula.source_types, strict=True))
        opcode = step.instruction.mnemonic.opcode
        if opcode == "selp":
            return self._of_selection(step, typed_sources)
        if opcode == "mov":
            return self._of_source(step, *typed_sources[0])
        if formula.result_type.is_float:
            return self._of_float(step, effect)
        if formula.result_type is DataType.PRED or any(datatype.is_float for datatype in formula.source_types):
            return None
        carried = None
        for source in effect.sources:  # such as the `xor` that changes a sign
            carried = stamps.either(carried, self.shadow.read(step.frame, source, step.lanes))
        if opcode in ("or", "xor"):  # a library may make an infinity by setting the bits of the exponent
            carried = stamps.either(carried, self._of_source(step, *typed_sources[1]))
        return carried

    def _of_selection(self, step: ExecutionStep, typed_sources: list[tuple[Operand, DataType]]) -> Array | None:
        if_true, if_false = (self._of_source(step, *typed) for typed in typed_sources[:2])
        if if_true is None and if_false is None:
            return None
        holds = step.frame.read_each(*typed_sources[2], step.lanes)
        return np.where(holds[:, None], 0 if if_true is None else if_true, 0 if if_false is None else if_false)

    def _of_float(self, step: ExecutionStep, effect: effects.Arithmetic) -> Array | None:
        formula = effect.formula
        typed_sources = list(zip(effect.sources, formula.source_types, strict=True))
        bits = [step.frame.read(source, datatype, step.lanes) for source, datatype in typed_sources]
        results = numbers_in(formula.compute(*bits), formula.result_type)
        if np.isfinite(results).all():
            return None
        operands = []
        for (source, datatype), source_bits in zip(typed_sources, bits, strict=True):
            if datatype.is_float:
                operands.append((numbers_in(source_bits, datatype), self._of_source(step, source, datatype)))
        return self._of_results(step.lanes, np.broadcast_to(results, step.lanes.shape), operands)

    def _of_results(self, lanes: Array, results: Array, operands: list[tuple[Array, Array | None]]) -> Array:
        """A result has the stamps of an operand of its kind. Without one, it is born here."""
        fresh = stamps.of_step(self._step_number, lanes)
        is_nan = np.isnan(results)
        is_infinite = np.isinf(results)
        carried = fresh.copy()
        # Each rule overrides those before it: `max(-inf, inf)` must take the stamps of the equal operand.
        for numbers, source_stamps in operands:
            if source_stamps is not None:
                is_cause = is_nan & np.isinf(numbers) & (source_stamps[:, ROOT] != 0)
                carried[is_cause, ROOT] = source_stamps[is_cause, ROOT]
        may_be_given = np.where(is_nan, self._given.has_nan, self._given.has_infinity)[:, None]
        for must_be_equal in (False, True):
            for numbers, source_stamps in operands:
                inherited = stamps.blank(len(lanes)) if source_stamps is None else source_stamps
                inherited = np.where((inherited == 0) & ~may_be_given, fresh, inherited)
                is_alike = numbers == results if must_be_equal else np.isinf(numbers)
                inherits = (is_nan & np.isnan(numbers)) | (is_infinite & is_alike)
                carried[inherits] = inherited[inherits]
        carried[~(is_nan | is_infinite)] = 0
        return carried

    # Between lanes

    def on_barrier(self, event: BarrierEvent) -> None:
        effect = event.instruction.effect
        if isinstance(effect, effects.WarpCollective) and _is_shuffle(effect):
            lane_ids = event.batch.lane_ids[event.lanes]
            distance, control = (event.frame.read_each(each, DataType.S32, event.lanes) for each in effect.sources[1:3])
            source_ids, _ = warps.shuffle_sources(effect.mode, lane_ids, distance, control)
            source_lanes = np.minimum(event.lanes - lane_ids + source_ids, len(event.batch.lanes) - 1)
            carried = self.shadow.read(event.frame, effect.sources[0], source_lanes)
            self.shadow.write(event, effect.results[0], event.lanes, carried)

    # Memory

    def on_access(self, event: AccessEvent) -> None:
        effect = event.instruction.effect
        if isinstance(effect, effects.MemoryLoad):
            self._load(event)
        elif isinstance(effect, effects.MemoryStore):
            self._store(event)
        elif isinstance(effect, effects.AtomicUpdate):
            self._update(event)
        elif event.operand.writes:
            for part, carried in zip(event.in_bounds, self._tiles.written(event), strict=True):
                self.shadow.store(part, self._or_store(part, carried))
        else:
            self._tiles.read(event)

    def _load(self, event: AccessEvent) -> None:
        results = event.instruction.effect.results
        self._write_results(event, None)
        for part in event.in_bounds:
            self.shadow.write(event, results[_element_of(event, part)], part.lanes, self.shadow.load(part))

    def _store(self, event: AccessEvent) -> None:
        for part in event.in_bounds:
            step = ExecutionStep(event.instruction, event.frame, part.lanes)
            source = event.instruction.effect.sources[_element_of(event, part)]
            self.shadow.store(part, self._or_store(part, self._of_source(step, source, event.operand.type)))

    def _or_store(self, part: RegionAccess, carried: Array | None) -> Array | None:
        """A value that was put together from bits has no stamp. The best that is known of it is who stores it."""
        if part.region.name not in self._outputs or self._given.has_nan or self._given.has_infinity:
            return carried
        return stamps.either(carried, stamps.of_step(self._step_number, part.lanes))

    def _update(self, event: AccessEvent) -> None:
        """The lanes that update one address all see its final value, so the one whose operand caused that must win."""
        effect, datatype = event.instruction.effect, event.operand.type
        for part in event.in_bounds:
            step = ExecutionStep(event.instruction, event.frame, part.lanes)
            before = self.shadow.load(part)
            carried = self._of_source(step, effect.sources[-1], datatype)
            self._write_results(step, before)
            if not (datatype.is_float and isinstance(part, RegionWrite)):
                self.shadow.store(part, stamps.either(carried, before))
                continue
            operand = numbers_in(step.frame.read_each(effect.sources[-1], datatype, part.lanes), datatype)
            operands = [(operand, carried), (numbers_in(part.old_values, datatype), before)]
            after = self._of_results(part.lanes, numbers_in(part.final_values, datatype), operands)
            earliest_last = np.argsort(-after[:, BIRTH], kind="stable")
            self.shadow.store(replace(part, indices=part.indices[earliest_last]), after[earliest_last])


def _is_shuffle(effect: effects.Effect) -> bool:
    return isinstance(effect, effects.WarpCollective) and effect.kind is effects.CollectiveKind.SHUFFLE


def _element_of(event: AccessEvent, part: RegionAccess) -> int:
    """Which element of a vector a part is."""
    if event.operand.count == 1:
        return 0
    first_address = int(event.addresses[np.searchsorted(event.lanes, part.lanes[0])])
    return (part.region.generic_address + int(part.offsets[0]) - first_address) // part.size
