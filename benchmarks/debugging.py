"""From a warm click on Debug to the locals at a breakpoint in the loop of examples/matmul.rs, on the emulator.

python benchmarks/debugging.py vscode
python benchmarks/debugging.py neovim CLONE_OF_NVIM_DAP
"""

import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.conftest import EXAMPLES
from tests.editors import vscode, vscode_debugging
from tests.editors.conftest import environment
from tests.editors.test_neovim_debugging import debug_in_neovim

CLICKS = 7
COLD_CLICKS = 1
SECONDS_BETWEEN_SESSIONS = 2
"""In VS Code, which meanwhile starts the next session's adapter."""


def in_neovim(home: Path, nvim_dap: str) -> list[float]:
    done = debug_in_neovim(f".,{nvim_dap}", environment(home), str(CLICKS))
    assert done.returncode == 0, done.stderr
    return [float(seconds) for seconds in done.stdout.split()]


def in_vscode(home: Path) -> list[float]:
    folder = home / "kernels"
    folder.mkdir()
    (folder / "oxide-lsp.toml").write_text('[run]\non = "cpu"\n')
    file = Path(shutil.copy(EXAMPLES / "matmul.rs", folder))
    times = []
    with vscode.window(home / "code", environment(home), [vscode.package()], folder) as window:
        window.show(file)
        window.lens("✓\\sproved").wait_for()
        vscode_debugging.set_breakpoint(window, file, vscode_debugging.SUM_LINE, "k == 2")
        total = vscode_debugging.variable(window, "total")
        for _ in range(CLICKS):
            window.execute("revealLine", {"lineNumber": vscode_debugging.KERNEL_LINE, "at": "center"})
            window.lens("Debug").hover()
            started = time.perf_counter()
            window.page.mouse.down()
            window.page.mouse.up()
            while not total.is_visible():
                time.sleep(0.02)
            times.append(time.perf_counter() - started)
            vscode_debugging.stop_debugging(window)
            total.wait_for(state="hidden")
            time.sleep(SECONDS_BETWEEN_SESSIONS)
    return times


def main(editor: str, *arguments: str) -> None:
    with tempfile.TemporaryDirectory() as home:
        times = in_vscode(Path(home)) if editor == "vscode" else in_neovim(Path(home), *arguments)
    warm = times[COLD_CLICKS:]
    print(f"first {times[0]:.2f} s; warm: median {statistics.median(warm):.2f} s, slowest {max(warm):.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
