"""With every GPU hidden."""

import subprocess

import pytest

from oxide_lsp.errors import ToolError
from oxide_lsp.executors.devices import GpuDevice
from oxide_lsp.executors.driver import NoGpuError
from oxide_lsp.executors.gpu import GpuExecutor
from oxide_lsp.executors.protocol import LaunchRequirements
from oxide_lsp.executors.sanitizer import SanitizerExecutor
from oxide_lsp.launch import storage
from tests.launch.launches import with_one_buffer


@pytest.fixture(autouse=True)
def hidden_gpus(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def gpu_like(compute_capability=90, cuda_version=(13, 0)):
    """It has no worker, so it can do only what comes before a launch."""
    return GpuExecutor(None, GpuDevice(name="A GPU", compute_capability=compute_capability, cuda_version=cuda_version))


async def test_auto_falls_back_to_the_emulator_and_gpu_does_not(executors):
    for on in ("cpu", "auto", "auto"):
        assert (await executors.choose(on, 0)).name == "emulator"
    with pytest.raises(NoGpuError, match="NVIDIA"):
        await executors.choose("gpu", 0)


def test_the_sanitizer_needs_what_its_gpu_needs_and_lines():
    assert gpu_like().requirements == LaunchRequirements(90)
    assert SanitizerExecutor(gpu_like()).requirements == LaunchRequirements(90, needs_line_info=True)


async def test_ptx_that_a_gpu_or_its_driver_cannot_take_is_refused_with_the_cure():
    with pytest.raises(ToolError, match="for sm_80, which A GPU cannot run; prepare it again with `--arch sm_75`"):
        await gpu_like(compute_capability=75).run(with_one_buffer(), 60)
    with pytest.raises(ToolError, match=r"supports CUDA 11\.8, and this PTX needs 12\.0; update the driver"):
        await gpu_like(cuda_version=(11, 8)).run(with_one_buffer(), 60)


def test_the_program_that_a_tool_starts_gets_as_far_as_the_driver(tmp_path):
    storage.save(with_one_buffer(), tmp_path)
    finished = subprocess.run(gpu_like().launch_command(tmp_path, ["out"]), capture_output=True, text=True, check=False)
    assert finished.returncode == 1 and finished.stderr.startswith("error: ") and "NVIDIA" in finished.stderr
