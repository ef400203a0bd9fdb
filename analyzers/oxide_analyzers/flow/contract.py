"""What a kernel's attributes promise about its launches."""

from tree_sitter import Node

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.flow.machine import Machine
from oxide_analyzers.flow.macros import evaluate
from oxide_analyzers.flow.terms import Term
from oxide_analyzers.flow.trace import Clause, Contract
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.syntax import nodes


def read_contract(m: Machine, kernel: Kernel) -> Contract:
    """Reads the attributes, with the kernel's parameters in scope."""
    options = kernel.options(Meaning.CONTRACT)

    def term(run: list[Node]) -> Term:
        return m.as_term(evaluate(m, run))

    def numbers(runs: list[list[Node]]) -> list[int]:
        values = [term(run).value for run in runs]
        return [value for value in values if value is not None] if None not in values else []

    def listed(key: str) -> list[list[Node]]:
        run = options.get(key, [])
        return nodes.split_tokens(run[0]) if len(run) == 1 and run[0].type == "token_tree" else [run][: len(run)]

    shared = numbers(listed("dynamic_shared_range")) or numbers(listed("dynamic_shared")) * 2
    has_contract = Meaning.CONTRACT in kernel.attributes
    states_shared = "dynamic_shared" in options or "dynamic_shared_range" in options
    capability = numbers(listed("min_compute_capability"))
    return Contract(
        domain=next(iter(numbers(listed("domain"))), None),
        block=_dims(numbers(listed("block"))),
        u32_coordinates=[nodes.text(token) for token in options.get("coordinates", [])] == ["u32"],
        shared=(shared[0], shared[-1]) if shared else (0, 0) if has_contract and not states_shared else None,
        capability=(capability[0], capability[1]) if len(capability) == 2 else None,
        requires=tuple(Clause(nodes.run_text(run), term(run)) for run in listed("requires")),
        max_threads=next(iter(numbers(kernel.arguments(Meaning.BOUNDS)[:1])), None),
        min_blocks=next(iter(numbers(kernel.arguments(Meaning.BOUNDS)[1:])), None),
        cluster=_dims(numbers(kernel.arguments(Meaning.CLUSTER_SHAPE))),
    )


def _dims(values: list[int]) -> Dim3 | None:
    if not values or min(values) < 1:
        return None
    x, y, z = [*values, 1, 1][:3]
    return x, y, z
