"""What the Python API does only with a GPU, or with PyTorch. `KERNELS_ON=cpu` runs it on the emulator, to record it."""

import os
from pathlib import Path

import numpy as np
import pytest

import oxide_lsp
from oxide_lsp.executors import driver
from tests.conftest import EXAMPLES, ROOT

pytestmark = pytest.mark.gpu

ON = os.environ.get("KERNELS_ON", "gpu")
X = np.arange(4, dtype=np.float32)


def load(file, **settings):
    if ON == "gpu":
        try:
            driver.bindings()
        except oxide_lsp.ToolError as error:
            pytest.skip(str(error).partition(".")[0])
    return oxide_lsp.load(file, on=ON, **settings)


@pytest.fixture(scope="module")
def kernels():
    with load(ROOT / "tests/api/kernels.rs") as loaded:
        yield loaded


def test_a_panic_gets_its_line_from_the_emulator_and_the_next_launch_works(kernels):
    out = np.zeros(4, np.float32)
    with pytest.raises(oxide_lsp.KernelError, match=r"(?s)thread 3 of block 0 trapped.*input\[own\]\.exp\(\)"):
        kernels.neighbour_exp[1, 4, 16](True, 1, X[:3], out)
    report = kernels.neighbour_exp[1, 4, 16](True, 1, X, out)
    np.testing.assert_allclose(out, np.exp(X[[1, 0, 3, 2]]), rtol=1e-6)
    assert report.on == ON and (report.milliseconds is None) == (ON == "cpu")


def test_an_infinity_is_traced_on_the_emulator(kernels):
    with pytest.warns(oxide_lsp.KernelWarning, match=r"(?s)thread 2 of block 0 makes inf from 100.*\.exp\(\)"):
        kernels.neighbour_exp[1, 4, 16](True, 1, [0, 1, 100, 3], np.empty(4, np.float32))


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_tensors_are_filled_in_place(kernels, device):
    repeat = kernels.repeat.instance("u16", 2)[1, 4]
    repeat([1, 2], np.zeros(4, np.uint16))  # so that a machine without PyTorch records this instance too
    torch = pytest.importorskip("torch")
    given = torch.tensor([0.0, 1.0, 2.0, 3.0], device=device, requires_grad=True)
    out = torch.zeros(4, 2, device=device)
    kernels.neighbour_exp[1, 4, 16](True, torch.tensor(0), given, out[:, 1])
    oxide_lsp.assert_close(out, torch.stack([torch.zeros_like(given), given.exp()], dim=1))

    halves = torch.zeros(4, dtype=torch.bfloat16, device=device)
    repeat(torch.tensor([1.5, -3.0], dtype=torch.bfloat16, device=device), halves)
    oxide_lsp.assert_close(halves, [1.5, 1.5, -3, -3])
    with pytest.raises(TypeError, match="share memory"):
        repeat(halves[:2], halves)
    with pytest.raises(TypeError, match="but got an array of float64"):
        kernels.neighbour_exp[1, 4, 16](True, 0, given.double(), out)


def test_a_product_through_tensor_maps():
    random = np.random.default_rng(0)
    left, right = (random.integers(-8, 8, (rows, 264)).astype(np.float32) for rows in (100, 120))
    product = np.zeros((100, 120), np.float32)

    def as_input(matrix):
        bits = (matrix.view(np.uint32) >> 16).astype(np.uint16)
        return oxide_lsp.TensorMap(bits, (64, 32), swizzle=64, type="bf16")

    with load(EXAMPLES / "tensor_cores/wgmma_matmul.rs", arch="sm_90a") as kernels:
        kernels.wgmma_matmul[(2, 2), 160](264, as_input(left), as_input(right), oxide_lsp.TensorMap(product, (64, 64)))
    oxide_lsp.assert_close(product, left @ right.T)


@pytest.mark.parametrize(("fill", "outside"), [("zero", 0), ("nan", np.nan)])
@pytest.mark.filterwarnings("ignore::oxide_lsp.KernelWarning")
def test_a_map_that_is_passed_whole_of_a_corner_of_its_buffer(fill, outside):
    padded = np.arange(10 * 12, dtype=np.float32).reshape(10, 12)
    line = np.zeros(32, np.float32)
    with load(Path(__file__).with_name("tensor_maps.rs"), arch="sm_90a") as kernels:
        matrix = oxide_lsp.TensorMap(padded, (8, 4), shape=(9, 7), fill=fill)
        kernels.flatten_tile[1, 1](3, matrix, oxide_lsp.TensorMap(line, (32,)))
    expected = np.full((8, 4), outside, np.float32)
    expected[:6, :3] = padded[3:9, 4:7]
    oxide_lsp.assert_close(line.reshape(8, 4), expected)
