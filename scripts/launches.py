"""Prepare the default launch of every kernel in some folders, for `tests.gpu.agreement`: OUT FOLDER..."""

import asyncio
import sys
from pathlib import Path

from oxide_lsp.engine.tools import Tools
from oxide_lsp.errors import ToolError
from oxide_lsp.executors.cpu import CpuExecutor
from oxide_lsp.features import batch
from oxide_lsp.features.actions import Actions
from oxide_lsp.launch import storage
from oxide_lsp.launch.plan import LaunchOptions


async def main(out: Path, folders: list[Path]) -> None:
    async with Tools() as tools:
        for folder, file in [(top, path) for top in folders for path in batch.rust_files(top)]:
            snapshot = batch.snapshot_of(file, overrides={"compile": {"arch": "sm_90a"}})
            for kernel in snapshot.kernels_in(file.as_posix()) if snapshot else ():
                assert snapshot is not None
                name = "-".join([*file.relative_to(folder).parts[:1], kernel.name])
                try:
                    preparer = Actions(tools, snapshot, file.as_posix(), snapshot.label(kernel)).preparer
                    storage.save(await preparer.prepare(LaunchOptions(), CpuExecutor.requirements), out / name)
                except ToolError as error:
                    print(f"{name}: {error}", flush=True)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), [batch.absolute(Path(folder)) for folder in sys.argv[2:]]))
