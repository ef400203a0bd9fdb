"""The entry that lowering is asked to make for a kernel."""

from dataclasses import dataclass

from oxide_analyzers.flow.trace import Contract
from oxide_analyzers.model import grid_constants
from oxide_analyzers.model.kernels import Kernel
from oxide_lsp.compile.embedded.lower import Wanted
from oxide_lsp.compile.embedded.units import Unit
from oxide_lsp.compile.result import Request


@dataclass(frozen=True, slots=True)
class Planned:
    """An entry of a unit, with the contract that its PTX is to state."""

    unit: Unit
    wanted: Wanted
    contract: Contract


def plan(request: Request, unit: Unit, kernel: Kernel, shim: str | int, entry_name: str) -> Planned:
    """`shim` is the symbol of the view's function that calls the kernel, or the number of its instance."""
    contract = request.analysis.traces[kernel.key].contract
    unchecked_indexing = request.project.build.env.get("CUDA_OXIDE_UNCHECKED_INDEXING", "")
    named_parameters = zip(kernel.parameter_names, kernel.parameters, strict=True)
    wanted = Wanted(
        shim=shim,
        name=entry_name,
        kernel=kernel.name,
        parameters=tuple(kernel.parameter_names),
        line=request.analysis.program.line(kernel.name_span),
        domain=contract.domain or 0,
        is_build_checked=unchecked_indexing.lower() not in ("1", "true"),
        grid_constants=frozenset(name for name, node in named_parameters if grid_constants.passed_type(node)),
    )
    return Planned(unit, wanted, contract)
