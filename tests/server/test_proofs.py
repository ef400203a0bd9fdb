from lsprotocol import types

from tests.conftest import EXAMPLES
from tests.server.conftest import eventually
from tests.server.test_running import actions_on, click

TRANSPOSE = (EXAMPLES / "transpose.rs").read_text()


async def verdict(document):
    titles = (lens.command.title for lens in await document.lenses() if lens.command.command == "oxide.prove")
    return next(titles, None)


async def test_from_a_proof_to_a_race_and_its_replay(start):
    editor = await start()
    document = editor.open(TRANSPOSE)
    assert await eventually(lambda: verdict(document)) == "✓ proved"
    assert "its buffers do not overlap" in await document.hover("transpose(rows")

    document.replace("thread::sync_threads();", "")
    assert await verdict(document) != "✓ proved"
    races = await document.diagnostics("race-conflict", "race-conflict")
    write, read = sorted(races, key=lambda race: race.range.start.line)
    lines = [document.range(text).start.line for text in ("HELD[y * PITCH", "HELD[x * PITCH")]
    assert [write.range.start.line, read.range.start.line] == lines
    assert "`HELD[" in write.message
    assert write.severity == types.DiagnosticSeverity.Error and await verdict(document) == "✗ violated: a data race"

    offered = await actions_on(document, write.range)
    assert sum(title.startswith("Debug this thread") for title in offered) == 2
    result = await click(document, offered["Run this case on the CPU"])
    assert "race-observed" in [finding["code"] for finding in result["findings"]]

    document.replace("let at =", "thread::sync_threads(); let at =")
    await document.diagnostics()


async def test_with_idle_proving_off_the_command_still_proves(start):
    document = (await start({"trusted": True, "settings": {"prove": {"enable": False}}})).open(TRANSPOSE)
    await document.settled("transpose(rows")
    assert await verdict(document) is None
    result = await document.execute("oxide.prove")
    assert [kernel["verdict"] for kernel in result["kernels"]] == ["proved"]
