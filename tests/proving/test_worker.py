from dataclasses import replace

import pytest

from oxide_analyzers.prover.precondition_parser import parse_precondition
from oxide_analyzers.prover.problem import KernelInterface, LaunchSet
from oxide_analyzers.prover.verdicts import ProofObstacle, ProverStopped
from oxide_lsp.errors import ToolError
from oxide_lsp.proving import worker
from oxide_lsp.proving.worker import ProofRequest, ProverWorker
from tests.analyzers.prover.kernels import INPUTS, RACES, kernel, store_at

LAUNCHES = LaunchSet((None, 1, 1), (64, 1, 1))
REQUEST = ProofRequest(kernel(store_at("%index")), KernelInterface("kernel", INPUTS), LAUNCHES, 60, (RACES,))


@pytest.fixture
async def prover():
    started = ProverWorker()
    yield started
    await started.close()


async def test_a_failure_costs_only_its_own_request(prover):
    crashed = await prover.decide(replace(REQUEST, interface=KernelInterface("missing")))
    assert crashed[RACES].reason is ProofObstacle.INTERNAL_ERROR
    misspelt = replace(LAUNCHES, preconditions=(parse_precondition("m > 0").condition,))
    with pytest.raises(ToolError, match="`m` is not an input"):
        await prover.decide(replace(REQUEST, launches=misspelt))
    verdicts = await prover.decide(REQUEST)
    assert verdicts[RACES].status == "proved"
    assert await prover.decide(replace(REQUEST)) is verdicts


async def test_a_worker_that_does_not_answer_in_time_gives_unknown(prover, monkeypatch):
    monkeypatch.setattr(worker, "_GRACE_SECONDS", 0)
    verdicts = await prover.decide(replace(REQUEST, seconds=0))
    assert isinstance(verdicts[RACES].reason, ProverStopped)
