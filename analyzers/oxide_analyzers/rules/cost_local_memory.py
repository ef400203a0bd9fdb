from collections.abc import Iterator

from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.ptx.syntax import Instruction
from oxide_analyzers.rules.compiled import CompiledKernel, CostHint, cost
from oxide_analyzers.rules.cures import Cure


@cost("cost-local-memory")
def cost_local_memory(kernel: CompiledKernel) -> Iterator[CostHint]:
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
    if not kernel.stack_bytes:
        return
    size = f"{kernel.stack_bytes} bytes for each thread"
    message = f"this array is in local memory ({size}), not in registers; index it only with constants"
    accesses = list(filter(_is_local_access, kernel.module.instructions))  # those that fill an array have no line
    if indexing := next(filter(kernel.is_indexing, filter(kernel.is_from_user, accesses)), None):
        yield CostHint(indexing, message, Cure(removed=frozenset(access.line for access in accesses)))


def _is_local_access(instruction: Instruction) -> bool:
    return any(access.space is StateSpace.LOCAL for access in instruction.effect.accesses)
