from collections.abc import Iterator

from oxide_analyzers.ptx.datatypes import DataType
from oxide_analyzers.rules.compiled import CompiledKernel, CostHint, cost
from oxide_analyzers.rules.cures import Cure

_MESSAGE = "this is a 64-bit division, which is a slow routine on a GPU; use `u32`, or a constant divisor"


@cost("cost-wide-division")
def cost_wide_division(kernel: CompiledKernel) -> Iterator[CostHint]:
    """A division or a remainder is done in 64 bits.

    `usize` has 64 bits on the GPU, and no instruction divides those: it takes a routine of about a
    hundred. Cast both sides to `u32`, or make the divisor a constant. LLVM adds a short cut for values that
    fit in 32 bits, so there is no hint while they do.

    ```rust bad
    use cuda_device::*;

    #[kernel]
    pub fn scramble(modulus: u64, mut out: DisjointSlice<u64>) {
        let index = thread::index_1d();
        let mut state = index.get() as u64;
        for _ in 0..16 {
            state = (state + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15) % modulus;
        }
        if let Some(cell) = out.get_mut(index) {
            *cell = state;
        }
    }
    ```

    ```rust good
    use cuda_device::*;

    #[kernel]
    pub fn scramble(mut out: DisjointSlice<u64>) {
        let index = thread::index_1d();
        let mut state = index.get() as u64;
        for _ in 0..16 {
            state = (state + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15) % 1_000_000_007;
        }
        if let Some(cell) = out.get_mut(index) {
            *cell = state;
        }
    }
    ```
    """
    for instruction in kernel.user_instructions():
        mnemonic = instruction.mnemonic
        if mnemonic.opcode in ("div", "rem") and mnemonic.types in ((DataType.U64,), (DataType.S64,)):
            yield CostHint(instruction, _MESSAGE, Cure(removed=frozenset({instruction.line})))
