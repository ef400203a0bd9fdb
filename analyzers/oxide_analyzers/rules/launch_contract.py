import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from oxide_analyzers.flow import scenarios, terms
from oxide_analyzers.flow.evaluation import Evaluation
from oxide_analyzers.flow.trace import Clause, Contract, Launch, LaunchConfig, LaunchStyle
from oxide_analyzers.model.dialect import Meaning, SourceDetail
from oxide_analyzers.model.program import Site
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.findings import Finding, SiteEdit, error
from oxide_analyzers.rules.rule import rule
from oxide_analyzers.syntax import nodes

_MAX_U32_COORDINATES = 2**32
# A number, or a tuple of numbers.
_LITERAL_EXTENTS = re.compile(r"[\d_(),\s]+")


class _ConfigNumbers(NamedTuple):
    """A launch configuration, with None for what is not constant."""

    grid: Sequence[int | None]
    block: Sequence[int | None]
    shared: int | None


class _Breach(NamedTuple):
    """The two halves of a message."""

    launch_has: str
    contract_wants: str


@rule("launch-contract", needs=SourceDetail.SKETCH)
def launch_contract(context: RuleContext) -> Iterator[Finding]:
    """A launch breaks its kernel's `#[launch_contract]`.

    The clauses `domain`, `block`, `coordinates`, `dynamic_shared`, `dynamic_shared_range` and
    `requires` are checked wherever the launch's values are known. `prepare_*` and the safe
    launch method would return an error at run time. The unchecked methods and the launch
    macros check nothing, and the kernel was compiled to rely on the contract.

    ```rust bad
    use cuda_core::LaunchConfig1D;
    use cuda_device::{DisjointSlice, cuda_module, kernel, launch_contract, thread};

    #[cuda_module]
    mod kernels {
        use super::*;

        #[kernel]
        #[launch_contract(domain = 1, block = (128, 1, 1))]
        pub fn clear(mut out: DisjointSlice<f32>) {
            if let Some(cell) = out.get_mut(thread::index_1d()) {
                *cell = 0.0;
            }
        }
    }

    fn prepare(module: &kernels::LoadedModule) {
        module.prepare_clear(LaunchConfig1D::new(4, 256, 0)).unwrap();
    }
    ```

    ```rust good
    use cuda_core::LaunchConfig1D;
    use cuda_device::{DisjointSlice, cuda_module, kernel, launch_contract, thread};

    #[cuda_module]
    mod kernels {
        use super::*;

        #[kernel]
        #[launch_contract(domain = 1, block = (128, 1, 1))]
        pub fn clear(mut out: DisjointSlice<f32>) {
            if let Some(cell) = out.get_mut(thread::index_1d()) {
                *cell = 0.0;
            }
        }
    }

    fn prepare(module: &kernels::LoadedModule) {
        module.prepare_clear(LaunchConfig1D::new(8, 128, 0)).unwrap();
    }
    ```
    """
    contract_site = context.attribute_site(Meaning.CONTRACT)
    if contract_site is None:
        return
    contract = context.trace.contract
    note = (contract_site, "the contract")
    the_contract = f"the contract of `{context.name}`"
    for launch in context.launches:
        breach = next(_breaches(contract, _numbers_in(launch.config)), None)
        if breach and launch.style is not LaunchStyle.PREPARED:  # that one is reported at its `prepare_` call
            report = error(launch.config.site, f"{breach.launch_has}, but {the_contract} {breach.contract_wants}", note)
            yield report.with_fix("Match the contract", _edits_to_match(context, contract, launch.config))
        for clause, values in _unmet_requirements(context, launch):
            yield error(launch.site, f"{the_contract} requires `{clause.text}`, but this launch has {values}", note)


def _numbers_in(config: LaunchConfig) -> _ConfigNumbers:
    grid = [term.value for term in config.grid]
    block = [term.value for term in config.block]
    return _ConfigNumbers(grid, block, config.shared.value)


def _breaches(contract: Contract, config: _ConfigNumbers) -> Iterator[_Breach]:
    for name, extents in (("block", config.block), ("grid", config.grid)):
        outside_domain = extents[contract.domain or 3 :]
        if any(extent not in (None, 1) for extent in outside_domain):
            yield _Breach(f"this launch's {name} is {wording.shape(extents)}", f"has `domain = {contract.domain}`")

    if contract.block is not None:
        pairs = zip(config.block, contract.block, strict=True)
        if any(extent not in (None, required) for extent, required in pairs):
            required_block = f"requires exactly {wording.shape(contract.block)}"
            yield _Breach(f"this launch's block is {wording.shape(config.block)}", required_block)

    if contract.u32_coordinates:
        for axis, blocks, block_extent in zip(wording.AXES, config.grid, config.block, strict=True):
            threads = (blocks or 1) * (block_extent or 1)
            if threads > _MAX_U32_COORDINATES:
                yield _Breach(f"this launch has {threads} threads along {axis}", "has `coordinates = u32`")

    if contract.shared is not None and config.shared is not None:
        least, most = contract.shared
        if not least <= config.shared <= most:
            required_bytes = f"requires exactly {least}" if least == most else f"requires {least} to {most}"
            yield _Breach(
                f"this launch has {wording.count(config.shared, 'byte')} of dynamic shared memory", required_bytes
            )


def _unmet_requirements(context: RuleContext, launch: Launch) -> Iterator[tuple[Clause, str]]:
    """Each clause of `requires` that the launch's constants break, with those constants as text."""
    clauses = context.trace.contract.requires
    if not clauses:
        return
    passed = scenarios.bindings(context.trace, launch)
    constants = {symbol: term.value for symbol, term in passed.items() if term.value is not None}
    evaluation = Evaluation.on_host(constants.items())
    for clause in clauses:
        if evaluation.value(clause.holds) == 0:
            in_clause = set(terms.subterms(clause.holds))
            values = [
                f"{wording.symbol(symbol)} = {value}" for symbol, value in constants.items() if symbol in in_clause
            ]
            yield clause, ", ".join(values)


# The fix


def _edits_to_match(context: RuleContext, contract: Contract, config: LaunchConfig) -> list[SiteEdit]:
    """Edits of literal numbers that meet the contract. There are none if something else would have to change."""
    old = _numbers_in(config)
    new = _nearest_allowed(contract, old)
    if new is None or any(_breaches(contract, new)):
        return []
    changes = [
        (config.grid_site, old.grid, new.grid),
        (config.block_site, old.block, new.block),
        (config.shared_site, [old.shared], [new.shared]),
    ]
    edits = []
    for site, old_numbers, new_numbers in changes:
        if old_numbers != new_numbers:
            edit = _replace_literal(context, site, new_numbers) if site else None
            if edit is None:
                return []
            edits.append(edit)
    return edits


def _nearest_allowed(contract: Contract, config: _ConfigNumbers) -> _ConfigNumbers | None:
    """The contract's block, in a grid with at least as many threads as before. None unless all is constant."""
    block = list(contract.block or config.block)
    grid = []
    for blocks, old_extent, new_extent in zip(config.grid, config.block, block, strict=True):
        if not blocks or not old_extent or not new_extent:
            return None
        grid.append((blocks * old_extent + new_extent - 1) // new_extent)
    if config.shared is None:
        return None
    least, most = contract.shared or (config.shared, config.shared)
    return _ConfigNumbers(grid, block, shared=min(max(config.shared, least), most))


def _replace_literal(context: RuleContext, site: Site, numbers: Sequence[int | None]) -> SiteEdit | None:
    """It keeps the form of the literal: a number, or a tuple of as many as it had."""
    node = context.syntax_at(site)
    if node is None or not _LITERAL_EXTENTS.fullmatch(nodes.text(node)):
        return None
    rank = len(nodes.parts(node))
    return site, str(tuple(numbers[:rank])) if rank > 1 else str(numbers[0])
