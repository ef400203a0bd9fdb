import numpy as np

from oxide_analyzers.cost.buffers import GlobalMemory, LazyBuffer


def test_a_lazy_buffer_reads_and_writes_as_a_whole_one_does():
    generator = np.random.default_rng(0)
    whole = generator.integers(1, 2**32, 50_001, np.uint32)
    first = whole.copy()
    (paged,) = GlobalMemory([LazyBuffer("x", len(whole), 4, lambda indices: first[indices])]).buffers
    for count in (0, 1, 5, 40, 3000):
        indices = generator.choice(np.arange(-9000, 60_000), count, replace=False)
        is_inside = (indices >= 0) & (indices < len(whole))
        expected = np.where(is_inside, whole.take(indices, mode="clip"), 0)
        assert (paged.read(4 * indices, whole.dtype) == expected).all()
        paged.write(4 * indices, expected + 1)
        whole[indices[is_inside]] += 1
    assert (paged.read(4 * np.arange(len(whole)), whole.dtype) == whole).all()
