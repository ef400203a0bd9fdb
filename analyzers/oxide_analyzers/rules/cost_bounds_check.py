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
    Take the slice once before the loop and iterate over it, or use a view, or check the last index before the loop.

    ```rust bad
    use cuda_device::*;

    #[kernel]
    pub fn column_sums(side: usize, matrix: &[f32], mut out: DisjointSlice<f32>) {
        let index = thread::index_1d();
        let column = index.get();
        let mut sum = 0.0;
        for row in 0..side {
            sum += matrix[row * side + column];
        }
        if let Some(cell) = out.get_mut(index) {
            *cell = sum;
        }
    }
    ```

    ```rust good
    use cuda_device::*;

    #[kernel]
    pub fn column_sums(side: usize, matrix: &[f32], mut out: DisjointSlice<f32>) {
        let index = thread::index_1d();
        let column = index.get();
        assert!(column < side && side * side <= matrix.len());
        let mut sum = 0.0;
        for row in 0..side {
            sum += unsafe { *matrix.get_unchecked(row * side + column) };
        }
        if let Some(cell) = out.get_mut(index) {
            *cell = sum;
        }
    }
    ```
    """
    for function in kernel.functions:
        checks = [index for index in range(len(function.instructions)) if _is_bounds_check(kernel, function, index)]
        if not checks:
            continue
        loops = control_flow.loops(function)
        for index in checks:
            innermost = next((loop for loop in reversed(loops) if index in loop.body), None)
            if innermost is None:
                continue
            branch = function.instructions[index]
            removed = frozenset({branch.line, *_lines_of_comparison(function, index)})
            unrolled = _lines_to_unroll(kernel, function, innermost, checks)
            yield CostHint(branch, _MESSAGE, Cure(removed=removed, unrolled=unrolled))


def _lines_to_unroll(
    kernel: CompiledKernel, function: PtxFunction, loop: control_flow.Loop, checks: list[int]
) -> frozenset[int]:
    """Those of a loop's body, if only its bounds checks keep the loads of several iterations apart."""
    others = [function.instructions[index] for index in loop.body.difference(checks)]
    branches = [other for other in others if other.guard and isinstance(other.effect, effects.ControlTransfer)]
    is_ordered = any(isinstance(other.effect, effects.BlockBarrier | effects.AtomicUpdate) for other in others)
    lines = frozenset(other.line for other in others)
    # As in a binary search, the next address may have to wait for the last load.
    follows_data = any(pattern.depends_on_data for instruction, pattern in kernel.accesses if instruction.line in lines)
    if len(branches) > 1 or is_ordered or follows_data:
        return frozenset()
    return lines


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
