from collections.abc import Iterator

from oxide_analyzers.ptx import graph
from oxide_analyzers.rules.compiled import Compiled, Hint, cost


@cost("cost-bounds-check")
def bounds_check(compiled: Compiled) -> Iterator[Hint]:
    """A bounds check is left inside a loop.

    Each round pays for a comparison and a branch, and the branch keeps loads from being batched.
    Take the slice once before the loop and iterate over it, or use a view.

    ```rust bad
    use cuda_device::*;

    #[kernel]
    pub fn even_sums(width: usize, rows: &[f32], mut out: DisjointSlice<f32>) {
        let index = thread::index_1d();
        let i = index.get();
        if let Some(cell) = out.get_mut(index) {
            let mut sum = 0.0;
            for k in 0..width {
                sum += rows[(i * width + k) * 2];
            }
            *cell = sum;
        }
    }
    ```

    ```rust good
    use cuda_device::*;

    #[kernel]
    pub fn even_sums(width: usize, rows: &[f32], mut out: DisjointSlice<f32>) {
        let index = thread::index_1d();
        let i = index.get();
        if let Some(cell) = out.get_mut(index) {
            let row = &rows[i * width * 2..][..width * 2];
            *cell = row.iter().step_by(2).sum();
        }
    }
    ```
    """
    looping: dict[str, set[int]] = {}
    for function, index, one in compiled.own():
        if one.guard and one.opcode in ("bra", "trap") and compiled.is_indexing(one):
            if function.name not in looping:
                looping[function.name] = graph.in_loops(function)
            fails = one.opcode == "trap" or any(graph.traps(function, to) for to in graph.successors(function, index))
            if fails and index in looping[function.name]:
                yield one, "a bounds check is left in this loop; slice once before it, and iterate over the slice"
