"""`python -m tests.gpu.agreement FOLDER [WORKERS]` runs each prepared launch there on the emulator and any GPU."""

import asyncio
import re
import sys
from collections import Counter
from pathlib import Path

import numpy as np

from oxide_lsp.errors import ToolError
from oxide_lsp.executors.outcome import CPU
from oxide_lsp.executors.runner import Runner
from oxide_lsp.launch import values
from oxide_lsp.launch.prepared import PreparedLaunch
from oxide_lsp.render import report

SECONDS = 10
# ptxas may fuse a multiplication and an addition that name no rounding.
INEXACT = re.compile(r"\.approx|\.full|\bmul\.f(?:16|32|64)|\b(?:atom|red)\S*\.f(?:16|32|64)")


def verdict(prepared, gpu, cpu):
    if gpu.outputs.keys() != cpu.outputs.keys() or sorted(gpu.printed.splitlines()) != sorted(cpu.printed.splitlines()):
        return "differs"
    if any(not np.array_equal(mask, cpu.unwritten[name]) for name, mask in gpu.unwritten.items()):
        return "differs"
    pairs = [
        pair for n in gpu.outputs for pair in zip(*(values.columns(o.outputs[n]) for o in (gpu, cpu)), strict=True)
    ]
    if all(a.tobytes() == b.tobytes() for a, b in pairs):
        return "equal"
    near = (np.allclose(a, b, 1e-5, 1e-6, True) if a.dtype.kind == "f" else np.array_equal(a, b) for a, b in pairs)
    return "near" if INEXACT.search(prepared.ptx) and all(near) else "differs"


def difference(found):
    gpu, cpu = found[0][0], found[-1][0]
    for name in gpu.outputs.keys() & cpu.outputs.keys() if gpu and cpu else ():
        a, b = (values.packed(one.outputs[name]).ravel() for one in (gpu, cpu))
        if len(places := np.nonzero(a != b)[0]):
            order = ", the same values in another order" * np.array_equal(np.sort(a), np.sort(b))
            yield f"{name}[{places[0]}] is {a[places[0]]} and {b[places[0]]}{order}"


async def outcome_of(runner, prepared, device):
    """And what went wrong, in a word and in full."""
    try:
        outcome = await runner.run(prepared, device, SECONDS)
    except ToolError as error:
        return None, "refused", str(error)
    faults = report.findings(prepared.description, [one for one in outcome.reports if one.is_error])
    return outcome, "faults" if faults else "runs", "".join(faults[:1])


async def main(folder, lanes):
    tally, waiting = Counter(), iter(sorted(folder.iterdir()))

    async def work():
        runner = Runner()
        gpu = await runner.device("auto")
        for place in waiting:
            prepared = PreparedLaunch.load(place)
            found = [await outcome_of(runner, prepared, device) for device in dict.fromkeys((gpu, CPU))]
            words = [word for _, word, _ in found]
            words += [verdict(prepared, found[0][0], found[1][0])] if words == ["runs", "runs"] else []
            tally[", ".join(words)] += 1
            if words not in (["runs"], ["runs", "runs", "equal"]):
                print(
                    f"{place.name}: {', '.join(words)}",
                    *(said for _, _, said in found if said),
                    *difference(found),
                    sep=" | ",
                    flush=True,
                )
        await runner.close()

    await asyncio.gather(*(work() for _ in range(lanes)))
    print("on the GPU, on the emulator:", dict(tally))


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1))
