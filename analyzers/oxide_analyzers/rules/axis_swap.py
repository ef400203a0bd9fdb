"""The edit that makes a kernel's threads along x do the work of those along y, and the other way round."""

import re
from collections.abc import Sequence

from oxide_analyzers.diagnostics import Fix
from oxide_analyzers.flow.terms import Term
from oxide_analyzers.flow.trace import Launch, Trace
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.syntax import nodes

_THREAD_IDS = {"threadIdx_x": "threadIdx_y", "thread_idx_x": "thread_idx_y"}
_OTHER_IDS = {
    "blockIdx_x": "blockIdx_y",
    "blockDim_x": "blockDim_y",
    "gridDim_x": "gridDim_y",
    "block_idx_x": "block_idx_y",
    "block_dim_x": "block_dim_y",
    "grid_dim_x": "grid_dim_y",
    "index_2d_col": "index_2d_row",
}
_CALL = re.compile(rb"\s*\(")
_ANY_ID = re.compile(rb"\b(?:(?:thread|block)(?:Idx|_idx)|index_\dd|warp_id|lane_id)")


def swapped_axes(kernel: Kernel, trace: Trace, launches: Sequence[Launch], are_all_launches: bool) -> Fix | None:
    """None unless the launches can stay as they are, so that the edit only renumbers the threads."""
    if not _only_its_own_text_tells_threads_apart(kernel, trace):
        return None
    configs = [launch.config for launch in launches] if are_all_launches else []
    promised = trace.contract.block
    if promised is not None:
        has_square_blocks = promised[0] == promised[1]
    else:
        has_square_blocks = bool(configs) and all(_is_square(config.block) for config in configs)
    if not has_square_blocks:
        return None

    has_square_grids = bool(configs) and all(_is_square(config.grid) for config in configs)
    if has_square_grids:
        return _renaming(kernel, "Swap the x and y axes", _THREAD_IDS | _OTHER_IDS)
    if b"index_2d" in kernel.item.text:  # it adds the thread's id to the block's out of our reach
        return None
    return _renaming(kernel, "Swap the x and y axes within a block", _THREAD_IDS)


def _is_square(extents: Sequence[Term]) -> bool:
    return extents[0] is extents[1]


def _only_its_own_text_tells_threads_apart(kernel: Kernel, trace: Trace) -> bool:
    """Warps get other members, so nothing may depend on who shares one."""
    if trace.failure or trace.has_unknown_effects or kernel.is_made_by_macro:
        return False
    if trace.reads_lane or trace.index_calls:
        return False
    if trace.calls_meaning(Meaning.WARP_COLLECTIVE, Meaning.MASKED_WARP_COLLECTIVE):
        return False
    return not any(_ANY_ID.search(body) for key, body in trace.bodies.items() if key != kernel.key)


def _renaming(kernel: Kernel, title: str, pairs: dict[str, str]) -> Fix | None:
    counterparts = pairs | {second: first for first, second in pairs.items()}
    edits = []
    for node in nodes.descendants(nodes.field(kernel.item.node, "body")):
        if node.type != "identifier" or nodes.name(node) not in counterparts:
            continue
        if _CALL.match(kernel.item.source.data, node.end_byte):  # a variable may have the same name
            edits.append((kernel.item.span(node), counterparts[nodes.name(node)]))
    return Fix(title, tuple(edits)) if edits else None
