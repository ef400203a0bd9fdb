"""How the source analysis scales: `python benchmarks/scale.py FOLDER`, for any folder of Rust. Linux only."""

import asyncio
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from latency import source
from lsprotocol import types
from pygls.lsp.client import LanguageClient

from oxide_lsp.features import batch


def check(path: Path, runs: int = 5) -> float:
    """The median time of the whole command."""
    times = []
    for _ in range(runs):
        began = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "oxide_lsp", "check", "--no-compile", path], capture_output=True, check=False
        )
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def analysis(path: Path) -> float:
    """The least time of the analysis alone, which start-up would flatter."""
    times = []
    for _ in range(3):
        began = time.perf_counter()
        batch.snapshot_of(path)
        times.append(time.perf_counter() - began)
    return min(times)


async def resident_megabytes(folder: Path) -> float:
    """The server's peak memory with every file of the folder open and analysed."""
    client = LanguageClient("benchmark", "1")
    client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: None)
    await client.start_io(sys.executable, "-m", "oxide_lsp", "serve")
    options = {"trusted": False}
    await client.initialize_async(types.InitializeParams(types.ClientCapabilities(), initialization_options=options))
    for file in batch.rust_files(batch.absolute(folder)):
        document = types.TextDocumentItem(file.as_uri(), "rust", 1, file.read_text())
        client.text_document_did_open(types.DidOpenTextDocumentParams(document))
        await client.text_document_code_lens_async(types.CodeLensParams(types.TextDocumentIdentifier(file.as_uri())))
    assert client._server is not None
    status = Path(f"/proc/{client._server.pid}/status").read_text()
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6


def main() -> None:
    folder = Path(sys.argv[1])
    print(f"check --no-compile: {check(folder):.2f} s")
    print(f"the server with all its files open: {asyncio.run(resident_megabytes(folder)):.0f} MB")
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "main.rs")
        times = []
        for lines in (2_500, 25_000):
            file.write_text("\n".join(source(lines)))
            times.append(analysis(file))
        print(f"2,500 lines: {times[0]:.2f} s; ten times as many take {times[1] / times[0]:.1f} times as long")
        for label, text in (("a 50 MB file", "// x\n" * 10**7), ("10,000 nested brackets", "(" * 10_000)):
            file.write_text(f"use cuda_device::*;\n{text}")
            print(f"refusing {label}: {check(file, 1):.2f} s")


if __name__ == "__main__":
    main()
