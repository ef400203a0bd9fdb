"""Record the accesses of device code to memory, and what orders them."""

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.terms import TRUE, Term
from oxide_analyzers.flow.trace import AccessKind, MemoryAccess, Reachability
from oxide_analyzers.flow.values import Pointer, Value
from oxide_analyzers.model.program import Site


def reachability(interp: Interpreter, condition: Term = TRUE) -> Reachability:
    """Which threads are at the current point, and also meet a condition."""
    guard = terms.both(interp.state.condition, condition)
    return Reachability(guard, tuple(interp.loops), tuple(interp.call_sites))


def access(interp: Interpreter, site: Site, pointer: Pointer, kind: AccessKind, stored: Value | None = None) -> Term:
    """Records an access, and gives what was at the address before it."""
    content = interp.pointee(pointer)
    if not interp.on_device or not interp.state.is_live:
        return content
    clock = interp.clock
    # A lock may let only some threads through at a time, so after one nobody is certain to be here.
    reach = reachability(interp, interp.fresh_unknown() if clock.has_spun else TRUE)
    interp.trace.accesses.append(MemoryAccess(site, reach, pointer, kind, stored, clock.epoch, clock.grid_epoch))
    interp.trace.origins.setdefault(content, site)
    if kind is not AccessKind.READ:
        clock.writes += 1
    return content


def synchronise(interp: Interpreter, whole_grid: bool) -> None:
    """Records something that may order the threads of a block, or all threads. No race is seen across it."""
    interp.clock.epoch += 1
    if whole_grid:
        interp.clock.grid_epoch += 1
    for loop in interp.loops:
        loop.has_barrier = True
