"""One run of Cargo."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from oxide_lsp.compile.toolchain import OFFLINE, Toolchain
from oxide_lsp.errors import NotFetchedError, ToolError
from oxide_lsp.workers import process

_NEEDS_NETWORK = re.compile(r"offline|failed to download|no matching package|--frozen")


async def run_cargo(
    toolchain: Toolchain,
    arguments: Sequence[str],
    *,
    cwd: Path | None,
    target_folder: Path,
    timeout: float,
    env: Mapping[str, str] | None = None,
) -> str:
    """Gives its standard output. Cargo reads the configuration of `cwd`."""
    if toolchain.cargo is None:
        raise ToolError("cargo was not found; install Rust from https://rustup.rs")
    variables = {
        **OFFLINE,
        "RUSTC": str(toolchain.rustc),
        "CARGO_TARGET_DIR": str(target_folder),
        "CARGO_BUILD_BUILD_DIR": str(target_folder),
        "CARGO_TERM_COLOR": "never",
        **(env or {}),
    }
    finished = await process.run([toolchain.cargo, *arguments], timeout=timeout, cwd=cwd, env=variables)
    if finished.status != 0:
        raise _failure(finished)
    return finished.stdout


def json_lines(printed: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in printed.splitlines() if line.startswith("{")]


def _failure(finished: process.Finished) -> ToolError:
    for message in json_lines(finished.stdout):
        if message.get("reason") == "compiler-message" and message["message"]["level"] == "error":
            return ToolError(f"`{message['target']['name']}` does not compile ({message['message']['message']})")
    reason = finished.error_summary.removeprefix("error: ")
    if _NEEDS_NETWORK.search(finished.stderr):
        return NotFetchedError(f"Cargo has not fetched all that it needs ({reason}); run `cargo fetch` in the project")
    return ToolError(reason)
