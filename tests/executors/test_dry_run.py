import pytest

from oxide_lsp.compile.result import Kind
from oxide_lsp.executors import dry_run
from oxide_lsp.launch import plan
from oxide_lsp.launch.default_sizes import SizeProposals
from oxide_lsp.launch.plan import LaunchOptions
from tests.analyzers.emulator.kernels import kernel
from tests.launch.launches import entry, part, sizes

TAKES_LENGTH = "out_param, .param .u64 length)"


def plan_of(body, kind=Kind.POINTER, **arguments):
    ptx = kernel(body)
    if kind is Kind.SLICE:
        ptx = ptx.replace("out_param)", TAKES_LENGTH)
    return plan.of(entry(part("out", kind, is_output=True), ptx=ptx), LaunchOptions(arguments=arguments), False)


@pytest.mark.parametrize(
    ("kind", "body", "length"),
    [
        (Kind.SLICE, "st.u32 [%cell], 1;", 8),
        (Kind.SLICE, "red.add.u32 [%out], 1;", 1),
        (Kind.SLICE, "st.u32 [%cell+32], 1;", 16),
        (Kind.POINTER, "st.u32 [%cell+4], 1;", 9),
    ],
)
def test_a_buffer_is_as_long_as_the_kernel_uses_it(kind, body, length):
    assert dry_run.best_sizes(plan_of(body, kind), SizeProposals([sizes(8)])).numbers == {"out": length}


@pytest.mark.parametrize("body", ["st.u32 [%cell+4], 1;", "trap;", "again: bra again;", "mov.u32 %r1, %clock;"])
def test_a_small_overrun_is_not_hidden_and_a_kernel_that_fails_keeps_the_likeliest_sizes(body):
    candidates = [sizes(8), sizes(4)]
    assert dry_run.best_sizes(plan_of(body, Kind.SLICE), SizeProposals(candidates)) is candidates[0]


def test_a_later_candidate_is_taken_if_the_first_fails():
    launch_plan = plan_of("setp.gt.u32 %p1, %thread, 3; @%p1 trap; st.u32 [%cell], 1;")
    assert dry_run.best_sizes(launch_plan, SizeProposals([sizes(8), sizes(4)])).block == (4, 1, 1)


def test_only_a_small_launch_with_an_open_size_is_tried():
    assert dry_run.is_worthwhile(plan_of(""), SizeProposals([sizes()]))
    assert not dry_run.is_worthwhile(plan_of("", out="zeros:4"), SizeProposals([sizes()]))
    assert not dry_run.is_worthwhile(plan_of(""), SizeProposals([sizes(grid=(2**20, 1, 1))]))
