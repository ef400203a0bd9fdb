"""Compare the model with what was measured: `python -m benchmarks.cost.compare MEASURED.json CASES... [--fit]`"""

import argparse
import itertools
import json
import math
import statistics
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.cost import cases
from benchmarks.cost.cases import Case
from oxide_analyzers.cost import gpus, timing
from oxide_analyzers.cost.calibration import H100, Calibration
from oxide_analyzers.cost.counters import Workload
from oxide_analyzers.cost.gpus import Gpu
from oxide_lsp.errors import ToolError
from oxide_lsp.estimating import request
from oxide_lsp.launch import arguments

COUNTER_TOLERANCE = 0.02
CLEAR_DIFFERENCE = 1.2
LONG_MICROSECONDS = 10
PULL_OF_THE_START = 0.5


@dataclass(frozen=True)
class Sample:
    case: Case
    workload: Workload
    measured: dict[str, float]
    seconds_to_sample: float

    @property
    def microseconds(self) -> float:
        return self.measured["nanoseconds"] / 1000

    def agrees_on(self, *counters: str) -> bool:
        totals = asdict(self.workload.totals)
        return all(
            abs(totals[name] - self.measured[name]) <= COUNTER_TOLERANCE * self.measured[name] for name in counters
        )


def samples_of(all_cases: list[Case], measured: dict[str, dict[str, float]], gpu: Gpu) -> list[Sample]:
    samples = []
    for case in all_cases:
        if not measured.get(case.name, {}).get("nanoseconds", 0) > 0:
            continue
        asked = request.CostRequest(case.launch(arguments.parse_unfilled), case.resources)
        began = time.process_time()
        try:
            workload = request.workload_of(asked, gpu)
        except ToolError as error:
            print(f"{case.name}: {error}")
            continue
        samples.append(Sample(case, workload, measured[case.name], time.process_time() - began))
    print(f"{len(samples)} of {len(all_cases)} launches ran on the GPU and have an estimate")
    return samples


def report_counters(samples: list[Sample]) -> None:
    """A kernel counts as right only if all its launches are."""
    with_shared = [
        sample for sample in samples if sample.measured["shared_wavefronts"] or sample.workload.totals.shared_wavefronts
    ]
    for among, counters in (
        (samples, ("global_load_sectors", "global_store_sectors")),
        (with_shared, ("shared_wavefronts",)),
    ):
        wrong = [sample for sample in among if not sample.agrees_on(*counters)]
        kernels = {sample.case.ptx for sample in among}
        right = kernels - {sample.case.ptx for sample in wrong}
        print(f"{' and '.join(counters)}: {len(right)} of {len(kernels)} kernels within {COUNTER_TOLERANCE:.0%}")
        for sample in wrong:
            pairs = [
                f"{getattr(sample.workload.totals, name):,.0f} for {sample.measured[name]:,.0f}" for name in counters
            ]
            print(f"    {sample.case.name[:100]}: {'; '.join(pairs)}")


def report_times(samples: list[Sample], gpu: Gpu, calibration: Calibration) -> None:
    estimated = {
        sample.case.name: timing.estimate(sample.workload, gpu, calibration).microseconds for sample in samples
    }
    long_ones = [sample for sample in samples if sample.microseconds >= LONG_MICROSECONDS]
    for title, among in (("all", samples), (f"those of {LONG_MICROSECONDS} µs or more", long_ones)):
        if among:
            errors = sorted(abs(estimated[each.case.name] / each.microseconds - 1) for each in among)
            by_events = statistics.median(
                abs(estimated[each.case.name] / each.measured["event_us"] - 1) for each in among
            )
            print(
                f"time, {title} ({len(among)}): median error {statistics.median(errors):.0%}, "
                f"90th percentile {errors[len(errors) * 9 // 10]:.0%}; median against events {by_events:.0%}"
            )
    pairs = [
        (fast, slow)
        for fast, slow in itertools.permutations(samples, 2)
        if fast.case.family and fast.case.family == slow.case.family
        if slow.microseconds >= CLEAR_DIFFERENCE * fast.microseconds
    ]
    wrong = [(fast, slow) for fast, slow in pairs if estimated[fast.case.name] >= estimated[slow.case.name]]
    print(f"pairs in the right order: {len(pairs) - len(wrong)} of {len(pairs)}")
    for fast, slow in wrong:
        print(f"    {fast.case.name[:70]} is faster than {slow.case.name[:70]}")
    seconds = sorted(sample.seconds_to_sample for sample in samples)
    print(f"CPU time to sample: median {statistics.median(seconds):.2f} s, longest {seconds[-1]:.2f} s")


def fitted(samples: list[Sample], gpu: Gpu, start: Calibration) -> Calibration:
    """By Gauss and Newton, on logarithms. Outliers count less, and a rate that the samples say little of stays put."""
    names = list(asdict(start))
    origin = np.log(list(asdict(start).values()))

    def at(point: np.ndarray) -> Calibration:
        return replace(start, **dict(zip(names, np.exp(point).tolist(), strict=True)))

    def errors(point: np.ndarray) -> np.ndarray:
        rates = at(point)
        logs = [
            math.log(timing.estimate(each.workload, gpu, rates).microseconds / each.microseconds) for each in samples
        ]
        return np.concatenate([logs, PULL_OF_THE_START * (point - origin)])

    point = origin
    for _ in range(10):
        now = errors(point)
        slopes = np.column_stack([(errors(point + step) - now) / 0.02 for step in 0.02 * np.eye(len(point))])
        weights = (1 + (now / 0.2) ** 2) ** -0.25
        point = point - 0.7 * np.linalg.lstsq(slopes * weights[:, None], now * weights, rcond=None)[0]
    return at(point)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("measured", type=Path)
    parser.add_argument("cases", type=Path, nargs="+")
    parser.add_argument("--gpu", default="h100", choices=gpus.GPUS)
    parser.add_argument("--fit", action="store_true", help="print the rates that suit these launches best")
    options = parser.parse_args()
    gpu = gpus.GPUS[options.gpu]
    samples = samples_of(cases.load(options.cases), json.loads(options.measured.read_text()), gpu)
    calibration = fitted(samples, gpu, H100) if options.fit else H100
    if options.fit:
        print(*(f"{name}: float = {rate:.3g}" for name, rate in asdict(calibration).items()), sep="\n")
    report_counters(samples)
    report_times(samples, gpu, calibration)


if __name__ == "__main__":
    main()
