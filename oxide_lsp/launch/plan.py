"""Make a launch of a compiled kernel from what the user has chosen, and from sizes for the rest."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.flow.scenarios import MAX_BLOCK_THREADS
from oxide_analyzers.ptx.architecture import MAX_BLOCK, MAX_GRID
from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.rules.wording import shape
from oxide_lsp.compile.result import Entry, Kind, Part
from oxide_lsp.errors import ToolError
from oxide_lsp.launch import packing, values
from oxide_lsp.launch.default_sizes import LaunchSizes
from oxide_lsp.launch.prepared import LaunchDescription, PreparedLaunch

_DEFAULT_SHARED_BYTES = 48 * 1024
_WIDTH = ".row_width()"


@dataclass(frozen=True, slots=True)
class LaunchOptions:
    grid: Dim3 | None = None
    block: Dim3 | None = None
    shared_bytes: int | None = None
    arguments: Mapping[str, Any] = field(default_factory=dict)
    folder: Path = Path()
    """Where the names of files start from."""


@dataclass(frozen=True, slots=True)
class LaunchPlan:
    """What does not depend on the sizes."""

    entry: Entry
    choices: LaunchOptions
    parts: dict[str, Part]
    texts: dict[str, str]
    given: dict[str, Array]
    is_cooperative: bool

    @property
    def sized(self) -> dict[str, Array]:
        """The given values that say something of the size of the problem."""
        wanted = (part for part in self.parts.values() if part.name in self.given and not part.variants)
        found = {
            p.name: self.given[p.name]
            for p in wanted
            if p.is_buffer or (p.kind is Kind.SCALAR and self.given[p.name].dtype.kind in "iu")
        }
        return found | {name: value for name, value in self.given.items() if name.endswith(_WIDTH)}

    def numbers(self, sizes: LaunchSizes) -> dict[str, int]:
        """The integers and the lengths that a launch of these sizes would have."""
        found: dict[str, int] = {}
        for name, part in self.parts.items():
            text = _default(part, sizes).rpartition(":")[2]
            found |= {name + ".len()" * part.is_buffer: int(text)} if text.lstrip("-").isdigit() else {}
            found |= {name + _WIDTH: sizes.numbers.get(name + _WIDTH, sizes.side)} if part.kind is Kind.MATRIX else {}
        return found

    def launch(self, sizes: LaunchSizes, widths: Mapping[str, int]) -> PreparedLaunch:
        entry, choices = self.entry, self.choices
        made = {name: _default(part, sizes) for name, part in self.parts.items() if name not in self.texts}
        held = self.given | {name: values.parse(self.parts[name], text, Path()) for name, text in made.items()}
        rows = {name: widths.get(name, sizes.side) for name, part in self.parts.items() if part.kind is Kind.MATRIX}
        rows = {name: width for name, width in widths.items() if name in self.parts} | rows
        rows |= {name: value.shape[-1] for name, value in held.items() if value.ndim > 1}
        rows |= {name.removesuffix(_WIDTH): int(value) for name, value in held.items() if name.endswith(_WIDTH)}
        made |= {
            n + _WIDTH: str(rows[n]) for n, p in self.parts.items() if p.kind is Kind.MATRIX and n + _WIDTH not in held
        }
        shared = next(n for n in (choices.shared_bytes, sizes.shared_bytes, _free_shared(entry)) if n is not None)
        assumed = [f"the geometry is {sizes.source}"] * (choices.grid is None or choices.block is None)
        assumed += [f"{shared} bytes of dynamic shared memory"] * (choices.shared_bytes is None and shared > 0)
        assumed += [f"{name} = {text}" for name, text in made.items()]
        texts = {name: (self.texts | made)[name] for name in (*self.parts, *self.texts, *made)}
        about = LaunchDescription(
            entry.signature,
            sizes.grid,
            sizes.block,
            shared,
            texts,
            rows,
            entry.compiler,
            entry.origins,
            tuple(assumed),
            self.is_cooperative,
        )
        return PreparedLaunch(about, entry.ptx, {name: held[name] for name in self.parts})


def of(entry: Entry, choices: LaunchOptions, is_cooperative: bool) -> LaunchPlan:
    every = {part.name: part for parameter in entry.signature.parameters for part in parameter.parts or ()}
    widths = {
        name + _WIDTH: Part(name + _WIDTH, Kind.SCALAR, values.WIDTH)
        for name, p in every.items()
        if p.kind is Kind.MATRIX
    }
    texts = dict(values.spelled(choices.arguments))
    for name in (name for name in texts if name not in every and name not in widths):
        raise ToolError(f"`{entry.signature.entry}` has no parameter `{name}`; it has: {', '.join(every) or 'none'}")
    # Giving a field of a variant chooses that variant.
    texts = {enum: variant for name in texts if name in every for enum, variant in every[name].within} | texts
    chosen = {name: texts.get(name, part.variants[0][0]).strip() for name, part in every.items() if part.variants}
    parts = {name: part for name, part in every.items() if all(chosen[e] == variant for e, variant in part.within)}
    given = {name: values.parse((every | widths)[name], text, choices.folder) for name, text in texts.items()}
    for name in texts.keys() & every.keys() - parts.keys():
        raise ToolError(f"`{name}` is in another variant than the one that was chosen; leave one of them out")
    return LaunchPlan(entry, choices, parts, texts, given, is_cooperative)


def _default(part: Part, sizes: LaunchSizes) -> str:
    kind = values.dtype(part.element)
    if part.variants:
        return part.variants[0][0]
    if part.kind is not Kind.SCALAR:
        return f"{'zeros' if part.is_output else 'cycle'}:{part.count or sizes.numbers.get(part.name, sizes.length)}"
    if kind.kind not in "iu":
        return "2.0" if kind.kind == "f" else "true" if sizes.numbers.get(part.name, 1) else "false"
    return str(max(np.iinfo(kind).min, min(sizes.numbers.get(part.name, sizes.side), np.iinfo(kind).max)))


def _free_shared(entry: Entry) -> int:
    used = entry.resources.shared_bytes if entry.resources else 0
    return max(0, _DEFAULT_SHARED_BYTES - used) if ".extern .shared" in entry.ptx else 0


def check(prepared: PreparedLaunch) -> None:
    """Refuses what every GPU would, so that the emulator does too."""
    about = prepared.description
    directives = packing.entry_of(prepared.ptx, prepared.description.signature.entry).directives
    name, threads = about.signature.entry, math.prod(about.block)
    for what, extents, limits in (("grid", about.grid, MAX_GRID), ("block", about.block, MAX_BLOCK)):
        if not all(0 < extent <= limit for extent, limit in zip(extents, limits, strict=True)):
            raise ToolError(f"a {what} is from 1 to {shape(limits)}, not {shape(extents)}")
    if threads > MAX_BLOCK_THREADS:
        raise ToolError(f"a block has at most {MAX_BLOCK_THREADS} threads, not {threads}")
    if (exact := directives.get("reqntid")) and shape(exact) != shape(about.block):
        raise ToolError(f"the contract of `{name}` requires a block of {shape(exact)}, not {shape(about.block)}")
    if threads > (most := math.prod(directives.get("maxntid", (threads,)))):
        raise ToolError(f"the launch bounds of `{name}` allow {most} threads in a block, not {threads}")
    cluster = directives.get("reqnctapercluster", ())
    if any(extent % each for extent, each in zip(about.grid, cluster, strict=False)):
        raise ToolError(f"`{name}` runs in clusters of {shape(cluster)}, so its grid cannot be {shape(about.grid)}")
    packing.arguments(prepared)
