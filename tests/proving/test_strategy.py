import re
from pathlib import Path

from oxide_analyzers.prover.problem import SafetyProperty
from oxide_analyzers.prover.verdicts import (
    HasExtents,
    LaunchedAt,
    MeetsPrecondition,
    ProofCaveat,
    ProofObstacle,
    TooManyLaunches,
    UnsizedBuffers,
)
from oxide_lsp.render.proofs import message, summary, title
from tests.proving.sources import buffer, findings, launch_of, proofs_by_name, proved_snapshot

RACES, BOUNDS, BARRIERS = SafetyProperty
KERNELS = Path(__file__).with_name("verdicts.rs").read_text()
UNGUARDED = """use cuda_device::*;
#[kernel]
pub fn fill(mut out: DisjointSlice<u32>) {
    unsafe { *out.get_unchecked_mut(thread::index_1d().get()) = 1 };
}
"""
REQUIRING = """use cuda_device::*;
#[kernel]
#[launch_contract(domain = 1, block = (64, 1, 1), dynamic_shared = 256, requires = (out.len() >= 2 * n + 1))]
pub fn odd(n: usize, mut out: DisjointSlice<u32>) {
    let i = thread::index_1d().get();
    if i < n {
        unsafe { *out.get_unchecked_mut(2 * i + 2) = 1 };
    }
}
"""
LIMITED = """use cuda_device::*;
#[kernel]
#[launch_contract(domain = 1, block = (1, 1, 1), requires = (data.len() > N))]
pub fn pick<const N: usize>(n: usize, data: &[u32], mut out: DisjointSlice<u32>) {
    if let Some((cell, _)) = out.get_mut_indexed() {
        *cell = unsafe { *data.get_unchecked(n) };
    }
}
"""


def with_host(source, *statements, parameters=""):
    return source + f"fn host({parameters}) {{\n" + "\n".join(statements) + "\n}\n"


async def test_each_kernel_gets_the_verdicts_above_it(tools, tmp_path):
    proofs = proofs_by_name(await proved_snapshot(tools, tmp_path, KERNELS))
    comments = {name: comment for comment, name in re.findall(r"// (.*)\n#\[kernel\]\npub fn (\w+)", KERNELS)}
    assert comments.keys() == proofs.keys()
    wrong = {}
    for name, comment in comments.items():
        for safety_property, allowed in zip(SafetyProperty, comment.split(), strict=True):
            verdict = proofs[name].verdicts[safety_property]
            if verdict.status not in allowed.split("|"):
                wrong[name] = summary(proofs[name])
    assert not wrong
    assert proofs["equal_values"].verdicts[RACES].remarks == (ProofCaveat.SAME_VALUE_WRITES,)
    assert proofs["equal_values"].verdicts[BOUNDS].remarks == (UnsizedBuffers(frozenset(["found"])),)
    assert proofs["first_skips"].verdicts[RACES].reason is ProofObstacle.BARRIERS_NOT_PROVED


async def test_each_kernel_gets_the_lens_and_the_diagnostics_that_its_launches_call_for(tools, tmp_path):
    source = Path(__file__).with_name("launches.rs").read_text()
    snapshot = await proved_snapshot(tools, tmp_path, source)
    expected = {
        name: comment for comment, name in re.findall(r"// (.*)\n *(?:\w+!\(|#\[kernel\]\s*pub fn )(\w+)", source)
    }
    actual = {}
    for kernel in snapshot.analysis.kernels:
        proofs = snapshot.proofs[kernel.key]
        severities = sorted({violation.severity for violation in proofs.violations})
        actual[kernel.name] = ", ".join([title(proofs.instances), *severities])
    assert actual == expected


async def test_a_proof_names_its_launch_and_a_fault_points_to_it(tools, tmp_path):
    launch = launch_of("fill", "slice_mut(out)")
    snapshot = await proved_snapshot(tools, tmp_path, with_host(UNGUARDED, buffer("out", 512), launch))
    place = LaunchedAt((tmp_path / "main.rs").as_posix(), 7)
    assert place in proofs_by_name(snapshot)["fill"].verdicts[BOUNDS].assumptions
    assert not findings(snapshot)

    snapshot = await proved_snapshot(tools, tmp_path, with_host(UNGUARDED, buffer("out", 500), launch))
    verdict = proofs_by_name(snapshot)["fill"].verdicts[BOUNDS]
    assert "`out[500]`" in message(verdict) and verdict.launched_at == place
    assert [finding.severity for finding in findings(snapshot)] == ["error"]


async def test_the_worst_launch_decides_and_too_many_are_unknown(tools, tmp_path):
    def launches(*lengths):
        return with_host(
            UNGUARDED, *[buffer("out", length) + launch_of("fill", "slice_mut(out)") for length in lengths]
        )

    snapshot = await proved_snapshot(tools, tmp_path, launches(512, 511, 513))
    assert proofs_by_name(snapshot)["fill"].status == "violated"
    snapshot = await proved_snapshot(tools, tmp_path, launches(*range(512, 641)))
    assert proofs_by_name(snapshot)["fill"].verdicts[BOUNDS].reason == TooManyLaunches(128)


async def test_a_contract_gives_the_block_and_preconditions(tools, tmp_path):
    verdict = proofs_by_name(await proved_snapshot(tools, tmp_path, REQUIRING))["odd"].verdicts[BOUNDS]
    assert verdict.assumptions[:2] == (
        HasExtents((None, 1, 1), (64, 1, 1)),
        MeetsPrecondition("out.len() >= 2 * n + 1"),
    )


async def test_an_unknown_of_the_contract_is_not_one_of_the_host(tools, tmp_path):
    config = "cuda_core::LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 }"
    launch = launch_of("pick::<2>", "index, slice(data), slice_mut(out)", config)
    source = with_host(LIMITED, buffer("out", "index + 1"), launch, parameters="index: usize, data: Data")
    assert title(list(proofs_by_name(await proved_snapshot(tools, tmp_path, source)).values())) != "✓ proved"
