import pytest

from tests.markup import SYNC, check, finding, kernel, launch, verdicts

ERROR = ["error sync-divergent-barrier"]
WARNING = ["warning sync-divergent-barrier"]
EARLY_RETURN = kernel(f"if i >= n {{ return; }} {SYNC}")


def test_the_barrier_is_underlined_with_a_witness():
    check("""
        #[kernel]
        fn k() {
            if thread::threadIdx_x() < 4 {
                thread::sync_threads();
              //^^^^^^^^^^^^^^^^^^^^^^ error sync-divergent-barrier: thread 0 of block 0 waits here; thread 4 of
            }
        }
    """)


def test_an_early_return_depends_on_the_launch():
    assert verdicts(EARLY_RETURN) == WARNING
    assert verdicts(EARLY_RETURN + launch(16, 256)) == []
    assert verdicts(EARLY_RETURN + launch(4, 256, length="1000")) == ERROR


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
    assert verdicts(kernel(f"let mut s = 256; while tid < s {{ {SYNC} s /= 2; }}")) == ERROR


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
