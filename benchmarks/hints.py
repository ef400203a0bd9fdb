"""How long after the PTX a kernel's estimate and hints come, through a real LSP client: `python benchmarks/hints.py`.

Each round edits the kernel to a text that was never compiled. While the estimate is awaited the client keeps asking
for a hover, which shows whether other answers are slowed. The first round includes the start of the model's process.
"""

import argparse
import asyncio
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from lsprotocol import types
from pygls.lsp.client import LanguageClient

EXAMPLES = Path(__file__).parent.parent / "examples"
POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Case:
    example: str
    size: tuple[str, str]
    """The example's own, and the one to estimate at."""
    spot: str
    """An edit puts a new factor in front of this."""


CASES = {
    "vector add of 2²⁴": Case("vector_add.rs", ("usize = 1000", "usize = 1 << 24"), "left[i] + right[i]"),
    "4096² tiled product": Case("matmul.rs", ("SIDE: usize = 72", "SIDE: usize = 4096"), "total };"),
    "4096² product in registers": Case("tuning/register_tiles.rs", ("usize = 256", "usize = 4096"), "sums[i][j] };"),
    "4096² transpose": Case("slow/transpose.rs", ("usize = 4096", "usize = 4096"), "value };"),
}


async def measure(case: Case, rounds: int, folder: Path) -> dict[str, list[float]]:
    text = (EXAMPLES / case.example).read_text()
    assert case.size[0] in text and case.spot in text
    text = text.replace(*case.size)
    name_offset = text.index("pub fn ") + len("pub fn ")
    at_name = types.Position(text.count("\n", 0, name_offset), name_offset - text.rindex("\n", 0, name_offset) - 1)
    document = types.TextDocumentIdentifier((folder / "main.rs").as_uri())

    client = LanguageClient("benchmark", "1")
    client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: None)
    await client.start_io(sys.executable, "-m", "oxide_lsp", "serve")
    options = {"trusted": True}
    await client.initialize_async(types.InitializeParams(types.ClientCapabilities(), initialization_options=options))
    client.initialized(types.InitializedParams())
    client.text_document_did_open(
        types.DidOpenTextDocumentParams(types.TextDocumentItem(document.uri, "rust", 0, text))
    )
    times = defaultdict[str, list[float]](list)

    async def hover(label: str) -> str:
        began = time.perf_counter()
        answer = await client.text_document_hover_async(types.HoverParams(document, at_name))
        assert answer is not None and isinstance(answer.contents, types.MarkupContent)
        times[label].append(time.perf_counter() - began)
        return answer.contents.value

    for version in range(rounds + 1):
        if version:
            edited = text.replace(case.spot, f"{version}.5 * {case.spot}")
            versioned = types.VersionedTextDocumentIdentifier(version, document.uri)
            change = types.TextDocumentContentChangeWholeDocument(edited)
            client.text_document_did_change(types.DidChangeTextDocumentParams(versioned, [change]))
        # This request is answered when the compiler is done.
        await client.text_document_diagnostic_async(types.DocumentDiagnosticParams(document))
        compiled = time.perf_counter()
        while "Estimated for" not in await hover("hover while estimating"):
            await asyncio.sleep(POLL_SECONDS)
        times["PTX to hints" if version else "the same, on opening"].append(time.perf_counter() - compiled)
        await hover("hover afterwards")
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    options = parser.parse_args()
    for title, case in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            times = asyncio.run(measure(case, options.rounds, Path(folder)))
        print(title)
        for label, values in sorted(times.items()):
            print(
                f"  {label:24} median {statistics.median(values) * 1000:6.1f} ms   worst {max(values) * 1000:6.1f} ms"
            )


if __name__ == "__main__":
    main()
