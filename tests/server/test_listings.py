"""What an editor is shown of compiled code: the live documents, the figures and the hints."""

import ast
from pathlib import Path

from lsprotocol import types
from pygls import uris

from oxide_lsp.render.documents import OUT_OF_DATE
from tests.server.conftest import eventually

SOURCE = """use cuda_device::*;

#[kernel]
pub unsafe fn mix(to: *mut u32, width: u32) {
    let id = thread::threadIdx_x(); // ü
    *to.add(id as usize) = id.pow(2) ^ 4242;
}

fn main() {
    let config = cuda_core::LaunchConfig { grid_dim: (1, 1, 1), block_dim: (32, 1, 1), shared_mem_bytes: 0 };
    cuda_host::cuda_launch! { kernel: mix, config: config, args: [p, 1] };
}
"""
TILE = "static mut TILE: SharedArray<u32, 8192> = SharedArray::UNINIT; TILE[id as usize] = 1; *to = TILE[9];"


def at(shown, needle):
    number = next(n for n, line in enumerate(shown["ptx"].splitlines()) if needle in line and "//" not in line)
    return types.TextDocumentIdentifier(shown["uri"]), types.Position(number, 3)


async def test_the_ptx_document_maps_both_ways_and_follows_edits(start):
    editor = await start(
        capabilities=types.ClientCapabilities(
            window=types.WindowClientCapabilities(show_document=types.ShowDocumentClientCapabilities(True))
        )
    )
    document, client = editor.open(SOURCE), editor.client
    await document.settled("mix")
    where = types.CodeActionParams(document.id, document.range("4242"), types.CodeActionContext([], only=["source"]))
    (action,) = await client.text_document_code_action_async(where)
    command = ast.literal_eval(action.command)  # this client takes an action with a command for a bare command
    shown = await document.execute(command["command"], **command["arguments"][0])
    file, rows = Path(uris.to_fs_path(shown["uri"])), shown["ptx"].splitlines()
    assert file.read_text() == shown["ptx"] and shown["ptx"].isascii()
    assert rows[(await eventually(lambda: client.shown_documents))[0].selection.start.line].startswith(
        "\t// main.rs:6: "
    )
    for needle, line in (("%tid.x", 4), ("mul.lo", 5), ("4242", 5)):  # `pow` is the library's
        target = await client.text_document_definition_async(types.DefinitionParams(*at(shown, needle)))
        assert (target.uri, target.range.start.line) == (document.uri, line)
    explained = (await client.text_document_hover_async(types.HoverParams(*at(shown, "st.global")))).contents.value
    assert "Stores a register" in explained and "`.global`: in the GPU's main memory" in explained

    document.replace("4242", "5151")
    await eventually(lambda: ", 5151;" in file.read_text() and OUT_OF_DATE not in file.read_text())
    document.replace("5151", "5151 +")
    await eventually(lambda: "has no PTX" in file.read_text() and ", 5151;" in file.read_text())
    assert file.read_text().startswith(f"// {OUT_OF_DATE}: ")
    document.replace("5151 +", "6")
    await eventually(lambda: OUT_OF_DATE not in file.read_text())
    client.text_document_did_close(types.DidCloseTextDocumentParams(types.TextDocumentIdentifier(shown["uri"])))
    await eventually(lambda: OUT_OF_DATE in file.read_text())


async def test_another_architecture_and_sass(start):
    document = (await start()).open(SOURCE)
    assert ".target sm_90" in (await document.execute("oxide.showPtx", kernel="mix", arch="sm_90"))["ptx"]
    shown = await document.execute("oxide.showSass", kernel="mix")
    rows = dict(zip(shown["ptx"].splitlines(), shown["origins"], strict=True))
    assert [origin[0]["line"] for text, origin in rows.items() if " STG" in text or "SR_TID" in text] == [4, 5]


async def test_the_lens_gives_resources_occupancy_and_the_last_change(start):
    document = (await start({"trusted": True, "settings": {"prove": {"enable": False}}})).open(SOURCE)

    async def lens():
        await document.settled("mix")
        return [lens.command.title for lens in await document.lenses() if lens.command.command == "oxide.showPtx"][-1]

    async def hover():
        return await document.hover("mix")

    title = await lens()
    assert " registers · 50% occupancy at 32 threads · preview" in title
    assert "0 bytes shared memory · no spills · 50% occupancy at 32 threads, limited by block size" in await hover()
    document.replace("// ü", TILE)
    title = await lens()
    assert "0 → 32768 bytes shared memory" in title and "6% occupancy at 32 threads" in title
    assert "0 → 32768" in await hover() and "limited by shared memory" in await hover()
    document.replace("fn main", "\nfn main")  # an edit that leaves the kernel alone leaves the news too
    assert await lens() == title
