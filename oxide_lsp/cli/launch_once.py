"""The program that a debugger or a sanitizer starts. It runs a stored launch on a GPU, once.

    python -m oxide_lsp.cli.launch_once FOLDER GPU_INDEX [UNINITIALIZED_BUFFER...]

`GpuExecutor.launch_command` makes that command. Users have `oxide-lsp launch`.
"""

import sys
from pathlib import Path

from oxide_lsp.errors import ToolError
from oxide_lsp.executors import gpu_worker
from oxide_lsp.executors.driver import KernelFaultError
from oxide_lsp.launch import storage
from oxide_lsp.render import run_findings, run_text


def main() -> None:
    folder, gpu_index, *uninitialized = sys.argv[1:]
    try:
        launch = storage.load(Path(folder))
        outcome = gpu_worker.run_once(launch, int(gpu_index), uninitialized)
    except ToolError as error:
        sys.exit(f"error: {error}")
    except KernelFaultError as fault:
        sys.exit(f"error: {run_findings.describe_kernel_error(fault.error)}")
    print("\n".join(run_text.output_lines(launch.description, outcome)))


if __name__ == "__main__":
    main()
