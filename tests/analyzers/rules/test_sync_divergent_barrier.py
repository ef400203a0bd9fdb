import pytest

from tests.markup import SYNC, check, finding, kernel, launch, verdicts

ERROR = ["error sync-divergent-barrier"]
WARNING = ["warning sync-divergent-barrier"]
TILE = "static mut TILE: SharedArray<f32, 256> = SharedArray::UNINIT;"
RAGGED = launch(4, 256, length="1000")


def early_return(before="", after=""):
    return kernel(f"{TILE} {before} if i >= n {{ return; }} TILE[tid] = a[i]; {SYNC} {after}")


def test_the_barrier_is_underlined_with_a_witness():
    check("""
        #[kernel]
        fn k() {
            if thread::threadIdx_x() < 4 {
                thread::sync_threads();
              //^^^^^^^^^^^^^^^^^^^^^^ error sync-divergent-barrier: thread 0 of block 0 waits here; thread 4 of
            }
            thread::sync_threads();
        }
    """)


def test_an_early_return_depends_on_the_launch():
    reverses = early_return(after="let x = TILE[255 - tid];")
    assert verdicts(reverses) == WARNING
    assert verdicts(reverses + launch(16, 256)) == []
    assert finding(reverses + RAGGED) == (
        "error sync-divergent-barrier: thread 0 of block 3 waits here; thread 232 of block 3 never arrives, "
        "and leaves shared memory unwritten that is read afterwards"
    )


def test_a_thread_that_only_exits_is_a_warning():
    assert finding(early_return() + RAGGED) == (
        "warning sync-divergent-barrier: thread 0 of block 3 waits here; thread 232 of block 3 never arrives; "
        "it is right only if that thread exits, and the others need nothing from it"
    )
    assert verdicts(kernel(f"if tid != 0 {{ {SYNC} }}")) == WARNING


SUM = f"let mut s = 128; while s > 0 {{ if tid < s GUARD {{ TILE[tid] += TILE[tid + s]; }} {SYNC} s /= 2; }}"


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("", "let x = TILE[tid / 2];", "warning"),
        ("", "if i + 1 < n && tid < 255 { let x = TILE[tid + 1]; }", "warning"),
        ("", "if tid < 255 { let x = TILE[tid + 1]; }", "error"),
        (f"TILE[tid] = 0.0; {SYNC}", "let x = TILE[255 - tid];", "warning"),
        ("elsewhere::fill(&raw mut TILE);", "let x = TILE[255 - tid];", "warning"),
        ("", SUM.replace("GUARD", ""), "error"),
        ("", SUM.replace("GUARD", "&& i + s < n"), "warning"),
    ],
)
def test_it_is_an_error_only_if_others_need_what_it_would_have_written(before, after, expected):
    assert verdicts(early_return(before, after) + RAGGED)[0] == f"{expected} sync-divergent-barrier"


def test_a_thread_that_skips_the_barrier_and_reads_what_it_guards():
    fills = f"{TILE} if tid < 4 {{ TILE[tid] = 1.0; {SYNC} }}"
    assert "goes on to read" in finding(kernel(f"{fills} let x = TILE[tid % 4];"))
    assert verdicts(kernel(f"{fills} if tid < 4 {{ let x = TILE[3 - tid]; }}")) == WARNING


def test_threads_that_wait_at_different_barriers():
    assert verdicts(kernel(f"if tid < 4 {{ {SYNC} }} else {{ {SYNC} }}")) == ERROR * 2
    assert verdicts(kernel(f"for round in 0..2 {{ if tid % 2 == round {{ {SYNC} }} }}")) == ERROR
    assert verdicts(kernel(f"for round in 0..2 {{ {SYNC} if tid < 4 {{ {SYNC} }} }}")) == ERROR
    assert verdicts(kernel(f"{SYNC} if tid < 4 {{ {SYNC} }}")) == WARNING


@pytest.mark.parametrize(
    "body",
    [
        f"if bid % 2 == 0 && n > 4 {{ {SYNC} }}",
        f"if i >= n {{ panic!(); }} {SYNC}",
        f"fn help(t: usize) {{ if t > 3 {{ return; }} }} help(tid); {SYNC}",
        f"let mut s = 128; while s > 0 {{ if tid < s {{ }} {SYNC} s >>= 1; }}",
        f"if a[bid] > 0.0 {{ {SYNC} }}",
    ],
    ids=["uniform", "a trap", "a helper's return", "halving", "the block's data"],
)
def test_barriers_that_the_whole_block_reaches(body):
    assert verdicts(kernel(body)) == []


def test_a_loop_that_threads_leave_at_different_times():
    loop = f"let mut s = 256; while tid < s {{ {SYNC} s /= 2; }}"
    assert verdicts(kernel(loop)) == WARNING
    assert verdicts(kernel(f"{loop} {SYNC}")) == ERROR


def test_a_condition_on_the_threads_own_data():
    assert finding(kernel(f"if a[i] > 0.0 {{ {SYNC} }}")) == (
        "warning sync-divergent-barrier: whether a thread gets here depends on its own data; "
        "it is right only if the whole block agrees"
    )


def test_a_further_condition_that_is_unknown():
    report = finding(kernel(f"if tid < 4 && elsewhere::is_on() {{ {SYNC} }}"))
    assert report.startswith("warning sync-divergent-barrier: thread 0 of block 0 may wait here")


def test_a_grid_barrier_waits_for_all_blocks():
    assert verdicts(kernel("if bid == 0 { grid::sync(); }")) == ERROR


@pytest.mark.parametrize(
    ("size", "severity"),
    [("elsewhere().len()", "warning"), ("std::env::args().nth(1).unwrap().parse::<usize>()?", "error")],
)
def test_a_fault_in_a_later_block_is_an_error_only_if_the_host_is_seen_to_have_one(size, severity):
    body = "if bid == 1 { if tid < 40 { thread::sync_threads(); } thread::sync_threads(); }"
    host = launch("(n as u32).div_ceil(64)", 64, length=size)
    assert verdicts(kernel(body) + host) == [f"{severity} sync-divergent-barrier"]
