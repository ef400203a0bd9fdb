"""From the NaNs and infinities in a launch's outputs to a finding for each line that made some."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from oxide_analyzers.emulator.emulation import Emulation
from oxide_analyzers.emulator.findings import RuntimeFinding
from oxide_analyzers.emulator.geometry import MAX_THREADS
from oxide_analyzers.emulator.launch import EmulatedLaunch
from oxide_analyzers.emulator.origins import stamps
from oxide_analyzers.emulator.origins.births import Birth, BirthReader, SourceLines
from oxide_analyzers.emulator.origins.tracer import GivenValues, NonFiniteTracer
from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.ptx.syntax import PtxModule

_FIRST_GROUP_THREADS = 2**11
_MAX_GROUP_THREADS = 2**15
_MAX_FINDINGS = 4
_MAX_BIRTHS_READ = 32


@dataclass(frozen=True, slots=True)
class BadValues:
    """The NaNs, or the infinities, that a launch has left in one buffer."""

    buffer: str
    offsets: Array
    """In bytes, in rising order."""
    values: Array
    """With the dtype that they have there."""
    element_size: int


@dataclass(frozen=True, kw_only=True)
class NonFiniteOutput(RuntimeFinding):
    """Its instructions and threads are those of its births."""

    code = "non-finite"
    births: tuple[Birth, ...]
    """That of the output's value. Before it comes that of an infinity which led to it, if one was computed."""
    buffer: str
    index: int
    """Of the first element that was traced to it."""
    value: float

    @property
    def is_error(self) -> bool:
        """It may be meant, as in a mask."""
        return False


@dataclass(frozen=True, slots=True)
class _Traced:
    """One value of an output, and its stamps."""

    buffer: str
    index: int
    value: float
    root: int
    birth: int


class OutOfTimeError(Exception):
    pass


class OriginSearch:
    def __init__(
        self, launch: EmulatedLaunch, source_lines: SourceLines, given: GivenValues, must_stop: Callable[[], bool]
    ) -> None:
        self._launch = launch
        self._source_lines = source_lines
        self._given = given
        self._must_stop = must_stop

    def findings(self, outputs: Sequence[BadValues]) -> Iterator[NonFiniteOutput]:
        """It explains the first value of each, and any other that the same blocks have written.

        A launch that is not the same on the emulator has none. It raises `OutOfTimeError` once it must stop.
        """
        reported_lines: set[Hashable] = set()
        waiting = list(outputs)
        while waiting:
            launch = self._part_that_writes(waiting[0])
            traced = self._trace(launch, outputs) if launch else []
            explained = {(each.buffer, math.isnan(each.value)) for each in traced}
            waiting = [bad for bad in waiting[1:] if (bad.buffer, math.isnan(bad.values[0])) not in explained]
            for finding in self._explained(launch, traced) if launch and traced else ():
                line = self._source_lines.get(finding.lines[0], finding.lines[0])
                if line not in reported_lines and len(reported_lines) < _MAX_FINDINGS:
                    reported_lines.add(line)
                    yield finding

    def _run(self, emulation: Emulation, is_done: Callable[[], bool] = lambda: False) -> None:
        while emulation.next_step is not None and not is_done():
            if self._must_stop():
                raise OutOfTimeError
            emulation.advance()

    def _part_that_writes(self, bad: BadValues) -> EmulatedLaunch | None:
        """Tracing is slow. So where blocks cannot affect each other, a few that write the first value will do."""
        geometry = self._launch.geometry
        is_small = geometry.block_count * geometry.threads_per_block <= _FIRST_GROUP_THREADS
        if is_small or _may_blocks_communicate(self._launch.module):
            return self._launch
        initial = Emulation(self._launch).buffers[bad.buffer]
        if _are_still_there(initial.data, bad)[0]:  # it would be there whichever blocks ran
            return self._launch
        for blocks in self._groups_of_blocks(likeliest_share=int(bad.offsets[0]) / initial.size):
            part = replace(self._launch, only_blocks=blocks, runs_blocks_together=True)
            emulation = Emulation(part)
            self._run(emulation)
            if _are_still_there(emulation.buffers[bad.buffer].data, bad)[0]:
                return part
        return None

    def _groups_of_blocks(self, likeliest_share: float) -> Iterator[list[int]]:
        """Ever larger ones, further and further from the block that is that far into the grid."""
        geometry = self._launch.geometry
        distances = np.abs(np.arange(geometry.block_count) + 0.5 - likeliest_share * geometry.block_count)
        nearest_first = np.argsort(distances, kind="stable")
        threads = _FIRST_GROUP_THREADS
        start = 0
        while start < geometry.block_count:
            end = start + max(1, threads // geometry.threads_per_block)
            yield sorted(nearest_first[start:end].tolist())
            start = end
            threads = min(4 * threads, _MAX_GROUP_THREADS)

    def _trace(self, launch: EmulatedLaunch, outputs: Sequence[BadValues]) -> list[_Traced]:
        """The first value of each output for each step that made some."""
        tracer = NonFiniteTracer(self._given, {bad.buffer for bad in outputs})
        emulation = Emulation(launch, [tracer])
        self._run(emulation)
        traced = []
        for bad in outputs:
            region = emulation.buffers[bad.buffer]
            origin_stamps = tracer.shadow.at(region, bad.offsets)
            (positions,) = np.nonzero(_are_still_there(region.data, bad) & (origin_stamps[:, stamps.BIRTH] != 0))
            root_steps, _ = np.divmod(origin_stamps[positions, stamps.ROOT], MAX_THREADS)
            _, firsts = np.unique(root_steps, return_index=True)
            for position in np.sort(positions[firsts])[:_MAX_BIRTHS_READ]:
                index = int(bad.offsets[position]) // bad.element_size
                traced.append(
                    _Traced(bad.buffer, index, float(bad.values[position]), *origin_stamps[position].tolist())
                )
        return traced

    def _explained(self, launch: EmulatedLaunch, traced: Sequence[_Traced]) -> Iterator[NonFiniteOutput]:
        reader = BirthReader([stamp for each in traced for stamp in (each.root, each.birth)], self._source_lines)
        self._run(Emulation(launch, [reader]), lambda: reader.is_done)
        for each in traced:
            births = self._worth_telling(reader.births[each.root], reader.births[each.birth])
            yield NonFiniteOutput(
                instructions=tuple(birth.instruction for birth in births),
                threads=tuple(birth.thread for birth in births),
                births=births,
                buffer=each.buffer,
                index=each.index,
                value=each.value,
            )

    def _worth_telling(self, root: Birth, birth: Birth) -> tuple[Birth, ...]:
        """An infinity that the source spells out is no cause, and one inside a library function is not the user's."""
        if root is birth:
            return (birth,)
        root_line, birth_line = (self._source_lines.get(each.instruction.line) for each in (root, birth))
        has_finite_inputs = birth.inputs and all(math.isfinite(number.value) for number in birth.inputs)
        if root.opcode is None and root_line == birth_line and has_finite_inputs:
            return (replace(birth, opcode=None, operands=()),)
        return (birth,) if root.is_constant else (root, birth)


def _are_still_there(data: Array, bad: BadValues) -> Array:
    """For each value, whether a buffer's bytes have it. A GPU's NaN may have other bits than ours."""
    now = data[bad.offsets[:, None] + np.arange(bad.values.itemsize)].view(bad.values.dtype).ravel()
    return np.asarray((now == bad.values) | (np.isnan(now) & np.isnan(bad.values)))


def _may_blocks_communicate(module: PtxModule) -> bool:
    accesses = (access for instruction in module.instructions for access in instruction.effect.accesses)
    return any(access.is_strong and access.space is not StateSpace.SHARED for access in accesses)
