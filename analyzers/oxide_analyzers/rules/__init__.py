"""One file for each rule: its check, its message and its manual. The tables here list them all.

A rule asks `flow` about a kernel's trace, or `ptx` about its instructions, and words the answer. It does no dataflow
itself, and knows nothing of editors, settings or comments that switch it off.
"""

from typing import Any

from oxide_analyzers.rules import pin_known_bug
from oxide_analyzers.rules.compiled import CostCheck
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.cost_bank_conflict import cost_bank_conflict
from oxide_analyzers.rules.cost_bounds_check import cost_bounds_check
from oxide_analyzers.rules.cost_contended_atomic import cost_contended_atomic
from oxide_analyzers.rules.cost_f64 import cost_f64
from oxide_analyzers.rules.cost_local_memory import cost_local_memory
from oxide_analyzers.rules.cost_spill import cost_spill
from oxide_analyzers.rules.cost_uncoalesced import cost_uncoalesced
from oxide_analyzers.rules.cost_wide_division import cost_wide_division
from oxide_analyzers.rules.disjoint_aliased import disjoint_aliased
from oxide_analyzers.rules.disjoint_forged_index import disjoint_forged_index
from oxide_analyzers.rules.disjoint_index_space import disjoint_index_space
from oxide_analyzers.rules.disjoint_input_written import disjoint_input_written
from oxide_analyzers.rules.disjoint_neighbour_read import disjoint_neighbour_read
from oxide_analyzers.rules.disjoint_same_buffer import disjoint_same_buffer
from oxide_analyzers.rules.disjoint_shared_index import disjoint_shared_index
from oxide_analyzers.rules.disjoint_unbounded import disjoint_unbounded
from oxide_analyzers.rules.disjoint_unrewritten_index import disjoint_unrewritten_index
from oxide_analyzers.rules.findings import Finding
from oxide_analyzers.rules.launch_arguments import launch_arguments
from oxide_analyzers.rules.launch_block_size import launch_block_size
from oxide_analyzers.rules.launch_bounds import launch_bounds
from oxide_analyzers.rules.launch_cluster import launch_cluster
from oxide_analyzers.rules.launch_contract import launch_contract
from oxide_analyzers.rules.launch_cooperative import launch_cooperative
from oxide_analyzers.rules.launch_coverage import launch_coverage
from oxide_analyzers.rules.launch_divisibility import launch_divisibility
from oxide_analyzers.rules.launch_limits import launch_limits
from oxide_analyzers.rules.launch_rank import launch_rank
from oxide_analyzers.rules.launch_shared_parameter import launch_shared_parameter
from oxide_analyzers.rules.launch_shared_size import launch_shared_size
from oxide_analyzers.rules.proved import PROOFS
from oxide_analyzers.rules.rule import Rule, SourceCheck
from oxide_analyzers.rules.stride_buffer import stride_buffer
from oxide_analyzers.rules.stride_mismatch import stride_mismatch
from oxide_analyzers.rules.stride_mixed import stride_mixed
from oxide_analyzers.rules.stride_row_overlap import stride_row_overlap
from oxide_analyzers.rules.stride_varies import stride_varies
from oxide_analyzers.rules.stride_zero import stride_zero
from oxide_analyzers.rules.sync_divergent_barrier import sync_divergent_barrier
from oxide_analyzers.rules.sync_divergent_warp import sync_divergent_warp

_SOURCE_RULES = (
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
    launch_shared_parameter,
    launch_shared_size,
    stride_buffer,
    stride_mismatch,
    stride_mixed,
    stride_row_overlap,
    stride_varies,
    stride_zero,
    sync_divergent_barrier,
    sync_divergent_warp,
)
_COST_RULES = (
    cost_bank_conflict,
    cost_bounds_check,
    cost_contended_atomic,
    cost_f64,
    cost_local_memory,
    cost_spill,
    cost_uncoalesced,
    cost_wide_division,
)

RULES: dict[str, Rule[SourceCheck]] = {rule.name: rule for rule in _SOURCE_RULES}
"""Those that read the source."""
COSTS: dict[str, Rule[CostCheck]] = {rule.name: rule for rule in _COST_RULES}
"""Those that read the PTX."""
ALL_RULES: dict[str, Rule[Any]] = {**RULES, pin_known_bug.NAME: pin_known_bug.RULE, **COSTS, **PROOFS}

__all__ = ["ALL_RULES", "COSTS", "PROOFS", "RULES", "Finding", "Rule", "RuleContext"]
