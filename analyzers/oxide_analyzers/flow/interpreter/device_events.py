"""Record the ids that a kernel reads, and the calls of its API that rules ask about."""

from collections.abc import Sequence

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.interpreter import memory_events
from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.terms import FALSE, Term
from oxide_analyzers.flow.trace import ApiCall
from oxide_analyzers.flow.values import Value
from oxide_analyzers.model.dialect import Meaning, ShuffleMode
from oxide_analyzers.model.program import Site


def note_origin(interp: Interpreter, value: Term, site: Site) -> None:
    """Records that a kernel reads a value here, with the ids and extents in it, unless it has read them before."""
    origins = interp.trace.origins
    if value in origins:
        return
    for term in terms.subterms(value):
        if term is value or term.op in terms.IDS or term.op in terms.SIZES:
            origins.setdefault(term, site)


def record_call(
    interp: Interpreter, site: Site, meaning: Meaning, arguments: Sequence[Value], shuffle: ShuffleMode | None = None
) -> None:
    if not interp.state.is_live:
        return
    has_returned = FALSE
    for end in interp.top_level_returns:
        has_returned = terms.either(has_returned, end.state.condition)
    reach = memory_events.reachability(interp)
    accesses_before = len(interp.trace.accesses)
    call = ApiCall(site, reach, meaning, tuple(arguments), shuffle, accesses_before, has_returned)
    interp.trace.api_calls.append(call)
