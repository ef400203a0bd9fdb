import pytest

from oxide_lsp.errors import ToolError
from oxide_lsp.features import batch, whole_program
from tests.compile.projects import manifest, write

KERNEL = "use cuda_device::*; #[kernel] pub fn k() {}\n"


@pytest.fixture
def package(tmp_path):
    files = {
        "Cargo.toml": manifest("app"),
        "src/main.rs": KERNEL + "fn main() {}",
        "src/bin/nested.rs": KERNEL + "fn outer() { fn main() {} }",
        "src/lib.rs": KERNEL + "fn main() {}",
    }
    write(tmp_path, files)
    return tmp_path


def run_command(file, **compile_settings):
    return whole_program.run_command(batch.snapshot_of(file, {"compile": compile_settings}), file.as_posix())


def test_the_command_has_the_binary_and_the_settings(package, programs):
    programs("cargo-oxide", "")
    command, folder = run_command(package / "src/main.rs", arch="sm_90", default_features=False)
    assert command[1:] == ["oxide", "run", "--bin", "app", "--arch", "sm_90", "--no-default-features"]
    assert folder == package


@pytest.mark.parametrize("name", ["src/lib.rs", "src/bin/nested.rs"])
def test_only_the_main_of_a_binary_can_be_run(package, name):
    with pytest.raises(ToolError, match="open the file that has `fn main`"):
        run_command(package / name)


def test_without_cargo_oxide(package, monkeypatch):
    monkeypatch.setenv("PATH", str(package))
    monkeypatch.setenv("CARGO_HOME", str(package))
    with pytest.raises(ToolError, match="`cargo oxide` is not installed"):
        run_command(package / "src/main.rs")
