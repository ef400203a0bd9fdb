"""Kernels from Python, on the emulator. examples/python has the main path, and tests/cli/test_install.py runs that."""

import array
import logging
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
import pytest

import oxide_lsp

SOURCE = Path(__file__).with_name("kernels.rs")
PARTICLE = np.dtype([("mass", "f8"), ("alive", "?"), ("position", "f4", 2)])
WORLD = {"wind": (1, 2), "wall": "Open", "heaviest": None}
X = np.arange(4, dtype=np.float32)


@pytest.fixture(scope="module")
def kernels():
    with oxide_lsp.load(SOURCE, on="cpu") as loaded:
        yield loaded


def line_with(text):
    return next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1) if text in line)


async def test_it_works_inside_a_running_loop_and_fills_a_view_in_place(kernels):
    matrix = np.zeros((4, 2), np.float32)
    report = kernels.neighbour_exp[1, (4, 1), 16](True, 1, [0, 1, 2, 3], out=matrix[:, 1])
    np.testing.assert_allclose(matrix.T, [[0, 0, 0, 0], np.exp([1, 0, 3, 2])], rtol=1e-6)
    assert (report.on, report.milliseconds, report.warnings) == ("cpu", None, ())
    assert list(kernels) == ["advance", "neighbour_exp", "repeat"]


def test_structs_enums_and_constant_memory(kernels):
    @dataclass
    class World:
        wind: tuple
        wall: dict
        heaviest: float

    particles = np.array([(1, False, (0, 0)), (9, True, (1, 1))], PARTICLE)
    kernels.advance[1, 2](WORLD, particles)
    assert particles["position"].tolist() == [[1, 2], [2, 3]] and particles["alive"].all()

    kernels.constants["GRAVITY"] = 10
    kernels.advance[1, 2](World((1, 0), {"Bounce": 0.5}, 5), particles)
    assert particles["position"].tolist() == [[-1, -8], [-1.5, -7]] and particles["alive"].tolist() == [True, False]
    with pytest.raises(KeyError, match="there is no constant `GRAVTY`; there is: GRAVITY"):
        kernels.constants["GRAVTY"] = 1


def test_cuda_cpp_with_constant_memory(kernels, tmp_path):
    (tmp_path / "fir.cu").write_text("""
        struct Gain { float factor; int shift; };
        namespace fx { __constant__ Gain gain; }
        __constant__ int table[2] = {7, 9};
        __global__ void fir(float* out) { out[threadIdx.x] = table[threadIdx.x] * fx::gain.factor + fx::gain.shift; }
    """)
    out = np.zeros(2, np.float32)
    with oxide_lsp.load(tmp_path / "fir.cu", on="cpu") as cpp:
        cpp.constants["gain"] = {"factor": 0.5, "shift": 100}
        cpp.fir[1, 2](out)
    assert out.tolist() == [103.5, 104.5]


def test_an_instance_is_compiled_once(kernels, caplog):
    out = array.array("h", [0] * 4)
    kernels.repeat.instance(np.int16, 2)[1, 4](np.int16([7, -8]), out)
    assert list(out) == [7, 7, -8, -8]
    with caplog.at_level(logging.DEBUG, "oxide_lsp.workers.process"):
        kernels["repeat::<i16, 2>"][1, 4]([1, 2], out)
    assert list(out) == [1, 1, 2, 2] and not caplog.records, "a program was started"
    with pytest.raises(TypeError, match="do not tell its <T: Copy, const TIMES: usize>"):
        kernels.repeat[1, 4](X, X.copy())


@pytest.mark.parametrize(
    ("arguments", "code", "text"),
    [
        ((False, 1, X), "race-observed", "*cell = unsafe { *tile.add(own ^ distance as usize) };"),
        ((True, 4, X), "bounds-exceeded", "*cell = unsafe { *tile.add(own ^ distance as usize) };"),
        ((True, 1, X[:3]), "trap", "unsafe { *tile.add(own) = input[own].exp() };"),
    ],
)
def test_a_fault_raises_with_the_rust_line_and_leaves_the_arrays(kernels, arguments, code, text):
    out = np.full(4, 7, np.float32)
    with pytest.raises(oxide_lsp.KernelError, match=re.escape(text)) as raised:
        kernels.neighbour_exp[1, 4, 16](*arguments, out)
    first = raised.value.findings[0]
    assert (first.code, first.file, first.line) == (code, SOURCE.as_posix(), line_with(text))
    assert first.threads and out.tolist() == [7] * 4
    assert [finding.line for finding in raised.value.findings].count(first.line) == 1


def test_an_overflow_in_a_maths_function_warns_with_its_argument(kernels):
    with pytest.warns(
        oxide_lsp.KernelWarning, match=r"thread 2 of block 0 makes inf from 100, which reaches `out\[3\]`"
    ) as caught:
        report = kernels.neighbour_exp[1, 4, 16](True, 1, [0, 1, 100, 3], np.empty(4, np.float32))
    assert report.warnings[0].line == line_with(".exp()") and caught[0].filename == __file__


@pytest.mark.parametrize(
    ("kernel", "arguments", "message"),
    [
        ("neighbour_exp", (True, 1, X), "takes 4 arguments (syncs, distance, input, out), but got 3: nothing for out"),
        ("neighbour_exp", (True, 1, X.astype(float), X), "a buffer of `f32`, but got an array of float64; convert it"),
        ("neighbour_exp", (True, 1.5, X, X.copy()), "`distance` of `neighbour_exp` is `u32`, but got 1.5"),
        ("neighbour_exp", (True, -1, X, X.copy()), "but got -1, which does not fit"),
        ("neighbour_exp", (True, X, 1, X.copy()), "is `u32`, but got a `ndarray`"),
        ("neighbour_exp", (True, 1, "x.npy", X), "but got a `str` that is no array of numbers"),
        ("neighbour_exp", (True, 1, X, [0] * 4), "got a `list` that cannot be filled in place"),
        ("neighbour_exp", (True, 1, X, X[::-1]), "`input` and `out` of `neighbour_exp` share memory"),
        ("advance", ({"wind": (1, 2)}, X), "is `World`, but got the fields wind, and it has wind, wall, heaviest"),
        ("advance", (WORLD | {"wall": "Glass"}, X), "but got 'Glass'; give one of 'Open', 'Bounce'"),
        ("advance", (WORLD, np.zeros((2, 4))), "got float64 for the field `alive`, which is bool"),
    ],
)
def test_what_does_not_fit_is_a_type_error(kernels, kernel, arguments, message):
    with pytest.raises(TypeError, match=re.escape(message)):
        kernels[kernel][1, 4, 16](*arguments)


def test_other_mistakes_name_their_cure(kernels):
    with pytest.raises(AttributeError, match="there is no kernel `advence`; there is: advance, "):
        kernels.advence  # noqa: B018
    with pytest.raises(TypeError, match=re.escape("launch it as `advance[grid, block](...)`")):
        kernels.advance(WORLD)
    with pytest.raises(TypeError, match=r"the grid cannot be 2\.5"):
        kernels.advance[2.5, 4]
    with pytest.raises(ValueError, match="`on` cannot be 'cuda'"):
        oxide_lsp.load(SOURCE, on="cuda")


def test_a_launch_uses_the_source_as_it_is_then(kernels, tmp_path):
    copy = Path(shutil.copy(SOURCE, tmp_path / "naïve kernels.rs"))
    out = np.zeros(4, np.float32)
    with oxide_lsp.load(copy, on="cpu") as edited:
        launch = edited.neighbour_exp[1, 4, 16]
        copy.write_text(SOURCE.read_text().replace(".exp()", " + missing"))
        with pytest.raises(oxide_lsp.CompileError, match=r"(?s)cannot find value `missing`.*input\[own\] \+ missing"):
            launch(True, 0, X, out)
        copy.write_text(SOURCE.read_text().replace(".exp()", " * 3.0"))
        launch(True, 0, X, out)
    assert out.tolist() == [0, 3, 6, 9]


def test_the_import_is_light_and_no_process_outlives_python():
    script = f"""
import sys, oxide_lsp
assert "numpy" not in sys.modules and "asyncio" not in sys.modules
import psutil
kernels = oxide_lsp.load({str(SOURCE)!r}, on="cpu")
print(*(child.pid for child in psutil.Process().children(recursive=True)))
"""
    finished = subprocess.run([sys.executable, "-W", "error", "-c", script], capture_output=True, text=True, check=True)
    children = [int(pid) for pid in finished.stdout.split()]
    assert children and not any(map(psutil.pid_exists, children)) and not finished.stderr


def test_assert_close_names_the_pattern():
    expected = np.arange(12.0).reshape(3, 4)
    oxide_lsp.assert_close(expected.astype(np.float32), expected.tolist())
    with pytest.raises(AssertionError, match=r"(?s)they are all in the last row.*at row 2, column 3"):
        oxide_lsp.assert_close(expected * [[1], [1], [2]], expected)
    with pytest.raises(AssertionError, match=re.escape("`out` has the shape (4, 3), not (3, 4)")):
        oxide_lsp.assert_close(expected.T, expected)
