"""The values of `%tid.x`, `%laneid` and the like."""

import math

import numpy as np

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.emulator.geometry import Batch
from oxide_analyzers.ptx.architecture import WARP
from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.ptx.operands import SpecialRegister

BLOCK_WORKSPACE = SpecialRegister("%reserved_smem_offset_1")
"""Cooperative groups ask for it even where they keep nothing there."""


class SpecialRegisters:
    def __init__(self, batch: Batch, dynamic_shared_bytes: int, grid_workspace: int, block_workspace: int) -> None:
        """The workspaces are the addresses of what a driver provides: for a grid's barrier, and in shared memory."""
        self._batch = batch
        self._constants = {
            "WARP_SZ": WARP,
            "%dynamic_smem_size": dynamic_shared_bytes,
            "%cluster_nctarank": batch.geometry.blocks_per_cluster,
            "%is_explicit_cluster": int(batch.geometry.blocks_per_cluster > 1),
            BLOCK_WORKSPACE.name: block_workspace,
            "%envreg1": grid_workspace >> 32,
            "%envreg2": grid_workspace % 2**32,
        }
        self._values: dict[SpecialRegister, Array | None] = {}

    def get(self, register: SpecialRegister) -> Array | None:
        """A value for each lane of the batch, or one for all. None for a register that the emulator lacks."""
        if register not in self._values:
            if register.axis is None:
                values = self._scalar(register.name)
            else:
                values = self._component(register.name, register.axis)
            self._values[register] = None if values is None else np.atleast_1d(values).astype(np.uint64)
        return self._values[register]

    def _component(self, name: str, axis: int) -> Array | int | None:
        batch = self._batch
        geometry = batch.geometry
        if name == "%ntid":
            return geometry.block[axis]
        if name == "%nctaid":
            return geometry.grid[axis]
        if name == "%cluster_nctaid":
            return geometry.cluster[axis]
        if name == "%nclusterid":
            return geometry.grid[axis] // geometry.cluster[axis]
        if name in ("%clusterid", "%cluster_ctaid"):
            block = self._component("%ctaid", axis)
            assert block is not None
            return block // geometry.cluster[axis] if name == "%clusterid" else block % geometry.cluster[axis]
        if name == "%tid" and geometry.block[axis] > 1:
            in_one_block = _coordinate(np.arange(geometry.threads_per_block), geometry.block, axis)
            return np.tile(in_one_block, batch.block_count)
        if name == "%ctaid" and geometry.grid[axis] > 1:
            indices = geometry.index_in_grid(batch.first_block + np.arange(batch.block_count))
            of_each_block = _coordinate(indices, geometry.grid, axis)
            return np.repeat(of_each_block, geometry.threads_per_block)
        return 0 if name in ("%tid", "%ctaid") else None

    def _scalar(self, name: str) -> Array | int | None:
        if name in self._constants:
            return self._constants[name]
        if name == "%cluster_ctarank":
            geometry = self._batch.geometry
            return geometry.block_of(self._batch.lanes) % geometry.blocks_per_cluster
        if name == "%laneid":
            return self._batch.lane_ids
        if name == "%warpid":
            return self._batch.index_in_block // WARP
        this_lane = 1 << self._batch.lane_ids
        lower_lanes = this_lane - 1
        masks = {
            "%lanemask_eq": this_lane,
            "%lanemask_lt": lower_lanes,
            "%lanemask_le": lower_lanes | this_lane,
            "%lanemask_ge": ~lower_lanes,
            "%lanemask_gt": ~(lower_lanes | this_lane),
        }
        return masks.get(name)


def _coordinate(indices: Array, shape: Dim3, axis: int) -> Array:
    return np.asarray(indices // math.prod(shape[:axis]) % shape[axis])
