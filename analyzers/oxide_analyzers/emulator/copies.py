"""Run `cp.async`, bulk copies, TMA and `st.async`.

Each is done at once, which is one of the times that a GPU may choose. Whether the kernel would be right at any other
is for an observer to say. A bulk copy is an access to each of its words, all by the thread that started it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from oxide_analyzers.emulator import atomics, clusters, mbarrier_instructions, tensor_maps
from oxide_analyzers.emulator.async_findings import CopyRule, InvalidCopy
from oxide_analyzers.emulator.device import EmulatedDevice
from oxide_analyzers.emulator.errors import LaunchAbortedError
from oxide_analyzers.emulator.events import ExecutionStep, RegionAccess
from oxide_analyzers.emulator.memory import Positions, Update
from oxide_analyzers.emulator.tensor_maps import CHUNK_BYTES, TENSOR_MAP_BYTES, TensorMap
from oxide_analyzers.ptx import async_effects, effects
from oxide_analyzers.ptx.async_effects import BulkCopy
from oxide_analyzers.ptx.datatypes import Array, DataType
from oxide_analyzers.ptx.effects import MemoryOperand

_WORD = DataType.B32.size
_BOX_ALIGNMENT = 128
_NAN_FILL = 0x7FF7_7FF7
"""It is a NaN in every type of float."""


class _Pieces(NamedTuple):
    """One side of some copies, in pieces of one size. Each array has an item for each piece."""

    lanes: Array
    addresses: Array
    size: int
    is_inside: Array | None = None
    """None if all are. Those outside a tensor are not accessed."""


def _of_lanes(step: ExecutionStep, lanes: Array) -> ExecutionStep:
    return ExecutionStep(step.instruction, step.frame, lanes)


def _require(step: ExecutionStep, holds: Array, rule: CopyRule, values: Array) -> None:
    if not holds.all():
        first = holds.argmin()
        thread = step.thread(step.lanes[first])
        fault = InvalidCopy(instructions=(step.site,), threads=(thread,), rule=rule, value=int(values[first]))
        raise LaunchAbortedError(fault)


# cp.async


def copy(device: EmulatedDevice, step: ExecutionStep, effect: effects.AsyncCopy) -> None:
    source, destination = effect.accesses
    if effect.source_size is not None:
        sizes = step.frame.read_each(effect.source_size, DataType.U32, step.lanes)
        _require(step, sizes <= source.size, CopyRule.SOURCE_SIZE, sizes)
    elif effect.ignores_source is not None:
        sizes = np.where(step.frame.read_each(effect.ignores_source, DataType.PRED, step.lanes), 0, source.size)
    else:
        device.memory.store(step, destination, device.memory.load(step, source))
        return

    data = np.zeros((len(step.lanes), source.size), np.uint8)
    is_whole = sizes == source.size
    if is_whole.any():
        words = device.memory.load(_of_lanes(step, step.lanes[is_whole]), source)
        data.view(np.uint32)[is_whole] = np.stack(words, axis=1)
    positions, offsets = np.nonzero(~is_whole[:, None] & (np.arange(source.size) < sizes[:, None]))
    if len(positions):
        addresses = step.addresses_of(source)
        _require(
            step, (addresses % source.size == 0) | (sizes == 0), CopyRule.SOURCE_ALIGNMENT, addresses % source.size
        )
        pieces = _Pieces(step.lanes[positions], addresses[positions] + offsets.astype(np.uint64), size=1)
        data[positions, offsets] = _read(device, step, source, pieces)
    device.memory.store(step, destination, list(data.view(np.uint32).T))


def store(device: EmulatedDevice, step: ExecutionStep, effect: async_effects.AsyncStore) -> None:
    destination, mbarrier = effect.accesses
    values = [step.frame.read_each(source, destination.type, step.lanes) for source in effect.sources]
    sizes = np.full(len(step.lanes), destination.size)
    with mbarrier_instructions.transfer(device, step, mbarrier, step.addresses_of(mbarrier), sizes):
        if effect.operator is None:
            device.memory.store(step, destination, values)
        else:
            device.memory.update(step, destination, _reduction(effect.operator, destination.type, values[0]))


def _reduction(operator: str, element: DataType, operands: Array) -> Update:
    def reduce(part: RegionAccess, memory: Array, positions: Positions) -> Array:
        return atomics.apply(operator, element, memory, part.indices, [operands[positions]], is_global=False)

    return reduce


# Bulk copies


def copy_in_bulk(device: EmulatedDevice, step: ExecutionStep, effect: BulkCopy) -> None:
    if effect.size is None:
        maps = step.addresses_of(effect.destination if effect.writes_global else effect.source)
        for address in np.unique(maps).tolist():
            _copy_boxes(device, _of_lanes(step, step.lanes[maps == address]), effect, address)
        return
    sizes = step.frame.read_each(effect.size, DataType.U32, step.lanes).astype(np.int64)
    _require(step, sizes % CHUNK_BYTES == 0, CopyRule.SIZE, sizes)
    source, destination = (_consecutive(step, access, sizes) for access in effect.accesses[:2])
    _move(device, step, effect, source, destination, sizes)


def _consecutive(step: ExecutionStep, access: MemoryOperand, sizes: Array) -> _Pieces:
    starts = step.addresses_of(access)
    _require(step, starts % CHUNK_BYTES == 0, CopyRule.ALIGNMENT, starts % CHUNK_BYTES)
    _require(step, sizes < mbarrier_instructions.MAX_BYTES, CopyRule.SIZE, sizes)
    counts = sizes // _WORD
    offsets = (np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)) * _WORD
    return _Pieces(np.repeat(step.lanes, counts), np.repeat(starts, counts) + offsets.astype(np.uint64), _WORD)


def _tensor_map_at(device: EmulatedDevice, step: ExecutionStep, address: int) -> tuple[TensorMap, int]:
    decoded = None
    if region := device.loader.address_space.region_at(address):
        offset = address - region.generic_address
        if 0 <= offset <= region.size - TENSOR_MAP_BYTES:
            decoded = tensor_maps.decoded(region.data[offset : offset + TENSOR_MAP_BYTES].tobytes())
    _require(step, np.array([decoded is not None]), CopyRule.TENSOR_MAP, np.array([address]))
    assert decoded is not None
    return decoded


def _copy_boxes(device: EmulatedDevice, step: ExecutionStep, effect: BulkCopy, map_address: int) -> None:
    tensor_map, tensor_address = _tensor_map_at(device, step, map_address)
    ranks = np.array([len(tensor_map.shape)])
    _require(step, ranks == len(effect.coordinates), CopyRule.RANK, ranks)
    coordinates = [step.frame.read_each(operand, DataType.S32, step.lanes) for operand in effect.coordinates]
    corners = np.stack(coordinates, axis=1).astype(np.int64)
    _require(step, corners[:, 0] * tensor_map.element.size % CHUNK_BYTES == 0, CopyRule.COLUMN, corners[:, 0])
    if effect.writes_global:
        _require(step, corners.min(axis=1) >= 0, CopyRule.NEGATIVE_CORNER, corners.min(axis=1))
    starts = step.addresses_of(effect.source if effect.writes_global else effect.destination)
    _require(step, starts % _BOX_ALIGNMENT == 0, CopyRule.BOX_ALIGNMENT, starts % _BOX_ALIGNMENT)

    words = tensor_maps.swizzled(starts[:, None] + tensor_map.shared_offsets().astype(np.uint64), tensor_map.swizzle)
    in_shared = _Pieces(np.repeat(step.lanes, words.shape[1]), words.ravel(), _WORD)
    offsets, is_inside, size = tensor_map.pieces(corners, effect.writes_global)
    addresses = (offsets.ravel() + tensor_address).astype(np.uint64)
    in_tensor = _Pieces(np.repeat(step.lanes, offsets.shape[1]), addresses, size, is_inside.ravel())
    source, destination = in_tensor, in_shared
    if effect.writes_global:  # what would go outside the tensor need not have been written
        source, destination = in_shared._replace(is_inside=is_inside.ravel()), in_tensor
    _move(device, step, effect, source, destination, np.full(len(step.lanes), tensor_map.box_bytes), tensor_map)


def _move(
    device: EmulatedDevice,
    step: ExecutionStep,
    effect: BulkCopy,
    source: _Pieces,
    destination: _Pieces,
    sizes: Array,
    tensor_map: TensorMap | None = None,
) -> None:
    fill = _NAN_FILL if tensor_map and tensor_map.fills_nan else 0
    element = tensor_map.element if tensor_map else effect.destination.type
    if effect.mbarrier is None:
        _write(device, step, effect, destination, _read(device, step, effect.source, source), element)
        return
    mbarriers = step.addresses_of(effect.mbarrier)
    if effect.block_mask is None:
        with mbarrier_instructions.transfer(device, step, effect.mbarrier, mbarriers, sizes):
            _write(device, step, effect, destination, _read(device, step, effect.source, source, fill), element)
        return

    data = _read(device, step, effect.source, source, fill).view(np.uint32)
    masks = step.frame.read_each(effect.block_mask, DataType.U16, step.lanes).astype(np.int64)
    block_count = step.batch.geometry.blocks_per_cluster
    _require(step, masks >> block_count == 0, CopyRule.BLOCK_MASK, masks)
    for rank in range(block_count):
        sends = masks >> rank & 1 == 1
        if not sends.any():
            continue
        senders = _of_lanes(step, step.lanes[sends])
        is_sent = np.repeat(sends, sizes // _WORD)
        there = clusters.in_block(step.batch, destination.addresses[is_sent], rank)
        signalled = clusters.in_block(step.batch, mbarriers[sends], rank)
        with mbarrier_instructions.transfer(device, senders, effect.mbarrier, signalled, sizes[sends]):
            _write(device, step, effect, _Pieces(destination.lanes[is_sent], there, _WORD), data[is_sent], element)


def _read(device: EmulatedDevice, step: ExecutionStep, access: MemoryOperand, pieces: _Pieces, fill: int = 0) -> Array:
    datatype = DataType(f"b{8 * pieces.size}")
    data = np.full(len(pieces.lanes), fill % 2**datatype.bits, datatype.dtype)
    inside = slice(None) if pieces.is_inside is None else pieces.is_inside
    if len(lanes := pieces.lanes[inside]):
        one_piece = replace(access, type=datatype, count=1)
        (data[inside],) = device.memory.load(_of_lanes(step, lanes), one_piece, pieces.addresses[inside])
    return data


def _write(
    device: EmulatedDevice, step: ExecutionStep, effect: BulkCopy, pieces: _Pieces, data: Array, element: DataType
) -> None:
    """`element` is the type that a reduction works on."""
    datatype = DataType(f"b{8 * pieces.size}")
    inside = slice(None) if pieces.is_inside is None else pieces.is_inside
    lanes = pieces.lanes[inside]
    addresses = pieces.addresses[inside]
    values = data.view(datatype.dtype)[inside]
    if len(lanes) == 0:
        return
    if effect.operator is None:
        device.memory.store(_of_lanes(step, lanes), replace(effect.destination, type=datatype), [values], addresses)
        return

    byte_addresses = (addresses[:, None] + np.arange(pieces.size, dtype=np.uint64)).ravel()
    element_lanes = np.repeat(lanes, pieces.size)[:: element.size]
    reduce = _reduction(effect.operator, element, values.view(element.dtype))
    access = replace(effect.destination, type=element)
    device.memory.update(_of_lanes(step, element_lanes), access, reduce, byte_addresses[:: element.size])
