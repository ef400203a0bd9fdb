from collections.abc import Iterator

from oxide_analyzers.flow.trace import AccessKind, MemoryAccess
from oxide_analyzers.flow.values import Buffer, BufferKind
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.findings import Finding, call_note, warning
from oxide_analyzers.rules.rule import rule


@rule("disjoint-input-written")
def disjoint_input_written(context: RuleContext) -> Iterator[Finding]:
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
    first_writes: dict[Buffer, MemoryAccess] = {}
    for access in context.trace.accesses:
        # An element that is not a primitive may be an atomic or a cell, which is made to be written so.
        is_immutable = access.buffer.kind is BufferKind.INPUT and access.buffer.element is not None
        if is_immutable and access.kind is not AccessKind.READ:
            first_writes.setdefault(access.buffer, access)

    for buffer, write in first_writes.items():
        cure = "a slice of atomics" if write.kind is AccessKind.ATOMIC else "a `DisjointSlice`"
        message = f"`{buffer.name}` is a shared reference, so writing it is undefined behaviour; make it {cure}"
        yield warning(write.site, message, (buffer.site, "the parameter"), call_note(write.reach))
