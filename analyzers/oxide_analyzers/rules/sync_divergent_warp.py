from collections.abc import Iterator

from oxide_analyzers.flow import witnesses
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.values import Value
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.rules import divergence
from oxide_analyzers.rules.base import Finding, RuleContext, rule

_ALL_LANES = 2**32 - 1


@rule("sync-divergent-warp")
def sync_divergent_warp(subject: RuleContext) -> Iterator[Finding]:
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
    for call in subject.trace.api_calls:
        given = call.arguments[0] if call.meaning is Meaning.MASKED_WARP_COLLECTIVE and call.arguments else None
        mask = _ALL_LANES if call.meaning is Meaning.WARP_COLLECTIVE else _mask(given)
        if mask is not None:
            yield from divergence.findings(subject, call, witnesses.WARP_SIZE, mask)


def _mask(given: Value | None) -> int | None:
    if not isinstance(given, Term):
        return None
    inverted = given.inputs[0].value if given.op is Op.INVERT else None
    value = given.value if inverted is None else ~inverted
    return None if value is None else value & _ALL_LANES
