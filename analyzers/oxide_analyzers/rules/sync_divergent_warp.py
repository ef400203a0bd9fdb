from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

from oxide_analyzers.flow import warp_meetings
from oxide_analyzers.flow.divergence import ALL_LANES, DivergenceWitness, SyncGroup, find_divergence
from oxide_analyzers.flow.evaluation import Evaluation
from oxide_analyzers.flow.search import NoWitness
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.trace import ApiCall
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.divergence_reports import Divergence, divergence_findings
from oxide_analyzers.rules.findings import Finding
from oxide_analyzers.rules.rule import rule

_WARP_OPERATIONS = (Meaning.WARP_COLLECTIVE, Meaning.MASKED_WARP_COLLECTIVE)
_BARRIERS = (Meaning.BLOCK_BARRIER, Meaning.CLUSTER_BARRIER, Meaning.GRID_BARRIER)


@rule("sync-divergent-warp")
def sync_divergent_warp(context: RuleContext) -> Iterator[Finding]:
    """Only some lanes of a warp reach an operation that waits for more.

    A shuffle or a vote without a mask names all 32 lanes. If some never arrive, the result is
    undefined. Lanes that have returned count for a shuffle only if it reads from them.
    Whole warps may skip it, as under `warp_id() == 0`, and lanes may run the same operation in
    different branches. Move it out of the branch, or pass the mask of the lanes that take part.

    ```rust bad
    use cuda_device::*;

    #[kernel]
    pub fn pairs(input: &[f32], mut out: DisjointSlice<f32>) {
        let index = thread::index_1d();
        let own = input[index.get()];
        let other = if warp::lane_id() % 2 == 0 { warp::shuffle_xor_f32(own, 1) } else { 0.0 };
        if let Some(cell) = out.get_mut(index) {
            *cell = own + other;
        }
    }
    ```

    ```rust good
    use cuda_device::*;

    #[kernel]
    pub fn pairs(input: &[f32], mut out: DisjointSlice<f32>) {
        let index = thread::index_1d();
        let own = input[index.get()];
        let other = warp::shuffle_xor_f32(own, 1);
        if let Some(cell) = out.get_mut(index) {
            *cell = own + other;
        }
    }
    ```
    """
    synchronising = context.trace.calls_meaning(*_WARP_OPERATIONS, *_BARRIERS)
    for is_warp_operation, group in groupby(synchronising, key=lambda call: call.meaning in _WARP_OPERATIONS):
        between_barriers = list(group) if is_warp_operation else []
        for call in between_barriers:
            lane_mask = _lane_mask(call)
            if lane_mask is not None:
                probe = partial(_find_missing_lane, call=call, lane_mask=lane_mask, nearby=between_barriers)
                yield from divergence_findings(context, call, "warp", probe, _report)


def _find_missing_lane(
    evaluation: Evaluation, call: ApiCall, lane_mask: int, nearby: Sequence[ApiCall]
) -> DivergenceWitness | NoWitness:
    answer = find_divergence(evaluation, call, SyncGroup.WARP, lane_mask)
    if isinstance(answer, NoWitness):
        return answer
    partners = [other for other in nearby if other is not call and _may_meet(call, other)]
    if partners and warp_meetings.lanes_meet_elsewhere(evaluation, call, partners, lane_mask):
        return NoWitness.NO_FAULT
    return answer


def _may_meet(call: ApiCall, other: ApiCall) -> bool:
    return other.shuffle is call.shuffle and _lane_mask(other) in (_lane_mask(call), None)


def _report(divergence: Divergence) -> Finding:
    """A warp barrier or a vote does not wait for a lane that has exited. A sum of shuffles would lack its value."""
    call = divergence.call
    witness = divergence.result.witness
    needs_no_value = call.meaning is Meaning.MASKED_WARP_COLLECTIVE and call.shuffle is None
    if needs_no_value and warp_meetings.has_returned(Evaluation(witness.trial), call, witness.missing):
        return divergence.as_exit()
    return divergence.as_fault()


def _lane_mask(call: ApiCall) -> int | None:
    """The lanes that a warp operation waits for. None if its mask is not a constant."""
    if call.meaning is Meaning.WARP_COLLECTIVE:
        return ALL_LANES
    mask = call.arguments[0] if call.arguments else None
    if not isinstance(mask, Term):
        return None
    if mask.op is Op.INVERT and (inverted := mask.inputs[0].value) is not None:  # as in `!0`
        return ~inverted & ALL_LANES
    return None if mask.value is None else mask.value & ALL_LANES
