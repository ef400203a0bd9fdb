import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from lsprotocol import types

from tests.compile.test_errors import fake_rustc
from tests.conftest import EXAMPLES
from tests.server.conftest import eventually

ADD = (EXAMPLES / "vector_add.rs").read_text()
RACE = (EXAMPLES / "mistakes/disjoint_shared_index.rs").read_text()


def children(pid):
    return [
        int(child)
        for child in subprocess.run(
            ["pgrep", "-P", str(pid), "-f", "workers.child"], capture_output=True
        ).stdout.split()
    ]


async def test_without_rustc_there_is_one_message_and_source_diagnostics_work(start, tmp_path):
    editor = await start(PATH=str(Path(sys.executable).parent), CARGO_HOME=str(tmp_path), RUSTUP_HOME=str(tmp_path))
    document = editor.open(RACE)
    for _ in range(3):
        document.replace("pub fn", " pub fn")
        await document.diagnostics("disjoint-shared-index")
        assert "rustc was not found" in await document.settled("halve")
    assert len(editor.messages) == 1 and "https://rustup.rs" in editor.messages[0]


async def test_a_crashing_compiler_is_reported_once(start, tmp_path):
    editor = await start({"trusted": True, "settings": {"compile": {"rustc": fake_rustc(tmp_path, "kill -ABRT $$")}}})
    document = editor.open(RACE)
    for _ in range(2):
        document.replace("pub fn", " pub fn")
        assert "rustc crashed" in await document.settled("halve")
        await document.diagnostics("disjoint-shared-index")
    assert len(editor.messages) == 1


async def test_a_killed_worker_is_replaced(start, cold_starts):
    editor = await start()
    document = editor.open(ADD)
    await document.settled("vector_add(left")
    (worker,) = children(editor.pid)
    os.kill(worker, signal.SIGKILL)
    document.replace("left[i] + right[i]", "left[i] / right[i]")
    assert "div.rn.f32" in await document.settled("vector_add(left")
    assert children(editor.pid) not in ([], [worker])


async def test_a_broken_manifest_and_an_undecodable_module(start):
    editor = await start()
    manifest, module = editor.folder / "Cargo.toml", editor.folder / "src/other.rs"
    module.parent.mkdir()
    manifest.write_text('[package]\nname = "x"\n[dependencies\n')
    module.write_bytes(b"// fine\n// caf\xe9\n")
    (editor.folder / "src/main.rs").touch()
    document = editor.open(f"mod other;\n{RACE}".replace("//!", "//"), "src/main.rs")
    await document.diagnostics("disjoint-shared-index")
    assert ".entry halve" in await document.settled("halve")
    for path, line, words in ((manifest, 2, "not valid TOML"), (module, 1, "not valid UTF-8 (byte 0xe9)")):
        (found,) = editor.published[path.as_uri()].diagnostics
        assert found.range.start.line == line and words in found.message

    editor.client.text_document_did_close(types.DidCloseTextDocumentParams(document.id))
    await eventually(lambda: not any(params.diagnostics for params in editor.published.values()))


async def test_text_that_is_not_unicode_or_nests_too_deep(start):
    editor = await start()
    document = editor.open(RACE + "// \ud83d\n")
    await document.diagnostics("disjoint-shared-index")
    document.replace("let i", "(" * 10_000)
    (found,) = await document.diagnostics("unreadable-file")
    assert "nest more than 128" in found.message
    assert await document.lenses() == []


@pytest.mark.parametrize(
    ("options", "answer", "compiles"),
    [({"trusted": False}, "Trust", False), ({}, None, False), ({}, "Not now", False), ({}, "Trust", True)],
)
async def test_nothing_runs_until_the_user_trusts_the_workspace(start, tmp_path, options, answer, compiles):
    marker, state = tmp_path / "ran", str(tmp_path / "state")
    editor = await start(options, OXIDE_LSP_STATE=state)
    editor.answer = answer
    rustc = editor.folder / "rustc"
    rustc.write_text(f'#!/bin/sh\ntouch {marker}\nexec rustc "$@"\n')
    rustc.chmod(0o755)
    (editor.folder / "oxide-lsp.toml").write_text(f'[compile]\nrustc = "{rustc}"')
    editor.configure(trusted=True)
    document = editor.open(RACE)
    for _ in range(2):
        document.replace("pub fn", " pub fn")
        await document.diagnostics("disjoint-shared-index")
        assert ("not trusted" not in await document.settled("halve")) == compiles
    assert ("error" not in await document.execute("oxide.showPtx")) == compiles
    assert marker.exists() == compiles
    assert len(editor.questions) == (0 if options else 1)

    later = await start(options, OXIDE_LSP_STATE=state)
    assert (".entry" in await later.open(RACE).settled("halve")) == compiles
