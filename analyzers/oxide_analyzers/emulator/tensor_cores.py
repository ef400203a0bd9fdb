"""Run `mma`, `wgmma`, and the instructions that move their fragments. Each step has whole warps."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from oxide_analyzers.emulator import matrix_descriptors
from oxide_analyzers.emulator.device import EmulatedDevice
from oxide_analyzers.emulator.events import ExecutionStep
from oxide_analyzers.ptx import async_effects, dot_products, fragments
from oxide_analyzers.ptx.architecture import WARP
from oxide_analyzers.ptx.datatypes import Array, DataType
from oxide_analyzers.ptx.fragments import LANES_PER_ROW, TILE_ROWS, WARPGROUP, ElementType, FragmentLayout, ProductForm
from oxide_analyzers.ptx.operands import Operand

_HALF = ElementType.F16
"""Stands for any 16 bits."""


def _register_type(element: ElementType) -> DataType:
    return DataType.F64 if element is ElementType.F64 else DataType.B32


def _unpacked(words: Array, element: ElementType) -> Array:
    """The bits of each element, along the last axis."""
    if element.bits >= 8:
        return np.ascontiguousarray(words).view(f"u{element.bits // 8}")
    shifts = np.arange(0, 32, element.bits, dtype=np.uint32)
    return np.asarray((words[..., None] >> shifts) % 2**element.bits).reshape(*words.shape[:-1], -1)


@cache
def _places(layout: FragmentLayout) -> Array:
    """Where in the flattened matrix each element of each lane is."""
    return np.asarray(layout.rows * layout.shape[1] + layout.columns).ravel()


def _gather(step: ExecutionStep, registers: Sequence[Operand], layout: FragmentLayout, element: ElementType) -> Array:
    """The bits of a matrix for each warp."""
    words = [step.frame.read_each(register, _register_type(element), step.lanes) for register in registers]
    held = _unpacked(np.stack(words, axis=1), element).reshape(len(step.lanes) // WARP, -1)
    matrices = np.empty_like(held)
    matrices[:, _places(layout)] = held
    return matrices.reshape(-1, *layout.shape)


def _scatter(step: ExecutionStep, registers: Sequence[Operand], layout: FragmentLayout, matrices: Array) -> None:
    held = matrices.reshape(len(matrices), -1).take(_places(layout), axis=1).reshape(len(step.lanes), -1)
    words = held.view(f"u{held.itemsize * layout.per_register}")
    for index, register in enumerate(registers):
        step.frame.write(register, step.lanes, words[:, index])


def _values(step: ExecutionStep, registers: Sequence[Operand], layout: FragmentLayout, element: ElementType) -> Array:
    return dot_products.decode(_gather(step, registers, layout, element), element)


# Products


def multiply(device: EmulatedDevice, step: ExecutionStep, effect: async_effects.MatrixProduct) -> None:
    form = effect.form
    a = _values(step, effect.a, form.a_layout, form.a_type)
    b = _values(step, effect.b, form.b_layout, form.b_type)
    c = _values(step, effect.c, form.c_layout, form.c_type)
    if effect.metadata is None:
        rows_of_b = b[:, None]
    else:
        metadata = step.frame.read_each(effect.metadata, DataType.B32, step.lanes).reshape(-1, WARP)
        rows_of_b = b[np.arange(len(b))[:, None, None], _sparse_columns(form, metadata, effect.selector)]
    _scatter(step, effect.results, form.d_layout, dot_products.multiply_add(form, a, rows_of_b, c))


def _sparse_columns(form: ProductForm, metadata: Array, selector: int) -> Array:
    """For each warp, the column of each stored element of A.

    A row is made of units of 8 or 16 bits. Two of every four are stored, and two bits say which one each is.
    """
    element_bits = form.a_type.bits
    unit_bits = 8 if element_bits <= 8 else 16
    halves, rows = np.divmod(np.arange(form.m)[:, None], TILE_ROWS)
    units, bits_into_unit = np.divmod(np.arange(form.k // 2) * element_bits, unit_bits)
    lane_count = form.m * (form.k // 2) * element_bits // unit_bits * 2 // (TILE_ROWS * 32)
    if unit_bits == 8:
        givers = units // 16 * 2 + halves
        fields = units % 16
    else:
        givers = units // 8
        fields = units % 8 + 8 * halves
    lanes = rows * LANES_PER_ROW + (selector * lane_count + givers) % LANES_PER_ROW
    places = metadata[:, lanes] >> 2 * fields & 3
    return np.asarray(((units // 2 * 4 + places) * unit_bits + bits_into_unit) // element_bits)


def multiply_in_warpgroup(device: EmulatedDevice, step: ExecutionStep, effect: async_effects.WarpgroupProduct) -> None:
    """It is done at once, which is one of the times that a GPU may choose."""
    form = effect.form
    if effect.a_descriptor is None:
        a = _values(step, effect.a, form.a_layout, form.a_type)
    else:
        bits = matrix_descriptors.load(device, step, effect, is_a=True)
        a = dot_products.decode(_unpacked(bits, form.a_type), form.a_type).reshape(-1, form.rows_per_warp, form.k)
    bits = matrix_descriptors.load(device, step, effect, is_a=False)
    b = dot_products.decode(_unpacked(bits, form.b_type), form.b_type).swapaxes(1, 2)
    b = np.repeat(b, WARPGROUP // WARP, axis=0)[:, None]

    accumulates = step.frame.read_each(effect.accumulates, DataType.PRED, step.lanes)[::WARP, None, None]
    c = np.where(accumulates, _values(step, effect.results, form.c_layout, form.c_type), 0.0)
    d = dot_products.multiply_add(form, -a if effect.is_negated else a, b, c)
    _scatter(step, effect.results, form.d_layout, d)


# Moves


def transpose(device: EmulatedDevice, step: ExecutionStep, effect: async_effects.MatrixTranspose) -> None:
    matrices = _gather(step, effect.sources, fragments.moved_matrix(is_transposed=False), _HALF)
    _scatter(step, effect.results, fragments.moved_matrix(is_transposed=True), matrices)


def _row_givers(step: ExecutionStep, effect: async_effects.MatrixAccess) -> ExecutionStep:
    """The lanes whose addresses count. Each is taken to access its row itself."""
    return ExecutionStep(step.instruction, step.frame, step.lanes.reshape(-1, WARP)[:, : effect.row_count].ravel())


def load_matrices(device: EmulatedDevice, step: ExecutionStep, effect: async_effects.MatrixLoad) -> None:
    givers = _row_givers(step, effect)
    words = [np.broadcast_to(word, givers.lanes.shape) for word in device.memory.load(givers, effect.access)]
    matrices = _unpacked(np.stack(words, axis=1), _HALF).reshape(-1, effect.matrix_count, TILE_ROWS, TILE_ROWS)
    for index, register in enumerate(effect.results):
        _scatter(step, [register], fragments.moved_matrix(effect.is_transposed), matrices[:, index])


def store_matrices(device: EmulatedDevice, step: ExecutionStep, effect: async_effects.MatrixStore) -> None:
    givers = _row_givers(step, effect)
    layout = fragments.moved_matrix(effect.is_transposed)
    matrices = np.stack([_gather(step, [register], layout, _HALF) for register in effect.sources], axis=1)
    rows = np.ascontiguousarray(matrices).reshape(len(givers.lanes), -1).view(np.uint32)
    device.memory.store(givers, effect.access, list(rows.T))


def move_fragment(device: EmulatedDevice, step: ExecutionStep, effect: async_effects.FragmentAccess) -> None:
    """Each lane is taken to access the elements that it holds."""
    layout = effect.layout
    lane_ids = step.batch.lane_ids[step.lanes]
    strides = step.frame.read_each(effect.stride, DataType.U32, step.lanes).astype(np.int64)
    indices = layout.rows[lane_ids] * strides[:, None] + layout.columns[lane_ids]
    offsets = (indices * effect.access.size).astype(np.uint64)
    addresses = (step.addresses_of(effect.access)[:, None] + offsets).ravel()
    pieces = ExecutionStep(step.instruction, step.frame, np.repeat(step.lanes, offsets.shape[1]))
    register_type = _register_type(effect.element)
    if effect.access.writes:
        words = [step.frame.read_each(register, register_type, step.lanes) for register in effect.registers]
        elements = _unpacked(np.stack(words, axis=1), effect.element)
        device.memory.store(pieces, effect.access, [elements.ravel()], addresses)
        return
    (elements,) = device.memory.load(pieces, effect.access, addresses)
    held = elements.view(register_type.dtype).reshape(len(step.lanes), -1)
    for index, register in enumerate(effect.registers):
        step.frame.write(register, step.lanes, held[:, index % layout.register_count])
