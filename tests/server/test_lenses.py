from collections import defaultdict

from tests.server.conftest import eventually
from tests.server.test_proofs import verdict
from tests.server.test_running import actions_on

LONG_NAMES = """use cuda_device::*;

mod kernels {
    use super::*;

    #[kernel]
    pub fn fill(number_of_rows_in_the_output_matrix: u32, mut output_matrix_in_row_major_order: DisjointSlice<u32>) {
        let i = thread::index_1d().get();
        if i < number_of_rows_in_the_output_matrix as usize {
            unsafe { *output_matrix_in_row_major_order.get_unchecked_mut(i) = 1 };
        }
    }
}
"""
PREPARED = """use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    #[launch_contract(domain = 1, block = (256, 1, 1))]
    pub fn fill(mut out: DisjointSlice<u32>) {}
}

fn main() {
    let module = kernels::load(&context).unwrap();
    let prepared = module.prepare_fill(LaunchConfig1D::new(4, 256, 0)).unwrap();
}
"""


async def test_each_line_of_lenses_fits_in_100_columns_and_every_saved_run_stays_within_reach(start):
    editor = await start()
    run_names = [f"a long name, number {number}" for number in range(5)]
    runs = [f'[runs."{name}"]\nfile = "main.rs"\nkernel = "fill"\n' for name in run_names]
    (editor.folder / "oxide-runs.toml").write_text("version = 1\n" + "".join(runs))
    (editor.folder / "main.rs").write_text(LONG_NAMES)
    document = editor.open(LONG_NAMES)
    shown_verdict = await eventually(lambda: verdict(document))
    assert shown_verdict.startswith("holds if") and shown_verdict.endswith("…")

    rows = defaultdict(list)
    for lens in await document.lenses():
        rows[lens.range.start.line].append(lens.command.title)
    assert max(len("    " + " | ".join(row)) for row in rows.values()) <= 100
    actions = rows[document.range("fill").start.line]
    assert actions[:4] == ["Run", "Debug", "Sanitize", "PTX"] and actions[-1] == f"Run “{run_names[-1]}”"
    offered = await actions_on(document, document.range("fill"))
    assert {f"Run “{name}”" for name in run_names} <= offered.keys()


async def test_a_prepared_launch_is_counted(start):
    document = (await start({"trusted": False})).open(PREPARED)
    assert "1 launch" in [lens.command.title for lens in await document.lenses()]
