"""The rules that report the prover's violations. Each function is a manual, and returns the property it is about."""

from collections.abc import Callable

from oxide_analyzers.prover.problem import SafetyProperty
from oxide_analyzers.rules.rule import Rule

_Manual = Callable[[], SafetyProperty]

PROOFS: dict[str, Rule[_Manual]] = {}
RULE_NAMES: dict[SafetyProperty, str] = {}


def _rule(name: str) -> Callable[[_Manual], _Manual]:
    def register(manual: _Manual) -> _Manual:
        PROOFS[name] = Rule(name, manual)
        RULE_NAMES[manual()] = name
        return manual

    return register


@_rule("race-conflict")
def race_conflict() -> SafetyProperty:
    """A data race: two threads access one address, one of them changes it, and nothing orders them.

    The prover found the launch, and the emulator has replayed it. Put a barrier between the two
    accesses, use an atomic, or give each thread an element of its own.

    ```rust bad
    use cuda_device::*;

    #[kernel]
    pub fn reverse(mut out: DisjointSlice<u32>) {
        static mut TILE: SharedArray<u32, 64> = SharedArray::UNINIT;
        let tid = thread::threadIdx_x() as usize;
        unsafe { TILE[tid] = tid as u32 };
        if let Some((cell, _)) = out.get_mut_indexed() {
            *cell = unsafe { TILE[63 - tid] };
        }
    }
    ```

    ```rust good
    use cuda_device::*;

    #[kernel]
    pub fn reverse(mut out: DisjointSlice<u32>) {
        static mut TILE: SharedArray<u32, 64> = SharedArray::UNINIT;
        let tid = thread::threadIdx_x() as usize;
        unsafe { TILE[tid] = tid as u32 };
        thread::sync_threads();
        if let Some((cell, _)) = out.get_mut_indexed() {
            *cell = unsafe { TILE[63 - tid] };
        }
    }
    ```
    """
    return SafetyProperty.RACES


@_rule("bounds-overrun")
def bounds_overrun() -> SafetyProperty:
    """An unchecked access is outside its slice or its shared array.

    The prover found the launch, and the emulator has replayed it. A raw pointer has no length, so it is not checked.

    ```rust bad
    use cuda_device::*;

    #[kernel]
    pub fn shift(mut out: DisjointSlice<u32>) {
        let i = thread::index_1d().get();
        if i < out.len() {
            unsafe { *out.as_mut_ptr().add(i + 1) = 1 };
        }
    }
    ```

    ```rust good
    use cuda_device::*;

    #[kernel]
    pub fn shift(mut out: DisjointSlice<u32>) {
        let i = thread::index_1d().get();
        if i + 1 < out.len() {
            unsafe { *out.as_mut_ptr().add(i + 1) = 1 };
        }
    }
    ```
    """
    return SafetyProperty.BOUNDS


@_rule("sync-barrier-missed")
def sync_barrier_missed() -> SafetyProperty:
    """One thread of a block waits at a barrier that another never reaches.

    The prover found the launch, and the emulator has replayed it. It is a warning if the other thread has
    exited, which recent GPUs allow.

    ```rust bad
    use cuda_device::*;

    #[kernel]
    pub fn wait(rounds: &[u8]) {
        for _ in 0..rounds[thread::threadIdx_x() as usize] {
            thread::sync_threads();
        }
    }
    ```

    ```rust good
    use cuda_device::*;

    #[kernel]
    pub fn wait(rounds: &[u8]) {
        for _ in 0..rounds[thread::blockIdx_x() as usize] {
            thread::sync_threads();
        }
    }
    ```
    """
    return SafetyProperty.BARRIERS
