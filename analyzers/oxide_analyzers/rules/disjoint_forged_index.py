from collections.abc import Iterator

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.terms import Op, OpaqueKind, Term
from oxide_analyzers.flow.trace import ApiCall, MemoryAccess
from oxide_analyzers.flow.uniformity import Uniformity, uniformity_of
from oxide_analyzers.flow.values import ThreadIndex, parts_of
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.findings import Finding, error, warning
from oxide_analyzers.rules.rule import rule


@rule("disjoint-forged-index")
def disjoint_forged_index(context: RuleContext) -> Iterator[Finding]:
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
    # These are the calls of `get_mut` with an index that no index function was seen to make.
    for use in context.trace.calls_meaning(Meaning.THREAD_INDEX):
        index = use.arguments[0]
        if not isinstance(index, Term):
            continue
        if index.label is OpaqueKind.TRANSMUTED:
            yield _forged(context, use, index)
        elif index.op is Op.LOAD and (store := _store_by_another_thread(context, index)):
            yield _taken_from_another_thread(context, use, index, store)


def _forged(context: RuleContext, use: ApiCall, index: Term) -> Finding:
    is_uniform = uniformity_of(index) <= Uniformity.GRID and not terms.reads_ids(use.reach.guard)
    if is_uniform and not _has_one_thread(context):
        return error(use.site, "this `ThreadIndex` is forged, and every thread gets the same element")
    return warning(use.site, "this `ThreadIndex` is forged; it is right only if no other thread has its value")


def _store_by_another_thread(context: RuleContext, load: Term) -> MemoryAccess | None:
    """A store of a `ThreadIndex` into the buffer that is loaded from, at another element than the load's."""
    source, _, element = load.args
    for access in context.trace.accesses:
        if access.value is None or access.buffer.name != source.buffer_name or access.pointer.offset is element:
            continue
        if any(isinstance(part, ThreadIndex) for part in parts_of(access.value)):
            return access
    return None


def _taken_from_another_thread(context: RuleContext, use: ApiCall, index: Term, store: MemoryAccess) -> Finding:
    note = (store.site, "it is stored here")
    if terms.reads_ids(index, use.reach.guard) or _has_one_thread(context):
        message = "this `ThreadIndex` is another thread's; it is right only if no two threads use the same one"
        return warning(use.site, message, note)
    return error(use.site, "this `ThreadIndex` is another thread's, and the whole block uses it", note)


def _has_one_thread(context: RuleContext) -> bool:
    return all(scenario.grid == scenario.block == (1, 1, 1) for scenario in context.scenarios)
