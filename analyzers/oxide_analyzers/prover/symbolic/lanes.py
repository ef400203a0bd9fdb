"""The other lanes of a thread's warp: what they hold, and which of them a mask names."""

from collections import defaultdict
from collections.abc import Iterable

from oxide_analyzers.prover.smt.arithmetic import floor_divide, modulo
from oxide_analyzers.prover.smt.expressions import ONE, Expr, Taint, UninterpretedFunction, VariableExpr, constant
from oxide_analyzers.prover.smt.logic import TRUE, all_of, any_of, between, equal
from oxide_analyzers.prover.smt.ranges import ZERO_OR_ONE
from oxide_analyzers.prover.smt.substitution import VariableSubstitution
from oxide_analyzers.prover.symbolic.bitwise import runs_of_ones
from oxide_analyzers.prover.symbolic.launch import SymbolicLaunch
from oxide_analyzers.ptx.architecture import WARP

_MASK_BIT = UninterpretedFunction("a lane's bit in a mask", ZERO_OR_ONE, taints=Taint.APPROXIMATE)


def in_lane(launch: SymbolicLaunch, lane: Expr) -> VariableSubstitution | None:
    """Gives an expression as that lane of the same warp has it. None if the block's shape does not tell its ids."""
    width, height, depth = launch.block
    x, _, _ = launch.thread_ids
    is_one_row = height is ONE and depth is ONE
    if is_one_row or (width.constant and width.constant % WARP == 0):
        ids = [floor_divide(x, WARP) * WARP + lane]
    elif width.constant and height.constant:
        position = launch.warp_id * WARP + lane
        row = floor_divide(position, width.constant)
        ids = [modulo(position, width.constant), modulo(row, height.constant), floor_divide(row, height.constant)]
    else:
        return None
    pairs = zip(launch.thread_ids, ids, strict=False)
    return VariableSubstitution({original: other for original, other in pairs if isinstance(original, VariableExpr)})


def with_partner(launch: SymbolicLaunch, expr: Expr, lane: Expr) -> Expr:
    """What an expression about the launch's `partner_lane` says of this lane."""
    return VariableSubstitution({launch.partner_lane: lane})(expr)


def partners_in(launch: SymbolicLaunch, mask: Expr) -> Expr:
    """Whether a mask has the launch's `partner_lane`. It is exact if each lane's mask is a constant."""
    if mask.constant is not None:
        return _is_in(launch.partner_lane, mask.constant)
    lanes_by_mask = defaultdict[int, list[int]](list)
    for lane in range(WARP):
        substitution = in_lane(launch, constant(lane))
        mask_of_lane = substitution(mask).constant if substitution else None
        if mask_of_lane is None:
            return equal(_MASK_BIT(mask, launch.partner_lane), 1)
        lanes_by_mask[mask_of_lane].append(lane)
    cases = []
    for value, lanes in lanes_by_mask.items():
        cases.append(all_of(_is_in(launch.lane_id, _mask_of(lanes)), _is_in(launch.partner_lane, value)))
    return any_of(*cases)


def _mask_of(lanes: Iterable[int]) -> int:
    return sum(1 << lane for lane in lanes)


def _is_in(lane: Expr, mask: int) -> Expr:
    runs = list(runs_of_ones(mask % 2**WARP, WARP))
    if runs == [(0, WARP)]:
        return TRUE
    return any_of(*[between(start, lane, end - 1) for start, end in runs])
