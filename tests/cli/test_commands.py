import json
import os
import re
import subprocess
import sys
from pathlib import Path

from oxide_analyzers.rules import RULES
from oxide_lsp.compile import nvidia
from tests import warm
from tests.conftest import EXAMPLES, GOOD_EXAMPLES, ROOT

RACE = (EXAMPLES / "mistakes/disjoint_shared_index.rs").read_text()


def oxide(*arguments, cwd=ROOT, **env):
    command = [*warm.PYTHON, "-m", "oxide_lsp", *arguments]
    return subprocess.run(command, cwd=cwd, env=os.environ | env, capture_output=True, text=True, check=False)


def found(*arguments, **options):
    return json.loads(oxide("check", "--format", "json", *arguments, **options).stdout)["diagnostics"]


def test_the_examples_are_clean():
    done = oxide("check", *GOOD_EXAMPLES)
    assert (done.returncode, done.stderr) == (0, "") and done.stdout.endswith("7 kernels: 0 errors, 0 warnings\n")
    assert all(line.startswith("hint[cost-") for line in done.stdout.splitlines() if "]: " in line)


def test_there_is_a_mistake_for_each_rule():
    pairs = {(Path(one["file"]).stem, one["code"]) for one in found("--no-compile", "examples/mistakes")}
    assert pairs == {(name.replace("-", "_"), name) for name, rule in RULES.items() if not rule.manifest}


def test_text_output_is_annotated_source(tmp_path):
    (tmp_path / "k.rs").write_text(
        "use cuda_device::*;\n#[kernel]\nfn k(mut out: DisjointSlice<u8>) {\n"
        "\tlet 行 = thread::index_1d().get();\n"
        "\tif 行 < out.len() { unsafe { *out.get_unchecked_mut(行 / 2) = 1 } }\n}\n"
    )
    done = oxide("check", "k.rs", cwd=tmp_path)
    assert done.returncode == 1
    assert done.stdout == (
        "error[disjoint-shared-index]: data race: threads 0 and 1 both write `out[0]`\n"
        " --> k.rs:5:53\n"
        "  |\n"
        "5 |     if 行 < out.len() { unsafe { *out.get_unchecked_mut(行 / 2) = 1 } }\n"
        "  |                                                         ^^^^^^\n"
        "\n1 kernel: 1 error, 0 warnings\n"
    )


def test_a_file_as_people_save_it_gives_the_same_result(tmp_path):
    text = RACE.replace("input[i]", "input[i] + missing")
    (tmp_path / "clean.rs").write_text(text)
    (tmp_path / "my kërnels").mkdir()
    (tmp_path / "my kërnels/1 saved.rs").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    clean, saved = ([{**one, "file": ""} for one in found(name, cwd=tmp_path)] for name in ("clean.rs", "my kërnels"))
    assert clean == saved and {one["code"] for one in clean} == {"disjoint-shared-index", "E0425"}


def test_what_was_not_checked_is_said(tmp_path):
    (tmp_path / "k.rs").write_text(RACE.replace("let i =", "let i = ="))
    done = oxide("check", "--no-compile", tmp_path)
    assert "`halve` was not checked, because it has a syntax error" in done.stdout
    assert oxide("check", tmp_path).returncode == 1


def test_a_job_that_cannot_be_done_exits_with_2(tmp_path):
    (tmp_path / "latin.rs").write_bytes(RACE.encode() + b"// \xe9")
    no_rust = {"PATH": str(Path(sys.executable).parent), "CARGO_HOME": str(tmp_path)}
    scale = EXAMPLES / "scale.rs"
    for arguments, env, words in [
        (["check", "nowhere"], {}, "does not exist"),
        (["check", "README.md"], {}, "not a Rust file"),
        (["check", tmp_path], {}, "not valid UTF-8"),
        (["ptx", tmp_path / "latin.rs"], {}, "not valid UTF-8"),
        (["ptx", scale], {"OXIDE_LSP_CACHE": f"{scale}/cache"}, "name another in `OXIDE_LSP_CACHE`"),
        (["check", scale], no_rust, "rustc was not found"),
        (["ptx", scale, "--kernel", "other"], {}, "there is: scale"),
        (["ptx", scale, "--arch", "sm_11"], {}, "sm_11"),
        (["run", ROOT / "tests/gpu/api.rs"], {}, "several kernels"),
        (["run", scale, "--grid", "0"], {}, "each 1 or more"),
        (["run", scale, "--on", "gpu"], {"CUDA_VISIBLE_DEVICES": ""}, "NVIDIA"),
        (["debug", scale, "--on", "gpu"], {"CUDA_VISIBLE_DEVICES": ""}, "NVIDIA"),
    ]:
        done = oxide(*arguments, **env)
        assert done.returncode == 2 and words in done.stdout + done.stderr, (arguments, done)
        assert "Traceback" not in done.stderr
    assert oxide("check", "--no-compile", scale, **no_rust).returncode == 0


async def test_ptx_prints_one_module_and_nothing_else():
    done = oxide("ptx", "tests/gpu/api.rs", "--arch", "sm_90")
    _, printed = await nvidia.assemble(done.stdout, "sm_90", ["-v"], 60)
    assert done.returncode == 0 and printed.count("Compiling entry function") == 14
    one = oxide("ptx", "tests/gpu/api.rs", "--kernel", "doubled_f32").stdout
    assert re.findall(r"\.entry (\w+)", one) == ["doubled_f32"]


def test_explain():
    listed = oxide("explain").stdout
    assert all(name in listed for name in RULES)
    assert oxide("explain", "stride-zero").stdout == RULES["stride-zero"].page + "\n"
    assert "did you mean `stride-zero`" in oxide("explain", "stride-0").stderr


def test_fix_keeps_the_files_form_and_leaves_the_rest(tmp_path):
    file = tmp_path / "k.rs"
    text = (EXAMPLES / "mistakes/disjoint_unrewritten_index.rs").read_text()
    file.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    (tmp_path / "race.rs").write_text(RACE)
    done = oxide("check", "--fix", tmp_path)
    assert (done.returncode, done.stderr) == (1, "applied 1 fix\n") and "2 kernels: 1 error" in done.stdout
    expected = text.replace("fn own_position", "#[cuda_device::device]\nfn own_position")
    assert file.read_bytes() == b"\xef\xbb\xbf" + expected.replace("\n", "\r\n").encode()
    assert (tmp_path / "race.rs").read_text() == RACE


def test_severities_can_be_configured(tmp_path):
    (tmp_path / "k.rs").write_text(RACE)
    for level, expected in [("hint", ["hint"]), ("off", []), ("loud", ["error", "error"])]:
        (tmp_path / "oxide-lsp.toml").write_text(f'[rules]\ndisjoint-shared-index = "{level}"')
        assert [one["severity"] for one in found("--no-compile", tmp_path)] == expected


def test_github_annotations(tmp_path):
    (tmp_path / "a,b.rs").write_text(RACE)
    assert oxide("check", "--no-compile", "--format", "github", ".", cwd=tmp_path).stdout == (
        "::error file=a%2Cb.rs,line=11,col=41,endLine=11,endColumn=46,title=disjoint-shared-index"
        "::data race: threads 0 and 1 both write `out[0]`\n"
    )


def test_a_kernel_in_a_library_is_judged_by_its_launches_in_another_package(tmp_path):
    device = '[package]\nname = "{}"\nedition = "2024"\n[dependencies]\ncuda-device.workspace = true\n'
    host = """
        use cuda_core::simt::LaunchConfig;
        fn main() {{
            let config = LaunchConfig {{ grid_dim: ({}, 1, 1), block_dim: (32, 1, 1), shared_mem_bytes: 0 }};
            gpu_code::kernels::load(&context).unwrap().k(&stream, config, &mut out).unwrap();
        }}
    """
    files = {
        "Cargo.toml": '[workspace.dependencies]\ncuda-device = { git = "https://github.com/NVIDIA/cuda-rust" }',
        "a/Cargo.toml": device.format("gpu-code") + 'ids = { path = "../ids" }',
        "a/src/lib.rs": """#[cuda_device::cuda_module] pub mod kernels { #[cuda_device::kernel]
            pub fn k(mut out: cuda_device::DisjointSlice<u32>) {
                unsafe { *out.get_unchecked_mut(ids::own()) = 1 } } }""",
        "ids/Cargo.toml": device.format("ids"),
        "ids/src/lib.rs": "pub fn own() -> usize { cuda_device::thread::threadIdx_x() as usize }",
        "b/Cargo.toml": device.format("app") + 'gpu-code = { path = "../a" }',
    }
    for blocks, expected in [(1, []), (2, [("error", "a/src/lib.rs")])]:
        for name, text in {**files, "b/src/main.rs": host.format(blocks)}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        assert [(one["severity"], one["file"]) for one in found("--no-compile", ".", cwd=tmp_path)] == expected
    assert [one["severity"] for one in found("--no-compile", "a", cwd=tmp_path)] == ["warning"]


def test_the_mutation_script_on_our_own_examples():
    command = [sys.executable, "scripts/mutate.py", *GOOD_EXAMPLES]
    printed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    caught, planted = map(int, re.search(r"all +(\d+) of +(\d+)", printed).groups())
    assert caught == planted > 60, printed
