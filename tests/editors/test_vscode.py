import json
import os
import re
import shutil
import signal
import sys
from pathlib import Path

import psutil
from playwright.sync_api import expect

from tests.editors import vscode


def delete_the_attribute(window):
    window.line(".rs", "cuda_device::device").click()
    window.page.keyboard.press("Control+Shift+K")
    expect(window.editor(".rs").locator(".squiggly-error").first).to_be_attached()


def pick_instances(window):
    page, view = window.page, window.run_view
    window.lens("Instance…").click()
    expect(page.locator(".quick-input-title")).to_have_text("repeat<const N: u32>")
    window.pick("3", "repeat::<3>")
    window.row("Show PTX").click()
    window.line(".ptx", ".entry repeat_3").wait_for()

    window.command("oxide-lsp: Pick an Instance")
    expect(window.row("repeat::<3>")).to_contain_text("registers")
    window.row("repeat::<3>").click()
    window.row("Show PTX").wait_for()
    window.row("Run").click()
    expect(view.locator("td").first).to_have_text("3333")
    view.locator('[name="arg:out"]').fill("zeros:2")
    view.locator('[name="arg:out"]').press("Enter")
    expect(view.locator("td")).to_have_text(["3333", "3333"])
    save_the_run(window, "threes")


def save_the_run(window, name):
    window.run_view.get_by_role("button", name="Save run").click()
    window.page.locator(".quick-input-box input").fill(name)
    window.page.locator(".quick-input-box input").press("Enter")
    window.row("its outputs").click()
    window.lens(f"Run\\s“{name}”").wait_for()


def choose_features(window, project):
    page = window.page

    def stored():
        return json.loads((project / ".vscode/settings.json").read_text())

    window.lens(r"features:\sdefault").click()
    window.row("wide").click()
    window.row("default features").click()
    page.get_by_role("button", name="OK", exact=True).click()
    window.lens(r"features:\swide,\sno\sdefault").wait_for()
    assert stored() == {"oxide-lsp.compile.features": ["wide"], "oxide-lsp.compile.default_features": False}
    expect(window.run_view.locator(".outdated")).to_contain_text("the settings have changed since this run")
    status = page.locator(".statusbar-item", has_text=re.compile(r"preview · sm_")).first
    expect(status).to_have_attribute("aria-label", re.compile("Cargo features: wide, no default"))

    window.command("oxide-lsp: Choose Cargo Features")
    page.get_by_role("button", name="Choose automatically").click()
    window.lens(r"features:\sdefault").wait_for()
    assert stored() == {}


def fetch(window):
    window.lens(r"Run\scargo\sfetch").click()
    expect(window.page.locator(".notification-toast", has_text="Cargo has fetched")).to_be_visible()
    expect(window.lens(r"Run\scargo\sfetch")).to_have_count(0)
    expect(window.page.get_by_role("treeitem", name="stamp")).to_contain_text("registers")

    window.command("Notifications: Clear All Notifications")
    window.command("oxide-lsp: Run cargo fetch")
    expect(window.page.locator(".notification-toast", has_text="Cargo has fetched")).to_be_visible()


def tree_rows(window):
    """The labels in GPU Kernels, each with its depth."""
    rows = window.page.get_by_role("tree", name="GPU Kernels").get_by_role("treeitem")
    return rows.evaluate_all("rows => rows.map(row => [row.ariaLevel, row.querySelector('.label-name').innerText])")


def make_choices(window, project, tiles):
    page = window.page
    window.open_file("tiles/src/lib.rs")
    pick_instances(window)
    choose_features(window, project)
    fetch(window)
    assert tree_rows(window) == [
        ["1", "main.rs"],
        ["2", "halve"],
        ["3", "small"],
        ["1", "lib.rs"],
        ["2", "repeat"],
        ["3", "threes"],
        ["2", "stamp"],
    ]

    window.lens(r"2\slaunches").click()
    expect(page.locator(".peekview-widget .ref-tree .monaco-list-row")).to_have_count(2)
    page.locator(".peekview-widget").get_by_role("button", name="Close").click()
    window.line("lib.rs", "constants::STAMP").click()
    page.keyboard.press("Control+Home")

    (tiles / "oxide-lsp.toml").write_text('[compile]\nfeatures = ["checked"]\n[run]\non = "cpu"')
    window.lens(r"features:\sdefault,\schecked").click()
    window.line("oxide-lsp.toml", "features").wait_for()
    expect(page.locator(".notification-toast", has_text="overrides the editor")).to_be_visible()
    window.command("Notifications: Clear All Notifications")
    window.open_file("src/main.rs")


def test_from_a_mistake_to_a_saved_run(vsix, project, tiles, env, tmp_path):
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

        save_the_run(window, "small")
        page.get_by_role("button", name="GPU Kernels Section").click()
        page.get_by_role("button", name="Explorer Section").click()  # to make room
        make_choices(window, project, tiles)

        page.get_by_role("tab", name="Testing").click()
        page.get_by_role("treeitem", name="tiles/oxide-runs.toml").wait_for()
        window.command("Test: Run All Tests")
        expect(page.get_by_role("treeitem", name=re.compile(r"oxide-runs.toml \(Passed"))).to_have_count(2)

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


def set_server_path(window, path):
    update = "await vscode.workspace.getConfiguration('oxide-lsp').update('server.path', args.path, true)"
    window.evaluate(update, path=path)


def test_each_state_without_a_server_or_trust_is_shown_with_its_way_on(vsix, project, env, tmp_path):
    env["PATH"] = os.pathsep.join(
        folder for folder in env["PATH"].split(os.pathsep) if not shutil.which("oxide-lsp", path=folder)
    )
    env["PATH"] += f"{os.pathsep}{Path(sys.executable).resolve().parent}"
    env["PIP_CACHE_DIR"] = env.get("PIP_CACHE_DIR") or str(Path.home() / ".cache/pip")
    env["PIP_COMPILE"] = "0"
    with vscode.window(tmp_path / "code", env, [vsix], project, project / "src/main.rs", trusted=False) as window:
        page = window.page
        expect(window.status("oxide-lsp is not installed")).to_be_visible()
        window.execute("notifications.hideToasts")  # as the offer does by itself, unanswered
        window.execute("oxide-lsp.doctor")
        window.line("doctor", "server is not installed").wait_for()
        window.status("oxide-lsp is not installed").click()
        window.line("doctor", "no Run on the CPU (needs trust)").wait_for(timeout=300_000)

        window.show(project / "src/main.rs")
        window.lens(r"no\sPTX").wait_for()
        delete_the_attribute(window)
        window.lens("Run").click()
        expect(window.run_view.locator(".notice.error")).to_contain_text("not trusted")
        expect(window.status("kernels not compiled")).to_be_visible()

        set_server_path(window, "/no/such/server")
        expect(window.status("oxide-lsp did not start")).to_be_visible()
        expect(window.toast("there is no such program").get_by_role("button", name="Open the Setting")).to_be_visible()
        expect(page.locator(".squiggly-error")).to_have_count(0)
        window.execute("notifications.clearAll")
        set_server_path(window, "")
        expect(window.status("kernels not compiled")).to_be_visible()
        assert not (tmp_path / "compiled").exists()

        (busy_server,) = window.servers()
        busy_server.send_signal(signal.SIGSTOP)  # like one that is deep in an analysis, it does not answer
        window.status("kernels not compiled").click()
        page.get_by_role("button", name=re.compile("^Trust(,|$)")).first.click()
        assert psutil.wait_procs([busy_server], timeout=vscode.PATIENCE_MS / 1000)[1] == []
        vscode.eventually(window.servers)
