from tests.cli.test_commands import oxide


def test_the_debug_log_is_enough_for_a_bug_report():
    done = oxide("ptx", "examples/scale.rs", "--log-level", "debug")
    for fact in ("oxide-lsp 0.", "Python 3.", "scale.rs: 1 kernels", "rustc", "ptxas", "ended with exit status 0"):
        assert fact in done.stderr
    assert ".entry scale" in done.stdout and "DEBUG" not in done.stdout


def test_the_level_may_come_first_or_from_the_environment():
    check = ("check", "--no-compile", "examples/scale.rs")
    assert oxide(*check).stderr == ""
    for done in (oxide("--log-level=info", *check), oxide(*check, OXIDE_LSP_LOG="info")):
        assert " INFO " in done.stderr and " DEBUG " not in done.stderr
