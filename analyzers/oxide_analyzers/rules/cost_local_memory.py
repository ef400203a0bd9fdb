from collections.abc import Iterator

from oxide_analyzers.rules.compiled import Compiled, Hint, cost


@cost("cost-local-memory")
def local_memory(compiled: Compiled) -> Iterator[Hint]:
    """An array is kept in local memory, which is as slow as global memory.

    Registers cannot be indexed, so an array stays in them only if every index is a constant once the
    loops are unrolled. Choose with `if` or `match`, unroll the loop, or use shared memory.

    ```rust bad
    use cuda_device::*;

    #[kernel]
    pub fn pick(x: &[u32], mut out: DisjointSlice<u32>) {
        let index = thread::index_1d();
        let i = index.get();
        if let Some(cell) = out.get_mut(index) {
            let mut counts = [0; 64];
            counts[x[i] as usize % 64] += 1;
            *cell = counts[i % 64];
        }
    }
    ```

    ```rust good
    use cuda_device::*;

    #[kernel]
    pub fn pick(x: &[u32], mut out: DisjointSlice<u32>) {
        let index = thread::index_1d();
        let i = index.get();
        if let Some(cell) = out.get_mut(index) {
            *cell = u32::from(x[i] as usize % 64 == i % 64);
        }
    }
    ```
    """
    accesses = (one for _, _, one in compiled.own() if one.opcode in ("ld", "st") and "local" in one.modifiers)
    first = next((one for one in accesses if compiled.is_indexing(one)), None) if compiled.stack_bytes else None
    if first is not None:
        size = f"{compiled.stack_bytes} bytes for each thread"
        yield first, f"this array is in local memory ({size}), not in registers; index it only with constants"
