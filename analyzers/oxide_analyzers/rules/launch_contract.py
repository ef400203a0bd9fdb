import re
from collections.abc import Iterator
from dataclasses import replace

from oxide_analyzers.flow import scenarios, terms
from oxide_analyzers.flow.evaluation import Evaluation, Trial
from oxide_analyzers.flow.trace import Contract, Launch, LaunchConfig, LaunchStyle
from oxide_analyzers.model.dialect import Meaning, SourceDetail
from oxide_analyzers.model.program import Site
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.base import Finding, RuleContext, error, rule
from oxide_analyzers.syntax import nodes


@rule("launch-contract", needs=SourceDetail.SKETCH)
def launch_contract(subject: RuleContext) -> Iterator[Finding]:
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
    contract = subject.trace.contract
    note = (subject.attribute_site(Meaning.CONTRACT), "the contract")
    of_kernel = f"the contract of `{subject.name}`"
    for launch in subject.launches if note[0] else ():
        config = launch.config
        if launch.style is not LaunchStyle.PREPARED and (broken := next(_geometry(contract, config), None)):
            found = error(config.site, f"{broken[0]}, but {of_kernel} {broken[1]}", note)
            yield found.fixed_by("Match the contract", *_matching(subject, contract, config))
        for clause, values in _unmet(subject, launch):
            yield error(launch.site, f"{of_kernel} requires `{clause}`, but this launch has {values}", note)


def _geometry(contract: Contract, config: LaunchConfig) -> Iterator[tuple[str, str]]:
    """What the launch has, and what the contract wants instead."""
    grid, block = ([term.value for term in extents] for extents in (config.grid, config.block))
    for what, extents in (("block", block), ("grid", grid)):
        if any(extent not in (None, 1) for extent in extents[contract.domain or 3 :]):
            yield f"this launch's {what} is {wording.shape(extents)}", f"has `domain = {contract.domain}`"
    if contract.block and any(have not in (None, want) for have, want in zip(block, contract.block, strict=True)):
        yield (f"this launch's block is {wording.shape(block)}", f"requires exactly {wording.shape(contract.block)}")
    for axis, blocks, threads in zip(wording.AXES, grid, block, strict=True):
        if contract.u32_coordinates and (blocks or 1) * (threads or 1) > 2**32:
            yield (f"this launch has {(blocks or 1) * (threads or 1)} threads along {axis}", "has `coordinates = u32`")
    shared = config.shared.value
    if contract.shared and shared is not None and not contract.shared[0] <= shared <= contract.shared[1]:
        low, high = contract.shared
        wanted = f"requires exactly {low}" if low == high else f"requires {low} to {high}"
        yield f"this launch has {wording.count(shared, 'byte')} of dynamic shared memory", wanted


def _matching(subject: RuleContext, contract: Contract, config: LaunchConfig) -> list[tuple[Site, str]]:
    """Edits of literal numbers that meet the contract, with as many threads as before."""
    grid, block = ([term.value or 0 for term in extents] for extents in (config.grid, config.block))
    wanted = contract.block or tuple(block)
    blocks = [-(-count * had // want) if want else 0 for count, had, want in zip(grid, block, wanted, strict=True)]
    shared = config.shared.value
    if 0 in blocks or shared is None:
        return []
    low, high = contract.shared or (shared, shared)
    changes = [(config.grid_site, grid, blocks), (config.block_site, block, list(wanted))]
    changes.append((config.shared_site, [shared], [min(max(shared, low), high)]))
    edits = []
    for site, _, new in (change for change in changes if change[1] != change[2]):
        node = subject.node(site) if site else None
        if site is None or node is None or not re.fullmatch(r"[\d_(),\s]+", nodes.text(node)):
            return []
        rank = len(nodes.parts(node)) or 1
        edits.append((site, str(tuple(new[:rank])) if rank > 1 else str(new[0])))
    x, y, z = (terms.const(count) for count in blocks)
    fixed = replace(config, grid=(x, y, z), shared=terms.const(changes[-1][2][0]))
    x, y, z = (terms.const(count) for count in wanted)
    return [] if any(_geometry(contract, replace(fixed, block=(x, y, z)))) else edits


def _unmet(subject: RuleContext, launch: Launch) -> Iterator[tuple[str, str]]:
    passed = scenarios.bindings(subject.trace, launch) if subject.trace.contract.requires else {}
    known = {symbol: host.value for symbol, host in passed.items() if host.value is not None}
    for clause in subject.trace.contract.requires:
        if Evaluation(Trial((1, 1, 1), (1, 1, 1), tuple(known.items()))).value(clause.holds) == 0:
            used = set(terms.subterms(clause.holds))
            values = [f"{wording.symbol(symbol)} = {value}" for symbol, value in known.items() if symbol in used]
            yield clause.text, ", ".join(values)
