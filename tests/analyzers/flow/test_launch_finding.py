"""Which launches are found, when, and what is said of a kernel whose launches may not all be known."""

import pytest

from oxide_analyzers.analysis import Analyzer
from oxide_analyzers.flow import interpreter, launchers
from oxide_analyzers.syntax import conditions
from tests.markup import PRELUDE, ROOT, analyse, config, kernel, launch, program

# Each is right in one block, wrong in several, and gets a warning if it has no launch.
FOR_ONE_BLOCK = PRELUDE + kernel("if tid < out.len() { *out.get_unchecked_mut(tid) = a[i]; }")
ONE_BLOCK = launch(1, 256, length="256")
PRESUMED = [("warning", "disjoint-shared-index")]
MUCH_HOST_CODE = "let unused = 1 + 2 + 3 + 4;\n" * 1000


def findings(analysis):
    return [(diagnostic.severity, diagnostic.code) for diagnostic in analysis.diagnostics]


# No launch, against launches that are not found


def test_with_no_launch_a_kernel_is_judged_under_any():
    analysis = analyse(FOR_ONE_BLOCK + "fn main() {}")
    assert not analysis.launches and not analysis.all_launches.hidden
    assert findings(analysis) == PRESUMED
    assert list(analysis.presumed) == analysis.diagnostics


@pytest.mark.parametrize(
    "host",
    [ONE_BLOCK.replace("let n =", "let n = ="), "fn main( { module.k(&stream, config, &a, n, &mut out)"],
    ids=["in a function", "between items"],
)
def test_a_kernel_that_is_named_in_broken_code_may_have_launches_that_are_not_found(host):
    analysis = analyse(FOR_ONE_BLOCK + host)
    assert not analysis.launches
    assert analysis.all_launches.hidden == {analysis.kernels[0].key}
    assert findings(analysis) == []


def test_broken_code_that_does_not_name_it_hides_nothing():
    analysis = analyse(FOR_ONE_BLOCK + "fn main() { let n = = 1; }")
    assert not analysis.all_launches.hidden
    assert findings(analysis) == PRESUMED


def test_a_launch_that_is_meant_to_fail_is_still_a_launch():
    analysis = analyse(FOR_ONE_BLOCK + launch(16, 256).replace("}.unwrap();", "}.unwrap_err();"))
    assert len(analysis.launches) == 1
    assert findings(analysis) == []


def test_a_launch_that_a_cfg_switches_off_is_listed_but_not_judged():
    analysis = analyse(FOR_ONE_BLOCK + '#[cfg(feature = "off")]' + launch(16, 256))
    assert not analysis.launches
    assert len(list(analysis.launch_spans(analysis.kernels[0]))) == 1
    assert findings(analysis) == PRESUMED


def test_the_conditions_under_which_a_kernel_is_launched():
    text = f"""{FOR_ONE_BLOCK}
        #[cfg(feature = "a")] mod host {{ fn first() {{ #[cfg(feature = "b")] module.k(&s, c, &a, n, &mut out); }} }}
        fn second() {{ /* #[cfg(never)] */ module.k(&s, c, &a, n, &mut out); }}
    """
    analysis = analyse(text)
    (launched_under,) = launchers.launch_conditions(analysis.program, analysis.kernels).values()
    both_features = conditions.parse('all(feature = "a", feature = "b")')
    assert launched_under == {(ROOT, both_features), (ROOT, conditions.ALWAYS)}


def test_callers_that_are_too_long_to_trace_leave_the_launch_with_unknown_values():
    wrapper = f"fn start(blocks: u32) {{ module.k(&s, {config('blocks', 256)}, &a, n, &mut out).unwrap(); }}"
    for padding, blocks in [("", 1), (f"/* {'x' * 200_000} */", None)]:
        analysis = analyse(f"{FOR_ONE_BLOCK} {wrapper} fn main() {{ start(1); {padding} }}")
        ((only_launch, _),) = analysis.launch_spans(analysis.kernels[0])
        assert only_launch.config.grid[0].value == blocks


# A quick analysis


def long_program(body=FOR_ONE_BLOCK):
    return program({ROOT: body + launch(1, 256, length="256", before=MUCH_HOST_CODE)})


def test_a_quick_analysis_of_a_short_host_is_complete():
    analysis = Analyzer().analyse(program({ROOT: FOR_ONE_BLOCK + launch(16, 256)}), focus=[ROOT])
    assert analysis.is_complete
    assert findings(analysis) == [("error", "disjoint-shared-index")]


def test_a_quick_analysis_leaves_a_long_host_for_later_and_presumes_nothing():
    analyzer = Analyzer()
    quick = analyzer.analyse(long_program(), focus=[ROOT])
    assert not quick.is_complete and not quick.launches
    assert quick.all_launches.pending == {quick.kernels[0].key}
    assert findings(quick) == []

    full = analyzer.analyse(long_program())
    assert full.is_complete and len(full.launches) == 1
    assert analyzer.analyse(long_program(), focus=[ROOT]).is_complete


def test_a_quick_analysis_gives_the_errors_of_the_kernels_in_focus():
    always_wrong = FOR_ONE_BLOCK.replace("unchecked_mut(tid)", "unchecked_mut(tid / 2)")
    assert ("error", "disjoint-shared-index") in findings(Analyzer().analyse(long_program(always_wrong), focus=[ROOT]))
    assert findings(Analyzer().analyse(long_program(always_wrong), focus=["/src/other.rs"])) == []


# Cancellation and reuse


class Cancelled(BaseException):
    pass


def cancel_at(number):
    """A checkpoint that raises when it has been passed so many times."""
    remaining = iter(range(number))

    def checkpoint():
        if next(remaining, None) is None:
            raise Cancelled

    return checkpoint


def test_an_analysis_can_be_cancelled_at_every_checkpoint_and_the_next_is_right():
    loaded = program({ROOT: FOR_ONE_BLOCK + launch(16, 256, before="let x = 1 + 2 + 3 + 4;" * 100)})
    checkpoints = []
    expected = Analyzer().analyse(loaded, checkpoint=lambda: checkpoints.append(None)).diagnostics
    # One before the kernel's trace, one before the host's and one before the rules. The others are inside the host's.
    assert len(checkpoints) > 3 and expected

    for number in range(len(checkpoints)):
        analyzer = Analyzer()
        with pytest.raises(Cancelled):
            analyzer.analyse(loaded, checkpoint=cancel_at(number))
        after = analyzer.analyse(loaded)
        assert after.diagnostics == expected and not after.unchecked


def test_an_edit_traces_only_the_host_functions_that_it_can_change(monkeypatch):
    traced = []
    trace_host = interpreter.trace_host

    def noting_trace_host(loaded, function, host):
        traced.append(function.name)
        return trace_host(loaded, function, host)

    monkeypatch.setattr(interpreter, "trace_host", noting_trace_host)
    text = FOR_ONE_BLOCK + launch("blocks()", 256) + ONE_BLOCK.replace("main", "second") + "fn blocks() -> u32 { 1 }"
    analyzer = Analyzer()
    assert findings(analyzer.analyse(program({ROOT: text}))) == []
    assert sorted(traced) == ["main", "second"]

    traced.clear()
    text = text.replace("a[i]", "a[i] + 1.0")
    analyzer.analyse(program({ROOT: text}))
    assert traced == []

    edited = analyzer.analyse(program({ROOT: text.replace("u32 { 1 }", "u32 { 16 }")}))
    assert traced == ["main"]
    assert findings(edited) == [("error", "disjoint-shared-index")]
