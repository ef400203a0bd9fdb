"""An instruction's name, such as `ld.acquire.gpu.global.v2.u32`, as an opcode and typed modifiers."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import lru_cache
from typing import TypeVar

from oxide_analyzers.ptx.datatypes import DataType

_Modifier = TypeVar("_Modifier")


class StateSpace(StrEnum):
    GLOBAL = auto()
    SHARED = auto()
    CLUSTER_SHARED = "shared::cluster"
    LOCAL = auto()
    CONST = auto()
    PARAM = auto()
    REG = auto()


class MemoryOrder(StrEnum):
    """What PTX calls an operation's semantics: how it orders the accesses around it."""

    WEAK = auto()
    VOLATILE = auto()
    RELAXED = auto()
    ACQUIRE = auto()
    RELEASE = auto()
    ACQ_REL = auto()
    SC = auto()

    @property
    def acquires(self) -> bool:
        return self in (MemoryOrder.ACQUIRE, MemoryOrder.ACQ_REL, MemoryOrder.SC)

    @property
    def releases(self) -> bool:
        return self in (MemoryOrder.RELEASE, MemoryOrder.ACQ_REL, MemoryOrder.SC)


class ThreadScope(StrEnum):
    """The threads among which an operation is atomic, or orders memory."""

    BLOCK = "cta"
    CLUSTER = "cluster"
    GPU = "gpu"
    SYSTEM = "sys"


_TYPES = {datatype.value: datatype for datatype in DataType}
_SPACES = {space.value: space for space in StateSpace} | {
    "shared::cta": StateSpace.SHARED,
    "param::entry": StateSpace.PARAM,
    "param::func": StateSpace.PARAM,
}
_ORDERS = {order.value: order for order in MemoryOrder}
_SCOPES = {scope.value: scope for scope in ThreadScope} | {"gl": ThreadScope.GPU}
_VECTOR_LENGTHS = {"v2": 2, "v4": 4, "v8": 8}
_TYPED = {*_TYPES, *_SPACES, *_ORDERS, *_SCOPES, *_VECTOR_LENGTHS}


@dataclass(frozen=True, slots=True)
class Mnemonic:
    opcode: str
    modifiers: tuple[str, ...]
    """All of them, as they are written. The fields below sort them by kind."""
    types: tuple[DataType, ...]
    spaces: tuple[StateSpace, ...]
    """A copy names its destination's first."""
    order: MemoryOrder | None
    scope: ThreadScope | None
    vector_length: int
    flags: tuple[str, ...]
    """The modifiers of no kind above, such as `lo`, `rn` or `sync`, in their order."""

    def __str__(self) -> str:
        return ".".join((self.opcode, *self.modifiers))

    @property
    def type(self) -> DataType:
        """The last type, which is that of the sources."""
        return self.types[-1]

    @property
    def space(self) -> StateSpace | None:
        """None stands for a generic address."""
        return self.spaces[0] if self.spaces else None

    def has_only(self, *allowed: str) -> bool:
        """Whether each of its flags is one of these."""
        return set(self.flags) <= set(allowed)


@lru_cache(maxsize=4096)
def parse_mnemonic(text: str) -> Mnemonic:
    opcode, *modifiers = text.split(".")

    def among(known: Mapping[str, _Modifier]) -> tuple[_Modifier, ...]:
        return tuple(known[modifier] for modifier in modifiers if modifier in known)

    return Mnemonic(
        opcode=opcode,
        modifiers=tuple(modifiers),
        types=among(_TYPES),
        spaces=among(_SPACES),
        order=next(iter(among(_ORDERS)), None),
        scope=next(iter(among(_SCOPES)), None),
        vector_length=next(iter(among(_VECTOR_LENGTHS)), 1),
        flags=tuple(modifier for modifier in modifiers if modifier not in _TYPED),
    )
