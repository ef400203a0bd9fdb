"""From process start to the reply to `initialize`, and from an open right after that to diagnostics.

The capabilities are those of a real VS Code, as pytest-lsp recorded them.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from lsprotocol import converters
from pytest_lsp import client_capabilities

MISTAKE = Path(__file__).parent.parent / "examples/mistakes/launch_rank.rs"
CAPABILITIES = converters.get_converter().unstructure(client_capabilities("visual-studio-code"))


def once(folder: Path) -> tuple[float, float]:
    began = time.perf_counter()
    command = [sys.executable, "-m", "oxide_lsp", "serve"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        to, back = server.stdin, server.stdout
        assert to and back

        def send(**message: object) -> None:
            body = json.dumps({"jsonrpc": "2.0", **message}).encode()
            to.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
            to.flush()

        def until(key: str, value: object) -> Any:
            while True:
                head = dict(line.split(b": ") for line in iter(back.readline, b"\r\n"))
                if (message := json.loads(back.read(int(head[b"Content-Length"])))).get(key) == value:
                    return message

        options = {"capabilities": CAPABILITIES, "rootUri": folder.as_uri(), "initializationOptions": {"trusted": True}}
        send(id=1, method="initialize", params=options)
        until("id", 1)
        ready = time.perf_counter()
        send(method="initialized", params={})
        document = {
            "uri": (folder / "main.rs").as_uri(),
            "languageId": "rust",
            "version": 1,
            "text": MISTAKE.read_text(),
        }
        send(method="textDocument/didOpen", params={"textDocument": document})
        assert until("method", "textDocument/publishDiagnostics")["params"]["diagnostics"]
        return ready - began, time.perf_counter() - ready


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        rounds = [once(Path(scratch)) for _ in range(12)][1:]
    for label, times in zip(("start to initialized", "open to diagnostics"), zip(*rounds, strict=True), strict=True):
        print(f"{label:22} median {statistics.median(times) * 1000:4.0f} ms   slowest {max(times) * 1000:4.0f} ms")
