"""What we ask of a copy of LLVM, whichever it is."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Protocol

TRIPLE = "nvptx64-nvidia-cuda"


@dataclass(frozen=True, slots=True)
class LlvmTarget:
    arch: str
    features: str


class LlvmPass(Enum):
    """One that both copies can run: its name in the text of a pipeline, and its name in llvmlite."""

    ALWAYS_INLINE = ("always-inline", "always_inliner")
    GLOBAL_DCE = ("globaldce", "global_dead_code_eliminate")
    SROA = ("function(sroa)", "sroa")
    SCCP = ("function(sccp)", "sccp")
    SIMPLIFY_CFG = ("function(simplifycfg)", "simplify_cfg")
    INST_COMBINE = ("function(instcombine<no-verify-fixpoint>)", "instruction_combine")
    JUMP_THREADING = ("function(jump-threading)", "jump_threading")
    LOOP_UNROLL = ("function(loop(loop-unroll-full))", "loop_unroll")
    ADCE = ("function(adce)", "aggressive_dce")

    def __init__(self, pipeline_name: str, llvmlite_name: str) -> None:
        self.pipeline_name = pipeline_name
        self.llvmlite_name = llvmlite_name


class Llvm(Hashable, Protocol):
    major: int
    label: str

    def disassemble(self, bitcode: bytes) -> str: ...

    def transform(self, text: str, target: LlvmTarget, passes: Sequence[LlvmPass]) -> str:
        """The module after these passes, as text that can be passed in again.

        They know the target's data layout, but not that it is a GPU, for which LLVM would thread no jumps.
        """

    def emit(self, text: str, target: LlvmTarget, level: int) -> str:
        """The PTX, after the usual passes of a level of optimisation."""
