import pytest

from tests.analyzers.rules.counted_kernels import only, shown

BODY = "st.global.u32 [%cell], %thread;"


@pytest.mark.parametrize(
    ("directives", "cause"),
    [
        (".maxntid 1024, 1, 1 .minnctapersm 2", "2 blocks of 1024 threads on a multiprocessor, which leaves 32 reg"),
        (".maxntid 768", "1 block of 768 threads on a multiprocessor, which leaves 80 registers"),
        (".maxnreg 40", "limited to 40 registers"),
        (".maxntid 128", "a thread has at most 255"),
        ("", "a thread has at most 255"),
    ],
)
def test_the_cause_is_named(directives, cause):
    assert cause in only(BODY, spill_bytes=800, directives=directives).message


def test_a_spill_that_costs_little():
    assert shown(BODY, spill_bytes=4) == []
