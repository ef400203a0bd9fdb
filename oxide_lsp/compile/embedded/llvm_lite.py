"""LLVM through llvmlite."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import llvmlite
from llvmlite import binding

from oxide_lsp.errors import ToolError


class LiteLlvm:
    def __init__(self, options: Sequence[str]) -> None:
        """`options` are as on the command line of LLVM's tools."""
        for option in options:
            binding.set_option("oxide-lsp", option)
        self.major: int = binding.llvm_version_info[0]
        self.label = f"LLVM {self.major} of llvmlite {llvmlite.__version__}"

    def disassemble(self, bitcode: bytes) -> str:
        with binding.create_context() as context, binding.parse_bitcode(bitcode, context) as module:
            return str(module)

    def emit(self, text: str, triple: str, arch: str, features: str, level: int) -> str:
        machine = _machine(triple, arch, features, level)
        text = f'target datalayout = "{machine.target_data}"\ntarget triple = "{triple}"\n{text}'
        try:
            with binding.create_context() as context, binding.parse_assembly(text, context) as module:
                module.verify()
                tuning = binding.create_pipeline_tuning_options(level)
                with binding.create_pass_builder(machine, tuning) as builder:
                    builder.getModulePassManager().run(module, builder)
                return str(machine.emit_assembly(module))
        except RuntimeError as error:
            raise ToolError(f"{self.label} rejects the lowered code: {' '.join(str(error).split())[:300]}") from None


@cache
def _machine(triple: str, arch: str, features: str, level: int) -> Any:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    return binding.Target.from_triple(triple).create_target_machine(arch, features, level, codemodel="small")
