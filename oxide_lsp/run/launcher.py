"""The program that a debugger or a sanitizer starts: FOLDER GPU [UNFILLED...] runs a prepared launch, once."""

import sys
from pathlib import Path

from oxide_lsp.errors import ToolError
from oxide_lsp.run import driver, gpu, report
from oxide_lsp.run.prepared import Prepared


def command(folder: Path, index: int, *unfilled: str) -> tuple[str, ...]:
    return (sys.executable, "-P", "-m", "oxide_lsp.run.launcher", str(folder), str(index), *unfilled)


def main() -> None:
    folder, index, *unfilled = sys.argv[1:]
    try:
        prepared = Prepared.load(Path(folder))
        outcome = gpu.once(prepared, int(index), frozenset(unfilled))
    except (ToolError, driver.FaultError) as error:
        sys.exit(f"error: {error.args[-1]}")
    print("\n".join(report.outputs(prepared.description, outcome)))


if __name__ == "__main__":
    main()
