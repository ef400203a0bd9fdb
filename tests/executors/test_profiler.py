"""What Nsight Compute printed on an H100, and how its failures are worded."""

import pytest

from oxide_lsp.errors import ToolError
from oxide_lsp.executors import profiler, profiler_csv
from tests.recorded.replay import PROFILE

WARPS = 1024 * 1024 // 32


def test_each_line_has_its_own_counters_and_stalls():
    by_line = {line + 1: code for (_, line), code in profiler_csv.source_lines(PROFILE["pages"]["source"]).items()}
    load, row_write, column_read, store = (by_line[line].counters for line in (13, 14, 16, 17))
    assert (load.global_load_sectors, load.global_store_sectors) == (4 * WARPS, 0)
    assert (store.global_load_sectors, store.global_store_sectors) == (0, 4 * WARPS)
    assert row_write.shared_wavefronts == column_read.ideal_shared_wavefronts == WARPS
    assert column_read.shared_wavefronts == 32 * WARPS
    assert next(iter(by_line[16].stalls)) == "barrier"


def test_the_figures_of_the_whole_kernel():
    metrics = profiler_csv.kernel_metrics(PROFILE["pages"]["raw"])
    assert 5 < metrics.microseconds < 15 and metrics.registers == 18 and 0.5 < metrics.occupancy < 1
    with pytest.raises(ValueError, match="no duration"):
        profiler_csv.kernel_metrics("==WARNING== No kernels were profiled.\n")


@pytest.mark.parametrize(
    ("printed", "said"),
    [
        ("==ERROR== ERR_NVGPUCTRPERM - The user does not have permission", "NVreg_RestrictProfilingToAdminUsers=0"),
        ("==ERROR== Something new", r"failed \(Something new\)"),
        ("==WARNING== No kernels were profiled.", "saw no kernel run"),
    ],
)
async def test_a_failure_gets_its_cure(programs, tmp_path, printed, said):
    programs("ncu", f"print({printed!r}); raise SystemExit({int('ERROR' in printed)})")
    with pytest.raises(ToolError, match=said):
        await profiler._Ncu(profiler.locate(), tmp_path, 60).record(("launch",))
