"""The host's `LaunchConfig` as a value, and as the grid, the block and the shared memory of a launch."""

from collections.abc import Mapping

from tree_sitter import Node

from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.terms import ONE, Term
from oxide_analyzers.flow.trace import ExtentTerms, LaunchConfig, WrittenOperation
from oxide_analyzers.flow.values import Record, Value, tuple_of
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.model.program import Site

# The struct's fields.
GRID = "grid_dim"
BLOCK = "block_dim"
SHARED = "shared_mem_bytes"


def extents(*leading: Value) -> Record:
    """The triple of a grid or a block, with 1 for each axis that is not given."""
    x, y, z = [*leading, ONE, ONE, ONE][:3]
    return tuple_of(x, y, z)


def config_value(grid: Value, block: Value, shared: Value, sites: Mapping[str, Site] | None = None) -> Record:
    return Record({GRID: grid, BLOCK: block, SHARED: shared}, Meaning.LAUNCH_CONFIG, sites or {})


def read_config(interp: Interpreter, value: Value, node: Node) -> LaunchConfig:
    """`node` is the expression that gave the value to a launch."""
    config = interp.deref(value)
    sites: Mapping[str, Site] = {}
    if isinstance(config, Record):
        sites = config.sites
    else:
        config = interp.fresh_unknown()
    shared = interp.as_term(interp.field_of(config, SHARED))
    grid = _read_extents(interp, interp.field_of(config, GRID))
    block = _read_extents(interp, interp.field_of(config, BLOCK))
    divisions = tuple(_division(interp, blocks, threads) for blocks, threads in zip(grid, block, strict=True))
    return LaunchConfig(
        grid,
        block,
        shared,
        interp.site(node),
        grid_site=sites.get(GRID),
        block_site=sites.get(BLOCK),
        shared_site=sites.get(SHARED),
        divisions=divisions,
    )


def _read_extents(interp: Interpreter, triple: Value) -> ExtentTerms:
    x, y, z = (interp.as_term(interp.field_of(triple, position)) for position in "012")
    return x, y, z


def _division(interp: Interpreter, blocks: Term, threads: Term) -> WrittenOperation | None:
    """The latest `size / threads` in the source that gave this number of blocks."""
    for quotient in reversed(interp.trace.quotients):
        if quotient.result is blocks and quotient.right is threads:
            return quotient
    return None
