"""In the real VS Code: what needs a GPU or cargo-oxide, on the recorded output of those. nvdisasm is the real one."""

import os
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests import recorded
from tests.conftest import EXAMPLES, ROOT
from tests.editors import vscode
from tests.editors.vscode import eventually
from tests.gpu.cases import FAULTS, marked
from tests.server.test_cargo_oxide import project as cargo_project  # noqa: F401

LOAD_REPLAY = f"import sys; sys.path.append({str(ROOT)!r}); from tests.recorded import replay; "
PROFILED_RUN = 'version = 1\n[runs.recorded]\nfile = "conflicts.rs"\nkernel = "transpose"\nargs = { n = 1024 }\n'


@pytest.fixture
def recorded_gpu(programs, tmp_path, monkeypatch):
    for name in ("nvidia-smi", "compute-sanitizer", "cuda-gdb", "ncu"):
        programs(name, f"{LOAD_REPLAY}replay.{name.replace('-', '_')}()")
    (tmp_path / "sitecustomize.py").write_text(f"{LOAD_REPLAY}sys.modules['cuda.bindings.driver'] = replay.Driver()")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)


def times_are_shown(window):
    view = window.run_view
    window.lens("Run").click()
    expect(view.locator("h1")).to_contain_text(re.compile(r"3\.\d+ µs.*on NVIDIA H200"))
    expect(view.locator(".time h2")).to_contain_text(re.compile(r"in \d+ launches · [\d.]+ GB/s, \d+% of the peak"))
    view.get_by_role("button", name="Run", exact=True).click()
    expect(view.locator(".time canvas")).to_be_visible()
    expect(window.status("GPU sm_90")).to_be_visible()
    window.close_all()


def pick_thread(window, thread):
    window.status("block (0,0,0), thread").click()
    for title, typed in (("Switch to block", "0"), ("Switch to thread", thread)):
        expect(window.page.locator(".quick-input-title")).to_contain_text(title)
        window.page.locator(".quick-input-box input").fill(typed)
        window.page.locator(".quick-input-box input").press("Enter")


def the_debugger_switches_threads(window):
    window.lens("Debug").click()
    expect(window.status("block (0,0,0), thread (0,0,0)")).to_be_visible()
    expect(window.page.locator(".debug-variables .expression", has_text="input")).to_contain_text("1000 × f32")
    pick_thread(window, "5")
    expect(window.status("block (0,0,0), thread (5,0,0)")).to_be_visible()
    pick_thread(window, "999")
    expect(window.toast("cannot switch to that thread")).to_be_visible()
    window.execute("workbench.action.debug.stop")
    window.close_all()


def the_sanitizer_marks_a_line(window, file):
    window.lens("Sanitize").click()
    expect(window.toast("compute-sanitizer found 1 fault")).to_be_visible()
    script = """
        const found = vscode.languages.getDiagnostics(vscode.Uri.file(args.file));
        return found.filter(({ source }) => source === "compute-sanitizer").map(({ range }) => range.start.line);
    """
    assert set(eventually(lambda: window.evaluate(script, file=file))) == marked("overrun")
    window.close_all()


def heat_and_a_profile_stand_on_their_lines_until_an_edit(window, file):
    eventually(lambda: "% of the time" in window.after_line(".rs", "let turned"))
    window.execute("oxide.profile", {"uri": file.as_uri(), "run": "recorded"})
    column_read = window.run_view.locator("tr", has_text="let turned")
    expect(column_read).to_contain_text("1,048,576 measured, 1,048,576 predicted, where 32,768 would do")
    eventually(lambda: "32× the shared wavefronts needed" in window.after_line(".rs", "let turned"))
    window.replace(file, "x * TILE + y", "x * * TILE")
    expect(window.run_view.locator("header")).to_contain_text("Out of date")
    eventually(lambda: "%" not in window.after_line(".rs", "let turned"))
    window.close_all()


def a_save_brings_the_real_compilers_ptx_and_sass(window, file):
    window.lens(".*· preview").wait_for()
    window.replace(file, "// note", f"// emit recorded {recorded.FOLDER / 'cargo_oxide.ptx'}")
    window.save(file)
    window.lens(".*· cargo-oxide").wait_for()
    window.lens("PTX").click()
    window.line(".ptx", "// cargo-oxide").wait_for()
    window.line(".ptx", "st.global.b32 [%rd2], 100;").wait_for()
    window.lens("SASS").click()
    window.line(".sass", "STG").wait_for()
    window.replace(file, "100", "200")
    window.lens(".*· preview").wait_for()
    eventually(lambda: "*to = 200" in window.listings()["stamp.sass"] and not window.banner("stamp.sass"))


def test_each_tool(vsix, cargo_project, recorded_gpu, env, tmp_path):  # noqa: F811
    kernels = cargo_project.parent / "kernels"
    kernels.mkdir()
    reduction, faults = (kernels / file.name for file in (EXAMPLES / "reduction.rs", FAULTS))
    shutil.copy(EXAMPLES / "reduction.rs", reduction)
    faults.write_text(FAULTS.read_text().partition("\n#[kernel]\npub fn unsynchronised")[0])
    conflicts = Path(shutil.copy(FAULTS.with_name("conflicts.rs"), kernels))
    (kernels / "oxide-runs.toml").write_text(PROFILED_RUN)
    settings = {"oxide-lsp.prove.enable": False}
    with vscode.window(tmp_path / "code", env, [vsix], cargo_project, reduction, settings) as window:
        times_are_shown(window)
        window.show(reduction)
        the_debugger_switches_threads(window)
        window.show(faults)
        the_sanitizer_marks_a_line(window, faults)
        window.show(conflicts)
        heat_and_a_profile_stand_on_their_lines_until_an_edit(window, conflicts)
        window.show(cargo_project / "app/src/main.rs")
        a_save_brings_the_real_compilers_ptx_and_sass(window, cargo_project / "app/src/main.rs")
