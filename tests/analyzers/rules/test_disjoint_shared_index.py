import pytest

from tests.markup import CLEAR, PRELUDE, analyse, check, finding, kernel, launch, text_at, verdicts

ERROR = ["error disjoint-shared-index"]
WARNING = ["warning disjoint-shared-index"]


def write(index, guard="true"):
    return f"if {guard} {{ let at = {index}; if at < out.len() {{ *out.get_unchecked_mut(at) = a[i]; }} }}"


def test_the_index_is_underlined_with_a_witness():
    check("""
        #[kernel]
        fn k(mut out: DisjointSlice<f32>) {
            let i = thread::index_1d().get();
            if i >= out.len() { return; }
            unsafe { *out.get_unchecked_mut(i / 2) = 1.0 };
            //                              ^^^^^ error disjoint-shared-index: threads 0 and 1 both write `out[0]`
        }
    """)


@pytest.mark.parametrize("index", ["0", "n - 1", "i / 2", "i >> 3", "i & !1", "bid", "i - i % 4", "i.min(0)"])
def test_indices_that_any_two_threads_share(index):
    assert verdicts(kernel(write(index))) == ERROR


@pytest.mark.parametrize(
    ("index", "guard"),
    [
        ("i", "true"),
        ("2 * i + 1", "true"),
        ("n - 1 - i", "i < n"),
        ("i ^ 1", "true"),
        ("0", "i == 0"),
        ("0", "(tid == 0) & (bid == 0)"),
        ("bid", "tid == 0"),
        ("bid", "tid + 1 == thread::blockDim_x() as usize"),
        ("i / 32", "tid % 32 == 0 && thread::blockDim_x() % 32 == 0"),
        ("i / 2", "i % 2 == 1"),
        ("i % n", "i < n"),
        ("a[i] as usize", "true"),
        ("0", "a[i] == 7.0"),
        ("0", "unknown::is_leader()"),
        ("unknown::slot()", "true"),
        ("i.wrapping_sub(1)", "true"),
    ],
)
def test_indices_of_their_own_and_unknown_ones_are_quiet(index, guard):
    assert verdicts(kernel(write(index, guard))) == []


def test_an_early_return_picks_one_thread():
    assert verdicts(kernel(f"if i != 0 {{ return; }} {write('0')}")) == []


def test_an_assertion_on_the_geometry_is_believed():
    assert verdicts(kernel(f"assert_eq!(thread::gridDim_x(), 1); {write('tid')}")) == []


def test_a_shared_index_that_is_only_read_is_no_race():
    assert verdicts(kernel("if out.len() > 0 { let _ = *out.get_unchecked_mut(0); }")) == []


def test_the_thread_id_alone_depends_on_the_launch():
    body = kernel(write("tid"))
    assert verdicts(body) == WARNING
    assert verdicts(body + launch(1, 256, length="256")) == []
    assert verdicts(body + launch(16, 256)) == ERROR


def test_a_constant_index_is_right_for_one_thread():
    assert verdicts(kernel(write("0")) + launch(1, 1, length="1")) == []


def test_a_remainder_depends_on_the_launch():
    body = kernel(write("i % 1024"))
    assert verdicts(body + launch(4, 256, length="1024")) == []
    assert verdicts(body + launch(16, 256)) == ERROR


def test_loops():
    stride = "(thread::gridDim_x() * thread::blockDim_x()) as usize"
    assert verdicts(kernel(f"let mut j = i; while j < n {{ {write('j')} j += {stride}; }}")) == []
    assert verdicts(kernel(f"for j in (i..n).step_by({stride}) {{ {write('j')} }}")) == []
    assert verdicts(kernel(f"for j in 0..4 {{ {write('4 * i + j')} }}")) == []
    assert verdicts(kernel(f"for j in 0..5 {{ {write('4 * i + j')} }}")) == ERROR
    assert verdicts(kernel(f"for j in 0..4 {{ {write('4 * i + j')} if j == 1 {{ break; }} }}")) == []


def test_a_barrier_orders_the_threads_of_one_block():
    one_by_one = f"for step in 0..4 {{ {write('bid', 'tid == step')} thread::sync_threads(); }}"
    assert verdicts(kernel(one_by_one)) == []
    assert verdicts(kernel(one_by_one.replace("thread::sync_threads();", ""))) == ERROR


def test_a_lock_is_not_seen_through():
    lock = "while lock[0].compare_exchange(0, 1, AtomicOrdering::Acquire, AtomicOrdering::Relaxed).is_err() {}"
    assert verdicts(kernel(lock + write("0"), "a: &[f32], lock: &[DeviceAtomicU32], mut out: DisjointSlice<f32>")) == []


def test_two_writes_that_overlap():
    assert verdicts(kernel(write("2 * i") + write("2 * i + 1"))) == []
    assert verdicts(kernel(write("i") + write("i + 1"))) == ERROR


def test_raw_pointers_that_are_saved_and_offset_again():
    row = "if 4 * i + 4 <= out.len() { let row = out.as_mut_ptr().add(4 * i); row.add(3).write(a[i]); }"
    assert verdicts(kernel(row)) == []
    assert verdicts(kernel(row.replace("add(4 * i)", "add(i / 4)"))) == ERROR


def test_one_value_stored_by_all_is_only_noted():
    assert verdicts(kernel("*flag = 1;", "flag: *mut u32")) == ["info disjoint-shared-index"]
    assert verdicts(kernel("*flag += 1;", "flag: *mut u32")) == ERROR


def test_a_write_in_a_helper_of_another_file():
    analysis = check(
        """
        mod store;
        use store::put as save;
        #[kernel]
        fn k(mut out: DisjointSlice<f32>) { save(&mut out, thread::index_1d().get() / 2); }
        """,
        store="""
        pub fn put(to: &mut cuda_device::DisjointSlice<f32>, at: usize) {
            if at < to.len() { unsafe { *to.get_unchecked_mut(at) = 1.0 } }
            //                                                ^^ error disjoint-shared-index
        }
        """,
    )
    assert analysis.diagnostics[0].related[0].span.path == "/src/main.rs"


def test_a_write_in_a_local_macro():
    macro = """macro_rules! put {
        ($to:expr, $($at:expr),*) => { $(if $at < $to.len() { *$to.get_unchecked_mut($at) = 1.0; })* }
    }"""
    assert verdicts(kernel("put!(out, 2 * i, 2 * i + 1);", items=macro)) == []
    assert verdicts(kernel("put!(out, i / 2);", items=macro)) == ERROR


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("let v = warp::reduce_sum_f32(a[i]);", WARNING),
        ("let mut v = a[i]; for d in [16, 8, 4, 2, 1] { v += warp::shuffle_xor_f32(v, d); }", WARNING),
        ("let v = warp::shuffle_down_f32(a[i], 1);", ERROR),
    ],
)
def test_a_warp_may_have_made_the_values_equal(value, expected):
    assert verdicts(kernel(value + write("i / 32").replace("= a[i]", "= v"))) == expected


def test_a_mutable_slice_checks_bounds_but_not_ownership():
    assert verdicts(kernel("out[i / 2] = 1.0;", "out: &mut [f32]")) == ERROR
    assert verdicts(kernel("out[i] = 1.0;", "out: &mut [f32]")) == []


def test_an_index_that_wraps_at_a_parameter():
    text = kernel("out[i % n] = 1.0;", "n: usize, out: &mut [f32]")
    assert verdicts(text) == WARNING
    assert finding(text).endswith("`k` is right only if the divisor is at least the number of threads")


def test_a_histogram_without_atomics():
    assert finding(kernel("out[a[i] as usize] += 1.0;", "a: &[u8], out: &mut [f32]")) == (
        "warning disjoint-shared-index: this update of `out` is a data race if `a` gives two threads the same index; "
        "use an atomic"
    )


def test_an_index_that_repeats_only_in_large_blocks():
    text = kernel(write("bid * 64 + tid % 64"))
    assert finding(text).endswith("`k` is right only if its blocks are smaller than that")


def test_different_fields_of_one_element_do_not_race():
    body = "if tid % 2 == 0 { out[i / 2].x = 1.0; } else { out[i / 2].FIELD = 1.0; }"
    assert verdicts(kernel(body.replace("FIELD", "y"), "out: &mut [Point]")) == []
    assert "both write `out[0].x`" in finding(kernel(body.replace("FIELD", "x"), "out: &mut [Point]"))


def test_of_a_checked_and_an_unchecked_write_the_unchecked_is_blamed():
    analysis = analyse(PRELUDE + kernel(write("i + 1") + CLEAR))
    (diagnostic,) = analysis.diagnostics
    assert (diagnostic.code, text_at(analysis, diagnostic.span)) == ("disjoint-shared-index", "at")


def test_a_race_that_needs_a_large_size_is_no_error_where_the_size_is_not_followed():
    body = "let at = i % 12 * 12 + i / 12; if i < n && at < out.len() { unsafe { *out.as_mut_ptr().add(at) = a[i] }; }"
    grid = "(n as u32).div_ceil(256)"
    assert verdicts(kernel(body) + launch(grid, 256, length="elsewhere().len() * 12")) == []
    assert verdicts(kernel(body) + launch(grid, 256, length="20 * 12")) == ["error disjoint-shared-index"]
