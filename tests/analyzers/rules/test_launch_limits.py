import pytest

from oxide_analyzers.analysis import Analyzer
from tests.markup import PRELUDE, ROOT, finding, kernel, launch, program, verdicts

OPT_IN = "fn allow(function: Function) { function.set_attribute(MAX_DYNAMIC_SHARED_SIZE_BYTES, 227 * 1024); }"


def messages(text, arch=None):
    analysis = Analyzer().analyse(program({ROOT: PRELUDE + text}), arch)
    assert all(diagnostic.code == "launch-limits" for diagnostic in analysis.diagnostics)
    return [diagnostic.message for diagnostic in analysis.diagnostics]


def with_shared_array(floats):
    return kernel(f"static mut T: SharedArray<f32, {floats}> = SharedArray::UNINIT; T[tid] = 1.0;")


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        (launch("n as u32 / 256", 256, length="100"), "grid is 0 along x; every extent must be at least 1"),
        (launch((1, 65536, 1), 1), "grid is 65536 along y, and the limit is 65535"),
        (launch(1, (1, 1, 65)), "block is 65 along z, and the limit is 64"),
        (launch(1, (64, 32, 1)), "block has 2048 threads, and the limit is 1024"),
        (launch(1, 1, shared="228 * 1024"), "block needs 233472 bytes of shared memory, and the limit is 232448"),
    ],
)
def test_each_limit(host, expected):
    assert finding(kernel("") + host) == f"error launch-limits: this launch's {expected}"


@pytest.mark.parametrize(
    "host",
    [
        launch((1, 65535, 1), (4, 4, 64)),
        launch(1, 1, shared="48 * 1024"),
        launch(1, 1, shared="227 * 1024") + OPT_IN,
        launch("blocks()", "threads()"),
    ],
)
def test_launches_at_the_limits_and_unknown_ones(host):
    assert verdicts(kernel("") + host) == []


def test_static_and_dynamic_shared_memory_add_up_to_the_architectures_limit():
    text = with_shared_array(8192) + launch(1, 32, shared="80 * 1024") + OPT_IN
    assert messages(text, "sm_80") == []
    assert messages(text, "sm_86") == [
        "this launch's block needs 114688 bytes of shared memory, and the limit is 101376"
    ]


def test_static_shared_memory_is_limited_before_sm_90():
    text = with_shared_array(16384)
    assert messages(text, "sm_80") == ["its shared arrays take 65536 bytes, and the limit is 49152"]
    assert messages(text, "sm_90a") == messages(text) == []


def test_more_than_the_default_needs_an_opt_in_and_a_comment_is_none():
    text = with_shared_array(256) + launch(1, 32, shared="48 * 1024")
    (message,) = messages(f"{text} // {OPT_IN}")
    assert "needs 50176 bytes of shared memory, 1024 of them static, and gets 49152 unless the host opts in" in message
    assert messages(text + OPT_IN) == []


def test_preparing_a_launch_opts_in():
    contract = "#[launch_contract(domain = 1, block = (32, 1, 1), dynamic_shared = 65536)]"
    host = "fn main() { kernels::load(&context).unwrap().prepare_k(LaunchConfig1D::new(1, 32, 65536)).unwrap(); }"
    assert messages(kernel("", attributes=contract) + host) == []


def test_an_edit_elsewhere_that_opts_in_takes_the_error_away():
    analyzer = Analyzer()
    text = PRELUDE + kernel("") + launch(1, 32, shared="64 * 1024")
    assert analyzer.analyse(program({ROOT: text + "fn allow() {}"})).diagnostics
    assert not analyzer.analyse(program({ROOT: text + "fn allow() { cuFuncSetAttribute(f, 8, n); }"})).diagnostics
