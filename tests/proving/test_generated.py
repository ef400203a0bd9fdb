from collections import Counter

import pytest

from oxide_analyzers.prover.problem import SafetyProperty
from tests.proving import generated
from tests.proving.generated_pipelines import PipelineWriter
from tests.proving.generated_rings import RingWriter

SEEDS = (1, 2)


async def test_verdicts_agree_with_emulating_every_launch(tools, tmp_path):
    counts = Counter()
    decided_count = 0
    for seed in SEEDS:
        async for source, verdicts, truth in generated.judged_kernels(tools, tmp_path, seed):
            for safety_property, verdict in verdicts.items():
                assert not truth.refutes(safety_property, verdict), f"seed {seed}, {safety_property}: {source}"
                counts[safety_property, verdict.status] += 1
            decided_count += generated.is_decided(verdicts)
    assert decided_count >= 0.9 * len(SEEDS) * generated.KERNELS
    for safety_property in SafetyProperty:
        assert counts[safety_property, "proved"] and counts[safety_property, "violated"]


@pytest.mark.parametrize(("writer", "seed", "count"), [(PipelineWriter, 1, 8), (RingWriter, 4, 3)])
async def test_verdicts_on_pipelines_agree_with_emulating_every_launch(tools, tmp_path, writer, seed, count):
    statuses = set()
    async for source, verdicts, truth in generated.judged_kernels(tools, tmp_path, seed, writer, count):
        for safety_property, verdict in verdicts.items():
            assert not truth.refutes(safety_property, verdict), f"{safety_property}: {source}"
        statuses.add(verdicts[SafetyProperty.RACES].status)
    assert statuses >= {"proved", "violated"}
