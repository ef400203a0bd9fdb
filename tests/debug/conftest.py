import asyncio
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from oxide_lsp.engine.tools import Tools
from tests.gpu import cases
from tests.gpu.cases import Case, given

SOURCE = Path(__file__).with_name("kernels.rs").read_text()
LAUNCHES = {
    "tour": given((2,), (4,), data="range:8", out="zeros:7"),
    "captures": given((1,), (1,), point='{"x": 7, "weights": [1, 2]}', data="range:3", out="zeros:1"),
    "faults": given((1,), (8,), kind="0", data="range:8", out="zeros:8"),
}


def line(marker):
    """The one of kernels.rs, from 1, that a comment names."""
    return SOURCE.count("\n", 0, SOURCE.index(f"// {marker}\n")) + 1


def debug_jobs(wanted):
    """The job of each case, by its name."""

    async def prepare():
        async with Tools() as tools:
            return {
                name: await cases.actions(tools, case).debug(case.options, on="cpu") for name, case in wanted.items()
            }

    return asyncio.run(prepare())


@pytest.fixture(scope="session")
def jobs(tmp_path_factory):
    """kernels.rs has a BOM and CRLF here, and a path with a space and an accent."""
    file = tmp_path_factory.mktemp("debugged") / "my kérnels" / "kernels.rs"
    file.parent.mkdir()
    file.write_text(f"\ufeff{SOURCE}", newline="\r\n")
    return debug_jobs({name: Case(file, name, None, options) for name, options in LAUNCHES.items()})


@pytest.fixture
def with_fault(jobs):
    def job_of(kind):
        launch = jobs["faults"].launch
        values = launch.values | {"kind": np.array(kind, np.uint32)}
        return replace(jobs["faults"], launch=replace(launch, values=values))

    return job_of
