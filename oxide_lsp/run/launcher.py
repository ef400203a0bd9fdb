"""The program that a debugger starts: it runs the prepared launch in a folder, once."""

import sys
from pathlib import Path

from oxide_lsp.errors import ToolError
from oxide_lsp.run import gpu, report
from oxide_lsp.run.prepared import Prepared


def main() -> None:
    prepared = Prepared.load(Path(sys.argv[1]))
    try:
        outcome = gpu.launch(prepared, warm_up=False)
    except ToolError as error:
        sys.exit(f"error: {error}")
    print("\n".join(report.outputs(outcome)))


if __name__ == "__main__":
    main()
