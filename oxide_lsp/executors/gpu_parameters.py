"""A launch's parameters as the driver takes them, with the addresses of its buffers and with its tensor maps."""

import ctypes
from collections.abc import Mapping

import numpy as np

from oxide_analyzers.emulator import TensorMapArgument
from oxide_analyzers.emulator.tensor_maps import ELEMENT_TYPES, SWIZZLES, TENSOR_MAP_BYTES, TensorMap
from oxide_lsp.executors import driver
from oxide_lsp.executors.driver import GpuResources, check
from oxide_lsp.launch import packing
from oxide_lsp.launch.prepared import PreparedLaunch


def parameter_bytes(resources: GpuResources, launch: PreparedLaunch, addresses: Mapping[str, int]) -> list[bytes]:
    """One for each PTX parameter. `addresses` has that of each buffer on the GPU."""
    entry = packing.entry_of(launch.ptx, launch.description.entry_name)
    values = []
    for declared, argument in zip(entry.parameters, packing.with_tensor_maps(launch), strict=True):
        if not isinstance(argument, TensorMapArgument):
            values.append(argument.with_addresses(addresses))
            continue
        encoded = _encoded(argument.tensor_map, addresses[argument.buffer.name])
        if declared.size != TENSOR_MAP_BYTES:
            encoded = _uploaded(resources, encoded).to_bytes(declared.size, "little")
        values.append(encoded)
    return values


def _encoded(tensor_map: TensorMap, address: int) -> bytes:
    cuda = driver.bindings()
    rank = len(tensor_map.shape)
    strides = (*tensor_map.all_strides[1:], 0)  # a tensor of one dimension has none, and the driver refuses null
    encoded = check(
        cuda.cuTensorMapEncodeTiled(
            cuda.CUtensorMapDataType(ELEMENT_TYPES.index(tensor_map.element)),
            rank,
            address,
            [cuda.cuuint64_t(extent) for extent in tensor_map.shape],
            [cuda.cuuint64_t(stride) for stride in strides],
            [cuda.cuuint32_t(extent) for extent in tensor_map.box],
            [cuda.cuuint32_t(1) for _ in range(rank)],
            cuda.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
            cuda.CUtensorMapSwizzle(SWIZZLES.index(tensor_map.swizzle)),
            cuda.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_NONE,
            cuda.CUtensorMapFloatOOBfill(int(tensor_map.fills_nan)),
        )
    )
    return ctypes.string_at(encoded.getPtr(), TENSOR_MAP_BYTES)


def _uploaded(resources: GpuResources, data: bytes) -> int:
    """Returns the address of a copy on the GPU."""
    address = resources.allocate(len(data))
    check(driver.bindings().cuMemcpyHtoD(address, np.frombuffer(data, np.uint8).ctypes.data, len(data)))
    return address
