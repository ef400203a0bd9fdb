"""No listing and no diagnostic stays as it was, unmarked, when what it was made from changes."""

import asyncio
import shutil
from pathlib import Path

import psutil
import pytest
from lsprotocol import types
from pygls import uris

from tests.server.conftest import eventually

MARK = "// OUT OF DATE"
SOURCE = """use cuda_device::*;

#[kernel]
pub unsafe fn stamp(to: *mut u32) {
    *to.add(thread::threadIdx_x() as usize) = 1111;
}

#[kernel]
pub unsafe fn other(to: *mut u32) {
    *to.add(thread::threadIdx_x() as usize) = 7;
}
"""
DIVERGENT = """use cuda_device::*;

#[kernel]
pub fn wait() {
    if thread::threadIdx_x() < 4 {
        thread::sync_threads();
    }
}
"""
WITHOUT_PROOFS = {"trusted": True, "settings": {"prove": {"enable": False}}}
UNTRUSTED = {"trusted": False}


def open_saved(editor, text, name):
    file = editor.folder / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return editor.open(text, name)


def close(document):
    document.client.text_document_did_close(types.DidCloseTextDocumentParams(document.id))


class ListingFile:
    def __init__(self, answer):
        self.path = Path(uris.to_fs_path(answer["uri"]))

    async def is_current_with(self, text):
        await eventually(lambda: text in (now := self.path.read_text()) and not now.startswith(MARK))

    async def is_marked(self, reason, kept):
        await eventually(lambda: reason in self.path.read_text().partition("\n")[0])
        assert self.path.read_text().startswith(MARK) and kept in self.path.read_text()


async def test_a_listing_follows_its_source_on_disk_and_through_renames(start):
    editor = await start(WITHOUT_PROOFS)
    document = open_saved(editor, SOURCE, "first/main.rs")
    listing = ListingFile(await document.execute("oxide.showPtx", kernel="stamp"))

    document.replace("1111;", "1111 +;")
    await listing.is_marked("has no PTX", kept=", 1111;")
    document.replace("1111 +;", "1111;")
    document.replace("fn stamp", "fn seal")
    await listing.is_current_with(".entry seal(")
    document.save()

    close(document)
    first, second, third = (editor.folder / name for name in ("first", "second", "third"))
    (first / "main.rs").write_text(document.text.replace("1111", "22222"))
    await listing.is_current_with(", 22222;")

    first.rename(second)
    await listing.is_marked("main.rs has been moved or deleted", kept=", 22222;")
    second.rename(first)
    await listing.is_current_with(", 22222;")

    first.rename(third)
    renamed = types.FileRename(first.as_uri(), third.as_uri())
    editor.client.workspace_did_rename_files(types.RenameFilesParams([renamed]))
    (third / "main.rs").write_text(document.text.replace("1111", "333333"))
    await listing.is_current_with(", 333333;")

    (third / "main.rs").write_text(document.text.replace("#[kernel]", "", 1))
    await listing.is_marked("there is no kernel `seal`", kept=", 333333;")


async def test_the_saved_listing_follows_saves_and_not_edits(start):
    document = open_saved(await start(WITHOUT_PROOFS), SOURCE, "main.rs")
    document.replace("1111", "2222")
    document.replace("fn stamp", "fn seal")
    saved = ListingFile(await document.execute("oxide.showPtx", kernel="seal", saved=True))
    assert ".entry stamp(" in saved.path.read_text() and ", 1111;" in saved.path.read_text()
    document.save()
    await saved.is_current_with(", 2222;")
    assert ".entry seal(" in saved.path.read_text()


async def test_two_servers_on_one_project_each_have_their_own_listing(start):
    listings = {}
    for value in ("2222", "3333"):
        document = (await start(WITHOUT_PROOFS)).open(SOURCE.replace("1111", value))
        listings[value] = ListingFile(await document.execute("oxide.showPtx", kernel="stamp"))
    for value, listing in listings.items():
        assert f", {value};" in listing.path.read_text()


async def start_holding_listings(start):
    """An editor that holds the text of its listings, and the states that it is told of."""
    holding = types.ClientCapabilities(experimental={"oxide": {"listingDocuments": True, "listingChanged": True}})
    editor = await start(WITHOUT_PROOFS, holding)
    states = []
    editor.client.feature("oxide/listingChanged")(lambda state: states.append(state))
    return editor, states


async def test_a_listing_that_the_client_holds_is_confirmed_for_a_version_by_any_server(start):
    editor, states = await start_holding_listings(start)
    document = editor.open(SOURCE)
    uri = "oxide-listing:/ptx/of-an-earlier-server/stamp.ptx"

    assert (await document.execute("oxide.followListing", kernel="stamp", listing=uri))["out_of_date"]
    await eventually(lambda: states and states[-1].out_of_date is None)
    states.clear()
    document.replace("1111", "2222")
    await eventually(lambda: states and states[-1].out_of_date is None)
    assert "has changed" in states[0].out_of_date and ", 1111;" in states[0].ptx
    assert [(one.uri, one.version) for one in states[-1].inputs] == [(document.uri, 2)]
    assert states[-1].uri == uri and ", 2222;" in states[-1].ptx

    own_file = (editor.folder / "mine.ptx").as_uri()
    assert "is no listing" in (await document.execute("oxide.followListing", listing=own_file))["error"]


@pytest.mark.parametrize(
    ("text", "kernel"),
    [(SOURCE.replace("stamp", "seal"), "seal"), (SOURCE.replace("#[kernel]", "", 1), "stamp")],
    ids=["renamed", "removed"],
)
async def test_a_new_server_tells_a_renamed_kernel_from_a_removed_one(start, text, kernel):
    earlier, _ = await start_holding_listings(start)
    shown = await earlier.open(SOURCE).execute("oxide.showPtx", kernel="stamp", quiet=True)

    editor, states = await start_holding_listings(start)
    document = editor.open(text)
    await document.execute("oxide.followListing", **shown["target"] | {"uri": document.uri}, listing=shown["uri"])

    await eventually(lambda: states and "waiting" not in (states[-1].out_of_date or ""))
    assert states[-1].target.kernel == kernel
    assert (states[-1].out_of_date is None) == (kernel == "seal")


async def test_a_rename_that_arrives_together_with_a_listing_moves_it(start, cold_starts):
    editor, states = await start_holding_listings(start)
    old_file, new_file = editor.folder / "old.rs", editor.folder / "new.rs"
    new_file.write_text(SOURCE)
    target = {"uri": old_file.as_uri(), "kernel": "stamp", "listing": "oxide-listing:/ptx/earlier/stamp.ptx"}

    server = psutil.Process(editor.pid)
    server.suspend()
    command = types.ExecuteCommandParams("oxide.followListing", [target])
    following = asyncio.ensure_future(editor.client.workspace_execute_command_async(command))
    await asyncio.sleep(0.1)
    renamed = types.FileRename(old_file.as_uri(), new_file.as_uri())
    editor.client.workspace_did_rename_files(types.RenameFilesParams([renamed]))
    await asyncio.sleep(0.1)
    server.resume()
    await following

    await eventually(lambda: states and states[-1].out_of_date is None)
    assert states[-1].target.uri == new_file.as_uri()


@pytest.mark.parametrize("is_open", [False, True])
async def test_findings_leave_a_folder_that_is_renamed_or_deleted(start, is_open):
    editor = await start(UNTRUSTED)
    folder = editor.folder / "gpu"
    folder.mkdir()
    (folder / "mod.rs").write_text(DIVERGENT)
    open_saved(editor, "use cuda_device::*;\nmod gpu;\n", "main.rs")
    if is_open:
        editor.open(DIVERGENT, "gpu/mod.rs")

    def codes():
        published = editor.published.get((folder / "mod.rs").as_uri())
        return [diagnostic.code for diagnostic in published.diagnostics] if published else []

    await eventually(codes)
    folder.rename(editor.folder / "elsewhere")
    await eventually(lambda: not codes())
    (editor.folder / "elsewhere").rename(folder)
    await eventually(lambda: codes() == ["sync-divergent-barrier"])
    shutil.rmtree(folder)
    await eventually(lambda: not codes())


async def test_an_untitled_document_gets_findings_and_ptx(start):
    document = (await start(WITHOUT_PROOFS)).open_untitled(DIVERGENT)
    await document.diagnostics("sync-divergent-barrier")
    assert ".entry wait(" in (await document.execute("oxide.showPtx"))["ptx"]
    assert "save it as a file first" in (await document.execute("oxide.saveRun", name="lost"))["error"]
    document.replace("< 4", "< u32::MAX || true")
    await document.diagnostics()


async def test_the_doctor_says_that_an_untrusted_workspace_compiles_nothing(start):
    report = await (await start(UNTRUSTED)).open(SOURCE).execute("oxide.doctor")
    assert [feature["name"] for feature in report["features"] if feature["works"]] == ["Diagnostics and quick fixes"]
    assert "no   Run on the CPU (needs trust)" in report["text"]
