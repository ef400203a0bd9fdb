"""The rules that report the prover's violations. Each function is a manual, and returns the property it is about."""

from collections.abc import Callable

from oxide_analyzers.prover.problem import SafetyProperty
from oxide_analyzers.rules.rule import Rule

_Manual = Callable[[], SafetyProperty]

PROOFS: dict[str, Rule[_Manual]] = {}
RULE_NAMES: dict[SafetyProperty, list[str]] = {}
"""The rules that each property's violations go under. The first takes those that have no rule of their own."""


def rule_name(safety_property: SafetyProperty, finding_code: str) -> str:
    """A rule that is for one kind of finding has the name that a run gives that."""
    names = RULE_NAMES[safety_property]
    return finding_code if finding_code in names else names[0]


def _rule(name: str) -> Callable[[_Manual], _Manual]:
    def register(manual: _Manual) -> _Manual:
        PROOFS[name] = Rule(name, manual)
        RULE_NAMES.setdefault(manual(), []).append(name)
        return manual

    return register


@_rule("race-conflict")
def race_conflict() -> SafetyProperty:
    """A data race: two threads access one address, one of them changes it, and nothing orders them.

    The prover found the launch, and the emulator has replayed it. Put a barrier between the two
    accesses, use an atomic, or give each thread an element of its own. It is a warning if both threads
    only copy the same data to that address.

    A `cp.async` is such an access until the wait that covers its group. Other threads need a barrier
    after that wait.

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
    """An unchecked access is outside its slice, its shared array or its local array.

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
    """One thread waits at a barrier of its block or its warp that another never reaches.

    The prover found the launch, and the emulator has replayed it. It is a warning if the other thread has
    exited, which recent GPUs allow.

    It also reports a deadlock at an mbarrier, and an `mma` or `ldmatrix` that lacks a lane of its warp.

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


@_rule("race-unwritten-shared")
def race_unwritten_shared() -> SafetyProperty:
    """A thread reads shared memory that no thread has written, and the kernel's output depends on it.

    Shared memory starts with whatever an earlier block left there. Write every element that is read, and put a
    barrier between. The emulator has run the block twice, with different leftovers, and got different results.

    ```rust bad
    use cuda_device::*;

    #[kernel]
    pub fn pad(mut out: DisjointSlice<u32>) {
        static mut TILE: SharedArray<u32, 64> = SharedArray::UNINIT;
        let tid = thread::threadIdx_x() as usize;
        unsafe { if tid < 8 { TILE[tid] = 1 } };
        thread::sync_threads();
        if let Some((cell, _)) = out.get_mut_indexed() {
            *cell = unsafe { TILE[63 - tid] };
        }
    }
    ```

    ```rust good
    use cuda_device::*;

    #[kernel]
    pub fn pad(mut out: DisjointSlice<u32>) {
        static mut TILE: SharedArray<u32, 64> = SharedArray::UNINIT;
        let tid = thread::threadIdx_x() as usize;
        unsafe { TILE[tid] = if tid < 8 { 1 } else { 0 } };
        thread::sync_threads();
        if let Some((cell, _)) = out.get_mut_indexed() {
            *cell = unsafe { TILE[63 - tid] };
        }
    }
    ```
    """
    return SafetyProperty.RACES


@_rule("bounds-misaligned")
def bounds_misaligned() -> SafetyProperty:
    """An access is at an address that is not a multiple of its size, which stops the kernel.

    A type with `align(16)` is read or written as one access of 16 bytes. Pad each row to a multiple of that, or
    copy the elements one by one.

    ```rust bad
    use cuda_device::*;

    #[derive(Clone, Copy)]
    #[repr(C, align(16))]
    struct Quad([u32; 4]);

    #[kernel]
    pub fn sum_rows(input: &[u32], mut out: DisjointSlice<u32>) {
        let start = thread::index_1d().get() * 10;
        if let (Some(row), Some((cell, _))) = (input.get(start..start + 4), out.get_mut_indexed()) {
            let quad = unsafe { *row.as_ptr().cast::<Quad>() };
            *cell = quad.0[0] + quad.0[1] + quad.0[2] + quad.0[3];
        }
    }

    fn main() {
        let mut out = cuda_core::DeviceBuffer::<u32>::zeroed(&stream, 256).unwrap();
        let input = cuda_core::DeviceBuffer::<u32>::zeroed(&stream, 4096).unwrap();
        let config = cuda_core::LaunchConfig::for_num_elems(256);
        cuda_host::cuda_launch! {
            kernel: sum_rows, stream: stream, module: module, config: config, args: [slice(input), slice_mut(out)]
        };
    }
    ```

    ```rust good
    use cuda_device::*;

    #[derive(Clone, Copy)]
    #[repr(C, align(16))]
    struct Quad([u32; 4]);

    #[kernel]
    pub fn sum_rows(input: &[u32], mut out: DisjointSlice<u32>) {
        let start = thread::index_1d().get() * 12;
        if let (Some(row), Some((cell, _))) = (input.get(start..start + 4), out.get_mut_indexed()) {
            let quad = unsafe { *row.as_ptr().cast::<Quad>() };
            *cell = quad.0[0] + quad.0[1] + quad.0[2] + quad.0[3];
        }
    }

    fn main() {
        let mut out = cuda_core::DeviceBuffer::<u32>::zeroed(&stream, 256).unwrap();
        let input = cuda_core::DeviceBuffer::<u32>::zeroed(&stream, 4096).unwrap();
        let config = cuda_core::LaunchConfig::for_num_elems(256);
        cuda_host::cuda_launch! {
            kernel: sum_rows, stream: stream, module: module, config: config, args: [slice(input), slice_mut(out)]
        };
    }
    ```
    """
    return SafetyProperty.BOUNDS


@_rule("bounds-wrapped-index")
def bounds_wrapped_index() -> SafetyProperty:
    """An index overflows its type at the launch's own sizes, so the access is to the wrong element.

    A product of sizes that overflows, such as `rows * cols` as a bound, is reported too.
    Widen the operands before the arithmetic, not its result. If wrapping is meant, say so with `wrapping_mul` or
    `wrapping_add`. Where the sizes are known only at run time, the proof states a limit on them instead.

    ```rust bad
    use cuda_device::*;

    #[kernel]
    pub fn first_column(input: &[u32], mut out: DisjointSlice<u32>) {
        let row = thread::index_1d().get() as u32;
        if let Some((cell, _)) = out.get_mut_indexed() {
            *cell = input[(row * 4096) as usize];
        }
    }

    fn main() {
        let mut out = cuda_core::DeviceBuffer::<u32>::zeroed(&stream, 1_100_000).unwrap();
        let input = cuda_core::DeviceBuffer::<u32>::zeroed(&stream, 1_100_000 * 4096).unwrap();
        let config = cuda_core::LaunchConfig::for_num_elems(1_100_000);
        cuda_host::cuda_launch! {
            kernel: first_column, stream: stream, module: module, config: config, args: [slice(input), slice_mut(out)]
        };
    }
    ```

    ```rust good
    use cuda_device::*;

    #[kernel]
    pub fn first_column(input: &[u32], mut out: DisjointSlice<u32>) {
        let row = thread::index_1d().get() as u32;
        if let Some((cell, _)) = out.get_mut_indexed() {
            *cell = input[row as usize * 4096];
        }
    }

    fn main() {
        let mut out = cuda_core::DeviceBuffer::<u32>::zeroed(&stream, 1_100_000).unwrap();
        let input = cuda_core::DeviceBuffer::<u32>::zeroed(&stream, 1_100_000 * 4096).unwrap();
        let config = cuda_core::LaunchConfig::for_num_elems(1_100_000);
        cuda_host::cuda_launch! {
            kernel: first_column, stream: stream, module: module, config: config, args: [slice(input), slice_mut(out)]
        };
    }
    ```
    """
    return SafetyProperty.BOUNDS


@_rule("bounds-certain-panic")
def bounds_certain_panic() -> SafetyProperty:
    """A checked index is out of range, or an assertion fails, every time that this launch runs.

    A check that only some sizes or some data fail is not reported: a proof takes it as a precondition.

    ```rust bad
    use cuda_device::*;

    #[kernel]
    pub fn differences(input: &[u32], mut out: DisjointSlice<u32>) {
        let i = thread::index_1d().get();
        if let Some((cell, _)) = out.get_mut_indexed() {
            *cell = input[i + 1] - input[i];
        }
    }

    fn main() {
        let mut out = cuda_core::DeviceBuffer::<u32>::zeroed(&stream, 1024).unwrap();
        let input = cuda_core::DeviceBuffer::<u32>::zeroed(&stream, 1024).unwrap();
        let config = cuda_core::LaunchConfig::for_num_elems(1024);
        cuda_host::cuda_launch! {
            kernel: differences, stream: stream, module: module, config: config, args: [slice(input), slice_mut(out)]
        };
    }
    ```

    ```rust good
    use cuda_device::*;

    #[kernel]
    pub fn differences(input: &[u32], mut out: DisjointSlice<u32>) {
        let i = thread::index_1d().get();
        if let Some((cell, _)) = out.get_mut_indexed() {
            *cell = input[(i + 1) % input.len()] - input[i];
        }
    }

    fn main() {
        let mut out = cuda_core::DeviceBuffer::<u32>::zeroed(&stream, 1024).unwrap();
        let input = cuda_core::DeviceBuffer::<u32>::zeroed(&stream, 1024).unwrap();
        let config = cuda_core::LaunchConfig::for_num_elems(1024);
        cuda_host::cuda_launch! {
            kernel: differences, stream: stream, module: module, config: config, args: [slice(input), slice_mut(out)]
        };
    }
    ```
    """
    return SafetyProperty.BOUNDS
