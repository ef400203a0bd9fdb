"""The prover's rules, and how their diagnostics are merged with those of the source rules."""

import numpy as np
import pytest

from oxide_analyzers.rules import PROOFS
from oxide_lsp.engine.tools import Tools
from oxide_lsp.render.proofs import summary
from tests.conftest import EXAMPLES
from tests.proving.sources import buffer, findings, launch_of, proofs_by_name, proved_snapshot

SCATTER = """use cuda_device::*;
#[kernel]
pub fn scatter(is_on: bool, index: &[u32], out: *mut f32) {
    let i = thread::index_1d().get();
    if is_on {
        unsafe { *out.add(index[i] as usize) = i as f32 };
    }
}
"""
ALWAYS_WAITS = """use cuda_device::*;
#[kernel]
pub fn wait(flags: &[u32]) {
    let flag = flags[thread::threadIdx_x() as usize] % 256;
    if flag.swap_bytes() % 256 == 0 {
        thread::sync_threads();
    }
}
"""


@pytest.fixture
async def prove(tmp_path):
    async with Tools() as tools:
        yield lambda source: proved_snapshot(tools, tmp_path, source)


def codes(snapshot):
    return [finding.code for finding in findings(snapshot)]


@pytest.mark.parametrize("rule", PROOFS)
async def test_each_rule_reports_its_bad_example_and_not_its_good_one(prove, rule):
    safety_property = PROOFS[rule].check()
    snapshot = await prove(PROOFS[rule].example("bad"))
    (proof,) = proofs_by_name(snapshot).values()
    (kernel_proofs,) = snapshot.proofs.values()
    assert proof.verdicts[safety_property].status == "violated", summary(proof)
    assert {violation.code for violation in kernel_proofs.violations} == {rule}
    assert findings(snapshot)

    snapshot = await prove(PROOFS[rule].example("good"))
    (proof,) = proofs_by_name(snapshot).values()
    assert proof.status == "proved", summary(proof)
    assert not findings(snapshot)


async def test_a_violation_can_be_allowed(prove):
    source = PROOFS["race-conflict"].example("bad")
    assert codes(await prove(source)) == ["race-conflict", "race-conflict"]
    comment = "// oxide-lsp: allow(race-conflict): any value will do"
    assert not codes(await prove(source.replace("#[kernel]", f"{comment}\n#[kernel]")))


async def test_a_fault_that_a_source_rule_reports_is_shown_once(prove):
    snapshot = await prove((EXAMPLES / "matmul.rs").read_text().replace("mut(row * n + col)", "mut(row * n)"))
    assert proofs_by_name(snapshot)["matmul"].status == "violated"
    assert codes(snapshot) == ["disjoint-shared-index"]


async def test_a_race_that_needs_particular_data_is_a_warning_whose_witness_has_that_data(prove):
    (kernel_proofs,) = (await prove(SCATTER)).proofs.values()
    (violation,) = kernel_proofs.violations
    assert violation.severity == "warning"
    assert "that happens if `index` repeats a value; keep its values distinct" in violation.message
    arguments = dict(violation.witness.arguments)
    assert arguments["is_on"] == "true"
    index = np.load(arguments["index"].removeprefix("@"))
    first, second = (
        thread.block[0] * violation.witness.block[0] + thread.thread[0] for thread in violation.witness.threads
    )
    assert index[first] == index[second]
    assert all(f"`index[{number}]` = {index[number]}" in violation.message for number in (first, second))


async def test_a_warning_is_dropped_only_if_a_proof_under_a_known_launch_refutes_it(prove):
    launch = launch_of("wait", "slice(flags)")
    launched = await prove(ALWAYS_WAITS + f"fn host() {{ {buffer('flags', 512)} {launch} }}")
    assert "sync-divergent-barrier" in [diagnostic.code for diagnostic in launched.analysis.diagnostics]
    assert not codes(launched)
    assert codes(await prove(ALWAYS_WAITS)) == ["sync-divergent-barrier"]
