import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.editors import vscode

# On a busy machine a browser may lose a click or the focus. A fault of ours fails both tries.
pytestmark = pytest.mark.flaky(reruns=1)


@pytest.fixture(scope="module")
def vsix():
    return vscode.package()


def delete_the_attribute(window):
    window.line(".rs", "cuda_device::device").click()
    window.page.keyboard.press("Control+Shift+K")
    expect(window.editor(".rs").locator(".squiggly-error").first).to_be_attached()


def test_from_a_mistake_to_a_saved_run(vsix, project, env, tmp_path):
    extensions = [vsix, vscode.rust_analyzer(tmp_path)]
    with vscode.window(tmp_path / "code", env, extensions, project, project / "src/main.rs") as window:
        page = window.page
        window.lens("Run").wait_for()
        delete_the_attribute(window)
        window.word(".rs", "index_1d").click()
        page.keyboard.press("Control+.")
        page.locator(".action-widget .monaco-list-row", has_text="#[device]").wait_for()
        page.keyboard.press("Enter")
        expect(page.locator(".squiggly-error")).to_have_count(0)

        expect(page.locator(".statusbar-item", has_text=re.compile(r"preview · sm_\d+ · ")).first).to_be_visible()
        window.lens(".*registers.*").wait_for()
        window.word(".rs", "halve").hover()
        hover = page.locator(".monaco-hover", has_text=".entry halve")
        expect(hover.locator('span[class^="mtk"]', has_text=re.compile("^mul$")).first).to_be_attached()

        page.keyboard.press("Escape")
        window.lens("PTX").click()
        window.line(".ptx", ".entry halve").wait_for()
        window.line(".rs", "let half").click()
        window.is_marked(".ptx", "mul.f32")
        window.line(".ptx", "st.global").click()
        window.is_marked(".rs", "get_unchecked_mut")
        page.get_by_role("button", name="Show for Another Architecture").click()
        window.pick("sm_89", "Ada")
        window.line(".ptx", ".target sm_89").wait_for()
        window.line(".rs", "let half").click()
        page.keyboard.press("End")
        page.keyboard.press("ArrowLeft")
        page.keyboard.insert_text(" + 1.0")
        window.line(".ptx", "fma.rn").click()
        page.get_by_role("button", name="Compare with the Last Save").click()
        expect(page.locator(".monaco-diff-editor .view-line", has_text="fma.rn").first).to_be_attached()

        window.lens("Run").click()
        view = window.run_view
        expect(view.locator(".output canvas")).to_be_visible()
        view.locator('[name="arg:input"]').fill("oops")
        view.get_by_role("button", name="Run", exact=True).click()
        expect(view.locator(".notice.error")).to_contain_text("input cannot be 'oops'")
        view.locator('[name="arg:input"]').fill("[2, nan, 6, 8]")
        view.locator('[name="block"]').fill("3")
        view.locator('[name="grid"]').fill("1")
        view.locator('[name="grid"]').press("Enter")
        expect(view.locator("td")).to_have_text(["2.0", "nan", "4.0", "·"])
        expect(view.locator(".output .badge")).to_have_text(["1 NaN", "1 unwritten"])

        view.get_by_role("button", name="Save run").click()
        page.locator(".quick-input-box input").fill("small")
        page.locator(".quick-input-box input").press("Enter")
        page.locator(".quick-input-list .monaco-list-row", has_text="its outputs").click()
        window.lens("Run\\s“small”").wait_for()
        page.get_by_role("button", name="GPU Kernels Section").click()
        expect(page.get_by_role("treeitem", name="halve")).to_be_visible()
        page.get_by_role("tab", name="Testing").click()
        page.get_by_role("treeitem", name="oxide-runs.toml").wait_for()
        window.command("Test: Run All Tests")
        expect(page.get_by_role("treeitem", name=re.compile(r"oxide-runs.toml \(Passed"))).to_be_visible()

        window.line(".rs", "index_1d").click()
        page.keyboard.press("Control+Shift+K")
        page.keyboard.press("Home")
        page.keyboard.insert_text('"text"')
        window.command("View: Toggle Problems")
        problems = page.locator(".markers-panel .monaco-list-row", has_text="E0308")
        expect(problems).to_have_text([re.compile("oxide-lsp preview")])
        window.command("Start rust-analyzer")
        expect(problems).to_have_text([re.compile("rust-analyzer")])

        window.command("oxide-lsp: Check the Tools")
        window.line("doctor", "yes Run on the CPU").wait_for()
    assert (tmp_path / "compiled").exists()


def test_it_installs_its_server_and_an_untrusted_folder_compiles_nothing(vsix, project, env, tmp_path):
    env["PATH"] = os.pathsep.join(
        one for one in env["PATH"].split(os.pathsep) if not shutil.which("oxide-lsp", path=one)
    )
    env["PATH"] += f"{os.pathsep}{Path(sys.executable).resolve().parent}"
    env["PIP_CACHE_DIR"] = env.get("PIP_CACHE_DIR") or str(Path.home() / ".cache/pip")
    with vscode.window(tmp_path / "code", env, [vsix], project, project / "src/main.rs", trusted=False) as window:
        window.page.get_by_role("button", name="Install", exact=True).click()
        window.lens(r"no\sPTX").wait_for(timeout=300_000)
        delete_the_attribute(window)
        window.lens("Run").click()
        expect(window.page.locator(".notification-toast", has_text="not trusted")).to_be_visible()
        expect(window.page.locator(".statusbar-item", has_text="kernels not compiled")).to_be_visible()
    assert not (tmp_path / "compiled").exists()
