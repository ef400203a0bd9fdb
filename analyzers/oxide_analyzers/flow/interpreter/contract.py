"""What a kernel's attributes promise about its launches."""

from tree_sitter import Node

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.flow.interpreter import std_macros
from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.terms import Term
from oxide_analyzers.flow.trace import Clause, Contract
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.syntax import nodes

Tokens = list[Node]
"""Those of one expression in an attribute."""


def read_contract(interp: Interpreter, kernel: Kernel) -> Contract:
    """Reads the attributes. The kernel's parameters have to be in scope, since `requires` may name them."""
    options = kernel.options(Meaning.CONTRACT)
    bounds = kernel.arguments(Meaning.BOUNDS)

    def numbers_in(option: str) -> list[int]:
        return _numbers(interp, _elements(options.get(option, [])))

    capability = numbers_in("min_compute_capability")
    coordinates = [nodes.text(token) for token in options.get("coordinates", [])]
    clauses = _elements(options.get("requires", []))
    return Contract(
        domain=_first(numbers_in("domain")),
        block=_extents(numbers_in("block")),
        u32_coordinates=coordinates == ["u32"],
        shared=_shared_range(interp, kernel, options),
        capability=(capability[0], capability[1]) if len(capability) == 2 else None,
        requires=tuple(Clause(nodes.run_text(clause), _term(interp, clause)) for clause in clauses),
        max_threads=_first(_numbers(interp, bounds[:1])),
        min_blocks=_first(_numbers(interp, bounds[1:])),
        cluster=_extents(_numbers(interp, kernel.arguments(Meaning.CLUSTER_SHAPE))),
    )


def _shared_range(interp: Interpreter, kernel: Kernel, options: dict[str, Tokens]) -> tuple[int, int] | None:
    """A contract that says nothing of dynamic shared memory allows none."""
    stated = [options[name] for name in ("dynamic_shared_range", "dynamic_shared") if name in options]
    if not stated:
        return (0, 0) if Meaning.CONTRACT in kernel.attributes else None
    for tokens in stated:
        if sizes := _numbers(interp, _elements(tokens)):
            return sizes[0], sizes[-1]
    return None


def _elements(value: Tokens) -> list[Tokens]:
    """The expressions of `(a, b, c)`, or else the one expression that an option's value is."""
    if len(value) == 1 and value[0].type == "token_tree":
        return nodes.split_tokens(value[0])
    return [value] if value else []


def _term(interp: Interpreter, expression: Tokens) -> Term:
    return interp.as_term(std_macros.eval_tokens(interp, expression))


def _numbers(interp: Interpreter, expressions: list[Tokens]) -> list[int]:
    """Empty unless all of them are constant."""
    values = [_term(interp, expression).value for expression in expressions]
    constants = [value for value in values if value is not None]
    return constants if len(constants) == len(values) else []


def _first(numbers: list[int]) -> int | None:
    return numbers[0] if numbers else None


def _extents(numbers: list[int]) -> Dim3 | None:
    if not numbers or min(numbers) < 1:
        return None
    x, y, z = [*numbers, 1, 1][:3]
    return x, y, z
