"""Make addresses, and read and write through them."""

from dataclasses import replace

from tree_sitter import Node

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.interpreter import branching, memory_events
from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.terms import TRUE, Term
from oxide_analyzers.flow.trace import AccessKind
from oxide_analyzers.flow.values import UNIT, Addressing, Pointer, Reference, Value, alternatives
from oxide_analyzers.model.program import Site
from oxide_analyzers.syntax import nodes


def offset(base: Pointer, index: Term, addressing: Addressing, index_site: Site) -> Pointer:
    """The address `index` elements past the start of a slice, or past a raw pointer."""
    counts_elements = addressing is Addressing.RAW and not base.is_retyped and not base.field_path
    if base.is_slice or counts_elements:
        return Pointer(base.buffer, base.offset + index, None, addressing, index_site, view_site=base.view_site)
    # It is inside one element, or in units that we do not know.
    return replace(base, offset=terms.opaque("within", base.offset, index), site=index_site, thread_index=None)


def cast(pointer: Pointer, element_type: Node | None) -> Pointer:
    """A pointer as `*mut element_type`. None is a type that is not written."""
    keeps_type = element_type is not None and nodes.text(element_type) in ("_", pointer.buffer.element)
    return replace(pointer.as_raw(), is_retyped=pointer.is_retyped or not keeps_type)


def load(interp: Interpreter, site: Site, address: Value) -> Value:
    """Reads a variable or memory."""
    if isinstance(address, Reference):
        return interp.read(address)

    def load_from(pointer: Value) -> Value:
        if isinstance(pointer, Pointer):
            return memory_events.access(interp, site, pointer, AccessKind.READ)
        return interp.fresh_unknown()

    return branching.for_each_alternative(interp, address, load_from)


def store(interp: Interpreter, site: Site, address: Value, value: Value, kind: AccessKind = AccessKind.WRITE) -> Value:
    """Writes a variable or memory."""
    for condition, target in alternatives(address):
        if isinstance(target, Reference):
            interp.write(target, value if condition is TRUE else interp.fresh_unknown(), site)
        elif isinstance(target, Pointer):
            path_condition = interp.state.condition
            interp.state.condition = terms.both(path_condition, condition)
            memory_events.access(interp, site, target, kind, value)
            interp.state.condition = path_condition
        else:
            interp.trace.has_unknown_effects = True
    return UNIT
