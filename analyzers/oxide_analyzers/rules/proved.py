"""The manuals of the prover's findings. Each gives the name of the property that it is about."""

from collections.abc import Callable

from oxide_analyzers.rules.base import Rule

PROOFS: dict[str, Rule[Callable[[], str]]] = {}


def _rule(name: str) -> Callable[[Callable[[], str]], None]:
    return lambda manual: PROOFS.update({name: Rule(name, manual)})


@_rule("race-conflict")
def race_conflict() -> str:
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
    return "races"


@_rule("bounds-overrun")
def bounds_overrun() -> str:
    """An unchecked access is outside its slice or its shared array.

    The prover found the launch, and the emulator has replayed it. A raw pointer has no length, so it is not judged.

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
    return "bounds"


@_rule("sync-barrier-missed")
def sync_barrier_missed() -> str:
    """One thread of a block waits at a barrier that another does not come to.

    The prover found the launch, and the emulator has replayed it. It is a warning if the other thread has
    ended, which recent GPUs allow.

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
    return "barriers"
