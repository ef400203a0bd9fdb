"""Compile the launches to measure: `python -m benchmarks.cost.prepare CASES PATH...`

A comment `//= FAMILY: KERNEL OPTIONS` gives a launch, with the options of `oxide-lsp cost`. The family may be left
out, and `A|B` stands for a launch with each. In a file with no such comment, each kernel gets the launch that an
editor would estimate, and one that fills the GPU.
"""

import asyncio
import itertools
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from benchmarks.cost import cases
from benchmarks.cost.cases import Case
from oxide_analyzers.cost import gpus
from oxide_lsp.cli.arguments import parser
from oxide_lsp.engine import estimates
from oxide_lsp.engine.service import Service
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.tools import Tools
from oxide_lsp.errors import ToolError
from oxide_lsp.estimating.launch_cost import LaunchCost
from oxide_lsp.features import batch
from oxide_lsp.launch.plan import LaunchOptions

LONGEST_BUFFER = 2**27


class Wanted(NamedTuple):
    kernel: str
    family: str | None = None
    options: LaunchOptions = LaunchOptions()
    text: str = ""
    uses_host_launch: bool = True


def listed_launches(source: str) -> Iterator[Wanted]:
    for family, kernel, options in re.findall(r"^//= (?:(\w+): )?(\S+) (.*)", source, re.MULTILINE):
        for words in itertools.product(*(alternatives(word) for word in options.split())):
            parsed = parser().parse_args(["cost", "", *words])
            chosen = LaunchOptions(parsed.grid, parsed.block, parsed.shared, dict(parsed.arg))
            yield Wanted(kernel, family or None, chosen, " ".join(words))


def alternatives(word: str) -> list[str]:
    name, equals, values = word.rpartition("=")
    return [name + equals + value for value in values.split("|")]


def default_launches(snapshot: Snapshot, path: str) -> Iterator[Wanted]:
    for kernel in snapshot.kernels_in(path):
        yield Wanted(snapshot.label(kernel))
        yield Wanted(snapshot.label(kernel), text="filling", uses_host_launch=False)


def with_long_enough_buffers(cost: LaunchCost) -> dict[str, str]:
    """An estimate passes over a guessed length that is too short, but a GPU would not."""
    arguments = dict(cost.description.arguments)
    accesses = [access for instruction in cost.workload.instructions for access in instruction.accesses]
    for name in cost.workload.overrun_buffers:
        length = max(access.reach // access.element_size + 1 for access in accesses if access.region == name)
        if length > LONGEST_BUFFER:
            raise ToolError(f"`{name}` would need {length:,} elements")
        arguments[name] = re.sub(r":[\dx]+", f":{length}", arguments[name], count=1)
    return arguments


async def case_of(tools: Tools, snapshot: Snapshot, path: str, wanted: Wanted) -> Case:
    kernel = snapshot.kernel(path, wanted.kernel)
    cost = await estimates.estimate(
        tools, snapshot, kernel, gpus.DEFAULT, wanted.kernel, wanted.options, wanted.uses_host_launch
    )
    description = replace(cost.description, origins=(), arguments=with_long_enough_buffers(cost))
    name = f"{'/'.join(Path(path).parts[-3:])} {wanted.kernel} {wanted.text}"
    return Case(name, wanted.family, description, cost.ptx, cost.workload.resources)


async def main(output: Path, paths: list[Path]) -> None:
    files = [file for path in paths for file in ([path] if path.is_file() else batch.rust_files(path))]
    found: list[Case] = []
    async with Service() as service:
        async for analysed, covered in batch.projects_of(service, files, {"compile": {"arch": "sm_90a"}}):
            snapshot = await service.compiled(analysed)
            for path in sorted(covered):
                for wanted in list(listed_launches(Path(path).read_text())) or default_launches(snapshot, path):
                    try:
                        case = await case_of(service.tools, snapshot, path, wanted)
                    except ToolError as error:
                        print(f"{path} {wanted.kernel} {wanted.text}: {error}", flush=True)
                        continue
                    if not found or case.description != found[-1].description:
                        found.append(case)
            cases.save(found, output)
    print(f"{len(found)} launches")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), [batch.absolute(Path(path)) for path in sys.argv[2:]]))
