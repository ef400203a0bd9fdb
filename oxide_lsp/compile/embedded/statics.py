"""Give each of a kernel's global variables its address space on the GPU."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from oxide_analyzers.ptx.symbols import demangle
from oxide_lsp.compile.embedded import ir
from oxide_lsp.compile.embedded.layouts import TypeLayout
from oxide_lsp.errors import ToolError

CONSTANT_SECTION = ".constant"
"""The `link_section` by which the device view marks a static that is in constant memory."""

_HOST_PLACEMENT = re.compile(r', (?:section "[^"]*"|comdat(?:\([^)]*\))?|!dbg !\d+)')


@dataclass(frozen=True, slots=True)
class PlacedStatic:
    head: str
    """The start of its definition, which names it."""
    initialiser: str
    """The rest, which may name other globals."""
    operand: str
    """Its generic address, for the code that uses it."""


class StaticPlacer:
    """Places the variables of one module."""

    def __init__(self, shared_statics: Mapping[str, TypeLayout]) -> None:
        self._shared_statics = shared_statics
        self._times_named: Counter[str] = Counter()

    def place(self, symbol: str, definition: str) -> PlacedStatic:
        short_name = self._short_name(symbol)
        if symbol in self._shared_statics:
            layout = self._shared_statics[symbol]
            head = f"@{short_name} = internal addrspace(3) global [{layout.size} x i8] undef, align {layout.align}"
            return PlacedStatic(head, "", f"addrspacecast (ptr addrspace(3) @{short_name} to ptr)")

        initialiser = _HOST_PLACEMENT.sub("", ir.without_linkage(definition))
        if initialiser.startswith(("external", "thread_local")):
            raise ToolError(f"it uses `{demangle(symbol).path}`, a static that the preview cannot place on the GPU")
        if f'section "{CONSTANT_SECTION}"' in definition:
            # The host writes it, so its first value says nothing.
            head = f"@{symbol} = addrspace(4) externally_initialized "
            return PlacedStatic(head, initialiser, f"addrspacecast (ptr addrspace(4) @{symbol} to ptr)")
        if initialiser.startswith("global"):
            # Other kernels and the host may write it, so it stays visible.
            return PlacedStatic(f"@{symbol} = ", initialiser, f"@{symbol}")
        return PlacedStatic(f"@{short_name} = private ", initialiser, f"@{short_name}")

    def _short_name(self, symbol: str) -> str:
        """A name to read in the PTX, such as `TILE_0`."""
        stem = "constant"
        if symbol.startswith("_R"):
            stem = re.sub(r"\W", "_", demangle(symbol).last, flags=re.ASCII)
        number = self._times_named[stem]
        self._times_named[stem] += 1
        return f"{stem}_{number}"
