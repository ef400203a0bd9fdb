"""One file for each rule: its check, its message and its manual. No rule does dataflow itself."""

from oxide_analyzers.rules import disjoint_shared_index, launch_contract, launch_rank, stride_mismatch, stride_varies  # noqa: F401  (each registers its rule)
from oxide_analyzers.rules.base import RULES, Finding, Rule, Subject

__all__ = ["RULES", "Finding", "Rule", "Subject"]
