from collections.abc import Iterator

from oxide_analyzers.ptx.datatypes import DataType
from oxide_analyzers.rules.compiled import CompiledKernel, CostHint, cost

_MESSAGE = "this is a 64-bit division, which is a slow routine on a GPU; cast to `u32` if the values fit"


@cost("cost-wide-division")
def cost_wide_division(kernel: CompiledKernel) -> Iterator[CostHint]:
    """A division or a remainder is done in 64 bits.

    `usize` has 64 bits on the GPU, and no instruction divides those: it takes a routine of about a
    hundred. Cast both sides to `u32`, or make the divisor a constant.

    ```rust bad
    use cuda_device::*;

    #[kernel]
    pub fn rows(width: usize, mut out: DisjointSlice<u32>) {
        let index = thread::index_1d();
        let i = index.get();
        if let Some(cell) = out.get_mut(index) {
            *cell = (i / width) as u32;
        }
    }
    ```

    ```rust good
    use cuda_device::*;

    #[kernel]
    pub fn rows(width: usize, mut out: DisjointSlice<u32>) {
        let index = thread::index_1d();
        let i = index.get();
        if let Some(cell) = out.get_mut(index) {
            *cell = i as u32 / width as u32;
        }
    }
    ```
    """
    for instruction in kernel.user_instructions():
        mnemonic = instruction.mnemonic
        if mnemonic.opcode in ("div", "rem") and mnemonic.types in ((DataType.U64,), (DataType.S64,)):
            yield CostHint(instruction, _MESSAGE)
