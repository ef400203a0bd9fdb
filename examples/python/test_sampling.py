"""The kernels of sampling.rs against NumPy, one by one and as a pipeline. Run it with `pytest`.

It uses the GPU if there is one. `KERNELS_ON=cpu` uses the emulator, which also finds races.
"""

import math
import os
from pathlib import Path

import numpy as np
import pytest

import oxide_lsp

BLOCK = 256
BIAS = np.array([-np.inf, 2.0, 0.0, -1.0], np.float32)  # the first token is never drawn


@pytest.fixture(scope="module")
def kernels():
    with oxide_lsp.load(Path(__file__).with_name("sampling.rs"), on=os.environ.get("KERNELS_ON", "auto")) as loaded:
        loaded.constants["BIAS"] = BIAS
        yield loaded


def blocks_for(length):
    return math.ceil(length / BLOCK)


def softmax(kernels, logits, temperature):
    rows, columns = logits.shape
    probabilities = np.empty_like(logits)
    kernels.softmax[rows, BLOCK]({"columns": columns, "temperature": temperature}, logits, probabilities)
    return probabilities


def cumulative_sum(kernels, values):
    blocks = blocks_for(len(values))
    totals = np.empty_like(values)
    block_totals = np.empty(blocks, np.float32)
    kernels.scan_blocks[blocks, BLOCK](values, totals, block_totals)
    if blocks > 1:
        # It is generic, and the arrays' dtype picks the instance.
        kernels.add_earlier_blocks[blocks, BLOCK](cumulative_sum(kernels, block_totals), totals)
    return totals


def draw(kernels, logits, temperature, numbers):
    """A token for each of some numbers between 0 and 1."""
    (probabilities,) = softmax(kernels, logits[np.newaxis], temperature)
    tokens = np.empty(len(numbers), np.uint32)
    kernels.search[blocks_for(len(numbers)), BLOCK](cumulative_sum(kernels, probabilities), numbers, tokens)
    return tokens


def reference_softmax(logits, temperature):
    scores = logits.astype(np.float64)
    scores[..., : len(BIAS)] += BIAS
    weights = np.exp((scores - scores.max(axis=-1, keepdims=True)) / temperature)
    return weights / weights.sum(axis=-1, keepdims=True)


@pytest.mark.parametrize("columns", [5, 1000])
def test_softmax_of_large_logits(kernels, columns):
    logits = np.random.default_rng(0).uniform(90, 100, (3, columns)).astype(np.float32)
    np.testing.assert_allclose(softmax(kernels, logits, 0.5), reference_softmax(logits, 0.5), rtol=1e-4)


@pytest.mark.parametrize("length", [1, 257, 5000])
def test_cumulative_sum(kernels, length):
    values = np.random.default_rng(1).random(length, np.float32)
    oxide_lsp.assert_close(cumulative_sum(kernels, values), np.cumsum(values, dtype=np.float64), rtol=1e-5)


def test_each_number_draws_the_token_whose_share_it_falls_in(kernels):
    random = np.random.default_rng(2)
    logits = random.normal(size=1000).astype(np.float32)
    numbers = random.random(300, np.float32)

    tokens = draw(kernels, logits, 0.8, numbers)

    probabilities = reference_softmax(logits, 0.8)
    share_ends = np.cumsum(probabilities)[tokens]
    share_starts = share_ends - probabilities[tokens]
    assert np.all((share_starts - 1e-6 <= numbers) & (numbers <= share_ends + 1e-6))
    assert 0 not in tokens


def test_too_few_numbers_are_an_error_on_the_rust_line(kernels):
    totals = np.linspace(0, 1, 10, dtype=np.float32)
    with pytest.raises(oxide_lsp.KernelError, match=r"let number = numbers\[index.get\(\)\];"):
        kernels.search[1, BLOCK](totals, np.zeros(3, np.float32), np.empty(4, np.uint32))
