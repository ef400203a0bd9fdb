import numpy as np
import pytest

from oxide_lsp.launch.history import (
    OutputChanged,
    OutputIncomparable,
    OutputUnchanged,
    RunRecord,
    TimeChanged,
    compare_and_keep,
)
from tests.launch.launches import with_one_buffer


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("OXIDE_LSP_CACHE", str(tmp_path))

    def changes(out, milliseconds=None, device="GPU"):
        return compare_and_keep(RunRecord("k.rs", device, with_one_buffer().description, {"out": out}, milliseconds))

    return changes


def test_each_run_is_compared_with_the_one_before(run):
    assert run(np.array([1, np.nan, 3]), 2.0) == []
    assert run(np.array([1, np.nan, 3]), 3.0) == [TimeChanged(2.0, 3.0), OutputUnchanged("out")]
    assert run(np.array([2, np.nan, 0.5])) == [OutputChanged("out", 2, 2.5)]
    assert run(np.array([2, 0, 0])) == [OutputIncomparable("out")]


def test_a_run_on_another_device_is_not_compared(run):
    run(np.zeros(2))
    assert run(np.ones(2), device="CPU") == []


def test_a_damaged_cache_costs_only_one_comparison(run, tmp_path):
    run(np.zeros(2))
    (file,) = tmp_path.rglob("out.npy")
    file.write_bytes(b"")
    assert run(np.zeros(2)) == []
    assert run(np.zeros(2)) == [OutputUnchanged("out")]
