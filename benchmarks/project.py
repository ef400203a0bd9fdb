"""How long an editor waits in a real project: `python benchmarks/project.py PACKAGE_FOLDER [--rounds N]`.

A real LSP client opens the package's file with the most kernels, in a new server. Each round then adds a statement to
another of its kernels, and waits until hover shows that kernel's new PTX. Nothing is saved.

Last, `check --no-compile` is timed on the package, and on its files with kernels alone in a new crate.
"""

import argparse
import asyncio
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from lsprotocol import types
from pygls.lsp.client import LanguageClient

OXIDE_LSP = (sys.executable, "-m", "oxide_lsp")
KERNEL = re.compile(r"^[ \t]*#\[(?:\w+::)*kernel\b.*?\bfn (\w+).*?\{[ \t]*$", re.MULTILINE | re.DOTALL)
# Each edit has its own number from here on, which must then be in the PTX.
FIRST_MARK = 7_000_000
SECONDS_BETWEEN_HOVERS = 0.02
SECONDS_BETWEEN_EDITS = 0.3


@dataclass(frozen=True)
class KernelPlace:
    name: str
    name_position: types.Position
    body_start: types.Position
    """Just after its opening brace."""


def kernel_files(folder: Path) -> dict[Path, str]:
    files = (path for path in sorted(folder.rglob("*.rs")) if "target" not in path.relative_to(folder).parts)
    texts = {path: path.read_text(encoding="utf-8-sig") for path in files}
    return {path: text for path, text in texts.items() if KERNEL.search(text)}


def kernels_in(text: str) -> list[KernelPlace]:
    def position(offset: int) -> types.Position:
        line_start = text.rfind("\n", 0, offset) + 1
        return types.Position(text.count("\n", 0, offset), len(text[line_start:offset].encode("utf-16-le")) // 2)

    return [KernelPlace(match[1], position(match.start(1)), position(match.end())) for match in KERNEL.finditer(text)]


class Editor:
    """A client with one open file. It notes how long each answer takes."""

    def __init__(self, file: Path) -> None:
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.progress_titles: list[str] = []
        self._document = types.TextDocumentIdentifier(file.as_uri())
        self._published: asyncio.Queue[types.PublishDiagnosticsParams] = asyncio.Queue()
        self._client = LanguageClient("benchmark", "1")
        self._client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: self._published.put_nowait(params))
        self._client.feature(types.PROGRESS)(lambda params: self._note_progress(params))
        self._client.feature(types.WINDOW_WORK_DONE_PROGRESS_CREATE)(lambda params: None)
        self._client.feature(types.WINDOW_SHOW_MESSAGE)(lambda params: None)

    def _note_progress(self, params: types.ProgressParams) -> None:
        if title := params.value.get("title"):
            self.progress_titles.append(title)

    async def start(self, root: Path) -> None:
        await self._client.start_io(*OXIDE_LSP, "serve")
        capabilities = types.ClientCapabilities(window=types.WindowClientCapabilities(work_done_progress=True))
        params = types.InitializeParams(capabilities, root_uri=root.as_uri(), initialization_options={"trusted": True})
        await self._client.initialize_async(params)
        self._client.initialized(types.InitializedParams())

    async def stop(self) -> None:
        await self._client.shutdown_async(None)
        self._client.exit(None)
        await self._client.stop()

    async def open(self, text: str, kernel: KernelPlace) -> None:
        began = time.perf_counter()
        item = types.TextDocumentItem(self._document.uri, "rust", 0, text)
        self._client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        await self._diagnostics(version=0)
        self.seconds["opening to first diagnostics"].append(time.perf_counter() - began)
        await self._hover_until_fresh(kernel, "hover while the project loads")
        self.seconds["opening to first PTX"].append(time.perf_counter() - began)

    async def edit(self, kernel: KernelPlace, version: int) -> None:
        """The statement goes at the end of the line with the brace, so that no kernel moves."""
        mark = FIRST_MARK + version
        statement = f" if cuda_device::thread::blockIdx_x() == {mark} {{ return; }}"
        change = types.TextDocumentContentChangePartial(types.Range(kernel.body_start, kernel.body_start), statement)
        document = types.VersionedTextDocumentIdentifier(version, self._document.uri)
        began = time.perf_counter()
        self._client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))
        await self._diagnostics(version)
        self.seconds["edit to diagnostics"].append(time.perf_counter() - began)
        await self._hover_until_fresh(kernel, "hover while compiling")
        self.seconds["edit to that kernel's PTX"].append(time.perf_counter() - began)
        assert str(mark) in await self._ptx(kernel), f"the PTX of {kernel.name} lacks the edit"

    async def _diagnostics(self, version: int) -> None:
        while True:
            published = await self._published.get()
            if published.uri == self._document.uri and published.version == version:
                return

    async def _hover_until_fresh(self, kernel: KernelPlace, label: str) -> None:
        params = types.HoverParams(self._document, kernel.name_position)
        while True:
            began = time.perf_counter()
            hover = await self._client.text_document_hover_async(params)
            self.seconds[label].append(time.perf_counter() - began)
            assert hover is not None and isinstance(hover.contents, types.MarkupContent)
            text = hover.contents.value
            assert "has no PTX" not in text, text
            if ".entry" in text and "Out of date" not in text:
                return
            await asyncio.sleep(SECONDS_BETWEEN_HOVERS)

    async def _ptx(self, kernel: KernelPlace) -> str:
        target = {"uri": self._document.uri, "kernel": kernel.name}
        listing = await self._client.workspace_execute_command_async(
            types.ExecuteCommandParams("oxide.showPtx", [target])
        )
        assert listing is not None
        self._client.text_document_did_close(
            types.DidCloseTextDocumentParams(types.TextDocumentIdentifier(listing["uri"]))
        )
        return str(listing["ptx"])


async def edit_session(folder: Path, file: Path, text: str, rounds: int) -> Editor:
    kernels = kernels_in(text)
    editor = Editor(file)
    await editor.start(folder)
    await editor.open(text, kernels[0])
    for version in range(1, rounds + 1):
        await asyncio.sleep(SECONDS_BETWEEN_EDITS)
        await editor.edit(kernels[version % len(kernels)], version)
    await editor.stop()
    return editor


def cpu_seconds_of_check(folder: Path) -> float:
    """The least of three runs."""
    seconds = []
    for _ in range(3):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([*OXIDE_LSP, "check", "--no-compile", folder], capture_output=True, check=False)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return min(seconds)


def write_crate_of(texts: list[str], folder: Path) -> None:
    (folder / "src").mkdir()
    manifest = '[package]\nname = "alone"\nedition = "2024"\n[dependencies]\ncuda-device = "*"\n'
    (folder / "Cargo.toml").write_text(manifest)
    (folder / "src/lib.rs").write_text("".join(f"mod file_{index};\n" for index in range(len(texts))))
    for index, text in enumerate(texts):
        (folder / f"src/file_{index}.rs").write_text(text, encoding="utf-8")


def print_times(label: str, seconds: list[float]) -> None:
    line = f"{label:32} {statistics.median(seconds) * 1000:7.1f} ms"
    if len(seconds) > 1:
        percentile = statistics.quantiles(seconds, n=20, method="inclusive")[-1]
        line += f" median, {percentile * 1000:7.1f} ms 95th percentile, of {len(seconds)}"
    print(line)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=60)
    options = parser.parse_args()
    folder = options.folder.resolve()
    texts = kernel_files(folder)
    if not texts:
        sys.exit(f"{folder} has no `#[kernel]` function")
    file = max(texts, key=lambda path: len(kernels_in(texts[path])))
    print(f"{file.relative_to(folder)}: {texts[file].count(chr(10))} lines, {len(kernels_in(texts[file]))} kernels")

    editor = asyncio.run(edit_session(folder, file, texts[file], options.rounds))
    for label, seconds in editor.seconds.items():
        print_times(label, seconds)
    print("progress was shown for:", ", ".join(dict.fromkeys(editor.progress_titles)) or "nothing")

    whole = cpu_seconds_of_check(folder)
    with tempfile.TemporaryDirectory() as scratch:
        write_crate_of(list(texts.values()), Path(scratch))
        alone = cpu_seconds_of_check(Path(scratch))
    print(f"check --no-compile: {whole:.1f} s of CPU, {whole / alone:.1f} times the {alone:.1f} s of the kernels alone")


if __name__ == "__main__":
    main()
