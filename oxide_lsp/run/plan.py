"""Choose a geometry and arguments for a kernel, around whatever the user has given."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from oxide_analyzers.flow import geometry, scenarios
from oxide_analyzers.flow.terms import Op
from oxide_analyzers.flow.trace import Dim3, Launch, Trace
from oxide_lsp.compile.result import Entry, Kind, Parameter
from oxide_lsp.errors import ToolError
from oxide_lsp.run import values
from oxide_lsp.run.prepared import Array, Description, Prepared

_SIDES = {1: 1024, 2: 64, 3: 16}
_MAX_DEFAULT_ELEMENTS = 2**26
_DEFAULT_SHARED_BYTES = 48 * 1024


@dataclass(frozen=True, slots=True)
class Choices:
    grid: Dim3 | None = None
    block: Dim3 | None = None
    shared_bytes: int | None = None
    arguments: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class _Sizes:
    grid: Dim3
    block: Dim3
    side: int
    """The value of an integer that nothing else fixes."""
    length: int
    known: Mapping[str, int]
    shared_bytes: int | None
    source: str


def prepare(entry: Entry, trace: Trace, launches: Sequence[Launch], choices: Choices) -> Prepared:
    parameters = {p.name: p for p in entry.signature.parameters if p.kind is not Kind.EMPTY}
    for name in choices.arguments.keys() - parameters.keys():
        raise ToolError(f"`{entry.signature.entry}` has no parameter `{name}`; it has: {', '.join(parameters)}")
    given = {name: values.parse(parameters[name], text) for name, text in choices.arguments.items()}
    sizes = _sizes(trace, launches, choices, given)
    if math.prod(sizes.block) > scenarios.MAX_BLOCK_THREADS:
        raise ToolError(f"a block has at most {scenarios.MAX_BLOCK_THREADS} threads, not {math.prod(sizes.block)}")
    made = {name: _default(parameter, sizes) for name, parameter in parameters.items() if name not in given}
    widths = {
        name: given[name].shape[-1]
        if name in given and given[name].ndim > 1
        else sizes.known.get(f"{name}.row_width()", sizes.side)
        for name, parameter in parameters.items()
        if parameter.kind is Kind.MATRIX
    }
    shared = next(n for n in (choices.shared_bytes, sizes.shared_bytes, _shared(entry, trace)) if n is not None)
    assumed = [_describe(parameters[name], value) for name, value in made.items()]
    if choices.grid is None or choices.block is None:
        assumed.insert(0, f"the geometry is {sizes.source}")
    description = Description(entry.signature, sizes.grid, sizes.block, shared, widths, entry.compiler, tuple(assumed))
    return Prepared(description, entry.ptx, {**made, **given})


def _shared(entry: Entry, trace: Trace) -> int:
    if trace.contract.shared is not None:
        return trace.contract.shared[1]
    used = entry.resources.shared_bytes if entry.resources else 0
    return max(0, _DEFAULT_SHARED_BYTES - used) if ".extern .shared" in entry.ptx else 0


def _sizes(trace: Trace, launches: Sequence[Launch], choices: Choices, given: Mapping[str, Array]) -> _Sizes:
    known = scenarios.scenarios_of(trace, launches, assume=True) or [scenarios.implied(trace.contract)]
    scenario, bench = max(known, key=lambda one: one.is_exact), scenarios.Bench(trace)
    shared = scenario.launch.config.shared.value if scenario.launch else None
    block = choices.block or bench.typical_block(geometry.with_assumed_block(trace, scenario), alone=(1, 1, 1))
    axes = sorted({0, *bench.thread_axes, *bench.block_axes})
    sized = [value for value in given.values() if value.ndim or value.dtype.kind in "iu"]
    fixed = {
        str(s.args[0]): n
        for s, _ in scenario.given
        if s.op is not Op.GENERIC and (n := scenario.value_of(s)) is not None
    }
    if scenario.is_exact and not (sized or choices.grid or choices.block):
        grid = bench.one_block(scenario)
        threads = math.prod(grid) * math.prod(block)
        if max([threads, *fixed.values()]) <= _MAX_DEFAULT_ELEMENTS:
            return _Sizes(grid, block, grid[0] * block[0], threads, fixed, shared, "that of a launch in the source")
    lengths = [value.size for value in sized if value.ndim]
    if lengths:
        side = max(
            max(value.shape) if value.ndim > 1 else round(value.size ** (1 / len(axes)))
            for value in sized
            if value.ndim
        )
    elif choices.grid:
        side = max(choices.grid[axis] * block[axis] for axis in axes)
    else:
        side = _SIDES[len(axes)] if bench.block_axes else max(block)
    # An integer may be a size, so the buffers must reach as far as it does.
    counts = [int(value) for value in sized if not value.ndim and int(value) ** len(axes) <= _MAX_DEFAULT_ELEMENTS]
    reach = max([side, *(counts if len(axes) > 1 or not lengths else ())])
    x, y, z = (max(1, -(-reach // block[axis])) if axis in bench.block_axes else 1 for axis in range(3))
    length = max(lengths) if lengths else min(reach ** len(axes), values.MAX_ELEMENTS)
    return _Sizes(choices.grid or (x, y, z), block, side, length, {}, shared, "the one that its indexing implies")


def _default(parameter: Parameter, sizes: _Sizes) -> Array:
    kind = values.dtype(parameter)
    if parameter.kind is Kind.SCALAR:
        if kind.kind in "iu":
            return np.array(min(sizes.known.get(parameter.name, sizes.side), np.iinfo(kind).max)).astype(kind)
        return np.array(sizes.known.get(parameter.name, 2)).astype(kind)
    length = sizes.known.get(parameter.name, sizes.length)
    return np.zeros(length, kind) if parameter.is_output else np.resize(np.arange(100).astype(kind), length)


def _describe(parameter: Parameter, value: Array) -> str:
    if parameter.kind is Kind.SCALAR:
        return f"{parameter.name} = {value.item()}"
    return f"{parameter.name} = {value.size} {'zeros' if parameter.is_output else 'elements: 0, 1, ... 99, 0, 1, ...'}"
