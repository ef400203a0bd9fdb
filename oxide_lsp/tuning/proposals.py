"""What to vary where the user has not said. A proposal that changes the kernel's meaning is only rejected later."""

from collections.abc import Mapping

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.flow.scenarios import MAX_BLOCK_THREADS
from oxide_analyzers.syntax import nodes
from oxide_lsp.tuning.sweep import BLOCK, SweepParameter

_MAX_CONSTANTS = 5
# By how many axes the block has.
_BLOCKS = {
    1: ("64", "128", "256", "512", "1024"),
    2: ("8x8", "16x8", "16x16", "32x4", "32x8", "32x16", "32x32"),
    3: ("4x4x4", "8x8x4", "8x8x8", "16x8x4", "32x4x4"),
}


def propose(values: Mapping[str, str], free_block: Dim3 | None) -> list[SweepParameter]:
    """Half and twice each constant that looks like a tile. With none, the usual blocks, if the kernel takes any."""
    parameters = []
    for name, text in values.items():
        number = nodes.integer(text)
        if number is not None and number.bit_count() == 1 and 2 <= number <= MAX_BLOCK_THREADS:
            parameters.append(SweepParameter(name, (str(number // 2), str(number), str(number * 2))))
    if parameters or free_block is None:
        return parameters[:_MAX_CONSTANTS]
    rank = max((axis + 1 for axis, extent in enumerate(free_block) if extent > 1), default=1)
    return [SweepParameter(BLOCK, _BLOCKS[rank])]
