import random

import pytest

from oxide_analyzers.ptx import control_flow, parser
from tests.analyzers.ptx import programs


def reachable_from(function, index):
    reached = control_flow.successors(function, index)
    for node in reached:
        reached += [target for target in control_flow.successors(function, node) if target not in reached]
    return reached


@pytest.mark.parametrize("seed", range(5))
def test_loops_are_those_that_a_walk_finds(seed):
    chance = random.Random(seed)
    for _ in range(60):
        function = parser.parse(programs.laid_out(chance, programs.statements(chance))).functions["k"]
        live = (0, *reachable_from(function, 0))
        assert control_flow.in_loops(function) == {index for index in live if index in reachable_from(function, index)}


def test_a_loop_is_ranked_before_its_exit_even_if_it_is_written_after():
    function = programs.function("bra head; done: ret; body: add.u32 %r1, %r1, 1; head: @%p1 bra body; bra done;")
    _, done, body, head, leave, _ = control_flow.reconvergence_ranks(function)
    assert head < body < leave < done


def test_what_leads_to_a_trap():
    function = programs.function("bra hop; hop: bra fail; fail: trap; @%p1 trap; spin: bra spin;")
    leads = [control_flow.leads_to_trap(function, index) for index in range(6)]
    assert leads == [True, True, True, False, False, False]
