"""Addresses in shared memory for the kernels that take them apart: those with `wgmma`, or in clusters.

A matrix descriptor keeps only 18 bits of an address, and an address in another block has that block's rank above
them. So there the arrays cannot lie as far apart as usual. They share out what room there is.
"""

from collections.abc import Collection

from oxide_analyzers.emulator.address_space import RANK_SHIFT, SWIZZLE_PERIOD, padded
from oxide_analyzers.emulator.errors import CannotEmulateError
from oxide_analyzers.ptx import async_effects
from oxide_analyzers.ptx.operands import Symbol, flattened
from oxide_analyzers.ptx.syntax import PtxFunction, PtxModule

DESCRIPTOR_REACH = 2**18


def reached_functions(module: PtxModule, entry: str) -> list[PtxFunction]:
    """The kernel, and each function that it names, however indirectly."""
    reached = [module.functions[entry]]
    for function in reached:
        named = (module.functions[name] for name in sorted(names_in(function) & module.functions.keys()))
        reached += [callee for callee in named if callee not in reached]
    return reached


def names_in(function: PtxFunction) -> set[str]:
    operands = flattened(operand for instruction in function.instructions for operand in instruction.operands)
    return {operand.name for operand in operands if isinstance(operand, Symbol)}


def window_size(module: PtxModule, blocks_per_cluster: int) -> int | None:
    """What all addresses must lie below. None if they may have all their 32 bits."""
    if any(isinstance(instruction.effect, async_effects.WarpgroupProduct) for instruction in module.instructions):
        return DESCRIPTOR_REACH
    return 2**RANK_SHIFT if blocks_per_cluster > 1 else None


def margin(sizes: Collection[int], window: int) -> int:
    """How many bytes before and after each array can count as its own, so that an overrun still names it."""
    taken = SWIZZLE_PERIOD + sum(map(padded, sizes))
    if taken > window:
        raise CannotEmulateError(f"the emulator has no room for {len(sizes)} arrays in shared memory")
    return (window - taken) // (2 * len(sizes) * SWIZZLE_PERIOD) * SWIZZLE_PERIOD
