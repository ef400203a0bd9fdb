"""Type fast while the server's helpers are killed: `python -m tests.server.endurance [EDITS]`."""

import asyncio
import contextlib
import random
import re
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import psutil
from lsprotocol import types
from pygls import uris

from oxide_lsp.features.hover import STALE
from oxide_lsp.render.documents import OUT_OF_DATE
from oxide_lsp.workspace import cache
from tests.server.conftest import Editor, eventually

CACHE_MEGABYTES = 8
FIRST = 700_000
SOURCE = f"use cuda_device::*;\n#[kernel]\npub unsafe fn stamp(to: *mut u32) {{\n    *to = {FIRST};\n}}\n"


@dataclass
class Findings:
    counts: Counter = field(default_factory=Counter)
    lies: list = field(default_factory=list)
    """The PTX of an earlier text that was not marked as such."""
    megabytes: list = field(default_factory=list)
    """Of the server and its helpers, after each tenth of the edits."""
    left_behind: list = field(default_factory=list)
    cache_megabytes: float = 0


async def endure(folder, edits, seed=0):
    found, chance, editor, helpers = Findings(), random.Random(seed), Editor(folder), set()
    options = {"trusted": True, "settings": {"compile": {"cache_megabytes": CACHE_MEGABYTES}}}
    await editor.start(options, types.ClientCapabilities(), {"OXIDE_LSP_CACHE": str(folder / "cache")})
    server, document = psutil.Process(editor.pid), editor.open(SOURCE)
    await document.settled("stamp")
    listing = Path(uris.to_fs_path((await document.execute("oxide.showPtx", kernel="stamp"))["uri"]))

    async def look(value):
        """The hover is answered after the edit is known, so the file must know of it by then too."""
        for text, mark in ((await document.hover("stamp"), STALE), (listing.read_text(), OUT_OF_DATE)):
            shown = {int(number) for number in re.findall(r"\b7\d{5}\b", text)}
            found.counts["marked as stale" if mark in text else "fresh" if shown else "without PTX"] += 1
            found.lies += [text] if shown - {value} and mark not in text else []

    for value in range(FIRST + 1, FIRST + 1 + edits):
        document.replace(str(value - 1), str(value))
        await asyncio.sleep(chance.choice((0, 0.005, 0.02, 0.05, 0.15)))
        alive = server.children(recursive=True)
        helpers.update(alive)
        if alive and chance.random() < 0.1:
            with contextlib.suppress(psutil.NoSuchProcess):
                chance.choice(alive).kill()
                found.counts["kills"] += 1
        await look(value)
        if (value - FIRST) % (edits // 10) == 0:
            assert str(value) in await document.settled("stamp")
            await eventually(lambda: OUT_OF_DATE not in listing.read_text())
            await look(value)
            python = [
                one for one in server.children() if one.status() != psutil.STATUS_ZOMBIE and "python" in one.name()
            ]
            found.megabytes.append(sum(one.memory_info().rss for one in (server, *python)) / 2**20)
    helpers.update(server.children(recursive=True))
    await editor.stop()
    found.left_behind = psutil.wait_procs([server, *helpers], timeout=10)[1]
    found.cache_megabytes = cache.size(folder / "cache") / 2**20
    return found


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        result = asyncio.run(endure(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 1000))
    print(f"{dict(result.counts)}\nstale but shown as fresh: {len(result.lies)}")
    print(f"processes left behind: {len(result.left_behind)}\nmemory, MB: {[round(size) for size in result.megabytes]}")
    print(f"cache: {result.cache_megabytes:.1f} MB of {CACHE_MEGABYTES}")
