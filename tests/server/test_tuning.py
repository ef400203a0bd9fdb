"""Tuning from an editor, with no GPU."""

import asyncio

from lsprotocol import types

from tests.server.test_run_results import why_outdated
from tests.tuning.test_sweeps import SUMS

OPTIONS = {"trusted": True, "settings": {"run": {"on": "cpu"}, "prove": {"enable": False}}}
CAPABILITIES = types.ClientCapabilities(experimental={"oxide": {"tuningProposal": True, "tuningResult": True}})


async def test_a_proposal_then_a_comparison_with_the_last_save_then_a_stop(start):
    editor = await start(OPTIONS, CAPABILITIES)
    so_far = asyncio.Queue()
    editor.client.protocol.fm.features["oxide/tuningResult"] = so_far.put_nowait
    (editor.folder / "main.rs").write_text(SUMS.read_text())
    document = editor.open(SUMS.read_text())

    async def tune(**target):
        return await document.execute("oxide.tune", kernel="row_sums", quiet=True, **target)

    proposal = await tune()
    assert (proposal["vary"], proposal["others"]) == (["BLOCK=2,4,8"], ["scale"])
    assert "is not NAME=VALUE" in (await tune(sweep={"vary": ["BLOCK"]}))["error"]

    document.replace("let mut part = 0.0", "let mut part = 1.0")
    compared = await tune(sweep={"against_saved": True})
    statuses = {variant["label"]: variant["status"] for variant in compared["variants"]}
    assert statuses == {
        "row_sums (last save)": "proved; the reference",
        "row_sums (as written)": "rejected: output differs",
    }
    assert [len(so_far.get_nowait().variants) for _ in range(so_far.qsize())] == [0, 1, 2]
    assert await why_outdated(editor, compared) is None
    document.replace("let mut part = 1.0", "let mut part = 0.0")
    assert await why_outdated(editor, compared) == "main.rs has changed since this run began"

    long_sweep = asyncio.ensure_future(tune(sweep={"vary": ["BLOCK=8,16,32,64,128"]}, job="long"))
    while not (await so_far.get()).variants:
        pass
    await document.execute("oxide.stop", job="long")
    stopped = await long_sweep
    assert stopped["stopped"] and 0 < len(stopped["variants"]) < stopped["planned"] == 6
