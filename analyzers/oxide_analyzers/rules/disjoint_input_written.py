from collections.abc import Iterator

from oxide_analyzers.flow.trace import Action
from oxide_analyzers.flow.values import BufferKind
from oxide_analyzers.rules.base import Finding, RuleContext, call_note, rule, warning


@rule("disjoint-input-written")
def disjoint_input_written(subject: RuleContext) -> Iterator[Finding]:
    """A `&[T]` parameter is written through a cast pointer.

    Rust promises that nothing behind a shared reference changes, so this is undefined behaviour
    even with an atomic, and an optimiser may drop the write. Take a `DisjointSlice<T>`, from which
    a cast is fine, or a slice of atomics such as `&[DeviceAtomicU32]`.

    ```rust bad
    use cuda_device::*;

    #[kernel]
    pub fn count(total: &[u32]) {
        let total = unsafe { atomic::DeviceAtomicU32::from_ptr(total.as_ptr() as *mut u32) };
        total.fetch_add(1, atomic::AtomicOrdering::Relaxed);
    }
    ```

    ```rust good
    use cuda_device::*;

    #[kernel]
    pub fn count(total: &[atomic::DeviceAtomicU32]) {
        let total = &total[0];
        total.fetch_add(1, atomic::AtomicOrdering::Relaxed);
    }
    ```
    """
    # An element that is not a primitive may be an atomic or a cell, which is made to be written so.
    writes = [
        a for a in subject.trace.accesses if a.action is not Action.READ and a.pointer.buffer.kind is BufferKind.INPUT
    ]
    for buffer, access in {a.pointer.buffer: a for a in reversed(writes) if a.pointer.buffer.element}.items():
        cure = "a slice of atomics" if access.action is Action.ATOMIC else "a `DisjointSlice`"
        message = f"`{buffer.name}` is a shared reference, so writing it is undefined behaviour; make it {cure}"
        yield warning(access.site, message, (buffer.site, "the parameter"), call_note(access))
