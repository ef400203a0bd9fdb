"""Compile routines for this machine's processor. Each is compiled once, and lasts as long as the process."""

import threading
from collections.abc import Iterable
from functools import cache
from typing import Any

from llvmlite import binding

from oxide_analyzers.emulator.native.routines import Routine

_ATTRIBUTES = 'attributes #0 = { nounwind "min-legal-vector-width"="512" }'
_CODE_GENERATION_LEVEL = 1

_addresses: dict[Routine, int] = {}
_engines: list[Any] = []
"""They own the machine code."""
_lock = threading.Lock()


def compile_all(routines: Iterable[Routine]) -> None:
    """Many at once cost less than each alone."""
    with _lock:
        missing = [routine for routine in dict.fromkeys(routines) if routine not in _addresses]
        if not missing:
            return
        engine = _compiled(_module_text(missing))
        _engines.append(engine)
        for routine in missing:
            _addresses[routine] = engine.get_function_address(routine.name)


def address_of(routine: Routine) -> int:
    if routine not in _addresses:
        compile_all([routine])
    return _addresses[routine]


def can_compile(routine: Routine) -> bool:
    """An old x86 processor converts halves through a library, which this process may lack."""
    return "half" not in routine.definition.text or _features().get("f16c", True)


def _module_text(routines: list[Routine]) -> str:
    needed = list(routines)
    for routine in needed:
        needed += [callee for callee in dict.fromkeys(routine.definition.callees) if callee not in needed]
    declarations = sorted({declaration for routine in needed for declaration in routine.definition.declarations})
    definitions = [f"define i64 @{routine.name}{routine.definition.text}" for routine in needed]
    return "\n".join([*declarations, *definitions, _ATTRIBUTES])


def _compiled(text: str) -> Any:
    """The routines are vectorised as they are written, so a few quick passes are enough."""
    binding.check_jit_execution()
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple())
    machine = target.create_target_machine(
        binding.get_host_cpu_name(), _features().flatten(), _CODE_GENERATION_LEVEL, jit=True
    )
    module = binding.parse_assembly(text, binding.create_context())
    module.triple = machine.triple
    module.data_layout = str(machine.target_data)
    module.verify()
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(0)))
    engine = binding.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    return engine


@cache
def _features() -> Any:
    try:
        return binding.get_host_cpu_features()
    except RuntimeError:  # LLVM cannot tell on some systems, and then goes by the processor's name
        return binding.FeatureMap()
