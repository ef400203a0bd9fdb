"""Whole sweeps, with the real compiler, prover, emulator and cost model."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from oxide_lsp.executors import cpu
from oxide_lsp.executors.devices import GpuDevice
from oxide_lsp.features import tuning
from oxide_lsp.tuning import storage
from oxide_lsp.tuning.results import OutputCheck, Rejection
from tests.cli.test_commands import oxide

SUMS = Path(__file__).with_name("sums.rs")
TRANSPOSES = """
#define TILE 16
constexpr int PAD = 0;

__global__ void tiled(int n, float* in, float* out) {
    __shared__ float tile[TILE][TILE + PAD];
    tile[threadIdx.y][threadIdx.x] = in[(blockIdx.y * TILE + threadIdx.y) * n + blockIdx.x * TILE + threadIdx.x];
    __syncthreads();
    int x = blockIdx.y * TILE + threadIdx.x;
    out[(blockIdx.x * TILE + threadIdx.y) * n + x] = tile[threadIdx.x][threadIdx.y];
}

__global__ void copy(unsigned side, const float* from, float* to) {
    int at = (blockIdx.y * blockDim.y + threadIdx.y) * side + blockIdx.x * blockDim.x + threadIdx.x;
    to[at] = from[at];
}
"""


def swept(file, options):
    done = oxide("tune", file, "--format", "json", *options.split())
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    return result, {variant["label"]: variant for variant in result["variants"]}


@pytest.fixture(scope="module")
def prepared_sums(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prepared sweep")
    text = SUMS.read_bytes()
    options = "--kernel row_sums --vary BLOCK=8,12 --vary WAITS=true,false --where WAITS||BLOCK==8 --prepare"
    done = oxide("tune", SUMS, *options.split(), folder)
    assert done.returncode == 0 and SUMS.read_bytes() == text, done.stderr
    assert "rejected: races [1]" in done.stdout and "data race on `PARTS[" in done.stdout
    return storage.load(folder)


class EmulatedGpu:
    """Stands in for a GPU: the emulator's outputs, and a time that is less the larger the block."""

    device = GpuDevice(name="emulated GPU", compute_capability=90, cuda_version=(13, 0))

    def __init__(self):
        self.blocks = []

    async def run(self, launch, timeout):
        threads = launch.description.block[0]
        self.blocks.append(threads)
        return replace(cpu.run_in_process(launch), milliseconds=(1 + 0.1 / threads,))


def test_the_block_and_the_hosts_own_arguments_follow_a_constant(prepared_sums):
    launches = [launch.description for launch in prepared_sums.launches.values()]
    followed = [(each.grid[0], each.block[0], each.arguments["steps"]) for each in launches]
    assert followed == [(6, 4, "25"), (6, 8, "13"), (6, 12, "9")]


async def test_the_fastest_does_not_win_if_it_differs_and_a_racy_one_is_never_run(prepared_sums):
    gpu = EmulatedGpu()
    result = await tuning.time_prepared(gpu, prepared_sums, 30, lambda result: None)
    as_written, eight, racy, twelve = result.variants
    assert as_written.output is OutputCheck.REFERENCE and result.winner == eight and result.is_measured
    assert racy.rejection is Rejection.RACES and racy.microseconds is None
    assert twelve.rejection is Rejection.DIFFERS and "`sums[0]` is" in twelve.notes[0]
    assert gpu.blocks == [4, 8, 12, 8, 4, 8, 4]  # the two that are close are timed again, in turns


def test_the_grid_follows_a_generic_parameter_and_the_block():
    options = "--kernel scale --arg input=random:100003 --vary EACH=3,no_such --vary block=96 --on cpu"
    result, variants = swept(SUMS, options)
    assert variants["EACH=2 block=256 (as written)"]["grid"] == [196, 1, 1]
    other = variants["EACH=3 block=96"]
    assert (other["grid"], other["safety"], other["output"]) == ([348, 1, 1], "proved", "same-when-smaller")
    assert variants["EACH=no_such block=96"]["rejection"] == "does-not-compile"
    assert not result["measured"] and result["winner"]["time"].startswith("≈ ")


def test_cuda_cpp_is_tuned_by_its_macros_and_compared_with_another_kernel(tmp_path):
    file = tmp_path / "my transpösés.cu"
    file.write_text(TRANSPOSES, newline="\r\n")
    options = "--kernel tiled --arg n=2048 --set PAD=1 --vary TILE=32 --against copy --gpu h100"
    result, variants = swept(file, options)
    assert (variants["TILE=32"]["grid"], variants["TILE=32"]["block"]) == ([64, 64, 1], [32, 32, 1])
    assert variants["TILE=32"]["status"] == "proved; same output at a smaller size"
    assert variants["copy"]["rejection"] == "differs" and "transpose" in variants["copy"]["notes"][0]
    assert any("the grids and the blocks are guesses" in sentence for sentence in result["conclusions"])


def test_a_name_that_is_no_constant_gets_the_list_of_those_that_are():
    done = oxide("tune", SUMS, "--kernel", "row_sums", "--vary", "TILE=8", "--on", "cpu")
    assert done.returncode == 2 and "there is: BLOCK, WAITS, block" in done.stderr
