"""From a warm click on Run to its result, through a real LSP client: `python benchmarks/running.py [gpu|cpu]`."""

import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path

from lsprotocol import types

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.conftest import EXAMPLES
from tests.server.conftest import Editor


async def main(on: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        editor = Editor(Path(folder))
        await editor.start({"trusted": True}, types.ClientCapabilities(), {})
        document = editor.open((EXAMPLES / "vector_add.rs").read_text())
        times = []
        for _ in range(23 if on == "gpu" else 8):
            started = time.perf_counter()
            result = await document.execute("oxide.run", on=on, args={"left": "range:1000000"})
            times.append((time.perf_counter() - started) * 1000)
            assert result["summaries"]["sum"]["max"] == 999_999 + 99, result
        print(f"{result['device']}: median {statistics.median(times[3:]):.0f} ms, slowest {max(times[3:]):.0f} ms")
        await editor.stop()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1] if sys.argv[1:] else "gpu"))
