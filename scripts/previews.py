"""Count the kernels in any folder that get PTX which ptxas accepts: `python scripts/previews.py FOLDER`.

Each of the others is printed with its message. A generic kernel counts only if all its instances do.
"""

import asyncio
import os
import sys
from pathlib import Path

from oxide_analyzers.diagnostics import Severity
from oxide_lsp.engine.service import Service
from oxide_lsp.features import batch


async def main(folder: Path) -> None:
    reasons: dict[tuple[str, int, str], str | None] = {}
    async with Service() as service:
        async for analysed, _ in batch.projects_of(service, list(batch.rust_files(folder))):
            snapshot = await service.compiled(analysed)
            result, line = snapshot.compilation, snapshot.project.program.line
            for kernel in snapshot.analysis.kernels:
                unmeasured = (entry.remark for entry in result.entries.get(kernel.key, ()) if not entry.resources)
                reasons[*line(kernel.name_span), kernel.name] = result.failures.get(kernel.key) or next(
                    unmeasured, None
                )
            for error in (diagnostic for diagnostic in result.diagnostics if diagnostic.severity is Severity.ERROR):
                path, number = line(error.span)
                print(f"{os.path.relpath(path, folder)}:{number + 1}: error: {error.message.splitlines()[0]}")
    for (path, number, name), reason in reasons.items():
        if reason is not None:
            print(f"{os.path.relpath(path, folder)}:{number + 1}: {name}: {reason}")
    print(f"{sum(reason is None for reason in reasons.values())} of {len(reasons)} kernels")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]).absolute()))
