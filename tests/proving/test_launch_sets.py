import pytest

from oxide_analyzers.flow import scenarios
from oxide_analyzers.prover.problem import LaunchSet
from oxide_lsp.features import batch
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.proving.launch_sets import LaunchSetBuilder

SOURCE = "use cuda_device::*;\n#[kernel]\npub fn set(out: *mut u32) { unsafe { *out = 1 }; }\n"
PTX = """.version 8.0
.target sm_80
.address_size 64
.visible .entry set(.param .u64 out)
{{
.reg .b32 %r<2>;
{body}
ret;
}}
"""


@pytest.mark.parametrize(
    ("body", "grid", "block"),
    [
        ("mov.u32 %r1, %tid.x;", (1, 1, 1), (256, 1, 1)),
        ("mov.u32 %r1, %ctaid.y;", (1, None, 1), (1, 1, 1)),
        ("mov.u32 %r1, %nctaid.x; // not %tid.x or %ctaid.x", (1, 1, 1), (1, 1, 1)),
    ],
)
def test_ids_that_only_the_ptx_reads_widen_the_launches(tmp_path, body, grid, block):
    file = tmp_path / "main.rs"
    file.write_text(SOURCE)
    (trace,) = batch.snapshot_of(file).analysis.traces.values()
    scenario = scenarios.implied(trace.contract)
    builder = LaunchSetBuilder(trace, scenario, PTX.format(body=body), {"out"}, LaunchOptions(), ())
    assert builder.with_any_sizes() == LaunchSet(grid, block)
