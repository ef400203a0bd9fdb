"""Count what the analysis finds in any folder of Rust: `python scripts/corpus.py FOLDER`.

The totals that kernels and launches are compared with come from a plain text search, which does not
use the analysis: `#[kernel` at the start of a line, and each launch macro or call of a method that is
named after a kernel of the package.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from oxide_analyzers.model.launch_methods import method_names
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.features import batch
from oxide_lsp.workspace.files import key

_NOT_CODE = re.compile(rb'//[^\n]*|/\*.*?\*/|"(?:[^"\\]|\\.)*"', re.DOTALL)


def snapshots(folder: Path) -> Iterator[Snapshot]:
    seen: set[str] = set()
    for file in batch.rust_files(batch.absolute(folder)):
        if key(file) not in seen and (snapshot := batch.snapshot_of(file)):
            seen |= snapshot.project.own_paths()
            yield snapshot


def main() -> None:
    totals = Counter[str]()
    for snapshot in snapshots(Path(sys.argv[1])):
        analysis = snapshot.analysis
        methods = "|".join(name for kernel in analysis.kernels for name in method_names(kernel.name)) or "$^"
        launch = re.compile(rf"cuda_launch(?:_async)?!\s*[({{]|\.\s*(?:{methods})\s*(?:\(|::<)".encode())
        sites = {span for kernel in analysis.kernels for _, span in analysis.launch_spans(kernel)}
        for path in snapshot.project.own_paths() & analysis.program.sources.keys():
            code = _NOT_CODE.sub(b"", analysis.program.sources[path].data)
            totals["kernels in the text"] += len(re.findall(rb"^\s*#\[(?:\w+::)*kernel\b", code, re.MULTILINE))
            totals["kernels found"] += len(snapshot.kernels_in(path))
            written = len(launch.findall(code))
            totals["launches in the text"] += written
            totals["launches tied to a kernel"] += min(written, sum(site.path == path for site in sites))
        totals.update(f"{diagnostic.severity} {diagnostic.code}" for diagnostic in analysis.diagnostics)
        totals["not checked"] += len(analysis.unchecked)
    for label, number in totals.items():
        print(f"{number:6} {label}")


if __name__ == "__main__":
    main()
