import re
from pathlib import Path

import pytest

from oxide_analyzers.prover.task import PROPERTIES
from oxide_analyzers.rules import PROOFS
from oxide_lsp.engine import proofs
from tests.conftest import EXAMPLES

KERNELS = Path(__file__).with_name("verdicts.rs").read_text()
UNGUARDED = """
use cuda_device::*;
#[kernel]
pub fn fill(mut out: DisjointSlice<u32>) {
    unsafe { *out.get_unchecked_mut(thread::index_1d().get()) = 1 };
}
"""
LAUNCH = """
fn main() {
    let mut out = cuda_core::DeviceBuffer::<u32>::zeroed(&stream, %d).unwrap();
    cuda_host::cuda_launch! {
        kernel: fill, stream: stream, module: module, config: cuda_core::LaunchConfig::for_num_elems(512),
        args: [slice_mut(out)]
    };
}
"""


def findings(snapshot):
    return [one for one in snapshot.diagnostics if one.severity != "hint"]


async def test_each_kernel_gets_the_verdicts_above_it(prove):
    _, found = await prove(KERNELS)
    expected = {name: said.split() for said, name in re.findall(r"// (.*)\n#\[kernel\]\npub fn (\w+)", KERNELS)}
    assert expected.keys() == found.keys()
    wrong = {
        name: proofs.summary(found[name])
        for name, said in expected.items()
        if any(found[name].verdicts[what].status not in allowed for what, allowed in zip(PROPERTIES, said, strict=True))
    }
    assert not wrong, "\n".join(map(str, wrong.items()))
    assert "same value" in found["equal_values"].verdicts["races"].remarks[0]
    assert "`found`: no length" in found["equal_values"].verdicts["bounds"].remarks[0]


@pytest.mark.parametrize("name", sorted(PROOFS))
async def test_the_examples_of_each_manual(prove, name):
    for kind, expected in (("bad", "violated"), ("good", "proved")):
        snapshot, found = await prove(PROOFS[name].example(kind))
        (proof,) = found.values()
        assert proof.verdicts[PROOFS[name].check()].status == proof.status == expected, proofs.summary(proof)
        assert bool(findings(snapshot)) == (kind == "bad")


async def test_sizes_that_no_launch_has_are_a_condition_and_not_an_error(prove):
    snapshot, found = await prove(UNGUARDED)
    assert proofs.title([found["fill"]]) == "✓ proved for some sizes"
    assert all(one.origin != "prover" for one in findings(snapshot))
    snapshot, found = await prove(UNGUARDED + LAUNCH % 512)
    assert proofs.title([found["fill"]]) == "✓ proved" and not findings(snapshot)
    assert "assuming it is launched as at main.rs:11" in proofs.summary(found["fill"])
    snapshot, found = await prove(UNGUARDED + LAUNCH % 500)
    assert "`out[500]`" in proofs.described(found["fill"].verdicts["bounds"])
    assert [one.severity for one in findings(snapshot)] == ["error"]


async def test_a_fault_that_a_source_rule_reports_is_shown_once(prove):
    snapshot, found = await prove((EXAMPLES / "matmul.rs").read_text().replace("mut(row * n + col)", "mut(row * n)"))
    assert found["matmul"].verdicts["races"].status == "violated"
    assert [one.code for one in findings(snapshot)] == ["disjoint-shared-index"]
