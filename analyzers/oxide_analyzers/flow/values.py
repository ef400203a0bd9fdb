"""What the interpreter knows of a Rust value that is more than one integer.

Values are never changed in place. The common ones are not frozen only because that makes them slow to build.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.terms import Term
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.model.program import Item, Site


class BufferKind(Enum):
    DISJOINT = auto()  # a DisjointSlice parameter
    INPUT = auto()  # &[T]
    MUTABLE = auto()  # &mut [T]
    RAW = auto()  # *const T or *mut T
    SHARED = auto()  # a SharedArray
    DYNAMIC_SHARED = auto()
    DEVICE = auto()  # a DeviceBuffer, seen from the host


@dataclass(frozen=True, eq=False, slots=True)
class Buffer:
    name: str
    kind: BufferKind
    length: Term | None
    element: str | None
    """The element's type, where it is a primitive one."""
    site: Site
    space: str = ""
    """The index space of a DisjointSlice."""
    width: Term | None = None
    """The row width that a 2-D index space fixes, or that the host binds."""


class Via(Enum):
    """How an address was made."""

    WHOLE = auto()  # the slice itself
    CHECKED = auto()  # get_mut and its kin
    INDEXED = auto()  # slice[i]
    UNCHECKED = auto()  # get_unchecked_mut
    RAW = auto()  # pointer arithmetic


@dataclass(frozen=True, slots=True)
class ThreadIndex:
    made_by: Meaning
    site: Site
    value: Term
    stride: Term | None = None
    stride_site: Site | None = None


@dataclass(slots=True)
class Pointer:
    """A slice, a raw pointer or a reference to an element."""

    buffer: Buffer
    offset: Term = terms.ZERO
    length: Term | None = None
    via: Via = Via.WHOLE
    site: Site | None = None
    """Where the index was given."""
    index: ThreadIndex | None = None
    part: str = ""
    """The field or sub-element that it points to, if not the whole element."""
    view: Site | None = None
    """The `DisjointSlice::from_raw_parts` that it comes from."""
    retyped: bool = False
    """It was cast to another element type, so further offsets are in other units."""


@dataclass(slots=True)
class Record:
    """A struct, a tuple or a short array."""

    fields: Mapping[str, "Value"]
    type: Item | Meaning | None = None
    sites: Mapping[str, Site] = field(default_factory=dict)
    """Where each field's value was written."""


@dataclass(eq=False, slots=True)
class LaunchResult:
    """A launch's `Result`, and what the host does with it."""

    succeeded: Term
    inspected: bool = False
    demanded: bool = False

    @property
    def may_be_meant_to_fail(self) -> bool:
        return self.inspected and not self.demanded


@dataclass(slots=True)
class Maybe:
    """An `Option` or a `Result`."""

    present: Term
    payload: "Value"
    attempts: tuple[LaunchResult, ...] = ()


@dataclass(frozen=True, slots=True)
class Choice:
    """One of two values that have no common shape."""

    condition: Term
    then: "Value"
    otherwise: "Value"


@dataclass(slots=True)
class Series:
    """A range, an iterator or a host array: what its element `k` is, and whether it has one."""

    has: Callable[[Term], Term]
    item: Callable[[Term], "Value"]
    count: Term | None = None
    bounds: tuple[Term, Term | None] | None = None
    """The start and end of a plain range."""
    element: str | None = None


@dataclass(eq=False, slots=True)
class Variable:
    name: str
    value: "Value | None"
    """None for one that can be assigned: its value is in the machine's state."""
    escaped: bool = False
    """Code that we do not follow may change it at any time."""
    type: str | None = None
    declared: Any = None
    """The `Written` pattern that binds it, where the machine keeps those."""
    shadows: Any = None


@dataclass(slots=True)
class Reference:
    """`&mut` to a local variable, or to a field of one."""

    variable: Variable
    path: tuple[str, ...] = ()


@dataclass(eq=False, slots=True)
class Function:
    """A function or a closure, ready to be called."""

    call: Callable[[list["Value"]], "Value"]
    item: Item | None = None
    generics: tuple["Value", ...] = ()
    written: Any = None
    """The `Written` closure or path, where the machine keeps those."""


@dataclass(frozen=True, slots=True)
class Handle:
    """A host object that matters only for what it is: a loaded module, a prepared launch."""

    kind: str
    content: Any = None


Value = Term | ThreadIndex | Pointer | Record | Maybe | Choice | Series | Reference | Function | Handle

UNIT = Record({})
_MAX_CHOICES = 4


def tuple_of(*values: Value) -> Record:
    return Record({str(index): value for index, value in enumerate(values)})


def merge(condition: Term, a: Value, b: Value) -> Value:
    """The value that is `a` where the condition holds, and `b` elsewhere."""
    if a is b or condition.op is terms.Op.BOOL:
        return b if condition is terms.FALSE else a
    if isinstance(a, Term) and isinstance(b, Term):
        return terms.choose(condition, a, b)
    if isinstance(a, Record) and isinstance(b, Record) and (a.type, set(a.fields)) == (b.type, set(b.fields)):
        return Record({name: merge(condition, a.fields[name], b.fields[name]) for name in a.fields}, a.type)
    if isinstance(a, Maybe) and isinstance(b, Maybe):
        certain = terms.FALSE if a.present is terms.FALSE else terms.TRUE
        payload = merge(certain if terms.FALSE in (a.present, b.present) else condition, a.payload, b.payload)
        return Maybe(terms.choose(condition, a.present, b.present), payload, a.attempts + b.attempts)
    if isinstance(a, Pointer) and isinstance(b, Pointer) and replace(a, offset=b.offset, site=b.site) == b:
        return replace(a, offset=terms.choose(condition, a.offset, b.offset))
    choice = Choice(condition, a, b)
    if sum(1 for _ in alternatives(choice)) <= _MAX_CHOICES:
        return choice
    return terms.opaque("choice", condition, *terms_in(a), *terms_in(b))


def alternatives(value: Value, condition: Term = terms.TRUE) -> Iterator[tuple[Term, Value]]:
    if isinstance(value, Choice):
        yield from alternatives(value.then, terms.both(condition, value.condition))
        yield from alternatives(value.otherwise, terms.both(condition, terms.negate(value.condition)))
    else:
        yield condition, value


def parts_of(value: Value) -> Iterator[Value]:
    """A value and everything inside it."""
    yield value
    if isinstance(value, Record):
        for inner in value.fields.values():
            yield from parts_of(inner)
    elif isinstance(value, Maybe):
        yield value.present
        yield from parts_of(value.payload)
    elif isinstance(value, Choice):
        yield value.condition
        yield from parts_of(value.then)
        yield from parts_of(value.otherwise)


def terms_in(value: Value) -> Iterator[Term]:
    """The terms that a value depends on."""
    for part in parts_of(value):
        if isinstance(part, Term):
            yield part
        elif isinstance(part, ThreadIndex):
            yield part.value
        elif isinstance(part, Pointer):
            yield terms.make(terms.Op.LOAD, part.buffer.name, 0, part.offset)
        elif not isinstance(part, Record | Maybe | Choice):
            yield terms.make(terms.Op.FOREIGN, -1)


def map_terms(value: Value, change: Callable[[Term], Term]) -> Value | None:
    """A value of the same shape with other terms, or None if it is not made of terms."""
    if isinstance(value, Term):
        return change(value)
    if isinstance(value, Pointer):
        return replace(value, offset=change(value.offset))
    if isinstance(value, Record):
        return replace(value, fields={n: map_terms(v, change) or v for n, v in value.fields.items()})
    return None
