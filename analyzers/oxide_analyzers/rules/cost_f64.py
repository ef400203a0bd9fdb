from collections.abc import Iterator

from oxide_analyzers.ptx.datatypes import DataType
from oxide_analyzers.rules.compiled import CompiledKernel, CostHint, cost
from oxide_analyzers.rules.cures import Cure

_ARITHMETIC = ("add", "sub", "mul", "fma", "div", "sqrt", "rcp", "rsqrt")
_MESSAGE = "this computes in `f64`, which most GPUs do at 1/64 of the rate; was `f32` meant?"


@cost("cost-f64")
def cost_f64(kernel: CompiledKernel) -> Iterator[CostHint]:
    """A kernel computes in `f64`, though none of its parameters is one.

    A float literal is an `f64` unless something says otherwise. Outside data centres, GPUs do `f64`
    at 1/64 of the rate of `f32`. Give the literal or the variable the type `f32`.

    ```rust bad
    use cuda_device::*;

    #[kernel]
    pub fn decay(steps: u32, mut out: DisjointSlice<f32>) {
        let index = thread::index_1d();
        let i = index.get();
        if let Some(cell) = out.get_mut(index) {
            let mut level = 1.0;
            for _ in 0..steps {
                level *= 0.99;
            }
            *cell = level as f32 + i as f32;
        }
    }
    ```

    ```rust good
    use cuda_device::*;

    #[kernel]
    pub fn decay(steps: u32, mut out: DisjointSlice<f32>) {
        let index = thread::index_1d();
        let i = index.get();
        if let Some(cell) = out.get_mut(index) {
            let mut level = 1.0f32;
            for _ in 0..steps {
                level *= 0.99;
            }
            *cell = level + i as f32;
        }
    }
    ```
    """
    if "f64" in kernel.parameter_types or None in kernel.parameter_types:
        return
    doubles = []
    for instruction in kernel.user_instructions():
        if instruction.mnemonic.opcode in _ARITHMETIC and DataType.F64 in instruction.mnemonic.types:
            doubles.append(instruction)
    if doubles:
        yield CostHint(doubles[0], _MESSAGE, Cure(single_precision=frozenset(double.line for double in doubles)))
