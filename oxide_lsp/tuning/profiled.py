"""A profile beside the prediction for the same launch."""

import re
from dataclasses import dataclass

from oxide_analyzers.cost import gpus
from oxide_analyzers.cost.counters import Counters
from oxide_analyzers.cost.gpus import Gpu
from oxide_lsp.compile.result import Line
from oxide_lsp.estimating.launch_cost import LaunchCost
from oxide_lsp.executors.profiles import MeasuredCode, Profile
from oxide_lsp.launch.prepared import LaunchDescription


@dataclass(frozen=True, slots=True)
class ProfiledLine:
    line: Line
    measured: MeasuredCode
    share: float
    """Of the samples of the warps' states."""
    predicted: Counters | None


@dataclass(frozen=True, slots=True)
class ProfiledLaunch:
    description: LaunchDescription
    profile: Profile
    prediction: LaunchCost | None
    why_no_prediction: str | None = None

    @property
    def estimated_microseconds(self) -> float | None:
        """The counters are those of any GPU, but the time only of one that has a row in the table."""
        if self.prediction is None or gpu_like(self.profile.device_name) is None:
            return None
        return self.prediction.estimate.microseconds

    @property
    def predicted_totals(self) -> Counters | None:
        return self.prediction.workload.totals if self.prediction else None

    @property
    def lines(self) -> list[ProfiledLine]:
        """In the order of the source. ptxas may move an instruction to another line, so either side may lack one."""
        predicted = {line.line: line.counters for line in self.prediction.lines} if self.prediction else {}
        samples = self.profile.total.samples or 1
        lines = []
        for line in sorted({*self.profile.lines, *predicted}):
            measured = self.profile.lines.get(line, MeasuredCode.total([]))
            counters = predicted.get(line, Counters()) if self.prediction else None
            lines.append(ProfiledLine(line, measured, measured.samples / samples, counters))
        return lines


def gpu_like(device_name: str) -> Gpu | None:
    """The row of the table for a device as its driver names it, such as `NVIDIA GeForce RTX 4090`."""
    words = set(re.findall(r"[a-z\d]+", device_name.lower().replace("rtx ", "rtx")))
    matching = [gpu for gpu in gpus.GPUS.values() if words.issuperset(gpu.name.split("-"))]
    return max(matching, key=lambda gpu: len(gpu.name), default=None)
