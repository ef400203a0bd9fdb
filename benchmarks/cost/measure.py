"""Measure launches on a GPU: `python -m benchmarks.cost.measure OUTPUT.json CASES...`

Each is first timed by CUDA events. Those that run without a fault are then run under Nsight Compute.
"""

import csv
import itertools
import json
import signal
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.cost import cases
from benchmarks.cost.cases import Case
from oxide_analyzers.ptx.datatypes import Array
from oxide_lsp.compile.result import Element, Kind, Part
from oxide_lsp.errors import ToolError
from oxide_lsp.executors import driver
from oxide_lsp.executors.driver import GpuResources, check
from oxide_lsp.executors.gpu_parameters import parameter_bytes
from oxide_lsp.launch import arguments

METRICS = {
    "gpu__time_duration.sum": "nanoseconds",
    "sm__cycles_elapsed.max": "cycles",
    "smsp__inst_executed.sum": "instructions",
    "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum": "global_load_sectors",
    "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum": "global_store_sectors",
    "memory_l1_wavefronts_shared": "shared_wavefronts",
}
TIMED_LAUNCHES = 3
PATIENCE_SECONDS = 2
ITSELF = [sys.executable, "-m", "benchmarks.cost.measure"]

Result = dict[str, float | str]


@cache
def buffer_of(element: Element, text: str) -> Array:
    return arguments.parse(Part("", Kind.SLICE, element), text, Path())


def parse(part: Part, text: str, folder: Path) -> Array:
    return buffer_of(part.element, text) if part.is_buffer else arguments.parse(part, text, folder)


def loaded(case: Case, resources: GpuResources) -> Callable[[], None]:
    """What starts the kernel."""
    cuda = driver.bindings()
    launch = case.launch(parse)
    description = case.description
    addresses = {}
    for part in description.buffers:
        value = launch.values[part.name]
        addresses[part.name] = resources.allocate(value.nbytes)
        check(cuda.cuMemcpyHtoD(addresses[part.name], value.ctypes.data, value.nbytes))
    module = resources.load_module(case.ptx.encode())
    function = check(cuda.cuModuleGetFunction(module, description.entry_name.encode()))
    limit = cuda.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
    if description.shared_bytes:
        check(cuda.cuFuncSetAttribute(function, limit, description.shared_bytes))
    parameters = [np.frombuffer(each, np.uint8) for each in parameter_bytes(resources, launch, addresses)]

    def start() -> None:
        pointers = np.array([parameter.ctypes.data for parameter in parameters], np.uint64)
        geometry = (*description.grid, *description.block, description.shared_bytes)
        check(cuda.cuLaunchKernel(function, *geometry, 0, pointers.ctypes.data if parameters else 0, 0))

    return start


def time_by_events(case: Case) -> Result:
    cuda = driver.bindings()
    with GpuResources() as resources:
        start = loaded(case, resources)
        signal.alarm(PATIENCE_SECONDS)  # with a guessed launch, a kernel may wait for ever
        start()
        events = [resources.create_event() for _ in range(TIMED_LAUNCHES + 1)]
        for event in events[:-1]:
            check(cuda.cuEventRecord(event, 0))
            start()
        check(cuda.cuEventRecord(events[-1], 0))
        check(cuda.cuCtxSynchronize())
        signal.alarm(0)
        times = [check(cuda.cuEventElapsedTime(*pair)) for pair in itertools.pairwise(events)]
    return {"event_us": 1000 * float(statistics.median(times))}


def launch_once(case: Case) -> Result:
    with GpuResources() as resources:
        loaded(case, resources)()
        check(driver.bindings().cuCtxSynchronize())
    return {}


def run_until_fault(step: str, file: Path, first: int) -> None:
    """A fault makes a process useless, so this prints a line for each case up to the first."""
    driver.use(0)
    for case in cases.load([file])[first:]:
        try:
            result = time_by_events(case) if step == "--time" else launch_once(case)
        except (ToolError, driver.KernelFaultError) as error:
            signal.alarm(0)
            print("\nresult", json.dumps({"error": str(error)}), flush=True)
            return
        print("\nresult", json.dumps(result), flush=True)


def results_of(command: list[str | Path]) -> list[Result]:
    process = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    lines = [line for line in process.stdout.splitlines() if line.startswith(b"result ")]
    results = [json.loads(line.removeprefix(b"result ")) for line in lines]
    if process.returncode == -signal.SIGALRM:
        results.append({"error": "it did not end"})
    return results or [{"error": "it crashed"}]


def timed(file: Path, first: int) -> list[Result]:
    return results_of([*ITSELF, "--time", file, str(first)])


def profiled(file: Path, first: int) -> list[Result]:
    log = file.with_suffix(".csv")
    options = ["--clock-control", "none", "--metrics", ",".join(METRICS), "--csv", "--print-units", "base"]
    results = results_of(["ncu", *options, "--log-file", log, *ITSELF, "--launch", file, str(first)])
    for row in csv.DictReader(line for line in log.read_text().splitlines() if line.startswith('"')):
        number = row["Metric Value"].split()[0].replace(",", "")
        if int(row["ID"]) < len(results) and "error" not in results[int(row["ID"])]:
            results[int(row["ID"])][METRICS[row["Metric Name"]]] = 0 if number == "n/a" else float(number)
    return results


def main(output: Path, files: list[Path]) -> None:
    left = cases.load(files)
    results: dict[str, Result] = {case.name: {} for case in left}
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "cases")
        for measure in (timed, profiled):
            cases.save(left, file)
            done = 0
            while done < len(left):
                for result in measure(file, done):
                    results[left[done].name] |= result
                    done += 1
                output.write_text(json.dumps(results, indent=1))
            left = [case for case in left if "error" not in results[case.name]]


if __name__ == "__main__":
    match sys.argv[1:]:
        case "--time" | "--launch" as step, file, first:
            run_until_fault(step, Path(file), int(first))
        case output, *files:
            main(Path(output), [Path(file) for file in files])
