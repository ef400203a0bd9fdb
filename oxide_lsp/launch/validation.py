"""Refuse a launch that every GPU would refuse, so that the emulator does too and the message names the cause."""

import math

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.emulator.tensor_maps import TensorMapError
from oxide_analyzers.flow.scenarios import MAX_BLOCK_THREADS
from oxide_analyzers.ptx.architecture import MAX_BLOCK, MAX_GRID, MAX_LOCAL_BYTES
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.ptx.syntax import PtxFunction, PtxModule
from oxide_analyzers.rules.wording import shape
from oxide_lsp.errors import ToolError
from oxide_lsp.launch import constants, packing
from oxide_lsp.launch.prepared import PreparedLaunch


def validate(launch: PreparedLaunch) -> None:
    description = launch.description
    entry = packing.entry_of(launch.ptx, description.entry_name)
    _check_extents("grid", description.grid, MAX_GRID)
    _check_extents("block", description.block, MAX_BLOCK)
    _check_block(entry, description.block)
    _check_clusters(entry, description.grid)
    _check_local_memory(packing.module_of(launch.ptx), entry.name)
    _check_tensor_maps(launch)
    packing.pack(launch)  # it raises if the PTX's parameters do not match the signature
    constants.writes(launch)  # and this if its constant memory does not


def _check_extents(what: str, extents: Dim3, limits: Dim3) -> None:
    if not all(0 < extent <= limit for extent, limit in zip(extents, limits, strict=True)):
        raise ToolError(f"a {what} is from 1 to {shape(limits)}, not {shape(extents)}")


def _check_block(entry: PtxFunction, block: Dim3) -> None:
    threads = math.prod(block)
    if threads > MAX_BLOCK_THREADS:
        raise ToolError(f"a block has at most {MAX_BLOCK_THREADS} threads, not {threads}")

    required = entry.directives.get("reqntid")
    if required and shape(required) != shape(block):
        raise ToolError(f"the contract of `{entry.name}` requires a block of {shape(required)}, not {shape(block)}")

    max_threads = math.prod(entry.directives.get("maxntid", block))
    if threads > max_threads:
        raise ToolError(f"the launch bounds of `{entry.name}` allow {max_threads} threads in a block, not {threads}")


def _check_clusters(entry: PtxFunction, grid: Dim3) -> None:
    cluster = entry.directives.get("reqnctapercluster", ())
    if any(blocks % per_cluster for blocks, per_cluster in zip(grid, cluster, strict=False)):
        raise ToolError(f"`{entry.name}` runs in clusters of {shape(cluster)}, so its grid cannot be {shape(grid)}")


def _check_tensor_maps(launch: PreparedLaunch) -> None:
    for name, tensor_map in launch.description.tensor_maps.items():
        try:
            tensor_map.check()
        except TensorMapError as error:
            raise ToolError(f"the driver would refuse the tensor map `{name}`: {error}") from None
        if name not in launch.values or launch.values[name].nbytes < tensor_map.tensor_bytes:
            raise ToolError(f"the tensor map `{name}` is larger than its buffer; prepare the launch again")


def _check_local_memory(module: PtxModule, name: str) -> None:
    sizes = [variable.size for variable in module.all_variables if variable.space is StateSpace.LOCAL]
    largest = max(sizes, default=0)
    if largest > MAX_LOCAL_BYTES:
        raise ToolError(
            f"`{name}` has {largest:,} bytes of local variables, and a thread can have {MAX_LOCAL_BYTES:,}; "
            "keep large arrays in a buffer"
        )
