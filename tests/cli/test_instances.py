"""An instance of a generic kernel can be asked for by name, with no launch in the source."""

import json

import pytest

from tests.cli.test_commands import oxide

SOURCE = """use cuda_device::*;
const WIDE: u32 = 48;

#[kernel]
#[launch_bounds(THREADS)]
pub fn reverse<const THREADS: u32>(mut out: DisjointSlice<u32>) {
    static mut TILE: SharedArray<u32, 128> = SharedArray::UNINIT;
    let t = thread::threadIdx_x();
    unsafe { TILE[t as usize] = t };
    thread::sync_threads();
    if let Some(slot) = out.get_mut(thread::index_1d()) {
        *slot = unsafe { TILE[(THREADS - 1 - t) as usize] };
    }
}
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "reverse.rs").write_text(SOURCE)
    return str(tmp_path / "reverse.rs")


@pytest.mark.parametrize(("argument", "threads"), [("32", 32), ("{ 2 * WIDE }", 96)])
def test_its_constants_size_the_run(file, argument, threads):
    done = oxide("run", file, "--kernel", f"reverse::<{argument}>", "--on", "cpu", "--format", "json")
    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads(done.stdout)["outputs"]["out"][:threads] == list(reversed(range(threads)))


def test_its_constants_are_known_to_the_prover(file):
    done = oxide("prove", file, "--kernel", "reverse::<64>")
    assert done.returncode == 0 and "races: proved" in done.stdout, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("name", "words"),
    [("reverse_8", "there is no instance `reverse_8`"), ("reverse::<8, 9>", "give one value for each")],
)
def test_an_instance_that_cannot_be_is_refused(file, name, words):
    done = oxide("ptx", file, "--kernel", name)
    assert done.returncode == 2 and words in done.stderr and not done.stdout
