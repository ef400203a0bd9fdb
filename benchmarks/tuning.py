"""Does `tune` pick what a plain timing loop picks? On a GPU: `python benchmarks/tuning.py SWEEP`.

SWEEP is a folder from `oxide-lsp tune --prepare`. The loop shares only the packing of parameters with `tune`.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from cuda.bindings import driver as cuda

from oxide_lsp.executors import driver
from oxide_lsp.executors.driver import GpuResources, check
from oxide_lsp.launch import packing
from oxide_lsp.launch.prepared import PreparedLaunch
from oxide_lsp.render import tuning
from oxide_lsp.tuning import storage

WARM_UP_LAUNCHES = 5
TIMED_LAUNCHES = 50


def microseconds_in_a_loop(launch: PreparedLaunch) -> float:
    """The mean of many launches in a row, between one pair of events."""
    description = launch.description
    with GpuResources() as resources:
        addresses = {}
        for part in description.buffers:
            buffer = launch.values[part.name]
            addresses[part.name] = resources.allocate(buffer.nbytes)
            check(cuda.cuMemcpyHtoD(addresses[part.name], buffer.ctypes.data, buffer.nbytes))
        module = resources.load_module(launch.ptx.encode())
        function = check(cuda.cuModuleGetFunction(module, description.entry_name.encode()))
        parameters = [np.frombuffer(each.with_addresses(addresses), np.uint8) for each in packing.pack(launch)]
        pointers = np.array([parameter.ctypes.data for parameter in parameters], np.uint64)
        geometry = (*description.grid, *description.block, description.shared_bytes)
        start = resources.create_event()
        end = resources.create_event()
        for number in range(WARM_UP_LAUNCHES + TIMED_LAUNCHES):
            if number == WARM_UP_LAUNCHES:
                check(cuda.cuEventRecord(start, 0))
            check(cuda.cuLaunchKernel(function, *geometry, 0, pointers.ctypes.data, 0))
        check(cuda.cuEventRecord(end, 0))
        check(cuda.cuCtxSynchronize())
        return 1000 * check(cuda.cuEventElapsedTime(start, end)) / TIMED_LAUNCHES


def main(folder: Path) -> None:
    command = [sys.executable, "-m", "oxide_lsp", "tune", str(folder), "--format", "json"]
    tuned = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    sweep = storage.load(folder)
    driver.use(0)
    looped = {}
    estimated = {}
    for index, launch in sweep.launches.items():
        variant = sweep.result.variants[index]
        label = tuning.label(variant, sweep.result)
        looped[label] = microseconds_in_a_loop(launch)
        estimated[label] = variant.microseconds or float("inf")

    print(tuned["headline"])
    print(f"{'variant':45} {'tune':>8} {'loop':>8} {'estimate':>8}")
    for variant in tuned["variants"]:
        label = variant["label"]
        times = (variant["microseconds"], looped.get(label), estimated.get(label))
        print(f"{label:45}", *(f"{time:8.1f}" if time else " " * 8 for time in times), variant["status"])
    best = min(looped, key=looped.get)
    print(f"the loop's best: {best}")
    for chooser, label in (("tune", tuned["winner"]["label"]), ("the estimates", min(estimated, key=estimated.get))):
        print(f"the choice of {chooser}: {label}, {looped[label] / looped[best] - 1:.1%} slower than that in the loop")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
