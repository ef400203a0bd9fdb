import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.terms import Op

THREADS = 4
TERMS = 3000


@pytest.fixture
def frequent_thread_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(usual)


def test_threads_that_build_one_term_at_once_get_one_object(frequent_thread_switches):
    in_step = threading.Barrier(THREADS)

    def build_terms(_thread):
        built = []
        for number in range(TERMS):
            if number % 50 == 0:
                in_step.wait()
            built.append(terms.make(Op.PARAMETER, f"built_at_once_{number}") * terms.THREAD[0])
        return built

    with ThreadPoolExecutor(THREADS) as pool:
        first, *others = pool.map(build_terms, range(THREADS))
    for other in others:
        assert all(mine - theirs is terms.ZERO for mine, theirs in zip(first, other, strict=True))
