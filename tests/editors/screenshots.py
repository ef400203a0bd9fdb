"""Pictures of each view in a light and a dark theme: `python -m tests.editors.screenshots FOLDER`."""

import os
import sys
import tempfile
from pathlib import Path

from tests.conftest import EXAMPLES
from tests.editors import vscode


def take(window, name):
    page = window.page
    window.lens("✓\\sproved").wait_for()
    window.command("View: Close Primary Side Bar")
    window.lens("PTX").click()
    window.line(".ptx", ".entry matmul").wait_for()
    window.line(".rs", "thread::sync_threads").click()
    page.keyboard.press("End")
    page.keyboard.press("Shift+Home")
    page.keyboard.press("Delete")
    window.lens("✗.*").wait_for()
    window.line(".rs", "total +=").click()
    page.keyboard.press("Home")
    page.keyboard.press("F8")
    page.wait_for_timeout(2000)
    page.screenshot(path=name("race"))

    page.keyboard.press("Escape")
    page.keyboard.press("Control+Z")
    window.lens("✓\\sproved").wait_for()
    window.line(".rs", "pub fn matmul").hover(position={"x": 100, "y": 8})
    page.wait_for_timeout(2000)
    page.screenshot(path=name("hover"))

    page.keyboard.press("Escape")
    window.lens("Run").click()
    window.run_view.locator(".output canvas").wait_for()
    window.run_view.locator('[name="grid"]').fill("4,3")
    window.run_view.locator('[name="grid"]').press("Enter")
    window.run_view.locator(".output .badge").first.wait_for()
    window.command("View: Show Explorer")
    page.get_by_role("button", name="GPU Kernels Section").click()
    page.wait_for_timeout(1000)
    page.screenshot(path=name("run"))

    window.command("oxide-lsp: Check the Tools")
    window.line("doctor", "Run on the CPU").wait_for()
    page.screenshot(path=name("doctor"))


def main(out):
    vsix = vscode.package()
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for theme in ("Light", "Dark"):
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "kernels/matmul.rs")).parent.mkdir()
            file.write_text((EXAMPLES / file.name).read_text())
            settings = {
                "workbench.colorTheme": f"Default {theme} Modern",
                "editor.fontSize": 13,
                "breadcrumbs.enabled": False,
            }
            home = Path(folder, "code")
            with vscode.window(home, env, [vsix], file.parent, file, settings, size=(1500, 820)) as window:
                take(window, lambda view, theme=theme: out / f"{view}-{theme.lower()}.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
