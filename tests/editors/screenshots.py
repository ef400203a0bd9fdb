"""Pictures of each view in a light and a dark theme: `python -m tests.editors.screenshots FOLDER`.

After the folder, `views`, `speed` or `tuning` picks one of the series, and `Light` or `Dark` one theme.
"""

import os
import re
import sys
import tempfile
import textwrap
from pathlib import Path

from tests.conftest import EXAMPLES, ROOT
from tests.editors import vscode


def take_views(window, file, name):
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


def take_speed(window, file, name):
    """The steps of docs/performance.md, with the code that it shows."""
    page = window.page

    def save(view, height):
        """From the kernel's first lens down."""
        page.screenshot(path=name(view), clip={"x": 48, "y": 262, "width": 1038, "height": height})

    window.lens("≈.*uncoalesced.*").wait_for()
    window.command("View: Close Primary Side Bar")
    window.line(".rs", "get_unchecked_mut").hover(position={"x": 96, "y": 8})
    page.wait_for_timeout(3000)
    save("uncoalesced", 437)

    page.keyboard.press("Escape")
    manual = (ROOT / "docs/performance.md").read_text()
    direct, tiled = (textwrap.indent(code, " " * 8) for code in re.findall(r"```rust\n(.*?)```", manual, re.DOTALL))
    window.replace(file, direct, tiled)
    window.lens("≈.*bank\\sconflicts").wait_for()
    window.line(".rs", "let value").get_by_text("HELD").first.hover()
    page.wait_for_timeout(3000)
    save("banks", 365)

    page.keyboard.press("Escape")
    window.line(".rs", "let value").click(position={"x": 120, "y": 8})
    vscode.eventually(lambda: _has_quick_fix(window))
    page.keyboard.press("Control+.")
    page.locator(".action-widget", has_text="Pad each row").wait_for()
    page.keyboard.press("Enter")
    window.lens("≈.*→(?!.*bank).*").wait_for()
    window.lens("✓\\sproved").wait_for()
    page.mouse.move(0, 0)
    page.wait_for_timeout(1000)
    save("padded", 325)

    matmul = file.with_name("matmul.rs")
    matmul.write_text((EXAMPLES / matmul.name).read_text().replace("SIDE: usize = 72", "SIDE: usize = 4096"))
    window.close(file)
    window.show(matmul)
    window.lens("Run").click()
    window.run_view.locator(".estimate canvas").wait_for()
    window.run_view.locator(".estimate").screenshot(path=name("roofline"))


def take_tuning(window, file, name):
    window.replace(file, "SIDE: usize = 256", "SIDE: usize = 2048")
    window.command("View: Close Primary Side Bar")
    window.lens("Tune").click()
    view = window.run_view
    vscode.eventually(view.get_by_label("Vary").input_value)
    view.get_by_label("Vary").fill("BN=64,128\nTM=4,8\nTN=4,8")
    view.get_by_role("button", name="Tune").click()
    view.locator("tr.winner").wait_for(timeout=10 * vscode.PATIENCE_MS)
    window.page.screenshot(path=name("tune"))


def _has_quick_fix(window):
    script = """
        const { document, selection } = vscode.window.activeTextEditor;
        const provide = "vscode.executeCodeActionProvider";
        const actions = await vscode.commands.executeCommand(provide, document.uri, selection);
        return actions.some(({ edit }) => edit);
    """
    return window.evaluate(script)


SERIES = {
    "views": (take_views, "matmul.rs", (1500, 820)),
    "speed": (take_speed, "slow/transpose.rs", (1100, 900)),
    "tuning": (take_tuning, "tuning/register_tiles.rs", (1400, 900)),
}
THEMES = ("Light", "Dark")


def take(vsix, series, theme, out):
    take_series, example, size = SERIES[series]
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    settings = {
        "workbench.colorTheme": f"Default {theme} Modern",
        "editor.fontSize": 13,
        "editor.hover.above": False,
        "breadcrumbs.enabled": False,
    }
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "kernels", Path(example).name)
        file.parent.mkdir()
        file.write_text((EXAMPLES / example).read_text())
        with vscode.window(Path(folder, "code"), env, [vsix], file.parent, file, settings, size=size) as window:
            take_series(window, file, lambda view: out / f"{view}-{theme.lower()}.png")


def main(out, chosen):
    vsix = vscode.package()
    for series in [name for name in SERIES if name in chosen] or SERIES:
        for theme in [name for name in THEMES if name in chosen] or THEMES:
            take(vsix, series, theme, out)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
