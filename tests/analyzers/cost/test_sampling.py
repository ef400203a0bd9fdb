import math
import random

import numpy as np
import pytest

from oxide_analyzers.cost import block_sampling
from oxide_analyzers.cost.errors import CannotEstimateError
from tests.analyzers.cost.launches import TILE, accesses, sectors_in_full, workload

LOAD = "ld.global.u32 %r9, [%cell];"


def test_the_sample_stands_for_every_block_once():
    generator = random.Random(0)
    for _ in range(200):
        cluster = (generator.choice([1, 1, 2]), generator.choice([1, 1, 4]), 1)
        grid = tuple(size * generator.choice([1, 2, 3, 17, 1000]) for size in cluster)
        weights = block_sampling.even_strata(grid, cluster, generator.choice([9, 32, 128])).weights()
        assert sum(weights.values()) == math.prod(grid)
        assert max(weights) == math.prod(grid) - 1
        assert len(weights) <= 300


@pytest.mark.parametrize("working", [1, 3, 100, 1234, 7000])
def test_a_grid_that_is_mostly_idle_is_sampled_closely_where_the_work_ends(working):
    body = f"setp.ge.u32 %p1, %block, {working}; @%p1 ret; {LOAD} st.global.u32 [%cell], %r9;"
    found = workload(body, threads=256, blocks=50_000, length=2**24)
    assert found.totals.global_load_requests == pytest.approx(8 * working, rel=0.02)


def test_a_billion_threads_need_no_buffer_and_the_last_block_counts_for_itself():
    def never(indices):
        raise AssertionError("no value decides anything")

    body = f"setp.lt.u32 %p1, %index, 1000000008; @%p1 {LOAD}"
    found = workload(body, threads=256, blocks=3_906_251, length=1_000_000_008, elements=never)
    assert found.totals.global_load_sectors == 125_000_001
    assert not found.overrun_buffers
    assert not found.data_decide_addresses


def test_a_loop_of_a_billion_iterations_is_counted_exactly():
    body = f"mov.u32 %r1, 0; AGAIN: {LOAD} add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, 1000000007; @%p1 bra AGAIN;"
    assert workload(body).totals.global_load_requests == 1_000_000_007


def random_loop(generator, depth):
    """It counts up or down, by any step, with its test first or last, to a bound that may differ by thread."""
    counter, bound, address, again, done = (
        f"%r{depth}",
        f"%r{depth + 3}",
        f"%rd{depth}",
        f"AGAIN{depth}",
        f"DONE{depth}",
    )
    step = generator.choice([1, 1, 3])
    longest = generator.choice([1, 12, 40]) if depth == 1 else generator.choice([2, 24])
    varying = generator.choice(["0", "%thread", "%block", "%r1" if depth > 1 else "0"])
    setup = f"shr.u32 {bound}, {varying}, 2; add.s32 {bound}, {bound}, {longest}; mul.lo.s32 {bound}, {bound}, {step};"
    if generator.random() < 0.5:
        setup += f"mov.u32 {counter}, 0;"
        test = f"setp.{generator.choice(['lt', 'le', 'ne'])}.s32 %p{depth}, {counter}, {bound};"
    else:
        setup += f"mov.u32 {counter}, {bound};"
        step = -step
        test = f"setp.{generator.choice(['gt', 'ge', 'ne'])}.s32 %p{depth}, {counter}, 0;"
    body = f"mad.wide.s32 {address}, {counter}, 32, %cell; ld.global.u32 %r9, [{address}];"
    if depth == 1 and generator.random() < 0.5:
        body += random_loop(generator, 2)
    body += f"add.s32 {counter}, {counter}, {step};"
    if generator.random() < 0.5:
        return f"{setup} {again}: {body} {test} @%p{depth} bra {again}; {done}:"
    return f"{setup} {again}: {test} @!%p{depth} bra {done}; {body} bra {again}; {done}:"


@pytest.mark.parametrize("seed", range(16))
def test_sampled_loops_agree_with_a_whole_run(seed):
    body = random_loop(random.Random(seed), 1)
    sampled = workload(body, threads=64, blocks=4).totals.global_load_sectors
    assert sampled == pytest.approx(sectors_in_full(body, threads=64, blocks=4, length=8192), rel=0.02)


def test_data_decide_the_addresses_of_a_gather():
    body = f"{LOAD} mad.wide.u32 %rd1, %r9, 4, %out; ld.global.u32 %r8, [%rd1];"
    scattered = workload(body, elements=lambda indices: np.array(indices, np.uint32) * 8)
    assert [(access.transactions, access.depends_on_data) for access in accesses(scattered)] == [(4, False), (32, True)]
    assert accesses(workload(body))[1].transactions == 1


def test_addresses_may_come_through_shared_memory():
    body = """mov.u32 %r1, tile; mad.lo.u32 %r2, %thread, 4, %r1; mul.lo.u32 %r3, %thread, 64; st.shared.u32 [%r2], %r3;
        bar.sync 0; ld.shared.u32 %r4, [%r2]; cvt.u64.u32 %rd1, %r4;
        add.u64 %rd1, %rd1, %out; ld.global.u32 %r8, [%rd1];"""
    assert workload(body, TILE).totals.global_load_sectors == 32


def test_a_column_of_a_tile_has_its_pattern():
    body = "mov.u32 %r1, tile; mad.lo.u32 %r2, %thread, 128, %r1; ld.shared.u32 %r4, [%r2];"
    (access,) = accesses(workload(body, TILE, blocks=1000))
    assert (access.region, access.transactions, access.ideal_transactions) == ("tile", 32_000, 1000)
    assert access.warp_offsets == tuple(range(0, 4096, 128))
    assert access.thread_strides == (128, None, None)


@pytest.mark.parametrize(("pitch", "sizes"), [(16, [16]), (8, [8, 8]), (20, [4, 4, 4, 4])])
def test_neighbouring_shared_loads_are_joined_as_far_as_they_are_aligned(pitch, sizes):
    loads = "".join(f"ld.shared.u32 %r{4 + word}, [%r2+{4 * word}];" for word in range(4))
    found = workload(f"mov.u32 %r1, tile; mad.lo.u32 %r2, %thread, {pitch}, %r1; {loads}", TILE)
    assert [access.size for access in accesses(found)] == sizes


@pytest.mark.parametrize(("row", "wavefronts"), [("%r3", 32), ("%r5", 4)], ids=["plain", "swizzled"])
def test_a_swizzle_ends_the_bank_conflicts_of_ldmatrix(row, wavefronts):
    body = f"""mov.u32 %r1, tile; shl.b32 %r3, %thread, 7; and.b32 %r4, %thread, 7; mad.lo.u32 %r5, %r4, 16, %r3;
        add.u32 %r2, %r1, {row}; ldmatrix.sync.aligned.m8n8.x4.shared.b16 {{%r10, %r11, %r12, %r13}}, [%r2];"""
    assert workload(body, TILE).totals.shared_wavefronts == wavefronts


def test_an_asynchronous_copy_takes_a_wavefront_for_each_cache_line_of_its_source():
    for pitch, wavefronts in ((16, 4), (256, 32)):
        body = f"""mov.u32 %r1, tile; mad.lo.u32 %r1, %thread, 16, %r1; mad.wide.u32 %rd1, %thread, {pitch}, %out;
            cp.async.cg.shared.global [%r1], [%rd1], 16;"""
        totals = workload(body, TILE).totals
        assert totals.shared_wavefronts == totals.ideal_shared_wavefronts == wavefronts


def test_a_call_of_code_that_is_elsewhere_is_named_if_it_runs():
    body = "setp.lt.u32 %p1, %thread, 40; @%p1 ret; call elsewhere, ();"
    assert workload(body, ".extern .func elsewhere();", threads=64).uncounted_calls == ("elsewhere",)
    assert workload(body, ".extern .func elsewhere();", threads=32).uncounted_calls == ()


def test_a_failing_check_is_taken_to_pass_and_the_overrun_is_named():
    found = workload(f"setp.ge.u32 %p1, %index, 8; @%p1 bra PANIC; {LOAD} ret; PANIC: trap;", length=8)
    assert found.totals.global_load_sectors == 4
    assert found.overrun_buffers == ("out",)


def test_a_loop_in_a_called_function_counts_for_each_call():
    helper = """.func helper(.param .u64 cell) { .reg .b64 %a; .reg .b32 %i, %v; .reg .pred %p;
        ld.param.u64 %a, [cell]; mov.u32 %i, 0;
        AGAIN: ld.global.u32 %v, [%a]; add.u32 %i, %i, 1; setp.lt.u32 %p, %i, 500; @%p bra AGAIN; ret; }"""
    body = """mov.u32 %r1, 0; OUTER: { .param .u64 p; st.param.u64 [p], %cell; call helper, (p); }
        add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, 300; @%p1 bra OUTER;"""
    assert workload(body, helper).totals.global_load_requests == 500 * 300


def test_an_endless_loop_has_no_estimate():
    with pytest.raises(CannotEstimateError, match="never ends"):
        workload("mov.u32 %r1, 0; AGAIN: add.u32 %r1, %r1, %block; setp.lt.u32 %p1, %r1, 9; @%p1 bra AGAIN;")


def test_a_search_has_an_estimate_only_if_the_data_end_it():
    search = """mov.u64 %rd1, %cell;
        AGAIN: ld.global.u32 %r1, [%rd1];
        add.u64 %rd1, %rd1, 128; setp.eq.u32 %p1, %r1, 0; @%p1 bra AGAIN;"""
    found = workload(search, elements=lambda indices: (np.array(indices) >= 32 * 99).astype(np.uint32))
    assert found.totals.global_load_requests == 100
    with pytest.raises(CannotEstimateError, match="no counter"):
        workload(search)


@pytest.mark.parametrize(
    "attempt",
    ["ld.volatile.global.u32 %r1, [%out];", "atom.global.cas.b32 %r1, [%out], 5, 6;", "atom.add.u32 %r1, [%out], 0;"],
)
def test_a_loop_that_waits_or_retries_goes_round_once(attempt):
    found = workload(f"AGAIN: {LOAD} {attempt} setp.ne.u32 %p1, %r1, 5; @%p1 bra AGAIN;", blocks=1000)
    assert accesses(found)[0].requests == 1000
    assert found.has_retry_loops


def test_a_loop_that_takes_work_from_a_counter_runs_to_its_end():
    found = workload(f"AGAIN: {LOAD} atom.global.add.u32 %r1, [%out], 1; setp.lt.u32 %p1, %r1, 96; @%p1 bra AGAIN;")
    assert found.totals.global_load_requests == 4
    assert not found.has_retry_loops


def hundred_times_by_one_thread(copy):
    return f"""setp.ne.u32 %p1, %thread, 0; @%p1 ret; mov.u32 %r2, tile; mov.u32 %r1, 0;
        AGAIN: {copy} add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, 100; @%p1 bra AGAIN;"""


def test_bulk_copies_are_counted_in_bytes_and_read_device_memory_once():
    copy = "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%r2], [%out], 1024, [%r2+4096];"
    found = workload(hundred_times_by_one_thread(copy), TILE, blocks=500, length=256)
    assert (found.totals.bulk_copy_bytes, found.totals.global_load_sectors) == (500 * 100 * 1024, 0)
    assert sum(instruction.bulk.device_bytes for instruction in found.instructions) == pytest.approx(1024)


def test_a_tensor_copy_moves_the_box_of_its_map():
    copy = "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%out, {%r1, %r1}], [%r2];"
    assert workload(hundred_times_by_one_thread(copy), TILE, box_bytes=2048).totals.bulk_copy_bytes == 100 * 2048
    with pytest.raises(CannotEstimateError, match="tensor map"):
        workload(hundred_times_by_one_thread(copy), TILE)
