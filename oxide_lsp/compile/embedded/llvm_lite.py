"""LLVM through llvmlite."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import llvmlite
from llvmlite import binding

from oxide_lsp.compile.embedded import ir
from oxide_lsp.compile.embedded.llvm_protocol import TRIPLE, LlvmPass, LlvmTarget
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

    def transform(self, text: str, target: LlvmTarget, passes: Sequence[LlvmPass]) -> str:
        manager = binding.create_new_module_pass_manager()
        for llvm_pass in passes:
            getattr(manager, f"add_{llvm_pass.llvmlite_name}_pass")()
        with self._module_for(text, _machine(target, 0)) as module, _pass_builder(_host_machine(), 0) as builder:
            manager.run(module, builder)
            return ir.without_target(str(module))

    def emit(self, text: str, target: LlvmTarget, level: int) -> str:
        machine = _machine(target, level)
        with self._module_for(text, machine) as module, _pass_builder(machine, level) as builder:
            builder.getModulePassManager().run(module, builder)
            return str(machine.emit_assembly(module))

    @contextmanager
    def _module_for(self, text: str, machine: Any) -> Iterator[Any]:
        text = f'target datalayout = "{machine.target_data}"\ntarget triple = "{TRIPLE}"\n{text}'
        try:
            with binding.create_context() as context, binding.parse_assembly(text, context) as module:
                module.verify()
                yield module
        except RuntimeError as error:
            raise ToolError(f"{self.label} rejects the lowered code: {' '.join(str(error).split())[:300]}") from None


def _pass_builder(machine: Any, level: int) -> Any:
    return binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(level))


@cache
def _machine(target: LlvmTarget, level: int) -> Any:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    back_end = binding.Target.from_triple(TRIPLE)
    return back_end.create_target_machine(target.arch, target.features, level, codemodel="small")


@cache
def _host_machine() -> Any:
    """llvmlite runs no pass without some machine."""
    binding.initialize_native_target()
    return binding.Target.from_default_triple().create_target_machine()
