"""The mistakes of `benchmarks/planted` are edits to the examples, so they must follow when those change."""

import runpy
from pathlib import Path

measure = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/planted/measure.py"))


def test_each_mistake_gives_a_kernel_of_its_own():
    variants = measure["variants"]()
    assert len({variant.source() for variant in variants}) == len(variants) > 40


async def test_a_block_that_may_exit_too_soon_is_reported_and_the_right_one_is_not():
    chosen = measure["variants"](["neighbours.right", "neighbours.no-barrier-at-the-end"])
    right_findings, wrong_findings = [found async for _, found in measure["emulate"](chosen)]
    assert not right_findings
    assert wrong_findings[0].startswith("[sync-block-exit] thread 0 of block 1 uses `OWN[0]` in block 0")
