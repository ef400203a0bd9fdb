"""The unknowns of a launch: its geometry, one thread's ids, the kernel's inputs and its memory."""

import math
from collections.abc import Sequence

from oxide_analyzers.prover import conditions, terms, words
from oxide_analyzers.prover.state import Region
from oxide_analyzers.prover.task import Input, Setting
from oxide_analyzers.prover.terms import Range, Term, Trait
from oxide_analyzers.ptx.architecture import MAX_GRID, WARP
from oxide_analyzers.ptx.operands import SpecialRegister
from oxide_analyzers.ptx.symbols import variable_name
from oxide_analyzers.ptx.syntax import PtxFunction, PtxModule, PtxVariable

SMALL = 64
"""A sum is assumed not to overflow if it does not while no size, count of blocks or counter is above this."""
MAX_THREADS = 1024
_ADDRESSES, _WINDOW = (2**40, 2**48), (2**24, 2**25)
_MAX_LENGTH = 2**47


def inputs_of(entry: PtxFunction) -> list[Input]:
    """For PTX alone, which does not say what is a pointer: any 64 bits may be."""
    found = []
    for index, parameter in enumerate(entry.parameters):
        if parameter.count == 1:
            kind = parameter.type if parameter.type[0] == "f" else f"s{parameter.size * 8}"
            found.append(Input(f"p{index}", index, 0, kind))
    return found


class World:
    def __init__(
        self, module: PtxModule, entry: PtxFunction, inputs: Sequence[Input], setting: Setting, is_typed: bool
    ) -> None:
        """Without `is_typed`, any input of 64 bits is a pointer if it is used as one."""
        self.module, self.entry, self.setting, self.is_typed = module, entry, setting, is_typed
        self.block = [terms.variable((n or 1, n or MAX_THREADS), (n or 1, n or SMALL)) for n in setting.block]
        self.grid = [
            terms.variable((n or 1, n or most), (n or 1, n or SMALL))
            for n, most in zip(setting.grid, MAX_GRID, strict=True)
        ]
        self.thread_ids, self.block_ids = (
            [_below(extent) for extent in extents] for extents in (self.block, self.grid)
        )
        self.inputs = {one.name: one for one in inputs}
        self._limits = conditions.limits(setting.conditions)
        self.values = {one.name: self._unknown(one) for one in inputs}
        self.regions: dict[Term, Region] = {}
        self.functions: dict[str, Term] = {}
        """The address of each that has had it taken."""
        self._addresses: dict[PtxVariable, Term] = {}
        self._dynamic = self._address("dynamic shared memory", "shared", setting.shared_bytes)
        for one in (one for one in inputs if one.type == "pointer"):
            self.regions[self.values[one.name]] = Region(
                one.name, "global", self.values[one.length] * one.stride if one.length else None
            )
        names = {
            f"{name}.{axis}": one
            for name, some in (("grid", self.grid), ("block", self.block))
            for axis, one in zip("xyz", some, strict=True)
        }
        x, y, z = self.block
        given = (conditions.parsed(text, self.values | names) for text in setting.conditions)
        self.facts = terms.both(terms.at_most(x * y * z, (x * y * z).value or MAX_THREADS), *given)
        self.is_inside = terms.both(*map(terms.less, self.thread_ids + self.block_ids, self.block + self.grid))
        self.flat_id = self.thread_ids[0] + (self.thread_ids[1] + self.thread_ids[2] * y) * x

    def _unknown(self, one: Input) -> Term:
        if one.type == "pointer":
            return terms.variable(_ADDRESSES, traits=Trait.POINTER)
        whole: Range = (
            (0, _MAX_LENGTH)
            if one.name.endswith(".len()")
            else (0, 1)
            if one.type == "bool"
            else words.range_of(one.type)
        )
        least, most = self._limits.get(one.name, (-math.inf, math.inf))
        whole = (int(max(whole[0], least)), int(min(whole[1], most))) if least <= most else whole
        nearest = min(max(0, whole[0]), whole[1])
        small = None if one.type[0] == "f" else (max(whole[0], nearest - SMALL), min(whole[1], nearest + SMALL))
        return terms.variable(whole, small, Trait.POINTER * (one.type == "s64" and not self.is_typed))

    def narrow(self, known: Term) -> bool:
        """Whether it has fixed any input."""
        gaps = (test.args[0] for test in terms.conjuncts(known) if test.op == "eq")
        fixed = {gap - terms.constant_part(gap): terms.const(-terms.constant_part(gap)) for gap in gaps}
        found = {name: one for name, one in self.values.items() if one in fixed and one.value is None}
        self.facts = terms.both(self.facts, *(terms.equal(one, fixed[one]) for one in found.values()))
        self.values |= {name: fixed[one] for name, one in found.items()}
        return bool(found)

    def parameter(self, index: int, offset: int, kind: str) -> Term | None:
        """None if the read is not of one whole input."""
        own = [one for one in self.inputs.values() if one.parameter == index]
        size = words.bits_of(kind) // 8
        if not self.is_typed and all(one.offset + size_of(one) <= offset or offset + size <= one.offset for one in own):
            own.append(Input(f"p{index}.at{offset}", index, offset, kind if kind[0] == "f" else f"s{size * 8}"))
            self.inputs[own[-1].name], self.values[own[-1].name] = own[-1], self._unknown(own[-1])
        inside = [one for one in own if offset <= one.offset and one.offset + size_of(one) <= offset + size]
        if sum(map(size_of, inside)) == size and (
            len(inside) == 1 or all(self.values[one.name].whole[0] >= 0 for one in inside)
        ):
            return sum((self.values[one.name] * 256 ** (one.offset - offset) for one in inside), terms.ZERO)
        whole = next((one for one in own if one.offset <= offset and offset + size <= one.offset + size_of(one)), None)
        return terms.divided(self.values[whole.name], 256 ** (offset - whole.offset)) if whole else None

    def region_of(self, base: Term) -> Region:
        if base not in self.regions:
            self.regions[base] = Region(next(name for name, one in self.values.items() if one is base), "global", None)
        return self.regions[base]

    def _address(self, name: str, space: str, size: int | None) -> Term:
        base = terms.variable(_ADDRESSES if space == "global" else _WINDOW, traits=Trait.POINTER)
        self.regions[base] = Region(name, space, None if size is None else terms.const(size))
        return base

    def address_of(self, variable: PtxVariable) -> Term:
        if variable.space == "shared" and not variable.count:
            return self._dynamic
        if variable not in self._addresses:
            name = variable_name(variable.name)
            self._addresses[variable] = self._address(name, variable.space, variable.size or None)
        return self._addresses[variable]

    def local(self) -> Term:
        return self._address(f"local {len(self.regions)}", "local", None)

    def special(self, register: SpecialRegister) -> Term | None:
        name = register.name
        axes = {"%tid": self.thread_ids, "%ctaid": self.block_ids, "%ntid": self.block, "%nctaid": self.grid}
        if name in axes and register.axis is not None:
            return axes[name][register.axis]
        if name in ("%laneid", "%warpid"):
            return (terms.modulo if name == "%laneid" else terms.divided)(self.flat_id, WARP)
        known = {"WARP_SZ": WARP, "%dynamic_smem_size": self.setting.shared_bytes}.get(name)
        return None if known is None else terms.const(known)


def size_of(one: Input) -> int:
    return {"pointer": 8, "bool": 1}.get(one.type) or words.bits_of(one.type) // 8


def _below(extent: Term) -> Term:
    return terms.variable((0, extent.whole[1] - 1), (0, extent.small[1] - 1), varies=True)
