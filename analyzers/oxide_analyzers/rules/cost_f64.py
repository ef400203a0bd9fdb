from collections.abc import Iterator

from oxide_analyzers.rules.compiled import Compiled, Hint, cost

_ARITHMETIC = ("add", "sub", "mul", "fma", "div", "sqrt", "rcp", "rsqrt")


@cost("cost-f64")
def double_precision(compiled: Compiled) -> Iterator[Hint]:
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
    if "f64" not in compiled.types and None not in compiled.types:
        found = (one for _, _, one in compiled.own() if one.opcode in _ARITHMETIC and "f64" in one.modifiers)
        if first := next(found, None):
            yield first, "this computes in `f64`, which most GPUs do at 1/64 of the rate; was `f32` meant?"
