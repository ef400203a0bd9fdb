"""cargo-oxide beside the preview, through a real LSP client: `python benchmarks/compilers.py FILE [--rounds N]`.

FILE is in a project that `cargo oxide` can build. Each round gives its first kernel a new first statement,
saves it, and waits for each compiler's PTX. A last round saves a type error. The file is put back afterwards.
"""

import argparse
import asyncio
import re
import statistics
import sys
import time
from pathlib import Path

from lsprotocol import types
from pygls.lsp.client import LanguageClient


async def measure(file: Path, text: str, rounds: int) -> None:
    client = LanguageClient("benchmark", "1")
    errors = asyncio.Queue[types.Diagnostic]()

    @client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
    def published(params: types.PublishDiagnosticsParams) -> None:
        for diagnostic in params.diagnostics:
            if diagnostic.source == "cargo-oxide":
                errors.put_nowait(diagnostic)

    client.feature(types.WINDOW_SHOW_MESSAGE)(lambda params: print(params.message))
    await client.start_io(sys.executable, "-m", "oxide_lsp", "serve")
    await client.initialize_async(
        types.InitializeParams(types.ClientCapabilities(), initialization_options={"trusted": True})
    )
    uri = file.as_uri()
    kernel = re.search(r"#\[kernel\][^{]*?fn (\w+)[^{]*\{", text)
    assert kernel is not None, "the file has no kernel"
    name = types.Position(text.count("\n", 0, kernel.start(1)), kernel.start(1) - text.rfind("\n", 0, kernel.start(1)))
    client.text_document_did_open(types.DidOpenTextDocumentParams(types.TextDocumentItem(uri, "rust", 0, text)))

    async def until(mark: str, began: float, pause: float) -> float:
        while True:
            answer = await client.text_document_hover_async(types.HoverParams(types.TextDocumentIdentifier(uri), name))
            if answer and re.search(mark, str(getattr(answer.contents, "value", "")), re.DOTALL):
                return time.perf_counter() - began
            await asyncio.sleep(pause)

    def edit(version: int, statement: str) -> str:
        edited = text[: kernel.end()] + statement + text[kernel.end() :]
        document = types.VersionedTextDocumentIdentifier(version, uri)
        client.text_document_did_change(
            types.DidChangeTextDocumentParams(document, [types.TextDocumentContentChangeWholeDocument(edited)])
        )
        return edited

    def save(edited: str) -> None:
        file.write_text(edited, encoding="utf-8")
        client.text_document_did_save(types.DidSaveTextDocumentParams(types.TextDocumentIdentifier(uri)))

    previews = []
    builds = []
    for version in range(1, rounds + 2):
        began = time.perf_counter()
        number = 70_000 + version
        edited = edit(version, f" if cuda_device::thread::blockIdx_x() == {number} {{ return; }}")
        previews.append(await until(rf"^(?!.*Out of date).*{number}", began, 0.005))
        began = time.perf_counter()
        save(edited)
        builds.append(await until(rf"\ncargo-oxide.*{number}.*embedded preview", began, 0.05))
    save(edit(rounds + 2, " let _: u8 = 1.5;"))
    error = await errors.get()
    preview = statistics.median(previews[1:])
    build = statistics.median(builds[1:])
    print(f"preview {preview * 1000:.0f} ms, cargo-oxide {build:.2f} s, {build / preview:.0f} times as long")
    print(f"its error, on line {error.range.start.line + 1}: {error.message.splitlines()[0]}")
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    original = options.file.read_bytes()
    try:
        asyncio.run(measure(options.file.absolute(), original.decode(), options.rounds))
    finally:
        options.file.write_bytes(original)


if __name__ == "__main__":
    main()
