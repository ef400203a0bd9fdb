"""The abstract values of the interpreter: what it knows of a Rust value. An integer or a boolean is just a term.

Values are never changed in place. The common ones are not frozen only because that makes them slow to build.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.terms import FALSE, TRUE, LoadSource, Term
from oxide_analyzers.model.dialect import IndexSpace, Meaning
from oxide_analyzers.model.program import Item, Site


class BufferKind(Enum):
    DISJOINT = auto()  # a DisjointSlice parameter
    INPUT = auto()  # a &[T] parameter
    MUTABLE = auto()  # a &mut [T] parameter
    RAW = auto()  # a *const T or *mut T parameter
    SHARED = auto()  # a static array in shared memory
    DYNAMIC_SHARED = auto()
    DEVICE = auto()  # a DeviceBuffer, seen from the host


@dataclass(frozen=True, eq=False, slots=True)
class Buffer:
    """A region of memory that pointers point into. Two buffers are taken not to overlap."""

    name: str
    kind: BufferKind
    length: Term | None
    element: str | None
    """The element's type, where it is a primitive one."""
    site: Site
    index_space: IndexSpace = IndexSpace.INDEX_1D
    """Of a DisjointSlice."""
    width: Term | None = None
    """The row width that a 2-D index space fixes, or that the host binds."""
    byte_offset: Term | None = None
    """Of dynamic shared memory: where this view of it starts."""

    @property
    def is_shared(self) -> bool:
        """Whether it is in shared memory, of which each block has its own."""
        return self.kind is BufferKind.SHARED or self.kind is BufferKind.DYNAMIC_SHARED


class Addressing(Enum):
    """How the address in a pointer was made."""

    WHOLE_SLICE = auto()  # it is the slice itself, and points to no element yet
    CHECKED = auto()  # get, get_mut or get_mut_indexed
    INDEXED = auto()  # slice[i]
    UNCHECKED = auto()  # get_unchecked or get_unchecked_mut
    RAW = auto()  # pointer arithmetic


@dataclass(frozen=True, slots=True)
class ThreadIndex:
    """cuda-oxide's type of that name: an index that only one thread is meant to have."""

    made_by: Meaning
    site: Site
    value: Term
    stride: Term | None = None
    """The row stride of a 2-D index."""
    stride_site: Site | None = None


@dataclass(slots=True)
class Pointer:
    """A slice, a raw pointer, or a reference to an element of a buffer."""

    buffer: Buffer
    offset: Term = terms.ZERO
    """In elements, from the start of the buffer."""
    length: Term | None = None
    addressing: Addressing = Addressing.WHOLE_SLICE
    site: Site | None = None
    """Where the index was given."""
    thread_index: ThreadIndex | None = None
    """The one that picked the element, if one did."""
    field_path: str = ""
    """Such as `.x`, if it points to a part of the element."""
    view_site: Site | None = None
    """The `DisjointSlice::from_raw_parts` that it comes from."""
    is_retyped: bool = False
    """It was cast to another element type, so further offsets are in other units."""

    @property
    def is_slice(self) -> bool:
        return self.addressing is Addressing.WHOLE_SLICE

    def as_raw(self) -> "Pointer":
        """The same address as a `*const T` or a `*mut T`."""
        addressing = Addressing.UNCHECKED if self.addressing is Addressing.UNCHECKED else Addressing.RAW
        return replace(self, addressing=addressing, length=None)


@dataclass(slots=True)
class Record:
    """A struct, a tuple or a short array. The fields of the last two are named "0", "1" and so on."""

    fields: Mapping[str, "Value"]
    type: Item | Meaning | None = None
    """The program's own struct, or one of the API's."""
    sites: Mapping[str, Site] = field(default_factory=dict)
    """Where the value of each field of a struct was written."""


@dataclass(eq=False, slots=True)
class LaunchResult:
    """The `Result` of a launch, and what the host has been seen to do with it."""

    succeeded: Term
    is_inspected: bool = False
    """The host asks whether it is an error, and does not only pass an error on."""
    is_required: bool = False
    """The host goes on only if it is no error."""

    @property
    def may_be_meant_to_fail(self) -> bool:
        """As in a test of the checks that a launch makes. No rule blames such a launch."""
        return self.is_inspected and not self.is_required


@dataclass(slots=True)
class OptionValue:
    """An `Option`, or a `Result` without its error."""

    is_some: Term
    payload: "Value"
    launch_results: tuple[LaunchResult, ...] = ()
    """The launches whose results it was made from."""


@dataclass(frozen=True, slots=True)
class Choice:
    """One of two values that have no common shape."""

    condition: Term
    then: "Value"
    otherwise: "Value"


@dataclass(slots=True)
class SequenceValue:
    """A range, an iterator or a host array, as functions of a position in it."""

    has_item: Callable[[Term], Term]
    item: Callable[[Term], "Value"]
    count: Term | None = None
    bounds: tuple[Term, Term | None] | None = None
    """The start and the end of a plain range."""
    element: str | None = None
    """The type of the items, where it is a primitive one."""


@dataclass(eq=False, slots=True)
class Variable:
    name: str
    fixed_value: "Value | None"
    """None for one that can be assigned. Its value depends on the path, and so is in the interpreter's state."""
    type: str | None = None
    """Its primitive type, where the source states it."""
    has_escaped: bool = False
    """Code that we do not follow may change it at any time."""


@dataclass(slots=True)
class Reference:
    """`&mut` to a local variable, or to a field of one."""

    variable: Variable
    path: tuple[str, ...] = ()

    def to_field(self, name: str) -> "Reference":
        return Reference(self.variable, (*self.path, name))


@dataclass(eq=False, slots=True)
class FunctionValue:
    """A function or a closure, ready to be called."""

    call: Callable[[list["Value"]], "Value"]
    item: Item | None = None
    """None for a closure."""
    generics: tuple["Value", ...] = ()


class HostObject:
    """The base of the host API's objects that lead to a launch, such as a loaded module."""

    __slots__ = ()


Value = (
    Term
    | ThreadIndex
    | Pointer
    | Record
    | OptionValue
    | Choice
    | SequenceValue
    | Reference
    | FunctionValue
    | HostObject
)

UNIT = Record({})
_MAX_ALTERNATIVES = 4
# What a value depends on when we cannot tell. The interpreter numbers its own unknowns from 1.
_ANYTHING = terms.unknown(-1)


def some(payload: Value) -> OptionValue:
    return OptionValue(TRUE, payload)


def none() -> OptionValue:
    return OptionValue(FALSE, UNIT)


def tuple_of(*values: Value) -> Record:
    return Record({str(position): value for position, value in enumerate(values)})


def merge(condition: Term, then: Value, otherwise: Value) -> Value:
    """The value that is `then` where the condition holds, and `otherwise` elsewhere: the join of two branches."""
    if condition is FALSE:
        return otherwise
    if condition is TRUE or then is otherwise:
        return then
    if isinstance(then, Term) and isinstance(otherwise, Term):
        return terms.if_then_else(condition, then, otherwise)
    if isinstance(then, Record) and isinstance(otherwise, Record) and _have_same_shape(then, otherwise):
        fields = {name: merge(condition, value, otherwise.fields[name]) for name, value in then.fields.items()}
        return Record(fields, then.type)
    if isinstance(then, OptionValue) and isinstance(otherwise, OptionValue):
        return _merge_options(condition, then, otherwise)
    if isinstance(then, Pointer) and isinstance(otherwise, Pointer) and _differ_only_in_offset(then, otherwise):
        return replace(then, offset=terms.if_then_else(condition, then.offset, otherwise.offset))
    choice = Choice(condition, then, otherwise)
    if len(list(alternatives(choice))) <= _MAX_ALTERNATIVES:
        return choice
    return terms.opaque("choice", condition, *terms_in(then), *terms_in(otherwise))


def _have_same_shape(first: Record, second: Record) -> bool:
    return first.type is second.type and first.fields.keys() == second.fields.keys()


def _differ_only_in_offset(first: Pointer, second: Pointer) -> bool:
    return replace(first, offset=second.offset, site=second.site) == second


def _merge_options(condition: Term, then: OptionValue, otherwise: OptionValue) -> OptionValue:
    if then.is_some is FALSE:
        payload = otherwise.payload
    elif otherwise.is_some is FALSE:
        payload = then.payload
    else:
        payload = merge(condition, then.payload, otherwise.payload)
    is_some = terms.if_then_else(condition, then.is_some, otherwise.is_some)
    return OptionValue(is_some, payload, then.launch_results + otherwise.launch_results)


def alternatives(value: Value, condition: Term = TRUE) -> Iterator[tuple[Term, Value]]:
    """Each value that a value may be, with the condition under which it is that."""
    if isinstance(value, Choice):
        yield from alternatives(value.then, terms.both(condition, value.condition))
        yield from alternatives(value.otherwise, terms.both(condition, terms.negate(value.condition)))
    else:
        yield condition, value


def parts_of(value: Value) -> Iterator[Value]:
    """A value and everything inside it."""
    yield value
    if isinstance(value, Record):
        for field_value in value.fields.values():
            yield from parts_of(field_value)
    elif isinstance(value, OptionValue):
        yield value.is_some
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
            yield terms.load(LoadSource(part.buffer.name), part.offset)
        elif not isinstance(part, Record | OptionValue | Choice):
            yield _ANYTHING


def map_terms(value: Value, change: Callable[[Term], Term]) -> Value:
    """A value of the same shape with other terms. It goes into records and the offsets of pointers, and no further."""
    if isinstance(value, Term):
        return change(value)
    if isinstance(value, Pointer):
        return replace(value, offset=change(value.offset))
    if isinstance(value, Record):
        fields = {name: map_terms(field_value, change) for name, field_value in value.fields.items()}
        return replace(value, fields=fields)
    return value
