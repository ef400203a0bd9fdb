import ast
from pathlib import Path

from lsprotocol import types

from oxide_lsp.debug import emulator_job
from oxide_lsp.debug.emulator_session import OpenedJob
from tests.conftest import EXAMPLES
from tests.gpu.cases import FAULTS, marked
from tests.server.conftest import eventually

ON_CPU = {"trusted": True, "settings": {"run": {"on": "cpu"}}}


async def actions_on(document, where):
    params = types.CodeActionParams(document.id, where, types.CodeActionContext([]))
    found = await document.client.text_document_code_action_async(params)
    # This client takes an action with a command for a bare command.
    return {one.title: types.Command(**ast.literal_eval(one.command)) for one in found if one.command}


async def click(document, command):
    return await document.execute(command.command, **command.arguments[0])


async def test_a_saved_run_gets_a_lens(start):
    editor = await start(ON_CPU)
    document = editor.open((EXAMPLES / "scale.rs").read_text())
    result = await document.execute("oxide.run", kernel="scale", args={"input": [1, 2], "factor": 3})
    assert result["outputs"] == {"out": [3, 6]} and result["plots"]["out"]["high"] == [3, 6]
    assert "scale ran on CPU (emulator)" in editor.messages[-1]
    saved = await document.execute("oxide.saveRun", kernel="scale", args={"input": "[4]"}, name="four", expect=True)
    assert saved["uri"].endswith("oxide-runs.toml")
    await click(document, (await actions_on(document, document.range("scale(factor")))["Save a run of `scale` to edit"])
    lenses = {lens.command.title: lens.command for lens in await document.lenses()}
    assert "Run “scale”" in lenses and (await click(document, lenses["Run “four”"]))["mismatches"] == []
    document.replace("= factor *", "= factor -")
    (mismatch,) = (await click(document, lenses["Run “four”"]))["mismatches"]
    assert mismatch == "`out[0]` is -2.0, not 8.0; 1 of 1 differ; the largest error is 10 (1.25 relative), at index 0"

    changed = await document.execute("oxide.run", run="four", grid="(1, 1)", args={"input": "[5.,]"})
    assert changed["outputs"] == {"out": [-3]} and not changed["mismatches"]
    assert "cannot be '1.5'" in (await document.execute("oxide.run", run="four", grid="1.5"))["error"]
    assert "cannot be '1,024'" in (await document.execute("oxide.run", run="four", shared="1,024"))["error"]


async def test_the_user_is_asked_before_a_saved_run_is_replaced(start):
    window = types.WindowClientCapabilities(show_message=types.ShowMessageRequestClientCapabilities())
    editor = await start(ON_CPU, types.ClientCapabilities(window=window))
    document = editor.open((EXAMPLES / "scale.rs").read_text())
    await document.execute("oxide.saveRun", kernel="scale", args={"input": "[4]"}, name="mine", expect=True)
    file = editor.folder / "oxide-runs.toml"
    first = file.read_text()
    again = {"kernel": "scale", "args": {"input": "[5]"}, "name": "mine"}
    assert "nothing was saved" in (await document.execute("oxide.saveRun", **again))["error"]
    assert file.read_text() == first and editor.questions == ["There is a saved run `mine`, of `scale`. Replace it?"]
    editor.answer = "Replace"
    await document.execute("oxide.saveRun", **again)
    assert "input = [5]" in file.read_text() and "[runs.mine.expect]" not in file.read_text()


async def test_what_a_run_finds_is_a_diagnostic_until_the_next_edit(start):
    editor = await start(ON_CPU)
    document = editor.open(FAULTS.read_text())
    await document.execute("oxide.run", kernel="unsynchronised")
    (found,) = [one for one in await document.pull() if one.source == "emulator"]
    lines = {found.range.start.line, found.related_information[0].location.range.start.line}
    assert (found.code, lines) == ("race-observed", marked("unsynchronised"))
    offered = await actions_on(document, found.range)
    target = offered["Debug this thread: thread 33 of block 0"].arguments[0]
    assert (target["thread"], target["line"], target["block"]) == (
        {"block": [0, 0, 0], "thread": [33, 0, 0]},
        max(lines),
        [64, 1, 1],
    )
    session = await click(document, offered["Debug this thread: thread 33 of block 0"])
    opened = OpenedJob(emulator_job.load(Path(session["configuration"]["job"])))
    stop = opened.start()
    assert (session["on"], stop.thread.thread) == ("cpu", (33, 0, 0))
    assert opened.session.view().stack[0].place.line == max(lines) + 1
    document.replace("Planted", "Some")
    await eventually(lambda: editor.published[document.uri].version == 2)
    assert not [one for one in await document.pull() if one.source == "emulator"]


async def test_the_case_of_a_rule_can_be_run_and_is_objected_to_first(start):
    editor = await start(ON_CPU)
    document = editor.open((EXAMPLES / "mistakes/disjoint_neighbour_read.rs").read_text())
    (found,) = await document.diagnostics("disjoint-neighbour-read")
    offered = await actions_on(document, found.range)
    assert sum(title.startswith("Debug this thread") for title in offered) == 2
    result = await click(document, offered["Run this case on the CPU"])
    assert "against this launch" in editor.messages[0] and not result["passed"]
    assert [result["objections"][-1]["code"], result["findings"][0]["code"]] == [
        "disjoint-neighbour-read",
        "race-observed",
    ]
