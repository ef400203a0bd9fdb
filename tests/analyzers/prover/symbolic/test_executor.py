"""Branches, calls, traps and memory. Most tests ask whether the index that comes out is still each thread's own."""

import pytest

from oxide_analyzers.prover.verdicts import ExternalCall, ProofObstacle, RecursiveCall, UnmodelledInstruction
from oxide_analyzers.ptx.modifiers import parse_mnemonic
from tests.analyzers.prover.kernels import BARRIERS, BOUNDS, RACES, decide, load_data, status, store_at

FUNCTION = """
.func (.param .b32 result) {name}(.param .b32 value) {{
    .reg .b32 %r<3>; ld.param.u32 %r1, [value]; {body} st.param.b32 [result], %r1; ret;
}}
"""
FUNCTIONS = "".join(
    FUNCTION.format(name=name, body=body)
    for name, body in {"same": "", "half": "shr.u32 %r1, %r1, 1;", "quits": "exit;", "panics": "trap;"}.items()
)
EXTERNAL = ".extern .func (.param .b32 result) outside(.param .b32 value);"
PROTOTYPE = "shape: .callprototype (.param .b32 _) _ (.param .b32 _);"
DEPOT = ".local .align 8 .b8 depot[16];"


def call(callee, guard="", prototype=""):
    """PTX for `%r1 = callee(%index)`."""
    return f"""{{
        .param .b32 given; .param .b32 got; st.param.b32 [given], %index;
        {guard} call (got), {callee}, (given){prototype};
        ld.param.b32 %r1, [got];
    }}"""


def test_a_call_is_followed():
    assert status(RACES, call("same") + store_at("%r1"), FUNCTIONS) == "proved"
    assert status(RACES, call("half") + store_at("%r1"), FUNCTIONS) == "violated"


def test_threads_do_not_come_back_from_a_function_that_exits():
    assert status(RACES, call("quits") + store_at(0), FUNCTIONS) == "proved"
    all_but_one = "setp.ne.u32 %p1, %index, 0;" + call("quits", guard="@%p1")
    assert status(RACES, all_but_one + store_at(0), FUNCTIONS) == "proved"


def test_a_call_through_a_pointer_is_followed_if_its_targets_are_known():
    choice = "mov.u64 %rd1, same; mov.u64 %rd2, half; setp.lt.u32 %p1, %n, 5; selp.b64 %rd3, %rd1, %rd2, %p1;"
    body = PROTOTYPE + choice + call("%rd3", prototype=", shape") + store_at("%r1")
    assert status(RACES, body, FUNCTIONS, blocks=2, assume=["n % 10 < 5 && n / 10 == 0"]) == "proved"
    assert status(RACES, body, FUNCTIONS, blocks=2) != "proved"
    never_returns = PROTOTYPE + "mov.u64 %rd3, quits;" + call("%rd3", prototype=", shape") + store_at(0)
    assert status(RACES, never_returns, FUNCTIONS) == "proved"
    loaded = PROTOTYPE + "ld.global.u64 %rd3, [%data];" + call("%rd3", prototype=", shape")
    assert decide(RACES, loaded, FUNCTIONS).reason is ProofObstacle.INDIRECT_CALL


def test_a_function_with_no_body_is_unknown_unless_it_is_taken_to_be_pure():
    body = call("outside") + store_at("%index", "%r1")
    assert decide(RACES, body, EXTERNAL).reason == ExternalCall("outside")
    assert status(RACES, body, EXTERNAL, has_pure_externals=True) == "proved"


def test_a_call_with_its_arguments_in_registers_is_unknown():
    assert decide(RACES, "call (%r1), same, (%index);", FUNCTIONS).reason == ExternalCall("same")


def test_recursion_is_unknown():
    again = FUNCTION.format(name="again", body=call("again").replace("%index", "%r1"))
    assert decide(RACES, call("again"), again).reason == RecursiveCall("again")


def test_a_branch_table_is_followed():
    body = f"""
        table: .branchtargets OWN, SHARED; rem.u32 %r1, %n, 2; brx.idx %r1, table;
        SHARED: {store_at(0)} ret;
        OWN: {store_at("%index")}
    """
    assert status(RACES, body, assume=["n % 2 == 0"]) == "proved"
    assert status(RACES, body) == "violated"


def test_an_assertion_is_a_precondition_only_of_what_follows_it():
    store = "mul.lo.u32 %r1, %index, %n;" + store_at("%r1")
    assertion = "setp.eq.u32 %p1, %n, 3; @%p1 bra PASSED; bra FAILED; FAILED: trap; PASSED:"
    assert status(RACES, assertion + store) == "proved"
    assert status(RACES, store + assertion) != "proved"


def test_a_call_of_a_function_that_only_traps_is_an_assertion():
    panics = ".func panics() { trap; }"
    body = "setp.lt.u32 %p1, %thread, %n; @%p1 bra PASSED; call panics, (); ret; PASSED: bar.sync 0;"
    assert status(BARRIERS, body, panics) == "proved"
    assert status(RACES, "trap;" + store_at(0)) == "proved"


def test_a_guarded_instruction_is_a_branch():
    assert status(RACES, "setp.ne.u32 %p1, %index, 0; @!%p1 st.global.u32 [%out], %index;") == "proved"
    assert status(RACES, "setp.ne.u32 %p1, %index, 0; @%p1 st.global.u32 [%out], %index;") == "violated"
    assert status(RACES, "mov.pred %p1, 0; @%p1 st.global.u32 [%out], %index;") == "proved"


def test_a_value_survives_packing_and_local_memory():
    packed = "mov.b64 %rd1, {%n, %index}; st.local.u64 [depot], %rd1;"
    assert status(RACES, DEPOT + packed + "ld.local.u32 %r1, [depot+4];" + store_at("%r1"), blocks=4) == "proved"
    assert status(RACES, DEPOT + packed + "mov.b64 {%r1, %r2}, %rd1;" + store_at("%r1"), blocks=4) == "violated"


def test_an_index_selects_among_known_local_slots():
    body = f"""{DEPOT}
        st.local.v2.u32 [depot], {{%index, SECOND}}; and.b32 %r1, %n, 1; mov.u64 %rd1, depot;
        mad.wide.u32 %rd1, %r1, 4, %rd1; ld.local.u32 %r2, [%rd1]; {store_at("%r2")}
    """
    assert status(RACES, body.replace("SECOND", "%index"), blocks=2) == "proved"
    assert status(RACES, body.replace("SECOND", "%thread"), blocks=2) == "violated"


def test_local_memory_is_merged_where_branches_meet():
    body = f"""{DEPOT}
        st.local.u32 [depot], %index; setp.eq.u32 %p1, %n, 0; @%p1 bra JOIN; st.local.u32 [depot], %thread;
        JOIN: ld.local.u32 %r1, [depot]; {store_at("%r1")}
    """
    assert status(RACES, body, blocks=1) == "proved"
    assert status(RACES, body) == "violated"


def test_a_pointer_may_be_a_choice_of_buffers():
    choice = "setp.eq.u32 %p1, %n, 0; selp.b64 %rd1, %out, {other}, %p1;"
    assert status(BOUNDS, choice.format(other="%data") + "ld.global.u32 %r1, [%rd1];") == "violated"
    assert status(BOUNDS, choice.format(other="0") + "@%p1 ld.global.u32 %r1, [%rd1];") == "proved"
    verdict = decide(BOUNDS, choice.format(other="0") + "ld.global.u32 %r1, [%rd1];")
    assert verdict.reason is ProofObstacle.UNKNOWN_POINTER


def test_a_choice_of_too_many_buffers_is_unknown():
    variables = "".join(f".global .u32 word{index};" for index in range(20))
    choices = "".join(
        f"setp.eq.u32 %p1, %n, {index}; mov.u64 %rd1, word{index}; selp.b64 %out, %rd1, %out, %p1;"
        for index in range(20)
    )
    assert decide(BOUNDS, choices + store_at(0), variables).reason is ProofObstacle.UNKNOWN_POINTER


def test_a_buffer_that_is_written_may_give_two_loads_different_values():
    twice = load_data("%r1", 0) + "bar.sync 0; {between} bar.sync 0;" + load_data("%r2", 0)
    body = twice + "setp.ne.u32 %p1, %r1, %r2; @%p1 st.global.u32 [%out], %index;"
    assert status(RACES, body.format(between=""), blocks=1) == "proved"
    assert status(RACES, body.format(between="st.global.u32 [%data], 7;"), blocks=1) == "violated"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("mov.u32 %r1, %warpid; shl.b32 %r1, %r1, 5; mov.u32 %r2, %laneid; add.u32 %r1, %r1, %r2;", "proved"),
        ("mov.u32 %r1, %laneid;", "violated"),
        ("mov.u32 %r1, WARP_SZ; mul.lo.u32 %r1, %r1, %thread;", "proved"),
        ("mov.u32 %r1, %dynamic_smem_size; mul.lo.u32 %r1, %r1, %thread;", "proved"),
    ],
)
def test_special_registers(source, expected):
    assert status(RACES, source + store_at("%r1"), blocks=1, shared_bytes=8) == expected


def test_what_is_not_computed_varies_as_its_sources_do():
    branch = "setp.eq.u32 %p1, %r1, 0; @%p1 ret; bar.sync 0;"
    assert status(BARRIERS, "add.cc.u32 %r1, %n, %block;" + branch) == "proved"
    assert status(BARRIERS, "add.cc.u32 %r1, %n, %thread;" + branch) != "proved"
    assert status(BARRIERS, "add.cc.u32 %r1, %n, %laneid;" + branch) != "proved"
    assert status(BARRIERS, "mov.u32 %r1, %clock;" + branch) != "proved"


@pytest.mark.parametrize(
    "instruction",
    [
        "discard.global.L2 [%cell], 128;",
        "bar.sync %n;",
        "bar.sync 0, 32;",
        "barrier.cluster.wait;",
        "st.shared::cluster.u32 [%cell], 1;",
        "mov.u32 %laneid, 1;",
    ],
)
def test_an_instruction_with_no_model_is_unknown(instruction):
    assert decide(RACES, instruction).reason == UnmodelledInstruction(parse_mnemonic(instruction.split()[0].strip(";")))


def test_a_store_to_a_parameter_is_unknown():
    assert decide(RACES, "st.param.u32 [n_param], 1;").reason is ProofObstacle.STORE_TO_PARAMETER
