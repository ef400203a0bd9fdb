"""Machine code against the interpreter, on more launches than the tests have time for.

`python -m tests.analyzers.emulator.against_interpreter FIRST_SEED LAST_SEED` takes random kernels. With a FOLDER it
takes each prepared launch there, as it is and with some faults planted in its PTX.
"""

import dataclasses
import math
import random
import re
import sys
from collections import Counter
from pathlib import Path

from oxide_analyzers import emulator
from oxide_analyzers.emulator import warming
from oxide_lsp.executors.cpu import emulated_launch
from oxide_lsp.launch import storage
from tests.analyzers.emulator import random_kernels

MAX_JUMPS = 3000
MUTANTS = 3
# What a planted fault replaces, and with what: a lost barrier or wait, a wider test, another offset or stride.
FAULTS = [
    (r"\b(?:bar|barrier|cp\.async\.wait|fence|wgmma\.wait)[\w.:]*[^;\n]*;", ""),
    (r"\bsetp\.ge\.", "setp.gt."),
    (r"\bsetp\.lt\.", "setp.le."),
    (r"(?<=\[%rd\d)\]|(?<=\[%rd\d\d)\]", "+16]"),
    (r"%tid\.x|%ctaid\.x", "%tid.y"),
]


def outcome(checked):
    """All that can be told of a run."""
    try:
        checked.emulation.run()
        stopped_by = None
    except emulator.OutOfStepsError:
        stopped_by = "out of steps"
    except emulator.CannotEmulateError as error:
        stopped_by = (str(error), error.line)
    result = checked.result()
    return {
        "buffers": {name: data.tobytes() for name, data in result.buffers.items()},
        "written": {name: marks.tobytes() for name, marks in result.written.items()},
        "reach": result.reach,
        "printed": result.printed,
        "findings": result.findings,
        "stopped by": stopped_by,
    }


def outcome_when_hot_after(work, launch):
    usual = warming.HOT_WORK
    warming.HOT_WORK = work
    try:
        return outcome(emulator.CheckedRun(launch))
    finally:
        warming.HOT_WORK = usual


def random_launches(first_seed, last_seed):
    for seed in range(first_seed, last_seed + 1):
        chance = random.Random(seed)
        launch = chance.choice(random_kernels.GENERATORS)(chance)
        yield f"seed {seed}", dataclasses.replace(launch, max_jumps=chance.choice([10**6, 10**6, chance.randrange(60)]))


def prepared_launches(folder):
    for launch_folder in sorted(folder.iterdir()):
        prepared = storage.load(launch_folder)
        places = [(match, new) for old, new in FAULTS for match in re.finditer(old, prepared.ptx)]
        versions = {"as it is": prepared.ptx}
        for match, new in random.Random(launch_folder.name).sample(places, min(MUTANTS, len(places))):
            versions[f"with `{new}` at {match.start()}"] = (
                prepared.ptx[: match.start()] + new + prepared.ptx[match.end() :]
            )
        for version, ptx in versions.items():
            yield f"{launch_folder.name} {version}", emulated_launch(dataclasses.replace(prepared, ptx=ptx), MAX_JUMPS)


def compare(name, launch):
    """Its line in the tally. Machine code takes over at once, or somewhere on the way."""
    chance = random.Random(name)
    try:
        expected = outcome_when_hot_after(math.inf, launch)
    except emulator.CannotEmulateError:
        return "refused"
    compiled = outcome_when_hot_after(chance.choice([0, 0, chance.randrange(10**5)]), launch)
    if differing := [part for part in expected if compiled[part] != expected[part]]:
        print(f"{name}: other {', '.join(differing)}", flush=True)
        return "differ"
    return "the same findings" if expected["findings"] else "the same, with no finding"


if __name__ == "__main__":
    if len(sys.argv) == 2:
        launches = prepared_launches(Path(sys.argv[1]))
    else:
        launches = random_launches(int(sys.argv[1]), int(sys.argv[2]))
    tally = Counter(compare(name, launch) for name, launch in launches)
    print(dict(tally))
    sys.exit("differ" in tally)
