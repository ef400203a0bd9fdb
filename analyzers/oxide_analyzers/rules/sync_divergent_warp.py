from collections.abc import Iterator

from oxide_analyzers.flow.divergence import ALL_LANES, SyncGroup
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.trace import ApiCall
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.divergence_reports import divergence_findings
from oxide_analyzers.rules.findings import Finding
from oxide_analyzers.rules.rule import rule


@rule("sync-divergent-warp")
def sync_divergent_warp(context: RuleContext) -> Iterator[Finding]:
    """Only some lanes of a warp reach an operation that waits for more.

    A shuffle or a vote without a mask names all 32 lanes. If some never arrive, the result is
    undefined. Lanes that have returned count for a shuffle only if it reads from them.
    Whole warps may skip it, as under `warp_id() == 0`. Move it out of the branch, or
    pass the mask of the lanes that take part.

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
    for call in context.trace.calls_meaning(Meaning.WARP_COLLECTIVE, Meaning.MASKED_WARP_COLLECTIVE):
        lane_mask = _lane_mask(call)
        if lane_mask is not None:
            yield from divergence_findings(context, call, SyncGroup.WARP, lane_mask)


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
