"""Each mistake beside correct code that resembles it."""

from pathlib import Path

import pytest

from oxide_analyzers.model.dialect import Generation
from tests.markup import analyse, check, kernel, launch, verdicts

CLEAR = "if let Some(cell) = out.get_mut(thread::index_1d()) { *cell = 0.0; }"
SYNC = "thread::sync_threads();"
STRIDE = "(thread::gridDim_x() * thread::blockDim_x()) as usize"
ROTATE = "let next = *out.get_unchecked_mut((i + 1) % 256); {} if i < out.len() {{ *out.get_unchecked_mut(i) = next; }}"
TILE = "static mut T: SharedArray<f32, 128> = SharedArray::UNINIT;"
DYNAMIC = "*DynamicSharedArray::<f32>::get().add(tid) = 1.0;"
PASS = f"static mut T: SharedArray<ThreadIndex, 256> = SharedArray::UNINIT; T[tid] = thread::index_1d(); {SYNC}"
FIXED = "let at = bid * 256 + tid; if at < out.len() { *out.get_unchecked_mut(at) = 1.0; }"
FOUR = "for k in 0..4 { let at = bid * 1024 + k * 256 + tid; if at < out.len() { *out.get_unchecked_mut(at) = 1.0; } }"


def macro(arguments, more="", grid=16, name="cuda_launch"):
    return f"""fn main() {{
        let a = DeviceBuffer::<f32>::zeroed(&stream, 4096).unwrap();
        let bytes = DeviceBuffer::<u8>::zeroed(&stream, 4096).unwrap();
        let mut out = DeviceBuffer::<f32>::zeroed(&stream, 4096).unwrap();
        let config = LaunchConfig {{ grid_dim: ({grid}, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 }};
        {name}! {{ kernel: kernels::k, stream: s, module: m, config: config, {more} args: [{arguments}] }}.unwrap();
    }}"""


PLAIN = "slice(a), 4096usize, slice_mut(out)"
CASES = {
    "neighbour": (kernel(ROTATE.format("")) + launch(1, 256, length="256"), "error disjoint-neighbour-read"),
    "neighbour across a barrier": (kernel(ROTATE.format(SYNC)) + launch(1, 256, length="256"), None),
    "a barrier does not order blocks": (
        kernel(ROTATE.format(SYNC)) + launch(2, 128, length="256"),
        "error disjoint-neighbour-read",
    ),
    "own element": (kernel("if i < out.len() { *out.get_unchecked_mut(i) += *out.get_unchecked_mut(i); }"), None),
    "unbounded": (kernel("*out.get_unchecked_mut(i) = 1.0;"), "warning disjoint-unbounded"),
    "unbounded, exact grid": (kernel("*out.get_unchecked_mut(i) = 1.0;") + launch(16, 256), None),
    "unbounded, rounded grid": (
        kernel("*out.get_unchecked_mut(i) = 1.0;") + launch(4, 256, length="1000"),
        "error disjoint-unbounded",
    ),
    "unbounded, any size": (
        kernel("*out.get_unchecked_mut(i) = 1.0;") + launch("(n as u32).div_ceil(256)", 256, length="size()"),
        "warning disjoint-unbounded",
    ),
    "mutable slice": (kernel("out[i / 2] = 1.0;", "out: &mut [f32]"), "error disjoint-shared-index"),
    "mutable slice, own index": (kernel("out[i] = 1.0;", "out: &mut [f32]"), None),
    "wraps at a parameter": (kernel("out[i % n] = 1.0;", "n: usize, out: &mut [f32]"), "warning disjoint-shared-index"),
    "histogram": (kernel("out[a[i] as usize] += 1.0;", "a: &[u8], out: &mut [f32]"), "warning disjoint-shared-index"),
    "cast input": (
        kernel("*(a.as_ptr() as *mut f32).add(i % a.len() / 1) = 1.0;") + launch(16, 256),
        "warning disjoint-input-written",
    ),
    "cast output": (kernel("atomic::DeviceAtomicF32::from_ptr(out.as_mut_ptr()).fetch_add(1.0, Relaxed);"), None),
    "in place": (kernel(CLEAR.replace("0.0", "a[i]")) + macro("slice(out), 4096usize, slice_mut(out)"), None),
    "in place, shifted": (
        kernel(CLEAR.replace("0.0", "a[i ^ 1]")) + macro("slice(out), 4096usize, slice_mut(out)"),
        "error disjoint-same-buffer",
    ),
    "literal block": (kernel(FIXED) + launch(16, 256), None),
    "literal block, larger": (kernel(FIXED) + launch(16, 512), "error launch-block-size"),
    "literal block, smaller": (kernel(FIXED) + launch(16, 128), "error launch-block-size"),
    "four for each thread": (kernel(FOUR) + launch(4, 256), None),
    "part of a block": (kernel(f"if tid < 256 {{ {FIXED} }}") + launch(16, 512), None),
    "rounds down": (kernel(CLEAR) + launch("n as u32 / 256", 256, length="1000"), "error launch-coverage"),
    "rounds down, any size": (
        kernel(CLEAR) + launch("n as u32 / 256", 256, length="size()"),
        "warning launch-coverage",
    ),
    "rounds up by hand": (kernel(CLEAR) + launch("(n as u32 + 255) / 256", 256, length="size()"), None),
    "strides the grid": (
        kernel(f"let mut j = i; while j < out.len() {{ *out.get_unchecked_mut(j) = 0.0; j += {STRIDE}; }}")
        + launch(2, 256),
        None,
    ),
    "zero": (kernel(CLEAR) + launch("n as u32 / 256", 256, length="100"), "error launch-limits"),
    "tall grid": (kernel("") + launch((1, 65536, 1), 1), "error launch-limits"),
    "shared array": (kernel(f"{TILE} T[tid] = 1.0;") + launch(1, 256), "error launch-shared-size"),
    "shared array, guarded": (kernel(f"{TILE} if tid < 128 {{ T[tid] = 1.0; }}") + launch(1, 256), None),
    "dynamic shared": (kernel(DYNAMIC) + launch(1, 256, shared=256), "error launch-shared-size"),
    "dynamic shared, enough": (kernel(DYNAMIC) + launch(1, 256, shared="256 * size_of::<f32>() as u32"), None),
    "no cluster": (kernel("cluster::cluster_sync();") + macro(PLAIN), "warning launch-cluster"),
    "cluster_dim": (kernel("cluster::cluster_sync();") + macro(PLAIN, "cluster_dim: (2, 1, 1),"), None),
    "cluster_dim, odd": (kernel("") + macro(PLAIN, "cluster_dim: (3, 1, 1),"), "error launch-cluster"),
    "not cooperative": (kernel("grid::sync();") + macro(PLAIN), "error launch-cooperative"),
    "cooperative": (kernel("grid::sync();") + macro(PLAIN, "cooperative: true,"), None),
    "too few": (kernel("") + macro("slice(a), slice_mut(out)"), "error launch-arguments"),
    "narrow": (kernel("") + macro("slice(a), 4096u32, slice_mut(out)"), "error launch-arguments"),
    "swapped": (kernel("") + macro("4096usize, slice(a), slice_mut(out)"), "error launch-arguments"),
    "other elements": (kernel("") + macro("slice(bytes), n, slice_mut(out)"), "warning launch-arguments"),
    "not mutable": (kernel("") + macro("slice(a), n, slice(out)"), "warning launch-arguments"),
    "pointer and length": (kernel("") + macro("address, count, n, slice_mut(out)"), None),
    "the project's own macro": (
        kernel("") + "macro_rules! cuda_launch { ($($t:tt)*) => { driver($($t)*) } }" + macro("slice(a)"),
        "error launch-arguments",
    ),
    "uniform barrier": (kernel(f"if bid % 2 == 0 && n > 4 {{ {SYNC} }}"), None),
    "early return": (kernel(f"if i >= n {{ return; }} {SYNC}"), "warning sync-divergent-barrier"),
    "early return, whole blocks": (kernel(f"if i >= n {{ return; }} {SYNC}") + launch(16, 256), None),
    "early return, a tail": (
        kernel(f"if i >= n {{ return; }} {SYNC}") + launch(4, 256, length="1000"),
        "error sync-divergent-barrier",
    ),
    "a trap is no divergence": (kernel(f"if i >= n {{ panic!(); }} {SYNC}"), None),
    "a helper's return": (kernel(f"help(tid); {SYNC}", items="fn help(t: usize) { if t > 3 { return; } }"), None),
    "halving": (kernel(f"let mut s = 128; while s > 0 {{ if tid < s {{ }} {SYNC} s >>= 1; }}"), None),
    "halving, leaves": (kernel(f"let mut s = 256; while tid < s {{ {SYNC} s /= 2; }}"), "error sync-divergent-barrier"),
    "by data": (kernel(f"if a[i] > 0.0 {{ {SYNC} }}"), "warning sync-divergent-barrier"),
    "by the block's data": (kernel(f"if a[bid] > 0.0 {{ {SYNC} }}"), None),
    "first warp": (kernel("if tid >> 5 == 0 { warp::shuffle_down(1, 16); }"), None),
    "half a warp": (kernel("if tid % 32 < 16 { warp::ballot(true); }"), "error sync-divergent-warp"),
    "half a warp, masked": (kernel("if tid % 32 < 16 { warp::ballot_sync(0xffff, true); }"), None),
    "half a warp, full mask": (
        kernel("if tid % 32 < 16 { warp::ballot_sync(!0, true); }"),
        "error sync-divergent-warp",
    ),
    "shuffle among those left": (kernel("if tid >= 4 { return; } warp::shuffle_xor(1, 1);"), None),
    "shuffle from one that left": (
        kernel("if tid >= 4 { return; } warp::shuffle_xor(1, 4);"),
        "error sync-divergent-warp",
    ),
    "renamed index": (kernel("own();", items="use thread::index_1d as own;"), "error disjoint-unrewritten-index"),
    "index in a macro": (kernel("assert!(thread::index_1d().get() < n);"), "error disjoint-unrewritten-index"),
    "index in a closure": (kernel("let own = || thread::index_1d(); own();"), None),
}


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    text, expected = CASES[name]
    assert verdicts(text) == ([expected] if expected else [])


def test_a_thread_index_passed_through_shared_memory():
    for slot, expected in [
        ("tid", []),
        ("0", ["error disjoint-forged-index"]),
        ("tid / 2", ["warning disjoint-forged-index"]),
    ]:
        assert verdicts(kernel(f"{PASS} *out.get_mut(T[{slot}]).unwrap() = 1.0;"), Generation.V0_1) == expected


def test_v0_1_has_nothing_to_rewrite():
    assert verdicts(kernel("own();", items="fn own() { thread::index_1d(); }"), Generation.V0_1) == []


def test_suppression():
    check("""
        // oxide-lsp: allow(sync-divergent-barrier): the others have nothing to wait for
        #[kernel]
        fn whole() { if thread::threadIdx_x() < 4 { thread::sync_threads(); } }
        #[kernel]
        fn lines() {
            if thread::threadIdx_x() < 4 {
                thread::sync_threads(); // oxide-lsp: allow(stride-zero, sync-divergent-barrier): as above
                // oxide-lsp: allow(sync-divergent-barrier): as above
                thread::sync_threads();
                thread::sync_threads();
              //^^^^^^^^^^^^^^^^^^^^^^ error sync-divergent-barrier: thread 0 of block 0 waits here; thread 4 of
                // oxide-lsp: allow(stride-zero)
              //^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ warning invalid-suppression: no effect without a reason
                // oxide-lsp: allow(strides): no
              //^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ warning invalid-suppression: `strides` is not a rule
            }
        }
    """)


@pytest.mark.parametrize("cut", ["\0", "fn main", "fn blocks"], ids=["known sizes", "any sizes", "no launches"])
def test_habits_of_real_kernels(cut):
    analysis = analyse(Path(__file__).with_name("habits.rs").read_text().partition(cut)[0])
    assert len(analysis.kernels) == 10 and not analysis.unchecked
    assert len(analysis.launches) == (0 if cut == "fn blocks" else 10)
    assert [(one.severity.value, one.code, one.message) for one in analysis.diagnostics] == []
