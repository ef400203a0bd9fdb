"""The cost of a launch, as text and as JSON."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from oxide_analyzers.cost.counters import AccessPattern, Counters
from oxide_analyzers.cost.estimate import Limiter
from oxide_analyzers.cost.gpus import Basis, Gpu
from oxide_analyzers.ptx.architecture import WARP
from oxide_analyzers.rules.wording import file_and_line, shape
from oxide_analyzers.text import Source
from oxide_lsp.estimating.launch_cost import LaunchCost, LineCost

LIMITERS = {
    Limiter.LAUNCH: "launch overhead",
    Limiter.BLOCK_SCHEDULING: "many short blocks",
    Limiter.MEMORY_BANDWIDTH: "memory bandwidth",
    Limiter.CACHE_BANDWIDTH: "cache bandwidth",
    Limiter.UNCOALESCED_ACCESS: "uncoalesced access",
    Limiter.SHARED_MEMORY: "shared memory bandwidth",
    Limiter.BANK_CONFLICTS: "bank conflicts",
    Limiter.LOCAL_MEMORY: "local memory",
    Limiter.ATOMICS: "atomics",
    Limiter.ARITHMETIC: "arithmetic",
    Limiter.TENSOR_CORES: "tensor cores",
    Limiter.LATENCY: "latency",
}
_SMALLEST_SHOWN_SHARE = 0.01
_CODE_WIDTH = 60


def duration(microseconds: float) -> str:
    """With no more digits than an estimate deserves."""
    for unit, size in (("s", 1e6), ("ms", 1e3)):
        if microseconds >= 0.995 * size:
            return f"{_rounded(microseconds / size)} {unit}"
    return f"{_rounded(microseconds)} µs"


def _rounded(number: float) -> str:
    return f"{float(f'{number:.2g}'):,g}"


def gpu_title(gpu: Gpu) -> str:
    return f"{gpu.title} (from its data sheet, never measured)" if gpu.basis is Basis.DATA_SHEET else gpu.title


def caveats(cost: LaunchCost) -> list[str]:
    """What the figures rest on."""
    notes = []
    if cost.is_size_assumed:
        notes.append("nothing gives the size, so it is one that fills the GPU")
    if cost.workload.data_decide_addresses:
        notes.append("the data decide some addresses, so other data give other figures")
    if cost.workload.data_decide_branches:
        notes.append("the data decide some branches, so other data give other figures")
    if cost.workload.has_retry_loops:
        notes.append("a loop that waits for other threads, or retries an atomic, is counted as going round once")
    for name in cost.workload.uncounted_calls:
        notes.append(f"the work of `{name}` is not counted, since its code is not in the PTX")
    for name in _overrun_buffers(cost):
        notes.append(f"this launch goes past the end of `{name}`; it is counted as if no bounds check failed")
    return notes


def _overrun_buffers(cost: LaunchCost) -> list[str]:
    """A length that was only guessed is no fault of the launch."""
    guessed = {getattr(guess, "name", None) for guess in cost.description.guesses}
    return [name for name in cost.workload.overrun_buffers if name not in guessed]


# Text


def as_text(cost: LaunchCost, sources: Mapping[str, Source]) -> str:
    description, estimate = cost.description, cost.estimate
    arguments = " ".join(f"{name}={text}" for name, text in description.arguments.items())
    roofline = estimate.roofline
    lines = [
        f"{description.title}: ≈ {duration(estimate.microseconds)}, {LIMITERS[estimate.limiter]}",
        f"  an estimate for the {gpu_title(cost.gpu)}",
        f"  grid {shape(description.grid)}, block {shape(description.block)}: {arguments}",
        f"  occupancy {estimate.occupancy:.0%}; {roofline.gflops:,.0f} of {roofline.peak_gflops:,.0f} GFLOP/s, "
        f"at {roofline.flops_per_byte:.3g} FLOP per byte",
        *(f"  {total}" for total in _totals(cost.workload.totals)),
        *(f"  note: {note}" for note in caveats(cost)),
    ]
    shown = [line for line in cost.lines if line.share >= _SMALLEST_SHOWN_SHARE or line.accesses]
    if shown:
        lines.append("")
    for line in shown:
        path, number = line.line
        code = sources[path].line(number).strip() if path in sources else ""
        lines.append(f"{line.share:>5.0%}  {file_and_line(path, number)}  {_shortened(code)}")
        lines += [f"         {rate}" for rate in rates(line.counters)]
    return "\n".join(lines)


def _shortened(code: str) -> str:
    return code if len(code) <= _CODE_WIDTH else code[: _CODE_WIDTH - 1] + "…"


def _totals(totals: Counters) -> Iterator[str]:
    yield f"global sectors: {totals.global_load_sectors:,.0f} loaded, {totals.global_store_sectors:,.0f} stored"
    if totals.shared_wavefronts:
        yield f"shared wavefronts: {totals.shared_wavefronts:,.0f}"
    if totals.local_sectors:
        yield f"local sectors: {totals.local_sectors:,.0f}"
    if totals.bulk_copy_bytes:
        yield f"bulk copies: {totals.bulk_copy_bytes:,.0f} bytes"


def rates(counters: Counters) -> Iterator[str]:
    """What one request of a line takes."""
    if requests := counters.global_load_requests + counters.global_store_requests:
        sectors = counters.global_load_sectors + counters.global_store_sectors
        yield _per_request("sectors", sectors / requests, counters.ideal_global_sectors / requests)
    if requests := counters.shared_requests:
        yield _per_request(
            "wavefronts", counters.shared_wavefronts / requests, counters.ideal_shared_wavefronts / requests
        )
    if counters.local_sectors:
        yield f"{counters.local_sectors:,.0f} sectors of local memory"
    if counters.bulk_copy_bytes:
        yield f"{counters.bulk_copy_bytes:,.0f} bytes in bulk copies"
    if counters.contended_atomics:
        yield f"{counters.contended_atomics / counters.atomic_requests:.3g} lanes per atomic request wait for another"
    if counters.active_lanes < WARP / 2 * counters.instructions:
        yield f"{counters.active_lanes / counters.instructions:.3g} of {WARP} lanes active"


def _per_request(unit: str, actual: float, ideal: float) -> str:
    text = f"{unit} per request: {actual:.3g}"
    return text if f"{actual:.3g}" == f"{ideal:.3g}" else f"{text}, where {ideal:.3g} would do"


# JSON


def as_json(cost: LaunchCost) -> dict[str, Any]:
    description, estimate = cost.description, cost.estimate
    return {
        "kernel": description.entry_name,
        "grid": description.grid,
        "block": description.block,
        "shared_bytes": description.shared_bytes,
        "arguments": description.arguments,
        "gpu": {"name": cost.gpu.name, "title": cost.gpu.title, "basis": cost.gpu.basis},
        "estimate_us": estimate.microseconds,
        "limiter": estimate.limiter,
        "occupancy": estimate.occupancy,
        "roofline": asdict(estimate.roofline),
        "totals": _counters_json(cost.workload.totals),
        "lines": [_line_json(line) for line in cost.lines],
        "size_assumed": cost.is_size_assumed,
        "data_dependent": cost.workload.data_decide_addresses or cost.workload.data_decide_branches,
        "notes": caveats(cost),
    }


def _counters_json(counters: Counters) -> dict[str, int]:
    return {name: round(count) for name, count in asdict(counters).items()}


def _line_json(line: LineCost) -> dict[str, Any]:
    path, number = line.line
    accesses = [_access_json(access) for access in line.accesses]
    return {
        "file": path,
        "line": number + 1,
        "share": line.share,
        **_counters_json(line.counters),
        "accesses": accesses,
    }


def _access_json(access: AccessPattern) -> dict[str, Any]:
    kind = "atomic" if access.is_atomic else "store" if access.writes else "load"
    return {
        "kind": kind,
        "space": access.space,
        "buffer": access.region,
        "bytes": access.size,
        "requests": round(access.requests),
        "transactions": round(access.transactions),
        "ideal_transactions": round(access.ideal_transactions),
        "data_dependent": access.depends_on_data,
    }
