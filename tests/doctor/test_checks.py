import pytest

from oxide_lsp.compile import nvidia
from oxide_lsp.doctor.checks import examine
from oxide_lsp.doctor.report import Prerequisite
from oxide_lsp.executors.pool import ExecutorPool
from oxide_lsp.workspace.settings import Compile, Settings

CHANNEL = "nightly-2001-02-03"
# A rustup proxy would try to install the pinned toolchain.
NO_RUSTC = Compile(rustc="/no/such/rustc")


@pytest.fixture
async def statuses(tmp_path, monkeypatch):
    """Examines a folder that pins a toolchain, with a rustup home of its own."""
    (tmp_path / "rust-toolchain.toml").write_text(f'[toolchain]\nchannel = "{CHANNEL}"')
    monkeypatch.setenv("RUSTUP_HOME", str(tmp_path))
    monkeypatch.delenv("RUSTUP_TOOLCHAIN", raising=False)
    async with ExecutorPool() as executors:

        async def examined():
            return (await examine(executors, tmp_path, Settings(compile=NO_RUSTC))).statuses

        yield examined


def create(*files):
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch(mode=0o755)


async def test_each_step_towards_the_pinned_toolchain_has_its_fix(statuses, tmp_path):
    assert (await statuses())[Prerequisite.PINNED_TOOLCHAIN].fix.startswith(f"rustup toolchain install {CHANNEL} -c")

    sysroot = tmp_path / "toolchains" / f"{CHANNEL}-x86_64-unknown-linux-gnu"
    create(sysroot / "bin/rustc", sysroot / "lib/rustlib/src/rust/README")
    fix = f"rustup component add rustc-dev --toolchain {CHANNEL}"
    assert (await statuses())[Prerequisite.PINNED_TOOLCHAIN].fix == fix

    create(sysroot / "lib/rustlib/host/lib/librustc_middle-1.rmeta")
    assert (await statuses())[Prerequisite.PINNED_TOOLCHAIN].is_met


async def test_it_finds_the_programs_and_libraries_that_are_there(statuses, programs, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_OXIDE_LLC", str(programs("llc", "print('LLVM version 22.1.0')")))
    programs("cuda-gdb", "import sys; print('NVIDIA (R) cuda-gdb 13.1'); sys.exit('-batch' in sys.argv)")
    create(tmp_path / "clang/libclang-cpp.so.18", tmp_path / "clang/libclang.so.18")
    monkeypatch.setenv("LIBCLANG_PATH", str(tmp_path / "clang"))
    examined = await statuses()
    assert examined[Prerequisite.LLC].is_met and examined[Prerequisite.LLC].detail.startswith("22.1.0, at ")
    assert examined[Prerequisite.LIBCLANG].detail == str(tmp_path / "clang/libclang.so.18")
    assert examined[Prerequisite.CUDA_GDB].detail.endswith("it has no Python, so it works only in a terminal")


async def test_what_is_broken_does_not_end_the_other_checks(statuses, programs, monkeypatch):
    def fail_to_load():
        raise ImportError("undefined symbol")

    monkeypatch.setattr(nvidia, "libnvvm", fail_to_load)
    monkeypatch.setenv("CUDA_OXIDE_LLC", str(programs("llc", "raise SystemExit('error: no libLLVM')")))
    examined = await statuses()
    assert examined[Prerequisite.LIBNVVM].detail == "it does not work (undefined symbol)"
    assert examined[Prerequisite.LLC].detail.endswith("llc does not work (error: no libLLVM)")
    assert examined[Prerequisite.PTXAS].is_met
