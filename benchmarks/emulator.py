"""The emulator, with its checks on, against an earlier checkout: `python benchmarks/emulator.py CHECKOUT [CASE...]`.

The earlier one prepares each launch, and both run it in a new process. Times are of the processor, user and system.
This one runs it twice, and its first time includes compiling. The case `command` is the whole of `oxide-lsp run`.
"""

import hashlib
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MATMUL = ROOT / "examples/matmul.rs"
LOOPS = ROOT / "benchmarks/loops.rs"

# The file, the kernel, the grid, the block and the arguments.
CASES = {
    "tiled": (MATMUL, "matmul", "32,32", "16,16", "n=512 left=random:262144 right=random:262144 product=zeros:262144"),
    "naive": (LOOPS, "naive_product", "576", "256", "n=384 left=random:147456 right=random:147456 out=zeros:147456"),
    "reduction": (LOOPS, "reduction", "128", "256", "input=random:700000 out=zeros:128"),
    "shuffles": (LOOPS, "warp_sums", "256", "256", "columns=4096 input=random:8388608 out=zeros:2048"),
    "blur": (LOOPS, "blur", "1024", "256", "n=512 radius=8 input=random:262144 out=zeros:262144"),
    "heat": (LOOPS, "heat", "128", "256", "steps=600 input=random:32768 out=zeros:32768"),
    "one-block": (LOOPS, "heat", "1", "256", "steps=20000 input=random:256 out=zeros:256"),
    "mandelbrot": (LOOPS, "mandelbrot", "1024", "256", "n=512 limit=1500 out=zeros:262144"),
    "rows": (LOOPS, "log_sum_exp", "16", "256", "columns=4000 input=random:16384000 out=zeros:4096"),
    "histogram": (LOOPS, "histogram", "128", "256", "input=random:8000000 bins=zeros:64"),
}


def run_options(case: str) -> list[str]:
    file, kernel, grid, block, arguments = CASES[case]
    options = ["run", str(file), "--kernel", kernel, "--grid", grid, "--block", block]
    for argument in arguments.split():
        options += ["--arg", argument]
    return options


def python_in(checkout: Path, *arguments: str) -> str:
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(checkout), str(checkout / "analyzers")])}
    command = [sys.executable, "-P", *arguments]
    return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout


def time_launch(folder: Path, repeats: int) -> None:
    """Runs in the checkout that is being measured."""
    try:
        from oxide_lsp.executors.cpu import run_in_process
        from oxide_lsp.launch.storage import load
    except ImportError:  # the first release
        from oxide_lsp.run.cpu import launch as run_in_process
        from oxide_lsp.run.prepared import Prepared

        load = Prepared.load
    launch = load(folder)
    seconds = []
    for _ in range(repeats):
        started = time.process_time()
        outcome = run_in_process(launch)
        seconds.append(time.process_time() - started)
    assert outcome.is_complete and outcome.outputs
    bits = hashlib.sha256(b"".join(output.tobytes() for output in outcome.outputs.values()))
    print(json.dumps({"seconds": seconds, "bits": bits.hexdigest()}))


def compare_launches(earlier: Path, case: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        python_in(earlier, "-m", "oxide_lsp", *run_options(case), "--prepare", folder)
        before = json.loads(python_in(earlier, __file__, "--time", folder, "1"))
        now = json.loads(python_in(ROOT, __file__, "--time", folder, "2"))
    (old,), (first, second) = before["seconds"], now["seconds"]
    bits = "the same bits" if before["bits"] == now["bits"] else "OTHER BITS"
    times = f"{old:.1f} s, now {first:.2f} s ({old / first:.0f}×), then {second:.2f} s ({old / second:.0f}×)"
    print(f"{case}: {times}; {bits}")


def command_seconds(checkout: Path) -> float:
    """With the compilers' caches warm."""
    python_in(checkout, "-m", "oxide_lsp", "run", str(MATMUL), "--on", "cpu")
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    python_in(checkout, "-m", "oxide_lsp", *run_options("tiled"), "--on", "cpu", "--timeout", "1000")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main(earlier: Path, cases: list[str]) -> None:
    for case in cases or [*CASES, "command"]:
        if case == "command":
            old, new = command_seconds(earlier), command_seconds(ROOT)
            print(f"command: {old:.1f} s, now {new:.2f} s ({old / new:.0f}×)")
        else:
            compare_launches(earlier, case)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--time"]:
        time_launch(Path(sys.argv[2]), int(sys.argv[3]))
    elif sys.argv[1:]:
        main(Path(sys.argv[1]).resolve(), sys.argv[2:])
    else:
        sys.exit(__doc__)
