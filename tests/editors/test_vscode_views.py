"""In the real VS Code: no view shows an old result as current, and nothing typed or saved is lost."""

import re
import shutil
import signal

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.conftest import EXAMPLES
from tests.editors import vscode, vscode_debugging, walk
from tests.editors.conftest import environment
from tests.editors.vscode import eventually
from tests.server.test_freshness import DIVERGENT
from tests.server.test_run_results import LOOP_LINE
from tests.server.test_run_results import SOURCE as RUNS
from tests.tuning.test_sweeps import SUMS

STORES = "".join(f"    *to.add(own + {number}).cast::<u32>() = own as u32 * {number + 2};\n" for number in range(40))
LONG = f"""use cuda_device::*;

#[kernel]
pub unsafe fn stamp(to: *mut u32) {{
    let own = thread::index_1d().get() * 64;
{STORES}    *to.add(own + 63) = 1111;
}}
"""


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("views") / "my kérnels"
    folder.mkdir()
    (folder / "oxide-lsp.toml").write_text('[run]\non = "cpu"\ntimeout = 600\n[prove]\nenable = false\n')
    return folder


@pytest.fixture(scope="module")
def shared_window(vsix, workspace):
    home = workspace.parent
    with vscode.window(home / "code", environment(home), [vsix], workspace, settings=walk.EDITOR_SETTINGS) as window:
        yield window


@pytest.fixture
def window(shared_window, tmp_path):
    yield shared_window
    shared_window.page.screenshot(path=tmp_path / "last.png")
    shared_window.close_all()


@pytest.fixture
def opened(window, workspace, tmp_path):
    """Saves a text in a folder of the test's own, and opens it."""

    def open_text(text):
        file = workspace / tmp_path.name / "main.rs"
        file.parent.mkdir()
        file.write_text(text)
        window.show(file)
        return file

    return open_text


def is_current_with(window, name, text):
    eventually(lambda: text in window.listings().get(name, "") and not window.banner(name))


def is_marked(window, name, reason):
    eventually(lambda: reason in (window.banner(name) or ""))


def test_a_listing_that_is_scrolled_down_follows_its_source_or_is_marked(window, opened):
    file = opened(LONG)
    window.lens("PTX").click()
    window.line(".ptx", ".entry").click()
    window.execute("cursorBottom")
    window.line(".ptx", "1111").wait_for()

    window.replace(file, "1111", "= 1111")
    is_marked(window, "stamp.ptx", "no PTX")
    expect(window.line(".ptx", "1111")).to_be_visible()
    window.replace(file, "= = 1111", "= 2222")
    window.replace(file, "stamp", "press")
    is_current_with(window, "stamp.ptx", ".entry press")
    expect(window.line(".ptx", "2222")).to_be_visible()

    window.save(file)
    window.reload()
    window.replace(file, "2222", "3333")
    is_current_with(window, "stamp.ptx", "3333")
    window.editor(".ptx").click()
    window.page.keyboard.insert_text("typed")
    assert "typed" not in window.listings()["stamp.ptx"]

    window.page.get_by_role("button", name="Compare with the Last Save").click()
    eventually(lambda: "2222" in window.listings().get("press.saved.ptx", ""))
    window.save(file)
    eventually(lambda: "3333" in window.listings()["press.saved.ptx"])


def test_a_listing_and_errors_outlive_neither_their_file_nor_its_folder(window, opened):
    file = opened(DIVERGENT)
    window.lens("PTX").click()
    is_current_with(window, "wait.ptx", "bar")
    eventually(lambda: str(file) in window.problems())
    window.close(file)
    file.write_text(DIVERGENT.replace("< 4", "< 77"))
    is_current_with(window, "wait.ptx", "< 77")

    shutil.move(file.parent, file.parent.with_name("elsewhere"))
    is_marked(window, "wait.ptx", "main.rs")
    eventually(lambda: window.problems() == {})


def test_a_listing_follows_a_rename_that_no_server_heard_of(window, opened):
    file = opened(LONG)
    window.lens("PTX").click()
    is_current_with(window, "stamp.ptx", "1111")
    (server,) = window.servers()
    server.send_signal(signal.SIGSTOP)
    moved = file.parent.with_name("new pláce")
    window.rename(file.parent, moved)
    server.kill()
    window.replace(moved / file.name, "1111", "2222")
    is_current_with(window, "stamp.ptx", "2222")


def test_an_untitled_buffer_gets_findings_whose_link_opens_the_rendered_rule(window):
    script = """
        const document = await vscode.workspace.openTextDocument({ language: "rust", content: args.text });
        await vscode.window.showTextDocument(document);
    """
    window.evaluate(script, text=DIVERGENT)
    window.execute("workbench.actions.view.problems")
    window.page.locator(".markers-panel .monaco-link", has_text="sync-divergent-barrier").click()
    expect(window.run_view.locator("h1")).to_contain_text("sync-divergent-barrier")
    window.execute("workbench.action.closePanel")


def run(window, file, kernel):
    """As its lens does. It returns at once."""
    script = "void vscode.commands.executeCommand('oxide.run', { uri: args.uri, kernel: args.kernel })"
    window.evaluate(script, uri=file.as_uri(), kernel=kernel)


def run_first(window, file, kernel):
    """In a file that has just been opened. It returns when the run has ended well."""
    window.lens("Run").wait_for()
    run(window, file, kernel)
    expect(window.run_view.locator("h1 .badge")).to_have_text("ran")


def type_and_run(window, **fields):
    for name, text in fields.items():
        field = window.run_view.locator(f'[name="{name}"], [name="arg:{name}"]')
        field.fill(text)
    window.run_view.get_by_role("button", name="Run", exact=True).click()


def save_as(window, name):
    window.run_view.get_by_role("button", name="Save run").click()
    window.page.locator(".quick-input-box input").fill(name)
    window.page.locator(".quick-input-box input").press("Enter")
    window.row("its outputs").click()


def test_typed_arguments_and_shown_outputs_are_kept(window, opened):
    file = opened(RUNS)
    view = window.run_view
    run_first(window, file, "next")
    type_and_run(window, grid="1.5")
    expect(view.locator(".error")).to_contain_text("'1.5'")
    type_and_run(window, grid="(1,1,1)", input="[9_007_199_254_740_992u64, 1,]", out="zeros:2")
    expect(view.locator("td")).to_have_text(["9007199254740993", "2"])
    expect(view.locator(".output h2")).to_contain_text("2 to 9007199254740993")

    run(window, file, "copy")
    expect(view.locator("h1 code")).to_have_text("copy")
    run(window, file, "next")
    expect(view.locator("td")).to_have_text(["9007199254740993", "2"])
    window.reload()
    expect(view.locator('[name="arg:out"]')).to_have_value("zeros:2")
    expect(view.locator(".outdated")).to_be_visible()
    type_and_run(window)
    expect(view.locator("body:not(.stale) td")).to_have_count(2)

    window.replace(file, "[index.get()] + 1", "[index.get()] + 5")
    expect(view.locator(".outdated")).to_contain_text("main.rs has changed")
    assert "Run: next (out of date)" in window.tabs()
    save_as(window, "shown")
    window.lens(r"Run\s“shown”").wait_for()
    runs_file = file.with_name("oxide-runs.toml")
    saved = runs_file.read_text()
    assert np.load(file.parent / "oxide-runs/shown.out.npy").tolist() == [9007199254740993, 2]

    run(window, file, "copy")
    expect(view.locator("h1 .badge")).to_have_text("ran")
    save_as(window, "shown")
    window.toast("of `next`. Replace it?").get_by_role("button", name="Keep it").click()
    expect(view.locator(".error")).to_contain_text("nothing was saved")
    assert runs_file.read_text() == saved


def test_a_run_and_its_typed_arguments_follow_a_rename(window, opened):
    file = opened(RUNS)
    view = window.run_view
    run_first(window, file, "next")
    type_and_run(window, grid="1", input="[40, 50]", out="zeros:2")
    expect(view.locator("td")).to_have_text(["41", "51"])

    renamed = file.with_name("renamed.rs")
    window.rename(file, renamed)
    window.replace(renamed, "[index.get()] + 1", "[index.get()] + 5")
    run(window, renamed, "next")
    expect(view.locator("td")).to_have_text(["45", "55"])
    window.rename(renamed, file)
    type_and_run(window, input="[60, 70]")
    expect(view.locator("td")).to_have_text(["65", "75"])


def test_values_past_the_first_page_and_infinities_are_shown(window, opened):
    file = opened(RUNS)
    view = window.run_view
    run_first(window, file, "copy")
    type_and_run(window, input="range:600", out="zeros:600")
    expect(view.locator(".output h2")).to_contain_text("0 to 599")
    view.get_by_text("Values").click()
    view.get_by_role("button", name="Next").click()
    expect(view.locator("td").first).to_have_text("256.0")

    type_and_run(window, input="[1000.01, 1000.02, inf]", out="zeros:3")
    expect(view.locator(".output .badge")).to_have_text(["1 infinite"])
    expect(view.locator("td")).to_have_text(["1000.01", "1000.02", "inf"])


def test_a_mismatch_has_a_heat_map_whose_cells_lead_to_the_thread_that_wrote_them(window, opened):
    file = opened(RUNS)
    expected = np.arange(40 * 50, dtype=np.float32).reshape(40, 50)
    expected[36:] += 7
    np.save(file.with_name("expected.npy"), expected)
    run_table = 'file = "main.rs"\nkernel = "copy"\nargs = { input = "range:40x50", out = "zeros:40x50" }'
    file.with_name("oxide-runs.toml").write_text(f'[runs.off]\n{run_table}\nexpect.out = "@expected.npy"\n')
    window.lens(r"Run\s“off”").click()
    view = window.run_view
    expect(view.locator(".notice.error")).to_contain_text("they are all in the last 4 rows")

    heat_map = view.locator(".difference canvas")
    width, height = eventually(
        lambda: heat_map.evaluate("map => map.clientWidth && [map.clientWidth, map.clientHeight]")
    )
    heat_map.click(position={"x": width * 45.5 / 50, "y": height * 38.5 / 40})
    expect(view.locator("td.selected")).to_have_text("1945.0")
    view.get_by_role("button", name="Which thread wrote this?").click()
    expect(window.status("block (7,0,0), thread (153,0,0)")).to_be_visible()
    store_line = RUNS.splitlines().index("        *cell = input[index.get()];") + 1
    expect(window.page.locator(".debug-call-stack .line-number").first).to_have_text(re.compile(f"^{store_line}:"))
    window.execute("workbench.action.debug.stop")
    eventually(lambda: window.evaluate("return !vscode.debug.activeDebugSession"))


def test_an_endless_run_shows_progress_holds_up_no_other_and_can_be_stopped(window, opened):
    file = opened(RUNS)
    view = window.run_view
    run_first(window, file, "collatz")
    type_and_run(window, input="[0]", steps="zeros:1")
    expect(view.locator(".progress")).to_contain_text("running on the emulator")

    run(window, file, "next")
    expect(window.page.get_by_role("tab", name=re.compile("^Run: next(,|$)"))).to_be_visible()
    window.replace(file, "count += 1", "count += 2")
    window.page.get_by_role("tab", name="Run: collatz (running").click()
    view.get_by_role("button", name="Stop").click()
    expect(view.locator("h1 .badge")).to_have_text("stopped")
    expect(view.locator(".notice", has_text="still in this loop")).to_contain_text(f"main.rs:{LOOP_LINE}")
    expect(view.locator(".outdated")).to_contain_text("main.rs has changed")


def test_a_kernel_is_debugged_on_the_emulator(window, opened):
    file = opened((EXAMPLES / "matmul.rs").read_text())
    vscode_debugging.through_the_loop(window, file)
    vscode_debugging.to_a_race(window, file)


def test_a_short_random_walk(window, workspace):
    steps = walk.Walk(window, workspace / "walk", seed=1)
    steps.take(8)
    assert steps.seen["PTX marked"] and steps.seen["run marked"] and steps.seen["kill"]


def test_a_sweep_starts_from_a_proposal_and_rejects_a_race(window, opened):
    opened(SUMS.read_text())
    window.lens("Tune").click()
    view = window.run_view
    expect(view.get_by_label("Vary")).to_have_value("BLOCK=2,4,8")
    view.get_by_label("Vary").fill("WAITS=true,false")
    view.get_by_role("button", name="Tune").click()
    expect(view.locator("tr.winner")).to_contain_text("WAITS=true")
    expect(view.locator("tr", has_text="WAITS=false")).to_contain_text("rejected: races")
