"""A launch to estimate and to measure, as it is stored between the steps."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from oxide_analyzers.cost.counters import KernelResources
from oxide_analyzers.ptx.datatypes import Array
from oxide_lsp.compile.result import Part
from oxide_lsp.launch.prepared import LaunchDescription, PreparedLaunch


@dataclass(frozen=True)
class Case:
    name: str
    family: str | None
    """The cases of one family do the same job, so their times can be compared."""
    description: LaunchDescription
    ptx: str
    resources: KernelResources

    def launch(self, parse: Callable[[Part, str, Path], Array]) -> PreparedLaunch:
        texts = self.description.arguments
        values = {part.name: parse(part, texts[part.name], Path()) for part in self.description.parts}
        return PreparedLaunch(self.description, self.ptx, values)


def save(cases: list[Case], file: Path) -> None:
    file.write_bytes(pickle.dumps(cases))


def load(files: list[Path]) -> list[Case]:
    return [case for file in files for case in pickle.loads(file.read_bytes())]
