"""How long an editor waits, through a real LSP client: `python benchmarks/latency.py [--lines N] [--proving]`.

The file is the examples' kernels and host programs, repeated up to the length. Each round edits
one kernel in turn to a text that was never compiled, and every other edit also adds a line, which
moves all the code below it. With `--proving`, each edit comes while the prover works on a hard kernel.
"""

import argparse
import asyncio
import itertools
import re
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from lsprotocol import types
from pygls.lsp.client import LanguageClient

EXAMPLES = sorted((Path(__file__).parent.parent / "examples").glob("*.rs"))
# In each example: text that an edit puts a new factor in front of.
SPOTS = ("left[i] + right[i]", "factor * input", "(image[row * width + col]", "LEFT[y * TILE + k]", "input[i] }")
HARD = """
#[cuda_device::kernel]
pub fn locked(lock: *mut u32, total: *mut u32) {
    use cuda_device::atomic::{AtomicOrdering, DeviceAtomicU32};
    let lock = unsafe { DeviceAtomicU32::from_ptr(lock) };
    while lock.swap(1, AtomicOrdering::Acquire) != 0 {}
    unsafe { *total += cuda_device::thread::index_1d().get() as u32 };
    lock.store(0, AtomicOrdering::Release);
}
"""


def source(lines: int) -> list[str]:
    text = ""
    for number, example in enumerate(itertools.cycle(EXAMPLES)):
        if text.count("\n") >= lines:
            break
        body = re.sub(r"^//!.*\n", "", example.read_text(), flags=re.MULTILINE)
        name = re.findall(r"pub fn (\w+)", body)[0]
        body = re.sub(rf"(?<=[._ ]){name}\(", f"{name}_{number}(", body).replace("fn main", f"fn main_{number}")
        text += f"mod example_{number} {{{body}}}\n"
    return text.splitlines()


async def measure(lines: list[str], rounds: int, compile_: bool, proving: bool, folder: Path) -> dict[str, list[float]]:
    client = LanguageClient("benchmark", "1")
    versions = asyncio.Queue[types.PublishDiagnosticsParams]()
    client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: versions.put_nowait(params))
    await client.start_io(sys.executable, "-m", "oxide_lsp", "serve")
    options = {"trusted": True, "settings": {"compile": {"enable": compile_}}}
    await client.initialize_async(types.InitializeParams(types.ClientCapabilities(), initialization_options=options))
    client.initialized(types.InitializedParams())
    uri = (folder / "main.rs").as_uri()
    times = defaultdict[str, list[float]](list)
    client.text_document_did_open(
        types.DidOpenTextDocumentParams(types.TextDocumentItem(uri, "rust", 0, "\n".join(lines)))
    )

    async def hover(line: int, label: str) -> str:
        position = types.Position(line, lines[line].index("fn ") + 3)
        began = time.perf_counter()
        answer = await client.text_document_hover_async(types.HoverParams(types.TextDocumentIdentifier(uri), position))
        assert answer is not None and isinstance(answer.contents, types.MarkupContent)
        times[label].append(time.perf_counter() - began)
        return answer.contents.value

    for version in range(1, rounds + 4):
        if version == 4:  # the first rounds warm the server
            times.clear()
        spots = [(n, line.index(spot)) for n, line in enumerate(lines) for spot in SPOTS if spot in line]
        line, column = spots[version * 7 % len(spots) if len(spots) % 7 else version % len(spots)]
        kernel = max(n for n in range(line) if "pub fn" in lines[n])
        old = re.search(r"(\d+\.5 \* )?$", lines[line][:column])
        assert old is not None
        added = f"{version}.5 * " if version % 2 else f"\n{version}.5 * "
        edited = types.Range(types.Position(line, old.start()), types.Position(line, column))
        lines[line : line + 1] = (lines[line][: old.start()] + added + lines[line][column:]).split("\n")
        document = types.VersionedTextDocumentIdentifier(version, uri)
        began = time.perf_counter()
        change = types.TextDocumentContentChangePartial(edited, added)
        client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))
        while (published := await versions.get()).version != version:
            pass
        times["edit to source diagnostics"].append(time.perf_counter() - began)
        assert all(diagnostic.severity == types.DiagnosticSeverity.Hint for diagnostic in published.diagnostics), (
            published
        )
        if compile_:
            for _ in range(3):
                await hover(kernel, "hover while compiling")
                await asyncio.sleep(0.02)
            # This request is answered when the compiler is done, so nothing has to poll.
            await client.text_document_diagnostic_async(
                types.DocumentDiagnosticParams(types.TextDocumentIdentifier(uri))
            )
            shown = await hover(kernel, "hover while ptxas runs")
            times["edit to fresh PTX"].append(time.perf_counter() - began)
            assert ".entry" in shown and "Out of date" not in shown, shown
            await asyncio.sleep(0.1)
            await hover(kernel, "hover when idle")
        if proving:
            await asyncio.sleep(1.5)
            assert "races:" not in await hover(1 + lines.index(HARD.splitlines()[1]), "hover while proving")
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=300)
    parser.add_argument("--rounds", type=int, default=60)
    parser.add_argument("--no-compile", action="store_true")
    parser.add_argument("--proving", action="store_true")
    options = parser.parse_args()
    lines = HARD.splitlines() * options.proving + source(options.lines)
    print(f"{len(lines)} lines, {sum('#[kernel]' in line for line in lines)} kernels, {options.rounds} edits")
    with tempfile.TemporaryDirectory() as folder:
        times = asyncio.run(measure(lines, options.rounds, not options.no_compile, options.proving, Path(folder)))
    for label, values in times.items():
        median = statistics.median(values)
        p95 = statistics.quantiles(values, n=20)[-1]
        print(f"{label:28} median {median * 1000:6.1f} ms   95th percentile {p95 * 1000:6.1f} ms")


if __name__ == "__main__":
    main()
