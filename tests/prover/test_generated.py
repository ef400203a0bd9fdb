from collections import Counter

from oxide_analyzers.prover.task import PROPERTIES, Status
from tests.prover import generated


async def test_verdicts_agree_with_emulating_every_launch(tools, tmp_path):
    seen, definite, seeds = Counter(), 0, (1, 2)
    for seed in seeds:
        async for source, verdicts, truth in generated.judged(tools, tmp_path, seed):
            for name, verdict in verdicts.items():
                assert not generated.is_wrong(name, verdict, *truth), f"seed {seed}, {name}: {source}"
                seen[name, verdict.status] += 1
            definite += all(one.status is not Status.UNKNOWN for one in verdicts.values())
    assert definite >= 0.9 * len(seeds) * generated.KERNELS
    assert all(seen[name, status] for name in PROPERTIES for status in (Status.PROVED, Status.VIOLATED))
