import numpy as np

from oxide_analyzers.prover.problem import PointerInput, ScalarInput, ScalarKind
from oxide_analyzers.prover.verdicts import Inconclusive
from tests.analyzers.prover.kernels import BOUNDS, RACES, decide, load_data, store_at


def test_the_launch_is_small():
    counterexample = decide(RACES, "rem.u32 %r1, %index, %n;" + store_at("%r1"), assume=["n > 0"]).counterexample
    assert counterexample.grid[0] <= 4
    assert counterexample.relevant_scalars["n"] <= 4


def test_it_grows_until_the_fault_shows():
    counterexample = decide(RACES, "rem.u32 %r1, %index, 64000;" + store_at("%r1")).counterexample
    assert 1000 < counterexample.grid[0] <= 4096


def test_the_data_that_matters_is_listed_and_is_in_the_buffer():
    counterexample = decide(RACES, load_data("%r1", "%index") + store_at("%r1")).counterexample
    data = np.frombuffer(counterexample.buffers["data"], np.uint32)
    assert len(counterexample.relevant_data) == 2
    assert len(set(counterexample.relevant_data.values())) == 1
    for (buffer, index), value in counterexample.relevant_data.items():
        assert (buffer, data[index]) == ("data", value)


def test_data_that_only_the_stored_values_depend_on_is_not_listed():
    assert decide(RACES, load_data("%r1", "%index") + store_at(0, "%r1")).counterexample.relevant_data == {}


def test_a_float_gets_a_plain_value():
    inputs = (PointerInput("out", 0, 0), ScalarInput("scale", 1, 0, 4, ScalarKind.FLOAT))
    counterexample = decide(RACES, store_at(0), inputs=inputs).counterexample
    assert np.uint32(counterexample.scalars["scale"]).view(np.float32) == 1.5
    assert counterexample.relevant_scalars == {}


def test_a_fault_that_only_the_model_has_is_unknown():
    own_index = "shfl.sync.bfly.b32 %r1, %index, 1, 31, -1;"
    assert decide(RACES, own_index + store_at("%r1"), blocks=1).reason == Inconclusive(RACES)


def test_a_large_buffer_is_replayed_in_part_and_an_implausible_one_is_not():
    body = load_data("%r1", "%n")
    counterexample = decide(BOUNDS, body, assume=["data.len() > 100000000"]).counterexample
    assert counterexample.finding.location.buffer_size == 4 * counterexample.scalars["data.len()"]
    assert "data" not in counterexample.buffers
    assert decide(BOUNDS, body, assume=["data.len() > 3000000000"]).reason == Inconclusive(BOUNDS)


def test_a_fault_that_the_emulator_cannot_run_is_unknown():
    external = ".extern .func outside();"
    verdict = decide(RACES, "call outside, ();" + store_at(0), external, has_pure_externals=True)
    assert verdict.reason == Inconclusive(RACES)


def test_threads_that_store_what_they_never_initialised_race():
    body = ".local .align 4 .b8 depot[4]; ld.local.u32 %r1, [depot];" + store_at(0, "%r1")
    assert decide(RACES, body).counterexample.finding.is_error
