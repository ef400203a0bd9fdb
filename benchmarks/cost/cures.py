"""Compare what the hints promise with what their cures save: `python -m benchmarks.cost.cures CASES [MEASURED.json]`

The pairs are those of `cures.rs`, and the two examples of each `cost-` rule's manual. Without measurements it writes
their launches to CASES, for `benchmarks.cost.measure`.
"""

import asyncio
import json
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.cost import cases
from benchmarks.cost.cases import Case
from oxide_analyzers.rules import COSTS
from oxide_lsp.engine import hinting
from oxide_lsp.engine.kernel_costs import KernelCosts
from oxide_lsp.engine.service import Service
from oxide_lsp.workspace.loading import LoadContext

CURED = "_cured"


def manual_files(folder: Path) -> Iterator[Path]:
    """Each kernel is named after its rule."""
    for rule in COSTS.values():
        for kind, suffix in (("bad", ""), ("good", CURED)):
            name = rule.name.replace("-", "_") + suffix
            file = folder / f"{name}.rs"
            file.write_text(re.sub(r"pub fn \w+", f"pub fn {name}", rule.example(kind)))
            yield file


async def assessed(folder: Path) -> dict[str, KernelCosts]:
    by_name = {}
    async with Service() as service:
        for file in (Path(__file__).with_suffix(".rs"), *manual_files(folder)):
            snapshot = await service.analyse(file, LoadContext())
            assert snapshot is not None
            snapshot = await service.compiled(snapshot)
            for kernel in snapshot.analysis.kernels:
                by_name[kernel.name] = await hinting.assess(service.tools, snapshot, kernel)
    return by_name


def launches(by_name: dict[str, KernelCosts]) -> Iterator[Case]:
    for name, costs in by_name.items():
        for instance in costs.instances:
            cost = instance.telling
            yield Case(name, name.removesuffix(CURED), cost.description, cost.ptx, cost.workload.resources)


def report(by_name: dict[str, KernelCosts], measured: dict[str, dict[str, float]]) -> None:
    times = {name: results["nanoseconds"] / 1000 for name, results in measured.items() if "nanoseconds" in results}
    for name, costs in by_name.items():
        if name in times and name + CURED in times:
            before, after = times[name], times[name + CURED]
            messages = (hint.diagnostic.message for hint in costs.hints)
            promised = " + ".join(share for message in messages for share in re.findall(r"\d+%", message))
            saved = 1 - after / before
            print(f"{name:24} {before:8.0f} µs to {after:8.0f}: saves {saved:4.0%}, hinted {promised or 'nothing'}")


def main() -> None:
    cases_file, *measured_files = map(Path, sys.argv[1:])
    with tempfile.TemporaryDirectory() as folder:
        by_name = asyncio.run(assessed(Path(folder)))
    if measured_files:
        report(by_name, json.loads(measured_files[0].read_text()))
    else:
        cases.save(list(launches(by_name)), cases_file)


if __name__ == "__main__":
    main()
