"""A kernel's contract and launches, as the prover takes them."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.flow import scenarios, terms
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.trace import Trace
from oxide_analyzers.prover.task import FREE, Extents, Setting
from oxide_lsp.launch import buffer_shapes

_FORMS = {
    Op.PRODUCT: "({} * {})",
    Op.DIV: "({} / {})",
    Op.REM: "({} % {})",
    Op.MIN: "min({}, {})",
    Op.MAX: "(-min(-{}, -{}))",
    Op.LESS: "({} < {})",
    Op.EQUAL: "({} == {})",
    Op.NOT: "(!{})",
}


def name_of(symbol: Term) -> str:
    return f"{symbol.args[0]}.len()" if symbol.op is Op.LENGTH else str(symbol.args[0])


class _Speller:
    """What is neither arithmetic nor an input is some number of the host's."""

    def __init__(self, inputs: Collection[str]) -> None:
        self._inputs, self._free = inputs, dict[Term, str]()

    def __call__(self, term: Term) -> str:
        if term.value is not None:
            return str(int(term.value))
        if term.op in terms.SYMBOLS and name_of(term) in self._inputs:
            return name_of(term)
        if term.op is Op.SUM:
            parts = (
                " * ".join([str(weight)] * (weight != 1 or not own) + [*map(self, own)]) for own, weight in term.args
            )
            return f"({' + '.join(parts)})"
        if term.op is Op.ALL:
            return f"({' && '.join(map(self, term.inputs))})"
        if term.op in _FORMS:
            return _FORMS[term.op].format(*map(self, term.inputs))
        return self._free.setdefault(term, f"{FREE}{len(self._free)}")


def general(trace: Trace, ptx: str, inputs: Collection[str], block: Dim3, grid: Extents, scenario: Scenario) -> Setting:
    """Any sizes that the contract allows, and any grid along the axes that it reads or is launched on."""
    spell, contract = _Speller(inputs), trace.contract
    x, y, z = (None if f"%ctaid.{axis}" in ptx or extent != 1 else 1 for axis, extent in zip("xyz", grid, strict=True))
    shared = scenario.launch.config.shared.value if scenario.launch else contract.shared and contract.shared[0]
    required = tuple(spell(clause.holds) for clause in contract.requires)
    return Setting(
        (x, y, z), block, shared, required, shared_lengths=tuple(sorted(buffer_shapes.shared_lengths(trace).items()))
    )


def launched(base: Setting, inputs: Collection[str], scenario: Scenario) -> Setting:
    assert scenario.launch is not None
    spell = _Speller(())

    def conditions() -> Iterator[str]:
        yield from (
            f"{name_of(s)} == {spell(host)}"
            for s, host in scenario.given
            if s.op is not Op.GENERIC and name_of(s) in inputs
        )
        hosts = set(scenarios.leaves(*(host for _, host in scenario.given)))
        for axis, extent, term in zip(
            "xyz", scenario.grid, scenario.launch.config.grid if scenario.launch else (), strict=True
        ):
            if extent is None and hosts & set(scenarios.leaves(term)):
                yield f"grid.{axis} == {spell(term)}"

    x, y, z = (extent or usual for extent, usual in zip(scenario.grid, base.grid, strict=True))
    return replace(base, grid=(x, y, z), conditions=(*base.conditions, *conditions()))
