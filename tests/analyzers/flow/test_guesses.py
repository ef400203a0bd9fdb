import pytest

from oxide_analyzers.flow import guesses, scenarios
from oxide_analyzers.flow.guesses import GeometryGuesser
from oxide_analyzers.flow.trials import TrialRunner
from tests.markup import PRELUDE, analyse


def trace_of(body, attributes=""):
    (trace,) = analyse(f"{PRELUDE} #[kernel] {attributes} fn k(n: usize, is_on: bool) {{ {body} }}").traces.values()
    return trace


@pytest.mark.parametrize(
    ("body", "attributes", "block"),
    [
        ("thread::index_1d();", "", (256, 1, 1)),
        ("warp::lane_id();", "", (256, 1, 1)),
        ("thread::index_2d(n);", "", (16, 16, 1)),
        ("thread::index_2d(n);", "#[launch_bounds(128)]", (8, 8, 1)),
        ("thread::index_1d();", "#[launch_contract(domain = 1, block = (96, 1, 1))]", (96, 1, 1)),
        ("", "", (7, 1, 1)),
    ],
)
def test_the_typical_block_follows_the_ids_that_are_read(body, attributes, block):
    trace = trace_of(body, attributes)
    assert GeometryGuesser(trace).typical_block(scenarios.implied(trace.contract), alone=(7, 1, 1)) == block


def test_no_trial_breaks_the_kernels_assertions():
    trace = trace_of("assert!(is_on && n % 256 == 0);")
    one_thread = (1, 1, 1)
    evaluations = TrialRunner(trace).run(scenarios.implied(trace.contract), one_thread, one_thread, about=[])
    sizes = [dict(evaluation.trial.symbols)[trace.parameters[0]] for evaluation in evaluations]
    assert sizes == [guesses.HUGE.integer, guesses.ROUND.integer]
