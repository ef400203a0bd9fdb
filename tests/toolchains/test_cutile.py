import pytest

from oxide_lsp.features import batch
from tests.cli.test_commands import oxide
from tests.compile.projects import manifest, write

FUNCTION = "fn double(out: &mut Tensor<f32, { [4] }>) {}\n    fn helper() {}"
MODULE = f"#[cutile::module]\nmod tiles {{\n    use cutile::core::*;\n    #[cutile::entry()]\n    {FUNCTION}\n}}\n"
NOTE = "`double` is a cuTile kernel, which oxide-lsp does not read, so it is not checked and has no PTX"


def notes(tmp_path, text, dependency='cutile = "0.1"'):
    write(tmp_path, {"Cargo.toml": manifest("app", f"[dependencies]\n{dependency}"), "src/lib.rs": text})
    report = batch.check([tmp_path], compile_=False)
    assert not report.diagnostics
    return [note.message for note in report.notes]


@pytest.mark.parametrize(
    "text",
    [
        MODULE,
        f"#[cutile::entry(print_ir = true)] {FUNCTION}",
        f"use cutile::entry as tile; #[tile] {FUNCTION}",
        f"use cutile::module; #[module] mod tiles {{ #[entry] {FUNCTION} }}",
        f"use cutile::*; #[module] mod tiles {{ mod inner {{ #[entry()] {FUNCTION} }} }}",
        f"use cutile as ct; #[ct::module] mod tiles {{ #[ct::entry] {FUNCTION} }}",
    ],
)
def test_each_entry_gets_one_note(tmp_path, text):
    assert notes(tmp_path, text) == [NOTE]


def test_a_renamed_dependency(tmp_path):
    assert notes(tmp_path, MODULE.replace("cutile", "ct"), 'ct = { package = "cutile", version = "0.1" }') == [NOTE]


def test_another_crates_entry_is_none(tmp_path):
    assert notes(tmp_path, f"use cortex_m_rt::entry; use cutile::api; #[entry] {FUNCTION}") == []


def test_no_command_says_that_there_are_no_kernels(tmp_path):
    write(tmp_path, {"tiles.rs": MODULE})
    done = oxide("check", "tiles.rs", cwd=tmp_path)
    assert done.stdout == f"note: tiles.rs:5:8: {NOTE}\n1 cuTile kernel not read: 0 errors, 0 warnings\n"
    assert NOTE in oxide("ptx", tmp_path / "tiles.rs").stderr


async def test_hover_tells(start):
    document = (await start()).open(MODULE)
    assert await document.hover("double") == f"{NOTE}."
