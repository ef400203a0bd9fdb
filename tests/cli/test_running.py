import json
import shutil

import numpy as np
import pytest

from tests.cli.test_commands import oxide
from tests.conftest import EXAMPLES, ROOT
from tests.gpu.cases import FAULTS, marked

CPU = ("--on", "cpu")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "my kérnels").mkdir()
    shutil.copy(EXAMPLES / "scale.rs", tmp_path / "my kérnels")
    return tmp_path / "my kérnels"


def test_with_no_gpu_it_runs_on_the_cpu_and_says_what_changed(folder):
    arguments = ("run", "scale.rs", "--arg", "factor=2.5", "--arg", "input=[1,2,3]", "--format", "json", "--out", "o")
    first = json.loads(oxide(*arguments, cwd=folder, CUDA_VISIBLE_DEVICES="").stdout)
    assert (first["outputs"], first["time_ms"], first["changes"]) == ({"out": [2.5, 5, 7.5]}, None, [])
    assert first["device"].startswith("CPU") and "out = zeros:3" in first["assumed"] and "preview" in first["compiler"]
    assert np.load(folder / "o/out.npy").tolist() == [2.5, 5, 7.5]
    (folder / "scale.rs").write_text((folder / "scale.rs").read_text().replace("= factor *", "= factor +"))
    second = json.loads(oxide(*arguments, *CPU, cwd=folder).stdout)
    assert second["changes"] == ["3 elements of out changed, by up to 2"]


def test_a_fault_is_status_one_with_its_line():
    done = oxide("run", FAULTS, "--kernel", "overrun", *CPU, "--format", "json")
    (finding,) = json.loads(done.stdout)["findings"]
    assert (done.returncode, finding["code"], {finding["line"] - 1}) == (1, "bounds-exceeded", marked("overrun"))
    assert finding["threads"] == [{"block": [3, 0, 0], "thread": [255, 0, 0]}]
    assert "faults.rs:9: out of bounds: thread 255 of block 3" in done.stderr


def test_saved_runs_are_tests(folder):
    np.save(folder / "in.npy", np.arange(100, dtype=np.float32))
    for name, given in (("small", "input=[1,2,3]"), ("from a file", "input=@my kérnels/in.npy")):
        saving = ("run", folder / "scale.rs", "--arg", given, *CPU, "--save", name, "--expect")
        assert oxide(*saving, cwd=folder.parent).returncode == 0
    file = folder / "oxide-runs.toml"
    assert "version = 1" in file.read_text() and 'input = "@in.npy"' in file.read_text()
    edited = file.read_text().replace("[runs.small]", "# mine\n[runs.small]\nrtol = 0.3 # loose")
    file.write_bytes(b"\xef\xbb\xbf" + edited.replace("\n", "\r\n").encode())
    done = oxide("test", *CPU, cwd=folder.parent)
    assert done.returncode == 0 and done.stdout.endswith("2 of 2 passed\n"), done

    assert oxide("run", "scale.rs", "--run", "small", *CPU, "--save", "small", cwd=folder).returncode == 0
    saved_again = file.read_text()
    assert all(kept in saved_again for kept in ("# mine", "rtol = 0.3 # loose", "[2.0, 4.0, 6.0]"))
    (folder / "other.rs").write_text((folder / "scale.rs").read_text())
    done = oxide("run", "other.rs", *CPU, "--save", "small", cwd=folder)
    assert done.returncode == 2 and "--replace" in done.stderr and file.read_text() == saved_again
    (folder / "scale.rs").write_text((folder / "scale.rs").read_text().replace("= factor *", "= 0.1 + factor *"))
    done = oxide("test", folder / "scale.rs", *CPU, "--format", "json")
    small, large = json.loads(done.stdout)["runs"]
    assert (done.returncode, small["status"], large["status"]) == (1, "passed", "failed")
    assert large["messages"][0].startswith("`out[0]` is 0.1, not 0.0; 100 of 100 differ; ")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no oxide-runs.toml with a run"),
        ("[runs", "not valid TOML"),
        ("version = 3", "upgrade it"),
        ('[runs.a]\nfile = "scale.rs"', "needs a `file` and a `kernel`"),
        ('[runs.a]\nfile = "scale.rs"\nkernel = "scale"\ngrid = [0]', "cannot have `grid` = [0]"),
        ('[runs.a]\nfile = "gone.rs"\nkernel = "scale"', "does not exist"),
        ('[runs.a]\nfile = "scale.rs"\nkernel = "scale"\nexpect.nothing = [1]', "expect one of: input, out"),
    ],
)
def test_a_faulty_file_of_runs_is_named(folder, text, words):
    (folder / "oxide-runs.toml").write_text(text)
    done = oxide("test", *CPU, cwd=folder)
    assert done.returncode == 2 and words in done.stdout + done.stderr and "Traceback" not in done.stderr


def test_a_prepared_launch_runs_with_no_rust_and_no_source(folder):
    assert oxide("run", "scale.rs", "--arg", "input=[1,2]", "--prepare", "kept", cwd=folder).returncode == 0
    (folder / "scale.rs").unlink()
    done = oxide("launch", "kept", *CPU, cwd=folder, PATH="", RUSTUP_HOME=str(folder), CARGO_HOME=str(folder))
    assert done.returncode == 0 and "out = [2.0, 4.0]" in done.stdout
    (folder / "kept/arguments.npz").write_text("cut")
    assert "is not a prepared launch" in oxide("launch", "kept", cwd=folder).stderr


def test_the_rules_speak_before_a_launch_runs_and_its_outputs_cannot_be_expected(folder):
    too_short = ("run", "scale.rs", "--arg", "input=[1]", "--arg", "out=zeros:2")
    assert "error[launch-contract]" in oxide(*too_short, "--prepare", "kept", cwd=folder).stderr
    done = oxide("launch", "kept", *CPU, cwd=folder)
    assert done.returncode == 1 and "error[launch-contract]" in done.stderr and "error[trap]" in done.stdout
    done = oxide(*too_short, *CPU, "--save", "bad", "--expect", cwd=folder)
    assert done.returncode == 2 and "cannot be the expected ones: error[trap]" in done.stderr


def test_a_copy_that_is_never_waited_for_fails_its_test_though_the_output_is_right(tmp_path):
    (tmp_path / "copy.rs").write_text((ROOT / "tests/cli/cp_async_no_wait.rs").read_text())
    launch = 'grid = [1]\nblock = [32]\nargs = { x = "ones:32", out = "zeros:32" }\nexpect = { out = "ones:32" }'
    (tmp_path / "oxide-runs.toml").write_text(f'[runs.a]\nfile = "copy.rs"\nkernel = "no_wait"\n{launch}')
    done = oxide("test", *CPU, "--format", "json", cwd=tmp_path)
    (run,) = json.loads(done.stdout)["runs"]
    (message,) = run["messages"]
    assert (done.returncode, run["status"]) == (1, "failed")
    assert "copy.rs:13 and copy.rs:9: thread 0 of block 0 reads `S[31]` while the `cp.async` of thread 31" in message


def test_saved_runs_are_chosen_by_name(folder):
    (folder / "oxide-runs.toml").write_text(
        '[runs.a]\nfile = "scale.rs"\nkernel = "scale"\n[runs.b]\nfile = "gone.rs"\nkernel = "scale"'
    )
    done = oxide("test", "--run", "a", "--run", "c", *CPU, cwd=folder)
    assert done.returncode == 2 and "there is no saved run `c`" in done.stderr
    assert done.stdout == "passed: a (scale, on CPU (emulator))\n  nothing is expected of its outputs\n1 of 1 passed\n"


def test_debug_hands_over_to_cuda_gdb(folder, programs):
    programs("cuda-gdb", "import json, sys; print(json.dumps(sys.argv[1:]))")
    options = ("--line", "14", "--thread", "3", "--ex", "print factor")
    done = oxide("debug", "scale.rs", *options, cwd=folder, PYTHONPATH=str(ROOT / "tests/promises/stand_ins"))
    arguments = json.loads(done.stdout)
    run_at = arguments.index("run")
    assert arguments[run_at - 2].startswith(f"tbreak -source '{folder}/scale.rs' -line 14 if blockIdx.x == 0")
    assert "threadIdx.x == 3" in arguments[run_at - 2]
    assert arguments[run_at + 1 : run_at + 4] == ["-ex", "print factor", "--args"]


def test_an_error_in_one_kernel_stops_only_that_kernel(folder):
    kernels = "#[kernel] pub fn right() {}\n#[kernel] pub fn wrong() { let _: u8 = true; }"
    (folder / "two.rs").write_text(f"use cuda_device::*;\n{kernels}")
    assert "right ran on CPU" in oxide("run", "two.rs", "--kernel", "right", *CPU, cwd=folder).stdout
    done = oxide("run", "two.rs", "--kernel", "wrong", *CPU, cwd=folder)
    assert (done.returncode, done.stdout) == (1, "") and "mismatched types" in done.stderr
