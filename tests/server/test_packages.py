"""Cargo packages in the server: build scripts, trust, and the pin of cuda-oxide."""

from lsprotocol import types

from tests.compile.projects import manifest, write
from tests.server.conftest import eventually

DEVICE = '[dependencies]\ncuda-device = {{ git = "https://github.com/NVlabs/cuda-oxide", {} }}'
SCRIPT = """fn main() {
    std::fs::write("ran", "").unwrap();
    let tile = std::fs::read_to_string("tile.txt").unwrap();
    let text = format!("const TILE: u32 = {tile};");
    std::fs::write(std::env::var("OUT_DIR").unwrap() + "/tile.rs", text).unwrap();
    println!("cargo::rerun-if-changed=tile.txt");
}"""
SCRIPTED = """use cuda_device::kernel;
include!(concat!(env!("OUT_DIR"), "/tile.rs"));

#[kernel]
pub unsafe fn tiled(to: *mut u32) {
    *to = TILE;
}
"""


def open_scripted(editor):
    files = {"Cargo.toml": manifest("app"), "build.rs": SCRIPT, "tile.txt": "70001", "src/lib.rs": SCRIPTED}
    write(editor.folder, files)
    return editor.open(SCRIPTED, "src/lib.rs")


async def shows(document, needle, text):
    async def has_text():
        return text in await document.hover(needle)

    await eventually(has_text)


async def test_a_kernel_follows_what_its_build_script_reads(start):
    editor = await start()
    document = open_scripted(editor)
    await shows(document, "tiled", "70001")
    (editor.folder / "tile.txt").write_text("800002")
    assert "70001" not in (hover := await document.hover("tiled")) or "Out of date" in hover
    await shows(document, "tiled", "800002")


async def test_an_untrusted_workspace_runs_neither_cargo_nor_a_build_script(start, tmp_path):
    spies = tmp_path / "spies"
    spies.mkdir()
    for program in ("cargo", "rustc", "rustup"):
        (spies / program).write_text(f'#!/bin/sh\n: > "{tmp_path}/{program} ran"\n')
        (spies / program).chmod(0o755)
    editor = await start({"trusted": False}, PATH=str(spies))
    document = open_scripted(editor)
    document.save()
    await shows(document, "tiled", "not trusted")
    assert not list(tmp_path.glob("* ran")) and not (editor.folder / "ran").exists()

    trusted = await start({"trusted": True}, PATH=str(spies))
    open_scripted(trusted)
    await eventually(lambda: list(tmp_path.glob("* ran")))


AFFECTED = """use cuda_device::{DisjointSlice, kernel, thread};

#[kernel]
pub fn first(input: &[f32], mut out: DisjointSlice<bool>) {
    if let Some(cell) = out.get_mut(thread::index_1d()) {
        *cell = input.first().is_some_and(|value| value.is_nan());
    }
}

#[kernel]
pub fn second(value: f32, mut out: DisjointSlice<bool>) {
    if let Some(cell) = out.get_mut(thread::index_1d()) {
        *cell = value != value;
    }
}

#[kernel]
pub fn unaffected(mut out: DisjointSlice<bool>) {
    if let Some(cell) = out.get_mut(thread::index_1d()) {
        *cell = true;
    }
}
"""


async def test_a_known_bug_is_one_warning_on_the_pin(start):
    pin = 'tag = "v0.1.0"'
    editor = await start({"trusted": False})
    text = manifest("app", DEVICE.format(pin))
    write(editor.folder, {"Cargo.toml": text, "src/lib.rs": AFFECTED})
    document = editor.open(AFFECTED, "src/lib.rs")
    published = await eventually(lambda: editor.published.get((editor.folder / "Cargo.toml").as_uri()))
    (warning,) = published.diagnostics
    assert (warning.code, warning.severity) == ("pin-known-bug", types.DiagnosticSeverity.Warning)
    assert pin in text.splitlines()[warning.range.start.line]
    assert [place.location.uri for place in warning.related_information] == [document.uri] * 2
    await document.diagnostics()
    assert "Known bug" in await document.hover("second") and "Known bug" not in await document.hover("unaffected")
