from tests.markup import check


def test_a_comment_covers_its_line_or_what_follows_and_needs_a_reason():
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
              //^^^^^^^^^^^^^^^^^^^^^^ warning sync-divergent-barrier: thread 0 of block 0 waits here; thread 4 of
                // oxide-lsp: allow(stride-zero)
              //^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ warning invalid-suppression: no effect without a reason
                // oxide-lsp: allow(strides): no
              //^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ warning invalid-suppression: `strides` is not a rule
            }
        }
    """)


def test_a_string_and_a_comment_with_nothing_after_it_cover_nothing():
    check("""
        #[kernel]
        fn k() {
            if thread::threadIdx_x() < 4 {
                thread::sync_threads(); let text = "// oxide-lsp: allow(sync-divergent-barrier): no";
              //^^^^^^^^^^^^^^^^^^^^^^ warning sync-divergent-barrier
            }
        }
        // oxide-lsp: allow(sync-divergent-barrier): too late
    """)
