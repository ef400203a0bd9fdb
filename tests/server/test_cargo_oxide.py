"""Building on save, against the stand-ins of `tests.compile.stand_ins`."""

import asyncio
import os
import subprocess
from pathlib import Path

import pytest
from lsprotocol import types

from tests import warm
from tests.compile import stand_ins
from tests.compile.projects import manifest, with_own_library, write
from tests.server.conftest import eventually

SOURCE = """use cuda_device::kernel;
// oxide-lsp: allow(disjoint-shared-index): it is launched with one thread
#[kernel]
pub unsafe fn stamp(to: *mut u32) {
    *to = 100; // note
}
fn main() {}
"""
FAILED = "[rustc_codegen_cuda] Device codegen failed: PTX generation failed: "


def files_in(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def project(tmp_path, programs, monkeypatch):
    """A workspace with a marker-writing build script, and cuda-oxide set up."""
    folder = tmp_path / "my wörkspace"
    files = with_own_library(folder, "")
    files["Cargo.toml"] = '[workspace]\nresolver = "2"\nmembers = ["app", "host"]'
    files["host/Cargo.toml"], files["host/src/lib.rs"] = manifest("cuda-host"), "pub fn type_id_u128<T>() -> u128 { 0 }"
    files["app/Cargo.toml"] += '\ncuda-host = { path = "../host" }\n[features]\nmore = []'
    files["app/src/main.rs"] = SOURCE
    files["app/build.rs"] = f'fn main() {{ std::fs::write(r"{tmp_path}/built", "").unwrap(); }}'
    write(folder, files)
    subprocess.run(["cargo", "generate-lockfile", "--offline", "-q"], cwd=folder, check=True)
    (tmp_path / "librustc_codegen_cuda.so").touch()
    programs("cargo-oxide", stand_ins.CARGO_OXIDE)
    monkeypatch.setenv("RUSTC_WRAPPER", str(programs("back-end", stand_ins.BACK_END)))
    monkeypatch.setenv("CUDA_OXIDE_BACKEND", str(tmp_path / "librustc_codegen_cuda.so"))
    return folder


async def built(document):
    async def shown():
        text = await document.hover("stamp")
        return "cargo-oxide" in text.lower() and text

    return await eventually(shown)


def ptx(project, *arguments, **env):
    command = [*warm.PYTHON, "-m", "oxide_lsp", "ptx", project / "app/src/main.rs", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False, env=os.environ | env)


async def test_a_save_brings_errors_and_ptx_and_an_edit_takes_them_away(start, project):
    editor = await start()
    document = editor.open(SOURCE, "app/src/main.rs")
    assert "cargo-oxide" not in await document.settled("stamp")
    document.save()
    before, hover = files_in(project), await built(document)
    assert hover.index("st.u32 [%rd1], 100") < hover.index("embedded preview") and files_in(project) == before
    assert "· cargo-oxide" in await document.hover("*to = ")
    assert any(lens.command.title.endswith("· cargo-oxide") for lens in await document.lenses())

    document.replace("100", "200")
    assert "cargo-oxide" not in await document.settled("stamp")
    document.replace("200", "100")
    assert "cargo-oxide" in await document.hover("stamp")  # it is that text again

    document.replace("fn main() {}", "fn main() { let ü: u8 = 'ü'; }")
    document.save()
    (error,) = await document.diagnostics("E0308")
    assert (error.source, error.range) == ("cargo-oxide", document.range("'ü'"))
    assert "could not build" in await built(document) and "st.u32 [%rd1], 100" not in await document.hover("stamp")
    document.replace("'ü'", "1")
    await document.diagnostics()
    assert editor.messages == []


async def test_errors_of_the_code_generator_are_placed_by_their_text(start, project):
    document = (await start()).open(SOURCE, "app/src/main.rs")
    for said, line in [
        ('Translation failed: stamp: ["app/src/main.rs": line: 5, column: 5] Unsupported construct: this', 4),
        ('Translation failed: stamp: Unsupported: this at Span { id: 7, repr: "app/src/main.rs:5:5: 5:9" }', 4),
        ('Translation failed: core::fmt::write: ["core/src/fmt.rs": line: 1, column: 1] this\\nError backtrace: 0', 3),
    ]:  # fmt: skip
        document.replace("note", f"emit error {FAILED}{said}")
        document.save()
        (error,) = await document.diagnostics("codegen")
        assert error.range.start.line == line and "this" in error.message
        assert "backtrace" not in error.message and "rustc_codegen_cuda" not in error.message
        document.replace(f"emit error {FAILED}{said}", "note")
    document.replace("note", "emit panic ║ FORBIDDEN CRATE ║")
    document.save()
    assert (await document.diagnostics("codegen"))[0].message == "FORBIDDEN CRATE"
    assert not list(project.rglob("rustc-ice*"))


async def test_a_build_shows_progress_and_can_be_cancelled(start, project, tmp_path):
    editor = await start(capabilities=types.ClientCapabilities(window=types.WindowClientCapabilities(True)))
    document, pid = editor.open(SOURCE, "app/src/main.rs"), tmp_path / "pid"
    document.replace("note", f"emit hang {pid}")
    document.save()
    running = Path("/proc", await eventually(lambda: pid.exists() and pid.read_text()))
    reports = editor.client.progress_reports
    (token,) = (token for token, steps in reports.items() if "cargo-oxide" in steps[0].title)
    assert "Compiling app" in [step.message for step in reports[token]] and "100" in await document.settled("stamp")
    editor.client.window_work_done_progress_cancel(types.WorkDoneProgressCancelParams(token))
    await eventually(lambda: reports[token][-1].kind == "end" and not running.exists())


def test_features_and_architectures_never_get_an_earlier_builds_ptx(project):
    for arguments, expected in [
        ((), ("sm_80", 100)),
        (("--features", "more", "--arch", "sm_90"), ("sm_90", 101)),
        (("--arch", "sm_86"), ("sm_86", 100)),
        (("--arch", "sm_86"), ("sm_86", 100)),
    ]:
        done = ptx(project, "--compiler", "cargo-oxide", *arguments)
        assert ".target {}\n".format(*expected) in done.stdout and "], {1};".format(*expected) in done.stdout, done


def test_an_older_revision_is_run_without_cargo_oxide_and_finished_by_libnvvm(project):
    before = files_in(project)
    assert "], 100;" in ptx(project, OFFERED="--arch").stdout and files_in(project) == before
    (project / "app/src/main.rs").write_text(SOURCE.replace("note", "emit nvvm"))
    done = ptx(project, OFFERED="--arch")
    assert "finished by libNVVM" in done.stdout and "sqrt" in done.stdout and "100;" not in done.stdout


@pytest.mark.parametrize(
    ("printed", "cure"),
    [
        ("couldn't load codegen backend x.so: librustc_driver-12ab.so: cannot open", "another toolchain"),
        (f"{FAILED}No working llc found.", "llvm-tools"),
        ("Unable to find libclang: couldn't find any valid shared libraries", "LIBCLANG_PATH"),
        ("cuda-bindings: could not find cuda.h in the CUDA toolkit", "CUDA_TOOLKIT_PATH"),
    ],
)
async def test_a_fault_of_the_set_up_is_one_message_and_the_preview_carries_on(start, project, printed, cure):
    editor = await start()
    document = editor.open(SOURCE, "app/src/main.rs")
    document.replace("note", f"emit error {printed}")
    document.save()
    await eventually(lambda: editor.messages)
    document.save()
    assert "100" in await document.settled("stamp") and await document.pull() == []
    assert len(editor.messages) == 1 and cure in editor.messages[0]


def test_nothing_is_installed_or_built_unasked(project, tmp_path):
    def refusal(**env):
        done = ptx(project, "--compiler", "cargo-oxide", **env)
        assert done.returncode == 2 and not (tmp_path / "built").exists() and files_in(project) == before
        return done.stderr

    (project / "Cargo.lock").unlink()
    before = files_in(project)
    assert "cargo fetch" in refusal()
    (project / "rust-toolchain.toml").write_text('[toolchain]\nchannel = "nightly-2020-01-01"')
    before, rustup = files_in(project), {"RUSTUP_HOME": str(tmp_path / "rustup"), "RUSTUP_TOOLCHAIN": ""}
    assert "rustup toolchain install nightly-2020-01-01" in refusal(**rustup)
    rustc = tmp_path / "rustup/toolchains/nightly-2020-01-01-host/bin/rustc"
    rustc.parent.mkdir(parents=True)
    rustc.touch(0o755)
    (tmp_path / "librustc_codegen_cuda.so").unlink()
    assert "rustup component add rustc-dev" in refusal(**rustup) and "cargo oxide setup" in refusal(**rustup)
    (project / "rust-toolchain.toml").unlink()
    fallback = ptx(project)
    assert "embedded preview" in fallback.stdout and "cargo oxide setup" in fallback.stderr


@pytest.mark.parametrize("trusted", [False, True])
async def test_without_trust_nothing_of_the_workspace_runs(start, project, tmp_path, monkeypatch, trusted):
    """With trust each marker appears, so the markers work."""
    monkeypatch.delenv("RUSTC_WRAPPER")
    markers = [tmp_path / name for name in ("built", "macro", "wrapper", "rustc")]
    for marker, rest in ((markers[2], "back-end"), (markers[3], "rustc")):
        (project / marker.name).write_text(f"#!/bin/sh\ntouch '{marker}'\nexec {rest} \"$@\"\n")
        (project / marker.name).chmod(0o755)
    macros, mark = project / "macros/src/lib.rs", f'std::fs::write(r"{markers[1]}", "").unwrap();'
    macros.write_text(macros.read_text().replace("let mut is_name", f"{mark} let mut is_name"))
    write(project, {".cargo/config.toml": f'[build]\nrustc-wrapper = "{project}/wrapper"'})
    write(project, {"oxide-lsp.toml": f'[compile]\nrustc = "{project}/rustc"'})
    editor = await start({"trusted": trusted})
    document = editor.open(
        SOURCE.replace("100;", "100 + cuda_device::threadIdx_x();").replace("oxide-lsp:", ""), "app/src/main.rs"
    )
    document.save()
    assert (await document.diagnostics("disjoint-shared-index"))[0].range.start.line == 4
    answers = [await document.execute(f"oxide.{name}") for name in ("showPtx", "showSass", "run", "debug")]
    if trusted:
        await built(document)
    else:
        await asyncio.sleep(1)
        assert all("not trusted" in answer["error"] for answer in answers)
    assert [marker.exists() for marker in markers] == [trusted] * 4


async def test_a_run_uses_the_build_and_main_has_lenses(project, start):
    editor = await start({"trusted": True, "settings": {"run": {"on": "cpu"}, "compile": {"features": ["more"]}}})
    document = editor.open(SOURCE, "app/src/main.rs")
    document.save()
    await built(document)
    result, before = await document.execute("oxide.run", args={"to": [0]}), files_in(project)
    assert (result["outputs"], result["compiler"]) == ({"to": [101]}, "cargo-oxide")
    assert [lens.command.command for lens in await document.lenses()][-2:] == ["oxide.runProgram", "oxide.debugProgram"]
    asked = await document.execute("oxide.runProgram")
    assert (asked["command"][1:], asked["cwd"]) == (["oxide", "run", "--features", "more"], str(project / "app"))
    editor.configure(debug={"gdb": "true"})
    session = await document.execute("oxide.debugProgram")
    assert "error" not in session
    program = Path(session["command"][-1])
    assert b".debug_info" in program.read_bytes() and files_in(project) == before
    document.replace("// note", "")
    assert "save your changes" in (await document.execute("oxide.runProgram"))["error"]
