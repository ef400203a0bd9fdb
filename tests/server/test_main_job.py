import asyncio
import random
from pathlib import Path

import pytest
from lsprotocol import types
from pygls import uris
from pygls.exceptions import JsonRpcException

from oxide_analyzers.text import Source
from oxide_lsp.features.hover import plain
from oxide_lsp.server.positions import Positions
from tests.compile.test_errors import fake_rustc
from tests.conftest import EXAMPLES
from tests.server.conftest import eventually

ADD = (EXAMPLES / "vector_add.rs").read_text()
MATMUL = (EXAMPLES / "matmul.rs").read_text()
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


async def test_open_break_fix_hover_and_lenses(start):
    editor = await start()
    document = editor.open(MATMUL)
    await document.diagnostics()

    document.replace("mut(row * n + col)", "mut(row * n)")
    found = (await document.diagnostics("disjoint-shared-index"))[0]
    assert found.severity == types.DiagnosticSeverity.Error and "both write `product[0]`" in found.message
    assert found.range.start == document.range("row * n) = total").start
    assert found.related_information[0].location.range.start == document.range("matmul(&stream").start

    document.replace("mut(row * n)", "mut(row * n + col)")
    await document.diagnostics()

    shown = await document.settled("matmul(n")
    for part in ("sm_80", "registers", "2048 bytes shared memory", "no spills", "embedded preview", ".entry matmul("):
        assert part in shown
    assert await document.hover("matmul(&stream") == shown
    line = await document.hover("thread::sync_threads")
    assert "bar.sync" in line and "fma" not in line
    assert "ld.global" in await document.hover("if row < n && col < n { matrix")
    assert await document.hover("let context") == ""

    lenses = [await editor.client.code_lens_resolve_async(lens) for lens in await document.lenses()]
    # A verdict and an estimate may have come by now.
    lenses = [lens for lens in lenses if lens.command.command not in ("oxide.prove", "oxide.showCost")]
    titles = [lens.command.title for lens in lenses[:-1]]
    assert titles == ["Run", "Debug", "Sanitize", "PTX", "SASS", "1 launch", "Profile", "Tune"]
    assert {lens.range.start.line for lens in lenses[:6]} == {document.range("matmul(n").start.line}
    assert lenses[-1].range.start.line == document.range("#[kernel]").start.line
    assert {lens.command.command for lens in lenses} <= set(editor.capabilities.execute_command_provider.commands)
    assert editor.messages == [] and list(editor.folder.iterdir()) == []


async def test_a_compiler_error_comes_and_goes_with_unsaved_text(start):
    document = (await start()).open(ADD)
    document.replace("left[i] + right[i]", "left[i] + i")
    (found,) = await document.diagnostics("E0277")
    assert found.source == "rustc" and found.range.start.line == document.range("left[i] + i").start.line
    assert "```ptx" not in await document.settled("vector_add(left")
    document.replace("left[i] + i", "left[i] * right[i]")
    await document.diagnostics()
    assert "mul." in await document.settled("*cell =")


async def test_ptx_of_an_earlier_text_says_so(start, tmp_path):
    gate = tmp_path / "gate"
    editor = await start(
        {
            "trusted": True,
            "settings": {"compile": {"rustc": fake_rustc(tmp_path, f"while [ -e {gate} ]; do sleep 0.05; done")}},
        }
    )
    document = editor.open(ADD)
    assert "add.f32" in await document.settled("vector_add(left")
    gate.touch()
    document.replace("left[i] + right[i]", "left[i] - right[i]")
    assert (await document.hover("vector_add(left")).startswith("**Out of date:**")
    assert "```ptx" not in await document.hover("*cell =")
    gate.unlink()
    fresh = await document.settled("vector_add(left")
    assert "sub.f32" in fresh and "Out of date" not in fresh


async def test_a_module_that_changes_on_disk_is_noticed_without_a_watcher(start):
    editor = await start()
    (editor.folder / "value.rs").write_text("pub const VALUE: u32 = 1111;")
    document = editor.open("mod value; #[cuda_device::kernel] pub unsafe fn k(to: *mut u32) { *to = value::VALUE; }")
    assert "1111" in await document.settled("k(")
    (editor.folder / "value.rs").write_text("pub const VALUE: u32 = 22222;")
    assert "22222" in await document.settled("k(")


async def test_half_typed_code_gets_one_error_at_most(start):
    document = (await start()).open(MATMUL)
    for half in ("let x = (", "if row < {", 'let s = "open', "total."):
        document.replace("let mut total", f"{half}\n        let mut total")
        assert len(await document.pull()) == 1, half
        document.replace(f"{half}\n        let mut total", "let mut total")
    assert {one.severity for one in await document.pull()} <= {types.DiagnosticSeverity.Hint}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
async def test_position_encodings(start, encoding):
    general = types.GeneralClientCapabilities(position_encodings=[encoding])
    editor = await start(capabilities=types.ClientCapabilities(general=general))
    assert editor.encoding == encoding
    document = editor.open(
        ("\ufeff// \u2028 \f\n" + ADD).replace("\n", "\r\n").replace("*cell =", "/* é😀 */\t*cell =")
    )
    document.replace("left[i] + right[i]", "nöpe")
    (found,) = await document.diagnostics("E0425")
    assert found.range == document.range("nöpe")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_offsets_and_positions_are_inverse(encoding):
    rng, positions = random.Random(encoding), Positions(encoding)
    pieces = rng.choices(["a", "é", "😀", "\t", "\n", "\r\n", "\u2028"], k=400)
    source = Source("/a.rs", "".join(pieces).encode())
    for end in range(len(pieces)):
        offset = len("".join(pieces[:end]).encode())
        assert positions.offset(source, positions.position(source, offset)) == offset


async def test_a_client_that_pulls_is_told_when_to_and_gets_no_pushes(start):
    editor = await start(
        capabilities=types.ClientCapabilities(
            text_document=types.TextDocumentClientCapabilities(diagnostic=types.DiagnosticClientCapabilities()),
            workspace=types.WorkspaceClientCapabilities(diagnostics=types.DiagnosticWorkspaceClientCapabilities(True)),
        )
    )
    document = editor.open(ADD)
    assert await document.pull() == []
    document.replace("right[i]", "wrong[i]")
    await eventually(document.pull)
    assert editor.refreshes > 0 and not (
        document.uri in editor.published and editor.published[document.uri].diagnostics
    )


async def test_rust_without_kernels_gets_silence(start, tmp_path):
    marker = tmp_path / "ran"
    editor = await start({"settings": {"compile": {"rustc": fake_rustc(tmp_path, f"touch {marker}")}}})
    (editor.folder / "Cargo.toml").write_text("this is broken, but it is not ours to say")
    for text in ('fn main() { let x: u32 = "no"; }', "use other_gpu::kernel; #[kernel] pub unsafe fn main() {}"):
        document = editor.open(text, f"{len(text)}.rs")
        assert (await document.lenses(), await document.hover("main")) == ([], "")
        assert [one for one in await document.pull() if one.code != "invalid-manifest"] == []
    assert not marker.exists() and not editor.questions and not editor.messages


async def test_configuration_changes_take_effect(start):
    editor = await start()
    document = editor.open(ADD)
    editor.configure(compile={"arch": "sm_90"})
    assert ".target sm_90" in await document.settled("vector_add(left")
    editor.configure(compile={"arch": "hopper"})
    await eventually(lambda: editor.messages)
    assert "`compile.arch` cannot be 'hopper'" in editor.messages[0]
    (editor.folder / "oxide-lsp.toml").write_text('[compile]\narch = "sm_86"')
    assert ".target sm_86" in await document.settled("vector_add(left")


async def test_run_and_debug_say_what_is_missing(start):
    editor = await start(
        {"trusted": True, "settings": {"run": {"on": "gpu"}, "debug": {"gdb": "no-such-gdb"}}}, **NO_GPU
    )
    document = editor.open(ADD)
    run, debug = [await document.execute(f"oxide.{name}", kernel="vector_add") for name in ("run", "debug")]
    assert "NVIDIA" in run["error"] and "NVIDIA" in debug["error"] and "`debug.gdb`" in debug["error"]
    assert editor.messages == [f"oxide-lsp: {run['error']}", f"oxide-lsp: {debug['error']}"]
    assert "there is: vector_add" in (await document.execute("oxide.run", kernel="other"))["error"]
    with pytest.raises(JsonRpcException, match="each takes"):
        await editor.client.workspace_execute_command_async(types.ExecuteCommandParams("oxide.run", [3]))


async def test_the_ptx_lens_opens_a_document_and_shows_progress(start):
    window = types.WindowClientCapabilities(True, show_document=types.ShowDocumentClientCapabilities(True))
    editor = await start(capabilities=types.ClientCapabilities(window=window))
    result = await editor.open(ADD).execute("oxide.showPtx", kernel="vector_add")
    (shown,) = await eventually(lambda: editor.client.shown_documents)
    assert ".entry vector_add(" in result["ptx"] and Path(uris.to_fs_path(shown.uri)).read_text() == result["ptx"]
    reports = [[step.kind for step in steps] for steps in editor.client.progress_reports.values()]
    assert ["begin", "end"] in reports


async def test_cancelling_a_command_stops_its_compiler(start, tmp_path):
    pids = tmp_path / "pids"
    compile_ = {"enable": False, "rustc": fake_rustc(tmp_path, f"echo $$ > {pids}; exec sleep 600")}
    editor = await start({"trusted": True, "settings": {"compile": compile_}})
    params = types.ExecuteCommandParams("oxide.showPtx", [{"uri": editor.open(ADD).uri}])
    request = asyncio.wrap_future(
        editor.client.protocol.send_request(types.WORKSPACE_EXECUTE_COMMAND, params, msg_id="it")
    )
    pid = await eventually(lambda: pids.exists() and pids.read_text().strip())
    editor.client.protocol.notify(types.CANCEL_REQUEST, types.CancelParams("it"))
    with pytest.raises(JsonRpcException, match="cancel"):
        await request
    await eventually(lambda: not Path("/proc", pid).exists())


def test_messages_stay_text_in_markdown():
    assert plain("sm_80 <b> _a_ [x](y)\n`&[T]` ` *") == r"sm_80 \<b\> \_a\_ \[x\](y) `&[T]` \` \*"
