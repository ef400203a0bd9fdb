import re

import pytest

from oxide_analyzers.prover.replay import CODES
from oxide_analyzers.prover.task import Status
from oxide_lsp.engine import proofs
from oxide_lsp.engine.actions import Actions
from oxide_lsp.executors import cpu
from oxide_lsp.launch.plan import LaunchOptions
from tests.conftest import EXAMPLES, GOOD_EXAMPLES

BARRIER = re.compile(r"thread::sync_threads\(\);")
UNCHECKED_INDEX = re.compile(r"(?<=[A-Z]\[)[^\]]+|(?<=get_unchecked_mut\()[^)]+")


async def test_every_example_is_proved_for_all_sizes(prove):
    for example in GOOD_EXAMPLES:
        snapshot, found = await prove(example.read_text())
        (proof,) = found.values()
        assumed = " ".join(proofs.summary(proof))
        assert proof.status is Status.PROVED and "its grid is any" in assumed, (example.name, assumed)
        assert "launched as" not in assumed and "it runs with" not in assumed
        assert all(one.severity == "hint" for one in snapshot.diagnostics)


def mutants(source):
    """Each with the line that was changed, or None if no one line is to blame."""
    for match in BARRIER.finditer(source):
        yield source[: match.start()] + source[match.end() :], None
    for match in UNCHECKED_INDEX.finditer(source):
        for shifted in (f"{match[0]} + 1", f"({match[0]}).wrapping_sub(1)"):
            yield source[: match.start()] + shifted + source[match.end() :], source.count("\n", 0, match.start())


@pytest.mark.parametrize("name", ["matmul", "reduction", "scan", "transpose"])
async def test_each_mutant_that_emulation_faults_is_violated_at_its_lines(name, prove, tools):
    faults = set()
    for source, changed in mutants((EXAMPLES / f"{name}.rs").read_text()):
        snapshot, found = await prove(source)
        (proof,), path = found.values(), snapshot.analysis.kernels[0].name_span.path
        launch = await Actions(tools, snapshot, path, None).preparer.prepare(LaunchOptions())
        reports = cpu.run_in_process(launch).findings
        for what, codes in CODES.items():
            seen = [{launch.description.source_of(at) for at in one.lines} for one in reports if one.code in codes]
            if seen:
                verdict = proof.verdicts[what]
                assert verdict.status is Status.VIOLATED, (source, proofs.summary(proof))
                lines = set(proof.lines(verdict))
                assert (path, changed) in lines if changed else lines in seen, (source, proofs.summary(proof))
                faults.add(what)
    assert faults >= {"races", "bounds"}
