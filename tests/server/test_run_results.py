"""A result after its run: whether it still holds, its values, saving it, and stopping a run for it."""

import asyncio

import numpy as np
from lsprotocol import types

from tests.conftest import ROOT
from tests.server.conftest import eventually

SOURCE = (ROOT / "tests/editors/runs.rs").read_text()
SETTINGS = {"run": {"on": "cpu", "timeout": 600}, "prove": {"enable": False}}
OPTIONS = {"trusted": True, "settings": SETTINGS}
WINDOW = types.WindowClientCapabilities(True, show_message=types.ShowMessageRequestClientCapabilities())
LOOP_LINE = SOURCE.count("\n", 0, SOURCE.index("while")) + 1


async def why_outdated(editor, result):
    return (await editor.client.protocol.send_request_async("oxide/runState", {"id": result["id"]})).outdated


async def test_a_result_is_out_of_date_exactly_while_an_input_differs(start):
    editor = await start(OPTIONS)
    file = editor.folder / "main.rs"
    file.write_text(SOURCE)
    np.save(editor.folder / "input.npy", np.array([1, 2], np.uint64))
    document = editor.open(SOURCE)
    await document.execute("oxide.saveRun", kernel="next", args={"input": "@input.npy"}, name="two", expect=True)
    result = await document.execute("oxide.run", run="two")
    assert result["outdated"] is None and await why_outdated(editor, result) is None

    document.replace("+ 1;\n    }\n}\n\n#[kernel]\npub fn copy", "+ 2;\n    }\n}\n\n#[kernel]\npub fn copy")
    assert await why_outdated(editor, result) == "main.rs has changed since this run began"
    document.replace("+ 2;", "+ 1;")
    document.save()
    await document.execute("oxide.saveRun", kernel="next", name="another")
    assert await why_outdated(editor, result) is None

    editor.configure(**SETTINGS, compile={"arch": "sm_90"})
    assert "settings have changed" in await why_outdated(editor, result)
    editor.configure(**SETTINGS)
    runs_file = editor.folder / "oxide-runs.toml"
    runs_text = runs_file.read_text()
    runs_file.write_text(runs_text.replace("[runs.two]", "[runs.two]\nrtol = 0.5"))
    assert "the saved run `two` has changed" in await why_outdated(editor, result)
    runs_file.write_text(runs_text)

    editor.client.text_document_did_close(types.DidCloseTextDocumentParams(document.id))
    assert await why_outdated(editor, result) is None
    file.write_text(SOURCE.replace("+ 1;", "+ 30;"))
    assert "main.rs has changed" in await why_outdated(editor, result)
    file.unlink()
    assert "main.rs has changed" in await why_outdated(editor, result)
    file.write_text(SOURCE)
    assert await why_outdated(editor, result) is None

    np.save(editor.folder / "input.npy", np.array([1, 2, 3], np.uint64))
    assert "input.npy has changed" in await why_outdated(editor, result)
    saving = await editor.open(SOURCE).execute("oxide.saveRun", run="two", result=result["id"], expect=True, name="x")
    assert "input.npy has changed" in saving["error"]
    assert "no longer has this run" in await why_outdated(editor, {"id": "of another server"})


async def test_an_endless_run_shows_progress_holds_up_nothing_and_names_its_loop_when_stopped(start):
    editor = await start(OPTIONS, types.ClientCapabilities(window=WINDOW))
    document = editor.open(SOURCE)
    reports = editor.client.progress_reports

    async def start_endless_run(**target):
        earlier = set(reports)
        run = asyncio.ensure_future(document.execute("oxide.run", kernel="collatz", **target))

        def running():
            steps = {token: [getattr(step, "message", None) for step in reports[token]] for token in reports}
            return [token for token in steps if token not in earlier and "running on the emulator" in steps[token]]

        (token,) = await eventually(running)
        return run, token

    launch = {"grid": "1", "block": "4", "args": {"input": "[1, 0, 0, 0]", "steps": "zeros:4"}}
    endless, token = await start_endless_run(**launch)
    assert (reports[token][0].title, reports[token][0].cancellable) == ("Running collatz", True)
    beside = await document.execute("oxide.run", kernel="next", args={"input": [1]})
    assert beside["outputs"] == {"out": [2]} and not endless.done()

    document.replace("Kernels for", "The kernels for")
    editor.client.window_work_done_progress_cancel(types.WorkDoneProgressCancelParams(token))
    result = await endless
    (finding,) = result["findings"]
    assert (finding["code"], finding["line"], result["stopped"], result["passed"]) == (
        "stopped",
        LOOP_LINE,
        True,
        False,
    )
    assert finding["message"] == "the kernel was stopped, with thread 1 of block 0 and 2 others still in this loop"
    assert "main.rs has changed" in result["outdated"]
    await eventually(lambda: editor.messages[-1].startswith("oxide-lsp: out of date (main.rs has changed"))

    endless, _ = await start_endless_run(**launch, job="mine")
    assert await document.execute("oxide.stop", job="another") == {"stopped": 0}
    assert await document.execute("oxide.stop", job="mine") == {"stopped": 1}
    assert (await endless)["stopped"] and not [one for one in await document.pull() if one.source == "emulator"]


async def test_what_is_saved_and_paged_is_the_result_that_is_shown(start):
    editor = await start(OPTIONS, types.ClientCapabilities(window=WINDOW))
    document = editor.open(SOURCE)
    result = await document.execute("oxide.run", kernel="next", args={"input": "range:600"})
    shown = {"kernel": "next", "result": result["id"]}
    document.replace("get()] + 1", "get()] + 1000")

    page = await document.execute("oxide.values", **shown, name="out", index="5_99")
    assert (page["row"], page["rows"][-1][-1], page["neighbours"]["up"]) == (64, "600", 256)
    beyond = await document.execute("oxide.values", **shown, name="out", index="600")
    assert "no element '600' among 600" in beyond["error"]

    await document.execute("oxide.saveRun", **shown, name="shown", expect=True)
    assert np.load(editor.folder / "oxide-runs/shown.out.npy").tolist() == list(range(1, 601))
    assert "nothing was saved" in (await document.execute("oxide.saveRun", run="shown", name="shown"))["error"]

    file = editor.folder / "out.npy"
    file.write_text("precious")
    for command in ("oxide.saveOutputs", "oxide.run"):
        assert "nothing was saved" in (await document.execute(command, **shown, out="."))["error"]
        assert file.read_text() == "precious" and editor.questions.pop().endswith("already has out.npy. Replace it?")
    editor.answer = "Replace"
    await document.execute("oxide.saveOutputs", **shown, out=".")
    assert np.load(file).tolist() == list(range(1, 601))

    changed = await document.execute("oxide.run", run="shown", args={"input": "ones:600"})
    assert changed["passed"] and changed["mismatches"] is None and "not compared" in changed["caveats"][0]

    # The grid is guessed here, and given in the second run.
    short = {"kernel": "next", "args": {"input": "[1]", "out": "zeros:2"}}
    guessed = await document.execute("oxide.run", **short)
    assert guessed["text"].splitlines()[1].startswith("  this launch was guessed (the geometry), so the fault may")
    (warning,) = [one for one in await document.pull() if one.source == "emulator"]
    assert warning.severity == types.DiagnosticSeverity.Warning and warning.message.startswith("under a guessed launch")
    assert (await document.execute("oxide.run", **short, grid=1, block=2))["caveats"] == []
    (error,) = [one for one in await document.pull() if one.source == "emulator"]
    assert error.severity == types.DiagnosticSeverity.Error and error.message.startswith("thread 1")
