import os
import subprocess

import pytest
from lsprotocol import types

from tests.cli.test_commands import found, oxide
from tests.server.conftest import eventually
from tests.server.test_proofs import verdict

HOST, KERNELS = "src/main.rs", "kernels/src/lib.rs"
MORE = """
use cuda_std::{GpuFloat, shared::dynamic_shared_mem, shared_array, warp};

#[kernel]
pub unsafe fn more(width: u32, names: &[u8], out: *mut f32) {
    let (tile, spare) = (shared_array![f32; 32], dynamic_shared_mem::<f32>());
    let (at, own) = (thread::index_2d(), thread::thread_idx().x as usize);
    *tile.add(own) = GpuFloat::sqrt((own * own) as f32);
    *spare.add(own) = f32::from(u8::from(names[..own.min(2)] == names[2..2 + own.min(2)]));
    thread::sync_threads();
    let (next, _) = warp::warp_shuffle_down(!0, *tile.add(31 - own), 1, 4);
    if at.x < width {
        *out.add((at.y * width + at.x) as usize) = next + *spare.add(own) / 2.0;
    }
}

#[kernel]
pub unsafe fn counts(total: &cuda_std::atomic::AtomicF32) {
    let votes = thread::sync_threads_count(thread::index() % 2) + thread::sync_threads_and(1);
    total.fetch_add(votes as f32, core::sync::atomic::Ordering::Relaxed);
}

#[kernel]
pub unsafe fn allocates(out: *mut f32) {
    *out = core::hint::black_box(vec![1.0; 3])[1];
}
"""


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        (HOST, "input.len(), ", "", "error launch-arguments: these are 2 values, but `squares` takes 3"),
        (HOST, "input.len()", "1000", "error launch-arguments: this is a `i32`, but `input` of `squares` is a slice"),
        (HOST, "squared.as_device_ptr(), squared.len()", "squared.len(), squared.as_device_ptr()", "error launch-arg"),
        (HOST, "<f32>::zeroed(LENGTH", "<f64>::zeroed(LENGTH", "warning launch-arguments: this buffer holds `f64`"),
        (HOST, "squares<<<blocks, 128", "squares<<<blocks, (128, 2)", "error launch-rank: this launch is 2-D"),
        (HOST, "squares<<<blocks, 128", "squares<<<1, cust::function::BlockSize::x(2048)", "error launch-limits"),
        (HOST, "squares<<<blocks", "squares<<<LENGTH / 128", "error launch-coverage: this launch has 896 threads"),
        (HOST, "add_up<<<blocks, 128", "add_up<<<blocks, 256", "error launch-"),
        (KERNELS, "*out.add(i)", "*out.add(i / 2)", "error disjoint-shared-index: data race: threads 0 and 1"),
        (KERNELS, "thread::sync_threads();", "if own < 9 { thread::sync_threads(); }", "warning sync-divergent-bar"),
        (KERNELS, "let value", "if own < 9 { thread::sync_threads(); } let value", "error sync-divergent-barrier"),
    ],
)
def test_a_planted_mistake_is_caught(copy, file, old, new, expected):
    project = copy("rust_cuda")
    assert project.findings() == []
    project.replace(file, old, new)
    assert any(one.startswith(expected) for one in project.findings()), project.findings()


def test_the_rest_of_the_api(copy):
    project = copy("rust_cuda")
    (project.folder / KERNELS).write_text(project.text(KERNELS) + MORE)
    checked = oxide("check", project.folder)
    assert checked.returncode == 0 and "`allocates` has no PTX: it needs the heap, which the preview" in checked.stdout
    assert checked.stdout.count("has no PTX") == 1
    given = ["--block=32", "--grid=1", "--shared=128", "--arg=width=4", "--arg=names=[1,2,1,3]", "--arg=out=zeros:4"]
    ran = oxide("run", project.folder / KERNELS, "--kernel=more", "--on=cpu", *given)
    assert "out = [30.5, 29.5, 28.0, 28.0]" in ran.stdout, ran


async def test_in_an_editor(copy, start):
    project, editor = copy("rust_cuda"), await start({"trusted": True, "settings": {"run": {"on": "cpu"}}})
    host, kernels = (editor.open(project.text(name), name) for name in (HOST, KERNELS))
    shown = await kernels.settled("block_totals(")
    assert ".entry block_totals(" in shown and "512 bytes shared" in shown and "the built-in cuda_std" in shown
    assert "preview" in shown and await eventually(lambda: verdict(kernels)) == "✓ proved"
    asked = types.DefinitionParams(host.id, host.range("add_up<<<").start)
    target = await editor.client.text_document_definition_async(asked)
    assert (target.uri, target.range) == (kernels.uri, kernels.range("block_totals"))
    result = await kernels.execute("oxide.run", kernel="block_totals", args={"input": "ones:1000"})
    assert result["outputs"]["totals"][:8] == [128] * 7 + [104]
    assert not any("cargo oxide" in lens.command.title for lens in await host.lenses())

    host.replace("input.len(), ", "")
    await host.diagnostics("launch-arguments")


def test_the_projects_own_ptx_is_shown_while_it_is_newer_than_the_source(copy):
    project = copy("rust_cuda")
    source, built = project.folder / KERNELS, project.folder / "target/cuda-builder/nvptx64-nvidia-cuda/release"
    built.mkdir(parents=True)
    (ptx := built / "totals_kernels.ptx").write_text(oxide("ptx", source).stdout.replace("mul.f32", "mul.rz.f32"))
    shown = oxide("ptx", source, "--kernel=squares").stdout
    assert "mul.rz.f32" in shown and "Rust-CUDA" in shown
    os.utime(source, ns=(0, ptx.stat().st_mtime_ns + 1))
    assert "mul.rz.f32" not in oxide("ptx", source, "--kernel=squares").stdout


def test_a_format_is_checked_and_only_rust_cudas_printing_works_on_a_gpu(tmp_path):
    source = 'use %s::*;\n#[kernel] pub unsafe fn k(n: u32) { println!("%s", n); }'
    for crate, text, codes in [
        ("cuda_std", "{}", []),
        ("cuda_std", "{} {}", ["rustc"]),
        ("cuda_device", "{}", ["not-on-device"]),
    ]:
        (tmp_path / "lib.rs").write_text(source % (crate, text))
        assert [diagnostic["code"] for diagnostic in found(tmp_path / "lib.rs")] == codes


def test_a_loose_file_has_the_meanings_and_the_errors_of_what_it_imports(tmp_path):
    source = "use cuda_std::*;\n#[kernel] pub unsafe fn k(w: u32, out: *mut u32) { let at = thread::index_2d(); %s }"
    for body, codes in (("*out.add((at.y * w + at.x.min(w)) as usize) = 1.5;", {"E0308"}), ("let _ = at.y;", set())):
        (tmp_path / "lib.rs").write_text(source % body)
        assert {one["code"] for one in found(tmp_path / "lib.rs") if one["source"] == "rustc"} == codes


VECTORS = """use cuda_std::*;
#[kernel]
pub unsafe fn turns(scale: cuda_std::glam::Vec4, out: *mut f32) {
    let position = thread::thread_idx().as_vec3();
    let turned = glam::Quat::from_rotation_z(0.0) * position;
    *out.add(thread::index_1d() as usize) = (turned.extend(4.0) * scale).length();
}
"""


def test_glam_is_the_real_crate_once_cargo_has_fetched_it(tmp_path):
    manifest = '[package]\nname = "{}"\nversion = "0.2.2"\nedition = "2021"\n[dependencies]\n{}\n'
    files = {
        "Cargo.toml": manifest.format("kernels", 'cuda_std = { path = "cuda_std" }'),
        "src/lib.rs": VECTORS,
        "cuda_std/Cargo.toml": manifest.format("cuda_std", 'glam = "=0.30.1"'),
        "cuda_std/src/lib.rs": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    unfetched = oxide("ptx", tmp_path / "src/lib.rs", CARGO_HOME=str(tmp_path / "empty"))
    assert "`cuda_std::glam`" in unfetched.stderr and "run `cargo fetch`" in unfetched.stderr
    subprocess.run(["cargo", "fetch"], cwd=tmp_path, check=True, capture_output=True)
    scale = [f"--arg=scale.{axis}=1" for axis in "xyzw"]
    ran = oxide("run", tmp_path / "src/lib.rs", "--on=cpu", "--block=4", "--grid=1", "--arg=out=zeros:4", *scale)
    assert "out = [4.0, 4.1231055, 4.472136, 5.0]" in ran.stdout, ran
