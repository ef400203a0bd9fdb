from tests.analyzers.rules.counted_kernels import at, in_tile, shown

DIVISION = "cvt.u64.u32 %rd2, %index; add.u64 %rd3, %rd2, 7; div.u64 %rd4, %rd2, %rd3; st.global.u64 [%out], %rd4;"


def scattered(number, times=1):
    stores = "".join(f"st.global.u32 [%rd1+{128 * time}], %thread;" for time in range(times))
    return at(4096, start=number * 1024) + stores


def lines_and_rules(*lines):
    return [(hint.lines[0][1], hint.rule) for hint in shown("\n".join(lines))]


def test_a_division_matters_alone_and_not_beside_a_greater_cost():
    assert lines_and_rules(DIVISION * 4) == [(0, "cost-wide-division")]
    assert lines_and_rules(DIVISION, scattered(0, times=4)) == [(1, "cost-uncoalesced")]


def test_the_three_costliest_lines_come_in_order():
    lines = [scattered(number, times) for number, times in enumerate([7, 9, 8, 10])]
    assert [line for line, _ in lines_and_rules(*lines)] == [3, 1, 2]


def test_a_cost_that_is_spread_over_many_lines_gets_one_hint():
    assert len(lines_and_rules(*(scattered(number) for number in range(12)))) == 1


def test_two_costs_that_hide_behind_each_other_are_both_shown():
    conflicts = "and.b32 %thread, %thread, 31;" + in_tile(128) + "st.volatile.shared.u32 [%rd1], %thread;" * 4
    assert {rule for _, rule in lines_and_rules(scattered(0), conflicts)} == {"cost-uncoalesced", "cost-bank-conflict"}


def test_nothing_matters_in_a_launch_that_is_mostly_overhead():
    assert shown(DIVISION, block=(32, 1, 1), blocks=1) == []
