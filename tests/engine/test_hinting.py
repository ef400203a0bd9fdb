from dataclasses import replace
from pathlib import Path

from oxide_analyzers.rules.compiled import PadRows
from oxide_lsp.engine import hinting, speed_fixes
from oxide_lsp.engine.service import Service
from oxide_lsp.workspace.loading import LoadContext

SLOW = Path(__file__).with_name("slow.rs")


async def hints_by_kernel(service, settings=None):
    snapshot = await service.compiled(await service.analyse(SLOW, LoadContext(overrides=settings)))
    snapshot = replace(snapshot, costs=await hinting.of_files(service.tools, snapshot, [SLOW.as_posix()]))
    async for fixed in speed_fixes.in_turn(service.tools, snapshot):
        snapshot = replace(snapshot, costs=snapshot.costs | fixed)
    return {kernel.name: snapshot.costs[kernel.key].hints for kernel in snapshot.analysis.kernels}


async def test_only_what_matters_is_shown_and_only_a_fix_that_passes_its_trial(caplog):
    caplog.set_level("DEBUG", speed_fixes.log.name)
    async with Service() as service:
        hints = await hints_by_kernel(service)
        enforced = await hints_by_kernel(service, {"rules": {"cost-wide-division": "error", "cost-uncoalesced": "off"}})

    (swap,) = hints["rows_on_x"]
    assert "neighbouring threads are `n` elements apart" in swap.diagnostic.message
    assert "at an assumed size" in swap.diagnostic.message
    assert swap.diagnostic.fix.title == "Swap the x and y axes"
    (padding,) = hints["long_rows"]
    assert padding.rewrite == PadRows("HELD", 32) and padding.diagnostic.fix is None
    assert "not offered for long_rows: a run does not give the same" in caplog.text
    assert hints["well_tuned"] == hints["any_strides"] == hints["no_estimate"] == ()

    assert [hint.diagnostic.code for hint in enforced["well_tuned"]] == ["cost-wide-division"]
    assert enforced["rows_on_x"] == ()
