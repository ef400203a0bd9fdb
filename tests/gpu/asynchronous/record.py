"""`python -m tests.gpu.asynchronous.record`, on a GPU, prints recorded.txt: a digest of what each case gave."""

import multiprocessing
import re
from pathlib import Path

from oxide_lsp.executors import driver
from tests.gpu.asynchronous import case, copies, matrices

RECORDED = Path(__file__).with_name("recorded.txt")
_SECONDS_TO_HANG = 8


def cases():
    return [*matrices.cases(), *copies.cases()]


def recorded():
    return dict(re.findall(r"(?m)^([^#\s]+) (\w+)$", RECORDED.read_text()))


def gpu_outcomes(chosen):
    """Each case, with its outcome. One that faults or hangs takes its process with it."""
    remaining = list(chosen)[::-1]
    while remaining:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(driver.use, (0,))
            outcome = None
            while remaining and outcome not in (case.FAULT, case.HANG):
                current = remaining.pop()
                try:
                    outcome = pool.apply_async(case.on_gpu, (current,)).get(_SECONDS_TO_HANG)
                except multiprocessing.TimeoutError:
                    outcome = case.HANG
                yield current, outcome


if __name__ == "__main__":
    print(f"# What {driver.use(0).name} gave for each case. Made by `python -m tests.gpu.asynchronous.record`.")
    for each, given in gpu_outcomes(cases()):
        print(each.name, case.digest(given))
