"""A function that takes too long costs only itself, and is never taken for safe."""

import pytest

from oxide_analyzers.analysis import Analyzer
from oxide_analyzers.flow import budget
from tests.markup import PRELUDE, ROOT, analyse, kernel, launch, program

MANY_STORES = "".join(f"unsafe {{ *out.get_unchecked_mut(i * 200 + {number}) = 0.0 }};" for number in range(200))


@pytest.fixture
def no_time(monkeypatch):
    """The first look at the clock finds the budget spent. A short function ends before that."""
    monkeypatch.setattr(budget, "SECONDS", -1.0)


def test_a_kernel_past_its_budget_gets_a_note_and_the_next_is_traced(no_time):
    analysis = analyse(PRELUDE + kernel(MANY_STORES) + "#[kernel] fn short() {}")
    (note,) = analysis.unchecked
    assert note.message == "`k` was not checked, because it took longer than one function may; use a loop, or split it"
    assert [trace.failure is None for trace in analysis.traces.values()] == [False, True]


def test_a_host_function_past_its_budget_may_hide_launches(no_time):
    analysis = analyse(PRELUDE + kernel("") + launch(1, 32, before="let x = 1 + 2;" * 100))
    (note,) = analysis.unchecked
    assert note.message.startswith("the launches in `main` were not checked, because it took longer")
    assert analysis.all_launches.incomplete == {analysis.kernels[0].key}


def test_the_rules_have_a_budget_of_their_own(monkeypatch):
    analyzer = Analyzer()
    source = program({ROOT: PRELUDE + kernel(MANY_STORES)})
    assert analyzer.analyse(source).unchecked == []
    monkeypatch.setattr(budget, "SECONDS", -1.0)
    (note,) = analyzer.analyse(source, arch="sm_90").unchecked  # the trace is kept, and the rules are asked again
    assert note.message.startswith("`k` was not checked by ")


def test_a_kernel_can_be_cancelled_in_the_middle():
    calls = []

    def cancel_at_the_third_call():
        calls.append(None)
        if len(calls) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Analyzer().analyse(program({ROOT: PRELUDE + kernel(MANY_STORES)}), checkpoint=cancel_at_the_third_call)
