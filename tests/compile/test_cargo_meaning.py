"""The preview compiles the program that Cargo would: features, `cfg` flags, build scripts and dependencies."""

import pytest

from tests.compile.projects import manifest
from tests.compile.test_projects import DEVICE, USE, kernel, registry


def package(more="", name="app"):
    return manifest(name, f"{more}")


async def test_features_that_switch_kernels_on_are_chosen(compile_):
    files = {
        "Cargo.toml": package(
            f'[features]\ndefault = ["cpu", "fast"]\ncpu = []\nfast = []\ngpu = ["dep:cuda-device"]\nother = []\n'
            f"[dependencies]\n{DEVICE.replace(' }', ', optional = true }')}"
        )
    }
    source = """
        #[cfg(all(feature = "cpu", feature = "gpu"))] compile_error!("choose one");
        #[cfg(feature = "fast")] const N: u32 = 70001;
        #[cfg(not(feature = "fast"))] const N: u32 = 70002;
        #[cfg_attr(feature = "gpu", cuda_device::kernel, cuda_device::launch_bounds(64))]
        pub unsafe fn k(to: *mut u32) { *to = N; }
    """
    result = await compile_(source, files, root="src/main.rs")
    assert result.snapshot.project.features.arguments == ["--no-default-features", "--features=gpu,fast"]
    assert "70001" in result.only.ptx and ".maxntid 64" in result.only.ptx
    chosen = await compile_(source, files, root="src/main.rs", features=("gpu",), default_features=False)
    assert "70002" in chosen.only.ptx and not chosen.snapshot.project.features.is_automatic


async def test_a_choice_keeps_the_default_kernels_and_can_be_stopped(compile_):
    files = {"Cargo.toml": package("[features]\nwide = []\nmore = []")}
    source = USE + f'#[cfg(not(feature = "wide"))] {kernel("1", "a")}#[cfg(feature = "more")] {kernel("2", "b")}'
    source += "".join(f'#[cfg(feature = "wide")] {kernel("3", name)}' for name in "cd")
    result = await compile_(source, files, root="src/main.rs")
    assert list(result.entries) == ["a", "b"]
    assert 'switched off by `cfg(feature = "wide")`' in result.failures["c"] and "--features" in result.failures["c"]
    assert list((await compile_(source, files, root="src/main.rs", features=("default",))).entries) == ["a"]


async def test_of_kernels_that_exclude_each_other_those_of_the_open_file_win(compile_, tmp_path):
    root = '#[cfg(all(feature = "a", feature = "b"))] compile_error!("one");'
    root += '#[cfg(feature = "a")] mod a; #[cfg(feature = "b")] mod b;'
    files = {"Cargo.toml": package('[features]\ndefault = ["a"]\na = []\nb = []'), "src/lib.rs": root}
    files["src/a.rs"] = USE + kernel("1", "first")
    assert list((await compile_(USE + kernel("2", "second"), files, root="src/b.rs")).entries) == ["second"]
    assert list((await compile_(tmp_path / "src/a.rs")).entries) == ["first"]


async def test_a_feature_is_chosen_for_a_kernels_only_launch(compile_):
    source = f"""{USE}#[kernel] pub unsafe fn k<const N: u32>(to: *mut u32) {{ *to = N; }}
        fn main() {{
            #[cfg(feature = "run")]
            cuda_host::cuda_launch! {{ kernel: k::<70001>, config: config, args: [to] }};
        }}
    """
    result = await compile_(source, {"Cargo.toml": package("[features]\nrun = []")}, root="src/main.rs")
    assert list(result.entries) == ["k_70001"]


async def test_kernels_of_tests_and_of_targets_with_required_features(compile_):
    files = {"Cargo.toml": package('[features]\ngpu = []\n[[example]]\nname = "demo"\nrequired-features = ["gpu"]')}
    value = 'if cfg!(feature = "gpu") { 70001 } else { 2 } + cfg!(test) as u32'
    source = f"{USE}{kernel(value)}#[cfg(test)] mod tests {{ use super::*; {kernel(value, 'tested')} }}"
    result = await compile_(source, files, root="examples/demo.rs")
    assert "70001" in result.entries["k"].ptx and "70002" in result.entries["tested"].ptx


async def test_cfg_flags_and_variables_of_cargos_configuration(compile_):
    config = '[build]\nrustflags = ["--cfg", "tile=\\"big\\""]\n[env]\nLETTERS = "abc"'
    files = {"Cargo.toml": package(), ".cargo/config.toml": config}
    value = 'if cfg!(tile = "big") { 70000 } else { 1 } + env!("LETTERS").len() as u32'
    assert "70003" in (await compile_(USE + kernel(value), files, root="src/main.rs")).only.ptx


async def test_two_versions_of_one_dependency_and_a_patch(compile_):
    files = registry(old=("", "#[inline(never)] pub fn n() -> u32 { 70001 }"), patched=("", "pub const N: u32 = 1;"))
    files |= {name.replace("vendor/old", "vendor/new"): text for name, text in files.items() if "/old/" in name}
    files["vendor/new/Cargo.toml"] = files["vendor/new/Cargo.toml"].replace("0.2.1", "3.0.0")
    files["vendor/new/src/lib.rs"] = "#[inline(never)] pub fn n() -> u32 { 70002 }"
    files |= {"fork/Cargo.toml": manifest("patched"), "fork/src/lib.rs": "pub const N: u32 = 70003;"}
    listed = 'old = "0.2"\nnew = { package = "old", version = "3" }\npatched = "0.2"\n'
    files["Cargo.toml"] = package(f'[dependencies]\n{listed}[patch.crates-io]\npatched = {{ path = "fork" }}')
    source = USE + kernel("old::n()", "a") + kernel("new::n()", "b") + kernel("patched::N", "c")
    result = await compile_(source, files, root="src/main.rs")
    assert not result.failures
    for name, value in zip("abc", ("70001", "70002", "70003"), strict=True):
        assert value in result.entries[name].ptx


async def test_a_cargo_that_keeps_metadata_out_of_libraries(compile_, own_library):
    files = own_library("pub const OWN: u32 = 70001;")
    files["app/.cargo/config.toml"] = "[unstable]\nno-embed-metadata = true\nbuild-dir-new-layout = true"
    result = await compile_(USE + kernel("OWN"), files, root="app/src/main.rs")
    assert "70001" in result.only.ptx and "the project's cuda-device" in result.only.compiler


@pytest.mark.parametrize("is_listed", [True, False])
async def test_a_name_that_the_stand_in_lacks_has_its_cure(compile_, is_listed):
    files = {"Cargo.toml": package(f"[dependencies]\n{DEVICE}")} if is_listed else {}
    result = await compile_(USE + kernel("thread::brand_new()"), files, root="src/main.rs")
    assert "cargo fetch" in result.failures["k"]
    assert bool(result.snapshot.compilation.awaiting_fetch) == is_listed


SCRIPT = """
    use std::{env, fs};
    fn main() {
        let runs = env::var("RUNS").unwrap();
        fs::write(&runs, fs::read_to_string(&runs).unwrap_or_default() + "x").unwrap();
        assert_eq!(env::current_dir().unwrap().to_str(), Some(env!("CARGO_MANIFEST_DIR")));
        assert!(env::var("CARGO_FEATURE_FAST").is_ok() && env::var("TARGET").is_ok());
        let tile = helper::twice(fs::read_to_string("tile.txt").unwrap().trim().parse().unwrap());
        let text = format!("pub const TILE: u32 = {tile}; pub fn host(_: cuda_core::CudaStream) {{}}");
        fs::write(env::var("OUT_DIR").unwrap() + "/t.rs", text).unwrap();
        println!("cargo::rerun-if-changed=tile.txt");
        println!("cargo::rustc-cfg=quick");
        println!("cargo:rustc-env=WORD=four");
    }
"""


@pytest.fixture
def scripted(tmp_path, monkeypatch):
    """`app` on a library with a build script. Each run of that adds a letter to the file `runs`."""
    monkeypatch.setenv("RUNS", str(tmp_path / "runs"))
    tables = '[features]\ndefault = ["fast"]\nfast = []\n[build-dependencies]\nhelper = { path = "../helper" }'
    return {
        "app/Cargo.toml": package(f'[dependencies]\n{DEVICE}tables = {{ path = "../my tables" }}'),
        "my tables/Cargo.toml": manifest("tables", f'{tables}\n[dependencies]\nnot-fetched = "9"'),
        "my tables/build.rs": SCRIPT,
        "my tables/tile.txt": "35001",
        "my tables/src/lib.rs": """
            pub mod generated { include!(concat!(env!("OUT_DIR"), "/t.rs")); }
            #[cfg(quick)] pub const SPEED: u32 = 70003;
            #[cfg(not(quick))] pub const SPEED: u32 = 1;
            pub const WORD: &str = env!("WORD");
            pub const PLAIN: u32 = 70005;
        """,
        "helper/Cargo.toml": manifest("helper"),
        "helper/src/lib.rs": "pub fn twice(x: u32) -> u32 { 2 * x }",
    }


NEEDS_SCRIPT = {"file": "tables::generated::TILE", "option": "tables::SPEED", "variable": "tables::WORD.len() as u32"}
SCRIPTED = USE + kernel("tables::PLAIN", "plain") + "".join(kernel(v, name) for name, v in NEEDS_SCRIPT.items())


async def test_a_build_script_runs_when_a_kernel_needs_it(compile_, scripted, tmp_path):
    assert (await compile_(USE + kernel("tables::PLAIN"), scripted, root="app/src/main.rs")).only
    assert not (tmp_path / "runs").exists()
    before = {path for path in tmp_path.rglob("*") if path.is_file()}
    result = await compile_(SCRIPTED, root="app/src/main.rs")
    assert "70002" in result.entries["file"].ptx and "70003" in result.entries["option"].ptx
    assert ", 4;" in result.entries["variable"].ptx
    assert {path for path in tmp_path.rglob("*") if path.is_file()} == before | {tmp_path / "runs"}
    await compile_(SCRIPTED + "// an edit", root="app/src/main.rs")
    assert (tmp_path / "runs").read_text() == "x"
    result = await compile_(SCRIPTED, {"my tables/tile.txt": "400001"}, root="app/src/main.rs")
    assert "800002" in result.entries["file"].ptx and (tmp_path / "runs").read_text() == "xx"


async def test_a_build_script_that_fails_costs_only_the_kernels_that_need_it(compile_, scripted):
    broken = scripted | {"my tables/build.rs": 'fn main() { panic!("nvcc was not found") }'}
    result = await compile_(SCRIPTED, broken, root="app/src/main.rs")
    assert list(result.entries) == ["plain"] and not result.errors
    for name in NEEDS_SCRIPT:
        assert "the build script of `tables`, and that failed (nvcc was not found)" in result.failures[name]
    assert not (await compile_(SCRIPTED, {"my tables/build.rs": SCRIPT}, root="app/src/main.rs")).failures


async def test_kernels_that_a_build_script_writes(compile_):
    script = f"""fn main() {{
        std::fs::write(std::env::var("OUT_DIR").unwrap() + "/k.rs", "{kernel("70001").strip()}").unwrap();
    }}"""
    files = {"Cargo.toml": package(f"[dependencies]\n{DEVICE}"), "build.rs": script}
    result = await compile_(USE + 'include!(concat!(env!("OUT_DIR"), "/k.rs"));', files, root="src/lib.rs")
    assert "70001" in result.only.ptx
