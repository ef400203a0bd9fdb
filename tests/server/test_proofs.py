import pytest
from lsprotocol import types

from tests.conftest import EXAMPLES
from tests.server.conftest import eventually
from tests.server.test_running import actions_on, click

TRANSPOSE = (EXAMPLES / "transpose.rs").read_text()
WITHOUT_HINTS = {"trusted": True, "settings": {"rules": {"cost-bounds-check": "off"}}}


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


async def barrier_fixes(document, place):
    params = types.CodeActionParams(document.id, place, types.CodeActionContext([]))
    return [
        action for action in await document.client.text_document_code_action_async(params) if "barrier" in action.title
    ]


@pytest.mark.parametrize(("example", "occurrence", "newline"), [("transpose", 0, "\r\n"), ("matmul", 1, "\n")])
async def test_the_quick_fix_for_a_missing_barrier_gives_a_proved_kernel(start, example, occurrence, newline):
    lines = (EXAMPLES / f"{example}.rs").read_text().splitlines()
    del lines[[number for number, line in enumerate(lines) if "sync_threads();" in line][occurrence]]
    document = (await start(WITHOUT_HINTS)).open(newline.join(lines))
    race, _ = await document.diagnostics("race-conflict", "race-conflict")
    (fix,) = await eventually(lambda: barrier_fixes(document, race.range))

    ((edit,),) = fix.edit.changes.values()
    line = lines[edit.range.start.line]
    column = edit.range.start.character
    lines[edit.range.start.line] = line[:column] + edit.new_text + line[column:]
    assert edit.new_text.strip() == "thread::sync_threads();" and newline in edit.new_text
    document.replace(document.text, newline.join(lines))
    assert (await eventually(lambda: verdict(document))).startswith("✓ proved")


async def test_a_barrier_is_not_offered_where_one_is_not_enough(start):
    """Kernels get their fixes in order, so the first has had its turn once the second has one."""
    lacks_two = (EXAMPLES / "matmul.rs").read_text().replace("thread::sync_threads();", "")
    lacks_one = TRANSPOSE.replace("thread::sync_threads();", "").replace("//!", "//")
    document = (await start(WITHOUT_HINTS)).open(f"{lacks_two}\nmod second {{\n{lacks_one}\n}}")
    races = await document.diagnostics(*["race-conflict"] * 4)
    first, *_, last = sorted(races, key=lambda race: race.range.start.line)
    await eventually(lambda: barrier_fixes(document, last.range))
    assert await barrier_fixes(document, first.range) == []
