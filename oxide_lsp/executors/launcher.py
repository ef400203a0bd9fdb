"""The program that a debugger or a sanitizer starts: FOLDER GPU [UNFILLED...] runs a prepared launch, once."""

import sys
from pathlib import Path

from oxide_lsp.errors import ToolError
from oxide_lsp.executors import driver, gpu_worker
from oxide_lsp.launch.prepared import PreparedLaunch
from oxide_lsp.render import report


def command(folder: Path, index: int, *unfilled: str) -> tuple[str, ...]:
    return (sys.executable, "-P", "-m", "oxide_lsp.executors.launcher", str(folder), str(index), *unfilled)


def main() -> None:
    folder, index, *unfilled = sys.argv[1:]
    try:
        prepared = PreparedLaunch.load(Path(folder))
        outcome = gpu_worker.once(prepared, int(index), frozenset(unfilled))
    except (ToolError, driver.FaultError) as error:
        sys.exit(f"error: {error.args[-1]}")
    print("\n".join(report.outputs(prepared.description, outcome)))


if __name__ == "__main__":
    main()
