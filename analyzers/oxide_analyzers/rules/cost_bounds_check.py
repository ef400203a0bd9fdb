from collections.abc import Iterator

from oxide_analyzers.ptx import control_flow, effects
from oxide_analyzers.ptx.syntax import PtxFunction
from oxide_analyzers.rules.compiled import CompiledKernel, CostHint, cost
from oxide_analyzers.rules.cures import Cure

_MESSAGE = "a bounds check is left in this loop; slice once before it, and iterate over the slice"


@cost("cost-bounds-check")
def cost_bounds_check(kernel: CompiledKernel) -> Iterator[CostHint]:
    """A bounds check is left inside a loop.

    Each iteration pays for a comparison and a branch, and the branch keeps loads from being batched.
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
    for function in kernel.functions:
        checks = [index for index in range(len(function.instructions)) if _is_bounds_check(kernel, function, index)]
        if not checks:
            continue
        in_loops = control_flow.in_loops(function)
        for index in checks:
            if index in in_loops:
                branch = function.instructions[index]
                lines = {branch.line, *_lines_of_comparison(function, index)}
                yield CostHint(branch, _MESSAGE, Cure(removed=frozenset(lines)))


def _lines_of_comparison(function: PtxFunction, index: int) -> list[int]:
    """That of the last instruction before a branch that sets its predicate, if there is one."""
    predicates = set(function.instructions[index].registers_read)
    for earlier in reversed(function.instructions[:index]):
        if predicates.intersection(earlier.registers_written):
            return [earlier.line]
    return []


def _is_bounds_check(kernel: CompiledKernel, function: PtxFunction, index: int) -> bool:
    """Whether an instruction is a conditional way to a trap, on a line of the user's that indexes."""
    instruction = function.instructions[index]
    if instruction.guard is None or not kernel.is_from_user(instruction):
        return False
    may_trap = isinstance(instruction.effect, effects.Trap)
    if isinstance(instruction.effect, effects.DirectBranch):
        targets = control_flow.successors(function, index)
        may_trap = any(control_flow.leads_to_trap(function, target) for target in targets)
    return may_trap and kernel.is_indexing(instruction)
