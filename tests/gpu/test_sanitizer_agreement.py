"""The emulator against compute-sanitizer, on races, barriers and alignment.

sanitizer_verdicts.txt is the table that this printed on an H100 with CUDA 13.0. A dash is no finding, and a code in
brackets is a warning. docs/running.md explains the rows in which the tools differ.
"""

import asyncio
from pathlib import Path

import pytest

from oxide_lsp.errors import ToolError
from oxide_lsp.executors import cpu
from oxide_lsp.executors.findings import SanitizerTool
from oxide_lsp.executors.sanitizer import SanitizerExecutor
from oxide_lsp.render import run_text
from tests.gpu import agreement
from tests.gpu.cases import COMPARED

pytestmark = pytest.mark.gpu

TOOLS = (SanitizerTool.RACECHECK, SanitizerTool.MEMCHECK, SanitizerTool.SYNCCHECK)
COLUMNS = ("launch", "emulator", *TOOLS)
SECONDS = 40
PROCESSES = 8
NOTHING = "-"
RECORDED = Path(__file__).parent / "sanitizer_verdicts.txt"


def verdict(outcome):
    """The codes of its errors, or else of its warnings."""
    errors = sorted({finding.code for finding in outcome.findings if finding.is_error})
    warnings = sorted({f"({finding.code})" for finding in outcome.findings})
    return ", ".join(errors or warnings) or NOTHING


async def sanitize(gpu, tool, launch, slots):
    """The tool's verdict, and its first finding in words."""
    async with slots:
        try:
            outcome = await SanitizerExecutor(gpu, [tool]).run(launch, SECONDS)
        except ToolError as error:
            return "failed", [str(error)]
    return verdict(outcome), run_text.finding_lines(launch.description, outcome.findings[:1])


async def compare(gpu, name, launch, slots):
    """A row of the table, and what the tools said."""
    answers = await asyncio.gather(*(sanitize(gpu, tool, launch, slots) for tool in TOOLS))
    row = (name, verdict(cpu.run_in_process(launch)), *(tool_verdict for tool_verdict, _ in answers))
    return row, [f"{name}: {line}" for _, lines in answers for line in lines]


def table(rows):
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows)


async def test_each_tool_gives_its_recorded_verdicts(gpu, prepared, capsys):
    slots = asyncio.Semaphore(PROCESSES)
    results = await asyncio.gather(*(compare(gpu, name, prepared(f"compared_{name}"), slots) for name in COMPARED))
    rows = [row for row, _ in results]
    with capsys.disabled():
        print(f"\n{table([COLUMNS, *rows])}")
        print(*(line for _, lines in results for line in lines), sep="\n")

    assert table([COLUMNS, *rows]) == RECORDED.read_text()


async def test_a_launch_with_no_fault_gives_the_emulators_outputs(gpu, prepared):
    differing = []
    for name, (_, faults) in COMPARED.items():
        if not faults:
            launch = prepared(f"compared_{name}")
            on_gpu = await gpu.run(launch, 10)
            if on_gpu.findings or agreement.verdict(launch, on_gpu, cpu.run_in_process(launch)) != "equal":
                differing.append(name)
    assert not differing
