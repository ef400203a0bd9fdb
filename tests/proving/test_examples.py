"""The project's examples are proved, and so is no mutant of them in which a run finds a fault."""

import re

import pytest

from oxide_analyzers.prover.problem import SafetyProperty
from oxide_analyzers.prover.verdicts import HasExtents
from oxide_lsp.engine import proving
from oxide_lsp.engine.preparing import Preparer
from oxide_lsp.executors import cpu
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.render.proofs import summary
from tests.conftest import EXAMPLES, GOOD_EXAMPLES
from tests.proving.sources import FINDING_TYPES, findings, proofs_by_name, proved_snapshot

BARRIER = re.compile(r"thread::sync_threads\(\);")
UNCHECKED_INDEX = re.compile(r"(?<=[A-Z]\[)[^\]]+|(?<=get_unchecked_mut\()[^)]+")


async def test_every_example_is_proved_for_all_sizes(tools, tmp_path):
    for example in GOOD_EXAMPLES:
        snapshot = await proved_snapshot(tools, tmp_path, example.read_text())
        (proof,) = proofs_by_name(snapshot).values()
        assert proof.status == "proved", (example.name, summary(proof))
        (kernel,) = snapshot.analysis.kernels
        block = tuple(extent.value for extent in snapshot.analysis.launches[kernel.key][-1].config.block)
        (proof,) = await proving.prove(tools, snapshot, kernel, options=LaunchOptions(block=block))
        assert proof.status == "proved", (example.name, summary(proof))
        for verdict in proof.verdicts.values():
            premise = verdict.assumptions[0]
            assert isinstance(premise, HasExtents) and premise.grid[0] is None, (example.name, summary(proof))
        assert not findings(snapshot)


async def test_the_mma_pipeline_is_proved_for_any_depth_and_not_with_a_wait_too_few(tools, tmp_path):
    source = (EXAMPLES / "tensor_cores/mma_matmul.rs").read_text()
    (proof,) = proofs_by_name(await proved_snapshot(tools, tmp_path, source)).values()
    assert proof.status == "proved", summary(proof)

    snapshot = await proved_snapshot(tools, tmp_path, source.replace("STAGES as u32 - 2", "STAGES as u32 - 1"))
    assert {(finding.code, finding.severity) for finding in findings(snapshot)} == {("race-conflict", "error")}


def mutants(source):
    """Each with the line that was changed, or None if no one line is to blame."""
    for match in BARRIER.finditer(source):
        yield source[: match.start()] + source[match.end() :], None
    for match in UNCHECKED_INDEX.finditer(source):
        for shifted in (f"{match[0]} + 1", f"({match[0]}).wrapping_sub(1)"):
            yield source[: match.start()] + shifted + source[match.end() :], source.count("\n", 0, match.start())


async def faulty_lines_of_a_run(tools, snapshot):
    """For each property that fails in the default run, the source lines of each finding."""
    (kernel,) = snapshot.analysis.kernels
    launch = await Preparer(tools, snapshot, kernel, None).prepare(LaunchOptions())
    lines = {}
    for finding in cpu.run_in_process(launch).findings:
        for safety_property, finding_types in FINDING_TYPES.items():
            if isinstance(finding, finding_types):
                lines.setdefault(safety_property, []).append(set(map(launch.description.source_of, finding.lines)))
    return lines


@pytest.mark.parametrize("name", ["matmul", "reduction", "scan", "transpose"])
async def test_each_mutant_that_emulation_faults_is_violated_at_its_lines(name, tools, tmp_path):
    failed_properties = set()
    for source, changed_line in mutants((EXAMPLES / f"{name}.rs").read_text()):
        snapshot = await proved_snapshot(tools, tmp_path, source)
        (proof,) = proofs_by_name(snapshot).values()
        for safety_property, emulated_lines in (await faulty_lines_of_a_run(tools, snapshot)).items():
            verdict = proof.verdicts[safety_property]
            assert verdict.status == "violated", (source, summary(proof))
            lines = set(proof.source_lines(verdict))
            if changed_line is None:
                assert lines in emulated_lines, (source, summary(proof))
            else:
                assert ((tmp_path / "main.rs").as_posix(), changed_line) in lines, (source, summary(proof))
            failed_properties.add(safety_property)
    assert failed_properties >= {SafetyProperty.RACES, SafetyProperty.BOUNDS}
