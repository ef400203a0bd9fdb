"""One file for each rule: its check, its message and its manual. No rule interprets source itself."""

from typing import Any

from oxide_analyzers.rules import (  # noqa: F401  (each registers its rule)
    cost_bounds_check,
    cost_f64,
    cost_local_memory,
    cost_wide_division,
    disjoint_aliased,
    disjoint_forged_index,
    disjoint_index_space,
    disjoint_input_written,
    disjoint_neighbour_read,
    disjoint_same_buffer,
    disjoint_shared_index,
    disjoint_unbounded,
    disjoint_unrewritten_index,
    launch_arguments,
    launch_block_size,
    launch_bounds,
    launch_cluster,
    launch_contract,
    launch_cooperative,
    launch_coverage,
    launch_divisibility,
    launch_limits,
    launch_rank,
    launch_shared_size,
    pin_known_bug,
    stride_buffer,
    stride_mismatch,
    stride_mixed,
    stride_row_overlap,
    stride_varies,
    stride_zero,
    sync_divergent_barrier,
    sync_divergent_warp,
)
from oxide_analyzers.rules.base import RULES, Finding, Rule, RuleContext
from oxide_analyzers.rules.compiled import COSTS
from oxide_analyzers.rules.proved import PROOFS

ALL_RULES: dict[str, Rule[Any]] = {**RULES, pin_known_bug.NAME: pin_known_bug.RULE, **COSTS, **PROOFS}

__all__ = ["ALL_RULES", "COSTS", "PROOFS", "RULES", "Finding", "Rule", "RuleContext"]
