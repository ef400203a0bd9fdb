from collections.abc import Iterator

from oxide_analyzers.flow import library, uniformity
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.values import ThreadIndex, parts_of
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.rules.base import Finding, RuleContext, error, rule, warning


@rule("disjoint-forged-index")
def disjoint_forged_index(subject: RuleContext) -> Iterator[Finding]:
    """A `ThreadIndex` was forged, or taken from another thread.

    `get_mut` is safe because only the owning thread can hold an element's index. One that is made
    with `transmute`, or read from memory where another thread stored it, proves nothing. Call the
    index function in the thread that writes.

    ```rust bad
    use cuda_device::*;

    #[kernel]
    pub fn clear(mut out: DisjointSlice<f32>) {
        let index: ThreadIndex = unsafe { core::mem::transmute(0usize) };
        if let Some(cell) = out.get_mut(index) {
            *cell = 0.0;
        }
    }
    ```

    ```rust good
    use cuda_device::*;

    #[kernel]
    pub fn clear(mut out: DisjointSlice<f32>) {
        let index = thread::index_1d();
        if let Some(cell) = out.get_mut(index) {
            *cell = 0.0;
        }
    }
    ```
    """
    stores = [
        a for a in subject.trace.accesses if a.value and any(isinstance(v, ThreadIndex) for v in parts_of(a.value))
    ]
    for call in subject.trace.api_calls:
        index = call.arguments[0] if call.meaning is Meaning.THREAD_INDEX else None
        if not isinstance(index, Term):
            continue
        if index.op is Op.OPAQUE and index.args[0] == library.TRANSMUTED:
            is_shared = uniformity.uniformity_of(index) <= uniformity.Uniformity.GRID and not uniformity.reads_ids(
                call.reach.guard
            )
            if is_shared and not _is_one_thread(subject):
                yield error(call.site, "this `ThreadIndex` is forged, and every thread gets the same element")
            else:
                yield warning(
                    call.site, "this `ThreadIndex` is forged; it is right only if no other thread has its value"
                )
        elif index.op is Op.LOAD:
            given = (
                s
                for s in stores
                if index.args[0].startswith(s.pointer.buffer.name) and s.pointer.offset is not index.args[2]
            )
            if store := next(given, None):
                message = "this `ThreadIndex` is another thread's; it is right only if no two threads use the same one"
                is_shared = not uniformity.reads_ids(index, call.reach.guard) and not _is_one_thread(subject)
                message = (
                    "this `ThreadIndex` is another thread's, and the whole block uses it" if is_shared else message
                )
                yield (error if is_shared else warning)(call.site, message, (store.site, "it is stored here"))


def _is_one_thread(subject: RuleContext) -> bool:
    return all(scenario.grid == scenario.block == (1, 1, 1) for scenario in subject.scenarios)
